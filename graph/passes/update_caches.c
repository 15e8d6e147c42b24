/* Hugging Face's `generate` keeps keys and values in a cache of fixed size. For each token a layer appends
 * the latest to a copy, and the loop then cuts them off again and writes them into their place, in further
 * copies. This writes them into the cache itself, once the layer has read it. */
#include "graph/ops/roles.h"
#include "graph/passes/fusion.h"

static bool is_update(const tr_node *node) {
    return tr_role_of(node) == TR_ROLE_UPDATE_SLICE;
}

/* The axis of `[:, :, :-1]`, or with `takes_last` of `[:, :, -1:]`. Else -1. */
static int sliced_axis(const tr_node *node, bool takes_last) {
    if (tr_role_of(node) != TR_ROLE_STRIDED_SLICE) return -1;
    const tr_tensor *bound = tr_const_value(node->inputs[takes_last ? 1 : 2].node),
                    *strides = tr_const_value(node->inputs[3].node);
    if (!bound || !strides || bound->count != strides->count || !bound->count || bound->count > TR_MAX_RANK)
        return -1;
    const int axis = (int)bound->count - 1;
    bool fits = tr_int_at(bound, axis) == -1 && !tr_attr_int(node, "ellipsis_mask") &&
                !tr_attr_int(node, "new_axis_mask") && !tr_attr_int(node, "shrink_axis_mask") &&
                tr_attr_int(node, "begin_mask") == (1 << (axis + !takes_last)) - 1 &&
                tr_attr_int(node, "end_mask") == (1 << (axis + takes_last)) - 1;
    for (int i = 0; i <= axis; i++) fits &= tr_int_at(strides, i) == 1;
    return fits ? axis : -1;
}

static bool appends_along(const tr_node *node, int axis, int64_t rank) {
    if (tr_role_of(node) != TR_ROLE_CONCATENATE || node->input_count != 3) return false;
    const tr_tensor *given = tr_const_value(node->inputs[2].node);
    return given && given->count == 1 && tr_dtype_is_integer(given->dtype) &&
           !tr_const_value(node->inputs[0].node) &&
           (tr_int_at(given, 0) == axis || (rank > axis && tr_int_at(given, 0) == axis - rank));
}

/* Some models stack keys and values in one cache. Gives that, if each of its parts was appended to. */
static bool find_stacked(const tr_node *stack, int axis, int64_t rank, tr_port *cache) {
    if (tr_role_of(stack) != TR_ROLE_STACK || tr_attr_int(stack, "axis") || !axis) return false;
    const tr_node *parts = NULL;
    for (int i = 0; i < stack->input_count; i++) {
        const tr_node *join = stack->inputs[i].node;
        if (!appends_along(join, axis - 1, rank - 1)) return false;
        if (!i) parts = join->inputs[0].node;
        if (join->inputs[0].node != parts || join->inputs[0].index != i) return false;
    }
    if (!parts || tr_role_of(parts) != TR_ROLE_UNSTACK || tr_attr_int(parts, "axis") ||
        parts->output_count != stack->input_count)
        return false;
    *cache = parts->inputs[0];
    return true;
}

static tr_node *stack_latest(tr_draft *draft, const tr_node *stack) {
    tr_port *latest = tr_arena_array(&draft->scratch, (size_t)stack->input_count, sizeof *latest);
    for (int i = 0; i < stack->input_count; i++) latest[i] = stack->inputs[i].node->inputs[1];
    return tr_add_simple(draft, stack, "latest", "Pack", latest, stack->input_count, NULL, 0);
}

static void update_in_place(tr_fusion *self, tr_node *update) {
    tr_node *kept = update->inputs[0].node, *last = update->inputs[1].node;
    const int axis = sliced_axis(kept, false);
    if (axis < 0 || sliced_axis(last, true) != axis || !tr_same_port(kept->inputs[0], last->inputs[0]))
        return;
    tr_node *longer = kept->inputs[0].node;
    if (longer->frame != update->frame) return;
    const int64_t rank = tr_max(tr_infer_shape(self->inference, kept->inputs[0])->rank,
                                tr_shape_count(tr_infer_shape(self->inference, update->inputs[2])));
    tr_port inputs[] = {{0}, {0}, update->inputs[2]};
    const bool is_stacked = find_stacked(longer, axis, rank, &inputs[0]);
    if (!is_stacked && !appends_along(longer, axis, rank)) return;
    if (!is_stacked) inputs[0] = longer->inputs[0];
    inputs[1] = is_stacked ? tr_out(stack_latest(self->draft, longer), 0) : longer->inputs[1];
    const tr_attr attr = tr_make_int_attr(&self->draft->graph->arena, "axis", axis);
    tr_node *node = tr_add_simple(self->draft, update, NULL, "_XlaUpdateCache", inputs, 3, &attr, 1);
    for (int i = 0; i < (is_stacked ? longer->input_count : 1); i++)
        tr_add_control(self->draft, node, is_stacked ? longer->inputs[i].node : longer);
    if (is_stacked) tr_add_controls(self->draft, node, longer->controls, longer->control_count);
    tr_stand_for(self, node, (tr_node *[]){update, kept, last}, 3);
}

static void update_all(tr_fusion *self) {
    for (int id = 0; id < self->count; id++)
        if (is_update(self->nodes[id])) update_in_place(self, self->nodes[id]);
}

tr_status *tr_update_caches(tr_draft *draft) {
    return tr_run_fusion(draft, is_update, update_all);
}
