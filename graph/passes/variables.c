#include "graph/passes/variables.h"

#include "graph/ops/roles.h"

bool tr_is_variable(const tr_node *node) {
    return tr_role_of(node) == TR_ROLE_VARIABLE;
}

const char *tr_variable_name(const tr_node *variable) {
    const char *shared = tr_attr_string(variable, "shared_name");
    return *shared ? shared : variable->name;
}

static tr_node *maker_of(tr_node *node, tr_node *const *makers) {
    const tr_flow flow = tr_flow_of(node);
    if (flow == TR_FLOW_ARGUMENT || flow == TR_FLOW_RECV || tr_is_functional(node)) return NULL;
    if (flow == TR_FLOW_MERGE) return NULL;
    if (!node->input_count) return node;
    const bool passes_on = flow != TR_FLOW_NONE || (node->op->flags & TR_OP_IS_IDENTITY) ||
                           tr_dtype_is_ref(node->input_types[0]);
    if (passes_on) return makers[node->inputs[0].node->id];
    /* A stateful op makes its own resource; any other may hand out one that it was given. */
    return tr_op_is_stateful(node->op) && node->op->site == TR_IN_EXECUTOR ? node : NULL;
}

tr_node **tr_find_handle_makers(const tr_graph *graph) {
    tr_node **makers = tr_alloc_array((size_t)graph->nodes.count, sizeof(tr_node *));
    for (int id = 0; id < graph->nodes.count; id++) {
        tr_node *node = tr_walk_to(&graph->nodes, id);
        if (node->output_count && tr_is_handle_type(node->output_types[0]))
            makers[id] = maker_of(node, makers);
    }
    return makers;
}
