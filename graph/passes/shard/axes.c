/* Which axes of which ops can be cut, and where such an axis lies in the op's other tensors. */
#include "graph/ops/linalg/equation.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/roles.h"
#include "graph/passes/shard/spread.h"

static bool is_channels_last(const tr_node *node) {
    const char *format = tr_attr_string(node, "data_format");
    return !tr_starts_with(format, "NC") && !tr_streq(format, "CHANNELS_FIRST");
}

static bool in_all_inputs(const tr_node *node, int axis, tr_axis_path *out) {
    *out = (tr_axis_path){.output = axis, .broadcasts = true};
    for (int i = 0; i < node->input_count && i < TR_MOST_CUT_INPUTS; i++) out->inputs[i] = axis;
    return node->input_count <= TR_MOST_CUT_INPUTS;
}

static bool in_first_input(int axis, int output, tr_axis_path *out) {
    *out = (tr_axis_path){{axis}, output};
    return true;
}

static bool through_matrix_product(const tr_node *node, int input, int axis, tr_axis_path *out) {
    if (axis < -2) return in_all_inputs(node, axis, out);
    const int depths[] = {tr_attr_bool(node, "transpose_a") || tr_attr_bool(node, "adj_x") ? -2 : -1,
                          tr_attr_bool(node, "transpose_b") || tr_attr_bool(node, "adj_y") ? -1 : -2};
    *out = (tr_axis_path){{depths[0], depths[1]}};
    if (axis == depths[input]) return true;
    *out = (tr_axis_path){.output = input ? -1 : -2};
    out->inputs[input] = axis;
    return true;
}

/* 0 if the term lacks the label. False if it has it twice, or before an ellipsis of unknown length. */
static bool find_label(const tr_term *term, int label, int *axis) {
    *axis = 0;
    for (int at = 0; at < term->count; at++) {
        if (term->labels[at] != label) continue;
        if (*axis || at < term->ellipsis) return false;
        *axis = at - term->count;
    }
    return true;
}

static bool through_einsum(const tr_node *node, int input, int axis, tr_axis_path *out) {
    tr_equation equation;
    tr_status *ill_formed = tr_equation_parse(tr_attr_string(node, "equation"), &equation);
    tr_status_free(ill_formed); /* preparing the node reports it */
    if (ill_formed || equation.input_count != node->input_count) return false;
    const tr_term *term = &equation.inputs[input];
    if (term->count + axis < tr_max(term->ellipsis, 0)) return false;
    const int label = term->labels[term->count + axis];
    *out = (tr_axis_path){0};
    for (int i = 0; i < equation.input_count; i++)
        if (!find_label(&equation.inputs[i], label, &out->inputs[i])) return false;
    return find_label(&equation.output, label, &out->output);
}

/* Only the channels that it gives are cut. Summing whole images would cost more than joining its input. */
static bool through_convolution(const tr_spread *self, const tr_node *node, int input, int axis,
                                tr_axis_path *out) {
    const tr_shape *filter = tr_spread_shape(self, node->inputs[1]);
    const int64_t channels = tr_size_at(tr_spread_shape(self, node->inputs[0]), -1);
    if (!is_channels_last(node) || filter->rank < 3 || channels != tr_size_at(filter, -2)) return false;
    if (node->op->flags & TR_OP_IS_DEPTHWISE) {
        *out = (tr_axis_path){{-1, -2}, -1};
        return axis == out->inputs[input] && tr_size_at(filter, -1) == 1;
    }
    *out = (tr_axis_path){{0, -1}, -1};
    return input == 1 && axis == -1;
}

static bool through_transpose(const tr_node *node, int axis, tr_axis_path *out) {
    const tr_tensor *order = tr_const_value(node->inputs[1].node);
    for (int at = 0; order && at < order->count; at++)
        if (tr_int_at(order, at) == order->count + axis)
            return in_first_input(axis, at - (int)order->count, out);
    return false;
}

static bool through_reduction(const tr_spread *self, const tr_node *node, int axis, tr_axis_path *out) {
    const tr_tensor *axes = tr_const_value(node->inputs[1].node);
    const int rank = tr_spread_shape(self, node->inputs[0])->rank;
    uint32_t later = 0; /* a bit for each that goes */
    for (int i = 0; axes && i < axes->count; i++) {
        int reduced = 0;
        tr_status *out_of_range = tr_resolve_axis(tr_int_at(axes, i), rank, &reduced);
        tr_status_free(out_of_range);
        if (out_of_range || reduced == rank + axis) return false;
        if (reduced > rank + axis && !tr_attr_bool(node, "keep_dims")) later |= 1U << reduced;
    }
    return axes && rank > 0 && in_first_input(axis, axis + __builtin_popcount(later), out);
}

static bool through_pad(const tr_node *node, int axis, tr_axis_path *out) {
    const tr_tensor *widths = tr_const_value(node->inputs[1].node);
    const int64_t at = widths ? widths->count + 2 * (int64_t)axis : -1;
    return at >= 0 && !tr_int_at(widths, at) && !tr_int_at(widths, at + 1) && in_first_input(axis, axis, out);
}

static bool pools_each_channel(const tr_node *node) {
    const tr_attr *sizes = tr_attr_list(node, "ksize", TR_ATTR_INT);
    return is_channels_last(node) && sizes->count && sizes->ints[sizes->count - 1] == 1;
}

static bool is_elementwise(const tr_node *node) {
    const tr_role role = tr_role_of(node);
    return (node->op->flags & TR_OP_IS_IDENTITY) || node->op->run == tr_run_unary ||
           node->op->run == tr_run_binary || role == TR_ROLE_CAST || role == TR_ROLE_SELECT ||
           role == TR_ROLE_CLIP;
}

bool tr_follow_axis(const tr_spread *self, const tr_node *node, int input, int axis, tr_axis_path *out) {
    if (is_elementwise(node)) return in_all_inputs(node, axis, out);
    switch (tr_role_of(node)) {
    case TR_ROLE_MATRIX_PRODUCT:
    case TR_ROLE_BATCH_PRODUCT: return through_matrix_product(node, input, axis, out);
    case TR_ROLE_EINSUM: return through_einsum(node, input, axis, out);
    case TR_ROLE_CONVOLUTION: return through_convolution(self, node, input, axis, out);
    case TR_ROLE_BIAS: return is_channels_last(node) && in_all_inputs(node, axis, out);
    case TR_ROLE_BATCH_NORM: return is_channels_last(node) && axis == -1 && in_all_inputs(node, axis, out);
    default: break;
    }
    if (input) return false;
    switch (tr_role_of(node)) {
    case TR_ROLE_SOFTMAX: return axis != -1 && in_first_input(axis, axis, out);
    case TR_ROLE_TRANSPOSE: return through_transpose(node, axis, out);
    case TR_ROLE_REDUCE_SUM:
    case TR_ROLE_REDUCE_MEAN:
    case TR_ROLE_REDUCE_MAX: return through_reduction(self, node, axis, out);
    case TR_ROLE_PAD: return through_pad(node, axis, out);
    case TR_ROLE_MAX_POOL: return axis == -1 && pools_each_channel(node) && in_first_input(axis, axis, out);
    default: return false;
    }
}

/* A reshape keeps the elements' order. So a piece stays a piece if some axis of the output spans as many
 * elements as the axis that is cut, and no bound falls inside one of its items. */
bool tr_follow_reshape(const tr_spread *self, const tr_node *node, tr_cut cut, tr_cut *out) {
    const tr_shape *from = tr_spread_shape(self, node->inputs[0]);
    const tr_shape *to = tr_spread_shape(self, tr_out((tr_node *)node, 0));
    if (cut.axis < -1 && from->rank < -cut.axis) return false;
    const int64_t stride = cut.axis == -1 ? 1 : tr_shape_product(from, from->rank + cut.axis + 1, from->rank);
    const int64_t span = stride * cut.bounds[self->workers];
    int axis = -1;
    int64_t item = 1;
    for (; - axis <= to->rank && tr_size_at(to, axis) > 0 && item * tr_size_at(to, axis) < span; axis--)
        item *= tr_size_at(to, axis);
    if (stride <= 0 || -axis > to->rank || item * tr_size_at(to, axis) != span) return false;
    int64_t *bounds = tr_arena_array(&self->draft->scratch, (size_t)self->workers + 1, sizeof *bounds);
    for (int i = 0; i <= self->workers; i++) {
        if (cut.bounds[i] * stride % item) return false;
        bounds[i] = cut.bounds[i] * stride / item;
    }
    *out = (tr_cut){axis, bounds};
    return true;
}

bool tr_keeps_elements(const tr_spread *self, const tr_node *node) {
    const tr_role role = tr_role_of(node);
    if ((node->op->flags & TR_OP_IS_IDENTITY) || role == TR_ROLE_READ || role == TR_ROLE_CAST) return true;
    const tr_shape *shape = role == TR_ROLE_RESHAPE ? tr_spread_shape(self, node->inputs[0]) : &TR_ANY_SHAPE;
    return tr_shape_is_known(shape) &&
           tr_shape_equal(shape, tr_spread_shape(self, tr_out((tr_node *)node, 0)));
}
