/* A Keras model that was exported from JAX assigns each of its statistics the value that it has just read.
 * Without those assignments the statistics are frozen, and fold into their layers. */
#include "graph/ops/roles.h"
#include "graph/passes/passes.h"
#include "graph/passes/variables.h"

static const tr_node *origin_of(tr_port port) {
    enum {
        MOST_STEPS = 64 /* keeps this linear */
    };
    for (int step = 0; step < MOST_STEPS; step++) {
        if (!(port.node->op->flags & TR_OP_IS_IDENTITY) && tr_role_of(port.node) != TR_ROLE_PASS_ON) break;
        port = port.node->inputs[port.index];
    }
    return port.node;
}

/* The variable, if the node assigns it what was read from it. */
static const tr_node *rewritten_variable(const tr_node *node, tr_node *const *makers) {
    if (tr_role_of(node) != TR_ROLE_ASSIGN) return NULL;
    const tr_node *read = origin_of(node->inputs[1]), *variable = makers[node->inputs[0].node->id];
    const bool is_same = variable && tr_is_variable(variable) && tr_role_of(read) == TR_ROLE_READ &&
                         makers[read->inputs[0].node->id] == variable;
    return is_same ? variable : NULL;
}

/* With any other effect in the step, such an assignment might undo something. */
static bool are_only_effects(const tr_nodes *nodes, tr_node *const *makers) {
    for (int id = 0; id < nodes->count; id++) {
        const tr_node *node = nodes->items[id];
        const bool reaches_out = node->op->site != TR_IN_EXECUTOR || tr_is_functional(node) ||
                                 (node->input_count && tr_kind_of(node->input_types[0]) == TR_KIND_OBJECT);
        if ((tr_op_has_effects(node->op) || tr_is_functional(node)) && reaches_out &&
            !rewritten_variable(node, makers))
            return false;
    }
    return true;
}

tr_status *tr_skip_idle_writes(tr_draft *draft) {
    const tr_nodes *nodes = &draft->graph->nodes;
    const int count = nodes->count;
    int first = 0;
    while (first < count && tr_role_of(tr_walk_to(nodes, first)) != TR_ROLE_ASSIGN) first++;
    if (first == count || draft->options.partial || draft->options.keep_nodes) return NULL;
    tr_node **makers = tr_find_handle_makers(draft->graph);
    for (int id = are_only_effects(nodes, makers) ? first : count; id < count; id++) {
        tr_node *node = nodes->items[id];
        if (!rewritten_variable(node, makers)) continue;
        tr_node *stand_in = tr_add_no_op(draft, node, NULL, node->controls, node->control_count);
        tr_add_control(draft, stand_in, node->inputs[1].node);
        tr_redirect_control(draft, node, stand_in);
    }
    free(makers);
    return tr_tidy_if_redirected(draft);
}
