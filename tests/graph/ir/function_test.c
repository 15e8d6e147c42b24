#include "graph/ir/function.h"
#include "graph/passes/gradients/gradients.h"
#include "tests/graph/ir/text_graph.h"

#define ONE_TO_ONE "input_arg { name: 'x' type: DT_FLOAT } output_arg { name: 'y' type: DT_FLOAT }"

static const char summing[] =
    "library { function { signature { name: 'Total'\n"
    "input_arg { name: 'xs' type_attr: 'T' number_attr: 'N' }\n"
    "output_arg { name: 'sum' type_attr: 'T' }\n"
    "output_arg { name: 'halves' type_attr: 'T' number_attr: 'two' }\n"
    "attr { name: 'T' type: 'type' } attr { name: 'N' type: 'int' }\n"
    "attr { name: 'two' type: 'int' default_value { i: 2 } } }\n"
    "  parts = Unpack(sum:sum:0, ^mark) T{placeholder: 'T'} num{placeholder: 'two'}\n"
    "  sum = AddN(xs) T{placeholder: 'T'} N{placeholder: 'N'}\n"
    "  mark = NoOp()\n"
    "ret { key: 'sum' value: 'sum:sum:0' }\n"
    "ret { key: 'halves' value: 'parts:output' }\n"
    "control_ret { key: 'm' value: 'mark' } attr { key: '_noinline' value { b: true } } } }\n";

static void binds_attributes_and_flattens_lists(void **state) {
    (void)state;
    tr_graph *library = graph_from_text(summing);
    const tr_attr attrs[] = {tr_make_type_attr(&library->arena, "T", TR_DOUBLE),
                             tr_make_int_attr(&library->arena, "N", 3)};
    tr_instance instance;
    assert_non_null(tr_attrs_find(tr_function_attrs(tr_function_find(library, "Total")), "_noinline"));
    assert_fails(tr_function_instantiate(library, &(tr_func){"Total", {attrs, 1}}, &instance), TR_NOT_FOUND,
                 "'N'");
    assert_fails(tr_function_instantiate(library, &(tr_func){"Other"}, &instance), TR_NOT_FOUND, "'Other'");
    assert_ok(tr_function_instantiate(library, &(tr_func){"Total", {attrs, 2}}, &instance));
    tr_graph_release(library);
    assert_true(instance.arguments.count == 3 && instance.results.count == 3 && instance.targets.count == 1);
    const tr_node *sum = node_named(instance.graph, "sum");
    assert_string_equal(sum->op_name, "AddN");
    assert_ptr_equal(sum->inputs[2].node, instance.arguments.items[2]);
    assert_int_equal(instance.results.items[2]->inputs[0].index, 1);
    assert_int_equal(instance.results.items[2]->input_types[0], TR_DOUBLE);
    tr_instance_free(&instance);
}

static void a_node_may_name_a_function_as_its_op(void **state) {
    (void)state;
    tr_graph *graph = graph_from_text(summing);
    assert_ok(import_text(graph, PLACEHOLDER("x", "") "call = Total(x, x)\n", NULL, NULL));
    const tr_node *call = node_named(graph, "call");
    assert_int_equal(tr_flow_of(call), TR_FLOW_CALL);
    assert_int_equal(call->output_count, 3);
    assert_string_equal(tr_callee_of(call)->name, "Total");
    assert_int_equal(tr_attrs_find(tr_callee_of(call)->attrs, "N")->ints[0], 2);
    tr_graph_release(graph);
}

static void a_faulty_body_fails_only_when_instantiated(void **state) {
    (void)state;
    static const struct {
        const char *text, *words;
    } rows[] = {
        {"library { function { signature { name: 'F' " ONE_TO_ONE " } } }\n", "result 'y'"},
        {"library { function { signature { name: 'F' " ONE_TO_ONE " }\n"
         "ret { key: 'y' value: 'x:1' } } }\n",
         "'x:1'"},
        {"library { function { signature { name: 'F' " ONE_TO_ONE " }\n"
         "  n = Identity(x) T{placeholder: 'T'}\n"
         "} }\n",
         "stands for 'T'"},
        {"library { function { signature { name: 'F' " ONE_TO_ONE " }\n"
         "  n = Identity(x)\n"
         "ret { key: 'y' value: 'n:wrong:0' } } }\n",
         "'n:wrong:0'"},
        {"library { function { signature { name: 'F' " ONE_TO_ONE " }\n"
         "  n = Shape(x)\n"
         "ret { key: 'y' value: 'n:output:0' } } }\n",
         "must be float32"},
        {"library { function { signature { name: 'F' " ONE_TO_ONE " }\n"
         "  x = NoOp()\n"
         "} }\n",
         "named 'x'"},
        {"library { function { signature { name: 'F' input_arg { name: 'x' type_attr: 'T' } } } }\n",
         "attribute 'T'"},
    };
    for (size_t i = 0; i < TR_COUNT(rows); i++) {
        tr_graph *library = graph_from_text(rows[i].text);
        tr_instance instance;
        assert_fails(tr_function_instantiate(library, &(tr_func){"F"}, &instance), TR_INVALID_ARGUMENT,
                     rows[i].words);
        tr_graph_release(library);
    }
}

static void an_op_that_we_lack_gets_the_outputs_that_are_read(void **state) {
    (void)state;
    tr_graph *library = graph_from_text("library { function { signature { name: 'F' " ONE_TO_ONE " }\n"
                                        "  odd = NotAnOp(x)\n"
                                        "  n = AddN(odd:a:0, odd:b:0, odd:a:0) T{type: DT_FLOAT}\n"
                                        "ret { key: 'y' value: 'n:sum:0' } } }\n");
    tr_instance instance;
    assert_ok(tr_function_instantiate(library, &(tr_func){"F"}, &instance));
    assert_int_equal(node_named(instance.graph, "odd")->output_count, 2);
    assert_int_equal(node_named(instance.graph, "n")->inputs[2].index, 0);
    tr_instance_free(&instance);
    tr_graph_release(library);
}

static void the_order_of_maps_does_not_make_functions_differ(void **state) {
    (void)state;
    tr_graph *graph =
        graph_from_text("library { function { signature { name: 'F' }\n"
                        "attr { key: 'a' value { i: 1 } } attr { key: 'b' value { i: 2 } } } }\n");
    assert_ok(import_text(graph,
                          "library { function { signature { name: 'F' }\n"
                          "attr { key: 'b' value { i: 2 } } attr { key: 'a' value { i: 1 } } } }\n",
                          NULL, NULL));
    assert_int_equal(graph->functions.count, 1);
    tr_graph_release(graph);
}

static bool keys_match(tr_attrs a, tr_attrs b) {
    tr_text first = {0}, second = {0};
    tr_func_key(&(tr_func){"F", a}, &first);
    tr_func_key(&(tr_func){"F", b}, &second);
    const bool match = tr_bytes_equal(tr_text_bytes(&first), tr_text_bytes(&second));
    tr_text_free(&first);
    tr_text_free(&second);
    return match;
}

static void keys_ignore_order_and_nothing_else(void **state) {
    (void)state;
    tr_arena arena = {0};
    const tr_attr one = tr_make_int_attr(&arena, "a", 1), text = tr_make_string_attr(&arena, "b", "x");
    const tr_attr attrs[] = {one, text, one, tr_make_bool_attr(&arena, "a", true), text};
    assert_true(keys_match((tr_attrs){attrs, 2}, (tr_attrs){attrs + 1, 2}));
    assert_false(keys_match((tr_attrs){attrs, 2}, (tr_attrs){attrs + 3, 2}));
    tr_arena_free(&arena);
}

static void a_gradient_is_registered_or_derived(void **state) {
    (void)state;
    tr_graph *library = graph_from_text("library { function { signature { name: 'Outer' " ONE_TO_ONE " }\n"
                                        "  n = Inner(x)\n"
                                        "ret { key: 'y' value: 'n:y:0' } }\n"
                                        "function { signature { name: 'Inner' " ONE_TO_ONE " }\n"
                                        "ret { key: 'y' value: 'x' } }\n"
                                        "function { signature { name: 'Own' " ONE_TO_ONE
                                        "input_arg { name: 'dy' type: DT_FLOAT } }\n"
                                        "ret { key: 'y' value: 'dy' } }\n"
                                        "gradient { function_name: 'Inner' gradient_func: 'Own' } }\n");
    const tr_attr floats = tr_make_type_attr(&library->arena, "T", TR_FLOAT);
    const struct {
        tr_func func;
        const char *last_op;
    } rows[] = {{{"Inner"}, "_Arg"}, {{"Outer"}, "SymbolicGradient"}, {{"Tanh", {&floats, 1}}, "TanhGrad"}};
    for (size_t i = 0; i < TR_COUNT(rows); i++) {
        tr_instance instance;
        assert_ok(tr_gradient_instantiate(library, &rows[i].func, &instance));
        assert_true(instance.arguments.count == 2 && instance.results.count == 1);
        assert_string_equal(instance.results.items[0]->inputs[0].node->op_name, rows[i].last_op);
        tr_instance_free(&instance);
    }
    tr_graph_release(library);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(binds_attributes_and_flattens_lists),
        cmocka_unit_test(a_node_may_name_a_function_as_its_op),
        cmocka_unit_test(a_faulty_body_fails_only_when_instantiated),
        cmocka_unit_test(an_op_that_we_lack_gets_the_outputs_that_are_read),
        cmocka_unit_test(the_order_of_maps_does_not_make_functions_differ),
        cmocka_unit_test(keys_ignore_order_and_nothing_else),
        cmocka_unit_test(a_gradient_is_registered_or_derived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
