#include "graph/ir/graph.h"
#include "graph/ir/op_def.h"
#include "tests/support/check.h"

#include <math.h>

static void every_op_parses_and_survives_its_op_def(void **state) {
    (void)state;
    int count = 0;
    const tr_op *const *ops = tr_all_ops(&count);
    assert_true(count > 0);
    for (int i = 0; i < count; i++) {
        tr_arena arena = {0};
        const tr_signature *parsed = NULL, *decoded = NULL;
        Tensorflow__OpDef *def = NULL;
        if (i && tr_streq(ops[i - 1]->name, ops[i]->name)) fail_msg("%s is declared twice", ops[i]->name);
        assert_ok(tr_signature_parse(ops[i], &arena, &parsed));
        assert_ok(tr_signature_encode(parsed, &arena, &def));
        assert_ok(tr_status_wrap(tr_signature_decode(def, &arena, &decoded), "%s", ops[i]->name));
        assert_int_equal(decoded->inputs.count, parsed->inputs.count);
        assert_int_equal(decoded->attr_count, parsed->attr_count);
        tr_arena_free(&arena);
    }
}

static void reads_each_form(void **state) {
    (void)state;
    const tr_op op = {
        .name = "Sample",
        .inputs = "refs: Ref(N * T); rest: Tin; axis: int32",
        .attrs = "N: int >= 2; T: {quantizedtype, bool} = bool; Tin: list({float, int64}) >= 0 = []; "
                 "mode: {'a', 'b;c'} = 'b;c'; low: float = -inf; steps: list(int) = [1, -2]; "
                 "shape: shape = [2, -1]; zero: tensor = dtype: DT_INT32 tensor_shape { } int_val: 7"};
    tr_arena arena = {0};
    const tr_signature *signature = NULL;
    assert_ok(tr_signature_parse(&op, &arena, &signature));
    const tr_arg_def *inputs = signature->inputs.items;
    assert_true(inputs[0].is_ref);
    assert_string_equal(inputs[0].number_attr, "N");
    assert_string_equal(inputs[0].type_attr, "T");
    assert_string_equal(inputs[1].type_list_attr, "Tin");
    assert_int_equal(inputs[2].type, TR_INT32);
    const tr_attr_def *attrs = signature->attrs;
    assert_int_equal(signature->attr_count, 8);
    assert_int_equal(attrs[0].minimum, 2);
    assert_int_equal(attrs[1].allowed.count, 6);
    assert_true(attrs[2].is_list && attrs[2].has_default && attrs[2].allowed.count == 2);
    assert_string_equal(attrs[3].default_value.strings->data, "b;c");
    assert_true(attrs[4].default_value.floats[0] == -INFINITY);
    assert_int_equal(attrs[5].default_value.ints[1], -2);
    assert_string_equal(tr_shape_text(attrs[6].default_value.shapes).text, "[2,?]");
    assert_int_equal(tr_int_at(attrs[7].default_value.tensors[0], 0), 7);
    tr_arena_free(&arena);
}

static void refuses_malformed_text(void **state) {
    (void)state;
    const tr_op ops[] = {{"A", .inputs = "x: T"},
                         {"B", .attrs = "T: {flaot}"},
                         {"C", .attrs = "s: string = 'open"},
                         {"D", .inputs = "x: N * float", .attrs = "N: float"},
                         {"E", .attrs = "a: int b: int"}};
    for (size_t i = 0; i < TR_COUNT(ops); i++) {
        tr_arena arena = {0};
        const tr_signature *signature = NULL;
        assert_fails(tr_signature_parse(&ops[i], &arena, &signature), TR_INTERNAL, ops[i].name);
        tr_arena_free(&arena);
    }
}

static void adding_infers_types_and_lengths(void **state) {
    (void)state;
    tr_graph *graph = tr_graph_new();
    tr_node *index = NULL, *text = NULL, *stitch = NULL, *sum = NULL;
    const tr_attr ints = tr_make_type_attr(&graph->arena, "dtype", TR_INT32);
    const tr_attr strings = tr_make_type_attr(&graph->arena, "dtype", TR_STRING);
    assert_ok(tr_graph_add(graph, &(tr_node_spec){"index", "Placeholder", NULL, &ints, 1}, &index));
    assert_ok(tr_graph_add(graph, &(tr_node_spec){"text", "Placeholder", NULL, &strings, 1}, &text));
    const tr_port inputs[] = {{index}, {index}, {text}, {text}};
    assert_ok(tr_graph_add(
        graph, &(tr_node_spec){"stitch", "DynamicStitch", .inputs = inputs, .input_count = 4}, &stitch));
    assert_int_equal(tr_attr_int(stitch, "N"), 2);
    assert_int_equal(stitch->output_types[0], TR_STRING);

    assert_fails(
        tr_graph_add(graph, &(tr_node_spec){"mixed", "AddN", .inputs = inputs, .input_count = 3}, &sum),
        TR_INVALID_ARGUMENT, "'text:0' is string");
    assert_int_equal(graph->nodes.count, 3);
    assert_ok(
        tr_graph_add(graph, &(tr_node_spec){"sum", "AddN", .inputs = inputs + 2, .input_count = 2}, &sum));
    assert_fails(tr_node_check_constraints(sum), TR_INVALID_ARGUMENT, "attribute 'T' is 'string'");
    tr_graph_release(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_op_parses_and_survives_its_op_def),
        cmocka_unit_test(reads_each_form),
        cmocka_unit_test(refuses_malformed_text),
        cmocka_unit_test(adding_infers_types_and_lengths),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
