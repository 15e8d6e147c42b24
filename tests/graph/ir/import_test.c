#include "graph/ir/export.h"
#include "graph/ir/function.h"
#include "graph/ir/infer.h"
#include "tests/graph/ir/text_graph.h"

#define X PLACEHOLDER("x", "")

static const char loop[] =
    "next = NextIteration(merge) T{type: DT_FLOAT}\n"
    "merge = Merge(enter, next) T{type: DT_FLOAT} N{i: 2} _class{list { s: 'loc:@x' }}\n"
    "enter = Enter(x:0, ^x, ^x) T{type: DT_FLOAT} frame_name{s: 'f'}\n" X;

static void orders_nodes_and_closes_loops(void **state) {
    (void)state;
    tr_graph *graph = graph_from_text(loop);
    const char *order[] = {"x", "enter", "merge", "next"};
    for (int i = 0; i < 4; i++) assert_string_equal(graph->nodes.items[i]->name, order[i]);
    assert_ptr_equal(node_named(graph, "merge")->inputs[1].node, node_named(graph, "next"));
    assert_int_equal(node_named(graph, "enter")->control_count, 1);
    assert_int_equal(tr_attr_int(node_named(graph, "enter"), "parallel_iterations"), 10);
    tr_graph_release(graph);
}

static void a_refused_graph_leaves_nothing(void **state) {
    (void)state;
    static const struct {
        const char *text, *words;
    } rows[] = {
        {X X, "'x' (Placeholder): another node"},
        {X "old = NoOp()\n", "already has a node named 'old'"},
        {X "y = Identity(z) T{type: DT_FLOAT}\n", "input 'z'"},
        {X "y = Identity(x:1) T{type: DT_FLOAT}\n", "output 1 of 'x'"},
        {X "y = Identity(x) T{type: DT_INT32}\n", "must be int32"},
        {X "y = Identity(x) T{i: 1}\n", "attribute 'T' must be type"},
        {X "y = Identity(^x, x) T{type: DT_FLOAT}\n", "follows a control input"},
        {X "y = Assign(x, x) T{type: DT_FLOAT}\n", "a reference to float32"},
        {X "y = Unpack(x) T{type: DT_FLOAT} num{i: 4000000000}\n", "length of 'output'"},
        {"y = Placeholder()\n", "'dtype' is missing"},
        {"a?b = NoOp()\n", "not a valid name"},
        {"a = NoOp(^b)\n"
         "b = NoOp(^a)\n",
         "cycle"},
        {INTS("c", "<-2>", "1"), "attribute 'value'"},
        {"library { function { signature { name: 'F' } } }\n"
         "y = F(z)\n",
         "input 'z'"},
        {"library { function { signature { name: 'F' } }\n"
         "function { signature { name: 'F' is_stateful: true } } }\n",
         "different function"},
        {"library { function { signature { name: 'NoOp' } } }\n", "name of an op"},
        {"versions { min_consumer: 99999 }", "version 99999"},
    };
    tr_graph *graph = graph_from_text("old = NoOp()\n");
    for (size_t i = 0; i < TR_COUNT(rows); i++) {
        assert_fails(import_text(graph, rows[i].text, NULL, NULL), TR_INVALID_ARGUMENT, rows[i].words);
        assert_true(graph->nodes.count == 1 && graph->names.count == 1 && graph->functions.count == 0);
    }
    assert_fails(tr_graph_import(graph, tr_bytes_of("\n\x7f"), NULL, NULL), TR_INVALID_ARGUMENT, "cut short");
    tr_graph_release(graph);
}

static void what_we_lack_still_loads(void **state) {
    (void)state;
    tr_graph *graph =
        graph_from_text("odd = NotAnOp() k{list {}}\n"
                        "y = Identity(odd:2) T{type: DT_FLOAT} new{b: true}\n"
                        "v = Const() dtype{type: DT_RESOURCE} value{tensor { dtype: DT_RESOURCE }}\n");
    assert_null(node_named(graph, "odd")->op);
    assert_int_equal(node_named(graph, "odd")->output_count, 3);
    assert_ok(tr_node_check_constraints(node_named(graph, "y")));
    assert_fails(tr_node_check_constraints(node_named(graph, "v")), TR_UNIMPLEMENTED, "attribute 'value'");
    tr_graph_release(graph);
}

static void an_old_placeholder_without_sizes_takes_any_shape(void **state) {
    (void)state;
    tr_graph *old = graph_from_text(X "versions { producer: 21 }"),
             *new = graph_from_text(X "versions { producer: 22 }");
    assert_int_equal(tr_attr_shape(node_named(old, "x"), "shape")->rank, TR_UNKNOWN_SIZE);
    assert_int_equal(tr_attr_shape(node_named(new, "x"), "shape")->rank, 0);
    tr_graph_release(old);
    tr_graph_release(new);
}

static void renaming_follows_frames_and_colocations(void **state) {
    (void)state;
    tr_graph *graph = graph_from_text(loop);
    const tr_import_options prefixed = {.prefix = "x", .uniquify_prefix = true, .default_device = "/cpu:1"};
    assert_ok(import_text(graph, loop, &prefixed, NULL));
    assert_string_equal(tr_attr_string(node_named(graph, "x_1/enter"), "frame_name"), "x_1/f");
    assert_string_equal(tr_attr_string(node_named(graph, "x_1/merge"), "_class"), "loc:@x_1/x");
    assert_string_equal(node_named(graph, "x_1/x")->device, "/cpu:1");
    assert_ok(import_text(graph, loop, &(tr_import_options){.uniquify_names = true}, NULL));
    assert_string_equal(tr_attr_string(node_named(graph, "merge_1"), "_class"), "loc:@x_2");
    assert_fails(import_text(graph, "n = NoOp() _class{list { s: 'loc:@gone' }}\n",
                             &(tr_import_options){.check_colocation = true}, NULL),
                 TR_INVALID_ARGUMENT, "'gone'");
    tr_graph_release(graph);
}

static tr_graph *reimported(const tr_graph *graph, tr_text *bytes) {
    tr_graph *copy = tr_graph_new();
    assert_ok(tr_graph_export(graph, graph, bytes));
    assert_ok(tr_graph_import(copy, tr_text_bytes(bytes), &(tr_import_options){.any_names = true}, NULL));
    return copy;
}

static void export_keeps_every_kind_of_attribute(void **state) {
    (void)state;
    tr_graph *graph = graph_from_text(
        "library { function { signature { name: 'F' } }\n"
        "gradient { function_name: 'F' gradient_func: 'G' } }\n"
        "call = F()\n"
        "n = Odd() a{s: 'a\\0b'} b{f: -1.5} c{list { b: [true, false] }} d{list { shape { unknown_rank: true "
        "} shape { <-1> } }} e{list {}} f{func { name: 'F'attr { key: 'T' value { placeholder: 'U' } }  }} "
        "g{i: 0} h{list { tensor { dtype: DT_STRING string_val: 'x' } }}\n");
    tr_text bytes = {0}, before = {0}, after = {0};
    tr_graph *copy = reimported(graph, &bytes);
    tr_attrs_key(node_named(graph, "n")->attrs, &before);
    tr_attrs_key(node_named(copy, "n")->attrs, &after);
    assert_true(tr_bytes_equal(tr_text_bytes(&before), tr_text_bytes(&after)));
    assert_int_equal(tr_attr_bytes(node_named(copy, "n"), "a").size, 3);
    assert_int_equal(tr_node_own_attrs(node_named(copy, "call")).count, 0);
    assert_string_equal(tr_table_find(&copy->gradients, "F"), "G");
    tr_text_free(&bytes);
    tr_text_free(&before);
    tr_text_free(&after);
    tr_graph_release(graph);
    tr_graph_release(copy);
}

static void export_tells_apart_nodes_of_one_name(void **state) {
    (void)state;
    tr_graph *graph = graph_from_text(X "y = Identity(x) T{type: DT_FLOAT}\n");
    tr_node *twin = tr_graph_add_copy(graph, node_named(graph, "x"));
    twin->placed = "/device:CPU:1";
    node_named(graph, "y")->inputs[0].node = twin;
    tr_text bytes = {0};
    tr_graph *copy = reimported(graph, &bytes);
    assert_string_equal(node_named(copy, "y")->inputs[0].node->name, "x_1");
    assert_string_equal(node_named(copy, "x_1")->device, "/device:CPU:1");
    tr_text_free(&bytes);
    tr_graph_release(graph);
    tr_graph_release(copy);
}

static void takes_a_long_chain_backwards_and_many_functions(void **state) {
    (void)state;
    tr_text text = {0};
    for (int i = 100000; i > 0; i--) tr_text_printf(&text, "n%d = Identity(n%d)\n", i, i - 1);
    tr_text_printf(&text, "library { ");
    for (int i = 0; i < 10000; i++) tr_text_printf(&text, "function { signature { name: 'F%d' } }\n", i);
    tr_text_printf(&text, "}\n" PLACEHOLDER("n0", "<3>"));
    tr_graph *graph = graph_from_text(text.data);
    assert_int_equal(graph->functions.count, 10000);
    tr_inference *inference = tr_inference_new(graph);
    assert_int_equal(tr_infer_shape(inference, (tr_port){node_named(graph, "n100000")})->dims[0], 3);
    tr_inference_free(inference);
    tr_graph_release(graph);
    tr_text_free(&text);
}

static void a_snapshot_outlives_its_graph_and_does_not_grow(void **state) {
    (void)state;
    tr_graph *graph = graph_from_text(X), *snapshot = tr_graph_snapshot(graph);
    assert_ok(import_text(graph, "later = NoOp()\n", NULL, NULL));
    tr_graph_release(graph);
    tr_port port = {0};
    assert_ok(tr_graph_find_port(snapshot, "x:0", &port));
    assert_int_equal(tr_port_type(port), TR_FLOAT);
    assert_fails(tr_graph_find_port(snapshot, "x:1", &port), TR_INVALID_ARGUMENT, "x:1");
    assert_fails(tr_graph_find_port(snapshot, "later", &port), TR_NOT_FOUND, "later");
    tr_graph_release(snapshot);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(orders_nodes_and_closes_loops),
        cmocka_unit_test(a_refused_graph_leaves_nothing),
        cmocka_unit_test(what_we_lack_still_loads),
        cmocka_unit_test(an_old_placeholder_without_sizes_takes_any_shape),
        cmocka_unit_test(renaming_follows_frames_and_colocations),
        cmocka_unit_test(export_keeps_every_kind_of_attribute),
        cmocka_unit_test(export_tells_apart_nodes_of_one_name),
        cmocka_unit_test(takes_a_long_chain_backwards_and_many_functions),
        cmocka_unit_test(a_snapshot_outlives_its_graph_and_does_not_grow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
