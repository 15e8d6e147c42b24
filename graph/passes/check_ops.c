#include "graph/ir/signature.h"
#include "graph/ops/xla/computation.h"
#include "graph/passes/passes.h"

static tr_status *name_missing_ops(const tr_graph *graph) {
    tr_table seen = {0};
    tr_text list = {0};
    for (int id = 0; id < graph->nodes.count; id++) {
        tr_node *node = tr_walk_to(&graph->nodes, id);
        if (node->op || tr_table_put(&seen, tr_bytes_of(node->op_name), node)) continue;
        tr_text_printf(&list, "%s%s (node '%s')", list.size ? ", " : "", node->op_name, node->name);
    }
    tr_status *status = NULL;
    if (seen.count)
        status = tr_error(TR_UNIMPLEMENTED, "the step needs %s that Troupe does not have: %s",
                          seen.count == 1 ? "an op" : "ops", list.data);
    tr_table_free(&seen);
    tr_text_free(&list);
    return status;
}

/* The nodes that carry a step's feeds, fetches and transfers are numbered by the compiler. */
static tr_status *check_origin(const tr_draft *draft, const tr_node *node) {
    const tr_flow flow = tr_flow_of(node);
    const tr_nodes *ours = flow == TR_FLOW_ARGUMENT ? &draft->arguments : &draft->results;
    const int64_t index = tr_attr_int(node, "index");
    /* Lowering has added some of the runtime's own by now. Those check all that they are given. */
    const bool is_lowered =
        flow == TR_FLOW_SWITCH || (node->op->flags & TR_OP_CHECKS_ALL) || tr_is_lowered_xla_op(node->op);
    bool foreign = tr_starts_with(node->op->name, "_") && !is_lowered;
    if (flow == TR_FLOW_ARGUMENT || flow == TR_FLOW_RESULT)
        foreign = index < 0 || index >= ours->count || ours->items[index] != node;
    return foreign ? tr_invalid("the op is the runtime's own, and cannot be used in a graph") : NULL;
}

tr_status *tr_check_ops(const tr_draft *draft) {
    TR_TRY(name_missing_ops(draft->graph));
    for (int id = 0; id < draft->graph->nodes.count; id++) {
        const tr_node *node = tr_walk_with_attrs_to(&draft->graph->nodes, id);
        TR_TRY(tr_node_blame(node, check_origin(draft, node)));
        TR_TRY(tr_node_check_constraints(node));
    }
    return NULL;
}
