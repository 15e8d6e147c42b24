/* Once loops are found and cut, a LoopCond only copies its input in every iteration. */
#include "graph/passes/passes.h"

tr_status *tr_skip_predicates(tr_draft *draft) {
    const tr_nodes *nodes = &draft->graph->nodes;
    for (int id = 0; id < nodes->count; id++) {
        tr_node *node = tr_walk_to(nodes, id);
        if (tr_flow_of(node) != TR_FLOW_PREDICATE || node->control_count) continue;
        if (node->inputs[0].node->frame == node->frame) tr_redirect(draft, tr_out(node, 0), node->inputs[0]);
    }
    return tr_tidy_if_redirected(draft);
}
