/* Gradients come in groups that wait for each other, so a step may wait for a product that nothing reads,
 * such as the gradient of a model's input. It then waits for the product's operands instead. */
#include "graph/ops/roles.h"
#include "graph/passes/passes.h"

#include <string.h>

/* A cheap node is left to run, as it may be there to check something. */
static bool is_costly(const tr_node *node) {
    return tr_is_pure(node) && (node->op->flags & TR_OP_MULTIPLIES) &&
           tr_role_of(node) != TR_ROLE_CONVOLUTION;
}

tr_status *tr_skip_unread(tr_draft *draft) {
    const tr_nodes *nodes = &draft->graph->nodes;
    const int count = nodes->count;
    bool *is_read = tr_mark_targets(draft);
    for (int id = 0; id < count; id++) {
        const tr_node *node = tr_walk_with_inputs_to(nodes, id);
        for (int i = 0; i < node->input_count; i++) is_read[node->inputs[i].node->id] = true;
    }
    for (int id = 0; id < count; id++) {
        tr_node *node = nodes->items[id];
        if (is_read[id] || !is_costly(node)) continue;
        tr_node *stand_in =
            tr_add_simple(draft, node, NULL, "IdentityN", node->inputs, node->input_count, NULL, 0);
        tr_add_controls(draft, stand_in, node->controls, node->control_count);
        tr_redirect_control(draft, node, stand_in);
    }
    return tr_tidy_if_redirected(draft);
}
