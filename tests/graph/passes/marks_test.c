#include "graph/passes/rewrite.h"
#include "tests/graph/ir/text_graph.h"

#define FLOAT " T{type: DT_FLOAT}\n"

/* The letters of the nodes that wait for `first`, or are it. */
static void expect_downstream(const tr_graph *graph, const char *first, const char *wanted) {
    bool *marks = tr_alloc_array((size_t)graph->nodes.count, sizeof(bool));
    marks[node_named(graph, first)->id] = true;
    tr_mark_downstream(graph, marks);
    for (int id = 0; id < graph->nodes.count; id++)
        assert_int_equal(marks[id], strstr(wanted, graph->nodes.items[id]->name) != NULL);
    free(marks);
}

static void marks_go_downstream_and_round_a_loop(void **state) {
    (void)state;
    tr_graph *graph = graph_from_text(PLACEHOLDER("x", "") PLACEHOLDER(
        "y", "") "e = Enter(x) frame_name{s: 'f'}" FLOAT "m = Merge(e, n) N{i: 2}" FLOAT
                 "i = Identity(m)" FLOAT "a = AddV2(m, y)" FLOAT "n = NextIteration(a)" FLOAT
                 "c = Identity(x, ^i)" FLOAT);
    expect_downstream(graph, "x", "xemianc");
    expect_downstream(graph, "i", "ic");
    expect_downstream(graph, "y", "yanmic");
    tr_graph_release(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(marks_go_downstream_and_round_a_loop)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
