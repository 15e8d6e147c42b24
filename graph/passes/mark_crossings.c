/* Marks the nodes whose outputs leave the process, so that they write them straight into shared memory. */
#include "graph/ops/collective/collective.h"
#include "graph/ops/kernel.h"
#include "graph/passes/passes.h"

static bool is_in_another_task(const char *device, const char *own) {
    const size_t task_length = (size_t)(strrchr(own, '/') + 1 - own);
    return strncmp(device, own, task_length) != 0;
}

/* Looks through the nodes that only pass their input's memory on. */
static void mark_maker(tr_draft *draft, const tr_node *consumer) {
    tr_node *maker = consumer->inputs[0].node;
    while ((maker->op->flags & TR_OP_IS_IDENTITY) || maker->op->run == tr_run_reshape)
        maker = maker->inputs[0].node;
    if (tr_flow_of(maker) != TR_FLOW_NONE || maker->constant || tr_op_is_stateful(maker->op)) return;
    tr_arena *arena = &draft->graph->arena;
    tr_attrs_set(arena, &maker->attrs, tr_make_bool_attr(arena, TR_CROSSES, true));
}

void tr_mark_crossings(tr_draft *draft, int device) {
    if (!draft->options.remote_count) return;
    const char *own = draft->options.devices->entries[device].name;
    const bool is_on_worker = device < draft->options.remote_count;
    for (int id = 0; id < draft->graph->nodes.count; id++) {
        const tr_node *node = tr_walk_to(&draft->graph->nodes, id);
        const tr_flow flow = tr_flow_of(node);
        const bool leaves = flow == TR_FLOW_SEND
                                ? is_in_another_task(tr_attr_string(node, "recv_device"), own)
                                : flow == TR_FLOW_RESULT && is_on_worker;
        if ((leaves || tr_is_collective(node)) && node->input_count) mark_maker(draft, node);
    }
}
