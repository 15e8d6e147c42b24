#include "tests/support/planned_ops.h"

#include "api/tf/graph.h"
#include "graph/plan/plan.h"
#include "tests/support/scratch.h"
#include "tests/support/text_graph.h"

static const char *ops_of_plan(const char *text, const char *feed, bool only_packs) {
    TF_Graph *built = TF_NewGraph();
    import_text_graph(built, text);
    tr_graph *graph = tr_api_graph_snapshot(built);
    tr_device_set *devices = NULL;
    assert_ok(
        tr_device_set_new((const char *[]){"/job:localhost/replica:0/task:0/device:CPU:0"}, 1, &devices));
    const tr_pass_options options = {devices, .only_packs = only_packs, .fold_constants = true, .cse = true,
                                     .fuse = true};
    const tr_endpoint ends[] = {{tr_graph_find(graph, feed)}, {tr_graph_find(graph, "y")}};
    int *placement = tr_alloc_array((size_t)graph->nodes.count, sizeof(int));
    tr_plan *plan = NULL;
    assert_ok(tr_plan_compile(graph, &(tr_plan_request){ends, 1, 1, 0}, placement, &options, &plan));

    tr_text ops = {0};
    const tr_nodes *nodes = &plan->parts[0].draft.graph->nodes;
    for (int id = 0; id < nodes->count; id++) {
        const tr_node *node = nodes->items[id];
        if (node->input_count && node->output_count)
            tr_text_printf(&ops, "%s%s", ops.size ? " " : "", node->op_name);
    }
    const char *names = tr_arena_strdup(scratch_arena(), tr_text_string(&ops));
    tr_text_free(&ops);
    tr_object_release(plan);
    tr_object_release(devices);
    free(placement);
    tr_graph_release(graph);
    TF_DeleteGraph(built);
    return names;
}

const char *planned_ops(const char *text, const char *feed) {
    return ops_of_plan(text, feed, false);
}

const char *packing_ops(const char *text, const char *feed) {
    return ops_of_plan(text, feed, true);
}
