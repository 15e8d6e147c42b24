/* A concatenation and the convolutions that only it reads become one `_Branches`. */
#include "graph/ops/fused/layer.h"
#include "graph/ops/roles.h"
#include "graph/passes/fusion.h"

static bool is_layer(const tr_node *node) {
    return tr_role_of(node) == TR_ROLE_LAYER;
}

static bool can_write_in_place(const tr_fusion *fusion, const tr_node *piece, const tr_node *whole) {
    return is_layer(piece) && tr_is_fusible(fusion, piece) && tr_next_in_line(fusion, piece) == whole &&
           tr_can_space_pixels((tr_filter_form)tr_attr_int(piece, "form")) && tr_convolves_first_input(piece);
}

static void make_branches(tr_fusion *fusion) {
    for (int id = 0; id < fusion->count; id++) {
        tr_node *whole = fusion->nodes[id], *members[TR_MOST_STEP_OPERANDS];
        if (!tr_is_fusible(fusion, whole) || !tr_joins_columns(fusion, whole)) continue;
        int count = 0;
        for (int i = 0; i < whole->input_count - 1; i++)
            if (can_write_in_place(fusion, whole->inputs[i].node, whole))
                members[count++] = whole->inputs[i].node;
        members[count++] = whole;
        if (count > 1) tr_fuse(fusion, "_Branches", members, count, (tr_fused_extras){0});
    }
}

static bool reads_a_layer_and_more(const tr_node *node) {
    for (int i = 0; i < node->input_count && node->input_count > 2; i++)
        if (is_layer(node->inputs[i].node) && !is_layer(node)) return true;
    return false;
}

tr_status *tr_concatenate_in_place(tr_draft *draft) {
    return tr_run_fusion(draft, reads_a_layer_and_more, make_branches);
}
