/* Nodes whose kernel depends on the plan around them. */
#include "graph/ops/roles.h"
#include "graph/passes/passes.h"

static void override_kernels(tr_draft *draft) {
    const tr_op_override *override = &draft->options.override;
    for (int id = 0; override->find && id < draft->graph->nodes.count; id++) {
        tr_node *node = tr_walk_to(&draft->graph->nodes, id);
        if (tr_flow_of(node) != TR_FLOW_NONE) continue;
        const tr_op *op = override->find(override, node, &draft->graph->arena);
        if (op) node->op = op;
    }
}

/* A tensor handle is kept only if its step fetches it. */
static void mark_fetched_handles(tr_draft *draft) {
    tr_arena *arena = &draft->graph->arena;
    for (int i = 0; i < draft->results.count; i++) {
        tr_node *source = draft->results.items[i]->inputs[0].node;
        if (tr_role_of(source) == TR_ROLE_KEEP_TENSOR)
            tr_attrs_set(arena, &source->attrs, tr_make_bool_attr(arena, "_fetched", true));
    }
}

/* Under a lower precision, layers read their float32 weights only once, so an op that restores them may spill
 * them. */
static void mark_restores(tr_draft *draft) {
    tr_arena *arena = &draft->graph->arena;
    for (int id = 0; draft->options.precision && id < draft->graph->nodes.count; id++) {
        tr_node *node = tr_walk_to(&draft->graph->nodes, id);
        if (node->op->site == TR_ON_FILES)
            tr_attrs_set(arena, &node->attrs, tr_make_bool_attr(arena, "_spills", true));
    }
}

void tr_specialise(tr_draft *draft, bool is_function) {
    override_kernels(draft);
    mark_restores(draft);
    if (!is_function) mark_fetched_handles(draft);
    tr_mark_collectives(draft);
}
