/* A densely connected network adds a few channels to one concatenation after another. Once each is made of
 * the pieces themselves, it has only its layer to serve, and so need not be made at all (see `_Join`). */
#include "graph/ops/fused/layer.h"
#include "graph/passes/fusion.h"

enum {
    NARROWEST_PIECE = 16 /* copying narrower ones again and again would cost more than it saves */
};

static bool is_join(const tr_node *node) {
    return tr_part_of(node) == TR_PART_JOIN;
}

bool tr_joins_columns(const tr_fusion *fusion, tr_node *node) {
    if (!is_join(node)) return false;
    const int pieces = node->input_count - 1;
    const tr_tensor *axis = tr_recipe_constant(node->inputs[pieces]);
    const int rank = tr_infer_shape(fusion->inference, tr_out(node, 0))->rank;
    if (!axis || axis->count != 1 || rank < 2 || (tr_int_at(axis, 0) != -1 && tr_int_at(axis, 0) != rank - 1))
        return false;
    for (int i = 0; i < pieces; i++)
        if (tr_size_at(tr_infer_shape(fusion->inference, node->inputs[i]), -1) < NARROWEST_PIECE)
            return false;
    return true;
}

static void flatten(tr_fusion *fusion, tr_node *node) {
    tr_port inputs[TR_MOST_STEP_OPERANDS];
    int count = 0;
    for (int i = 0; i < node->input_count; i++) {
        tr_node *inner = node->inputs[i].node;
        /* Its axis must mean the same, whatever rank a run brings. */
        const bool opens = inner->frame == node->frame && !inner->control_count &&
                           tr_joins_columns(fusion, inner) &&
                           count + inner->input_count - 2 + node->input_count - i <= TR_MOST_STEP_OPERANDS &&
                           tr_int_at(tr_recipe_constant(inner->inputs[inner->input_count - 1]), 0) ==
                               tr_int_at(tr_recipe_constant(node->inputs[node->input_count - 1]), 0);
        for (int j = 0; opens && j < inner->input_count - 1; j++) inputs[count++] = inner->inputs[j];
        if (!opens) inputs[count++] = node->inputs[i];
    }
    if (count == node->input_count) return;
    tr_node *flat = tr_add_simple(fusion->draft, node, NULL, node->op_name, inputs, count, NULL, 0);
    tr_stand_for(fusion, flat, &node, 1);
}

static void flatten_all(tr_fusion *fusion) {
    for (int id = 0; id < fusion->count; id++) {
        tr_node *node = fusion->nodes[id];
        if (!tr_is_fusible(fusion, node) || !tr_joins_columns(fusion, node)) continue;
        tr_follow(fusion->draft, node);
        flatten(fusion, node);
    }
}

static bool joins_a_join(const tr_node *node) {
    for (int i = 0; is_join(node) && i < node->input_count; i++)
        if (is_join(node->inputs[i].node)) return true;
    return false;
}

tr_status *tr_flatten_concatenations(tr_draft *draft) {
    return tr_run_fusion(draft, joins_a_join, flatten_all);
}
