/* What both the pass that makes layers and the op that runs them must know of a node. */
#include "graph/math/words.h"
#include "graph/ops/fused/layer.h"
#include "graph/ops/linalg/equation.h"
#include "graph/ops/roles.h"

#include <string.h>

static bool are_in_order(const int *labels, int count, int first) {
    for (int i = 0; i < count; i++)
        if (labels[i] != first + i) return false;
    return true;
}

/* Of an equation like "...abc,bcde->...ade"; else 0. Labels are numbered as they appear. */
static int einsum_depth_axes(const tr_node *node) {
    tr_equation equation;
    tr_status *status = tr_equation_parse(tr_attr_string(node, "equation"), &equation);
    const bool is_binary = !status && equation.input_count == 2 && node->input_count == 2;
    tr_status_free(status);
    if (!is_binary) return 0;
    const tr_term *x = &equation.inputs[0], *weights = &equation.inputs[1], *y = &equation.output;
    const int columns = equation.label_count - x->count, depth = weights->count - columns,
              rows = x->count - depth;
    const bool fits = columns > 0 && depth > 0 && rows >= 0 && y->count == rows + columns &&
                      weights->ellipsis == TR_NO_ELLIPSIS && x->ellipsis == y->ellipsis &&
                      x->ellipsis <= rows && are_in_order(x->labels, x->count, 0) &&
                      are_in_order(weights->labels, weights->count, rows) &&
                      are_in_order(y->labels, rows, 0) && are_in_order(y->labels + rows, columns, x->count);
    return fits ? depth : 0;
}

int tr_depth_axes(const tr_node *product) {
    return tr_role_of(product) == TR_ROLE_EINSUM ? einsum_depth_axes(product) : 1;
}

static tr_layer_part part_by_role(tr_role role) {
    switch (role) {
    case TR_ROLE_PAD: return TR_PART_PAD;
    case TR_ROLE_MATRIX_PRODUCT:
    case TR_ROLE_BATCH_PRODUCT:
    case TR_ROLE_EINSUM: return TR_PART_PRODUCT;
    case TR_ROLE_CONVOLUTION: return TR_PART_CONVOLUTION;
    case TR_ROLE_RESHAPE: return TR_PART_RESHAPE;
    case TR_ROLE_MULTIPLY: return TR_PART_MULTIPLY;
    case TR_ROLE_SUBTRACT: return TR_PART_SUBTRACT;
    case TR_ROLE_ADD: return TR_PART_ADD;
    case TR_ROLE_SUM: return TR_PART_SUM;
    case TR_ROLE_CONCATENATE: return TR_PART_JOIN;
    case TR_ROLE_BIAS: return TR_PART_BIAS;
    case TR_ROLE_BATCH_NORM: return TR_PART_NORMALISE;
    case TR_ROLE_RELU: return TR_PART_RELU;
    case TR_ROLE_RELU6: return TR_PART_RELU6;
    case TR_ROLE_GATE: return TR_PART_GATE;
    default: return TR_PART_NONE;
    }
}

tr_word_kind tr_words_of_product(const tr_node *product) {
    const tr_word_kind kind = tr_exact_words(product->input_types[0], product->input_types[1]);
    const tr_dtype result = product->output_types[0];
    const bool fits = kind == TR_WORD_BFLOAT16
                          ? result == TR_BFLOAT16
                          : tr_dtype_is_integer(result) && tr_dtype_size(result) <= sizeof(int32_t);
    return fits ? kind : TR_WORD_FLOAT;
}

tr_layer_part tr_part_of(const tr_node *node) {
    const tr_layer_part part = part_by_role(tr_role_of(node));
    if (!part || tr_starts_with(tr_attr_string(node, "data_format"), "NC") ||
        tr_attr_bool(node, "is_training"))
        return TR_PART_NONE;
    const bool has_floats = node->input_types[0] == TR_FLOAT && node->output_types[0] == TR_FLOAT;
    const int most_inputs = part == TR_PART_SUM ? 2 : TR_MOST_STEP_OPERANDS;
    if (part != TR_PART_PRODUCT) return has_floats && node->input_count <= most_inputs ? part : TR_PART_NONE;
    if ((tr_attr_bool(node, "transpose_a") && !has_floats) || tr_attr_bool(node, "adj_x") ||
        !tr_depth_axes(node))
        return TR_PART_NONE;
    return (has_floats && node->input_types[1] == TR_FLOAT) || tr_words_of_product(node) ? part
                                                                                         : TR_PART_NONE;
}

int64_t tr_product_columns(const tr_node *product, const tr_shape *weights, int depth_axes, bool transposed) {
    if (tr_role_of(product) == TR_ROLE_EINSUM)
        return weights->rank > depth_axes ? tr_shape_product(weights, depth_axes, weights->rank) : 0;
    const bool is_one_matrix = weights->rank >= 2 && tr_shape_product(weights, 0, weights->rank - 2) == 1;
    return is_one_matrix ? tr_size_at(weights, transposed ? -2 : -1) : 0;
}

tr_layer_start tr_start_of_layer(const tr_recipe *recipe) {
    const tr_recipe_step *steps = recipe->steps;
    const bool pads = tr_role_of(steps[0].kernel.node) == TR_ROLE_PAD;
    const bool is_gated = tr_role_of(steps[0].kernel.node) == TR_ROLE_MULTIPLY;
    const int lead = pads || is_gated;
    const bool views = !(steps[lead].kernel.node->op->flags & TR_OP_MULTIPLIES);
    const int core = lead + views;
    return (tr_layer_start){
        core, pads, is_gated, views, steps[lead ? 0 : core].operands[0], steps[lead].operands[!views]};
}

static bool add_padding(tr_window *window, const tr_tensor *paddings) {
    if (window->padding == TR_PADDING_SAME ||
        !tr_shape_equal(&paddings->shape, &TR_SHAPE(window->rank + 2, 2)))
        return false;
    for (int i = 0; i < paddings->count; i++) {
        const int axis = i / 2 - 1;
        const int64_t amount = tr_int_at(paddings, i);
        if (amount == 0) continue;
        if (amount < 0 || amount > INT16_MAX || axis < 0 || axis == window->rank) return false;
        *(i % 2 ? &window->axes[axis].after : &window->axes[axis].before) += amount;
    }
    return true;
}

bool tr_layer_conv_attrs(const tr_node *node, const tr_tensor *paddings, tr_conv_attrs *out) {
    *out = (tr_conv_attrs){0};
    tr_status *status = node->op->prepare(node, out);
    const bool is_valid = !status && out->batch_axes == 1 && !out->window.channels_first &&
                          out->window.batch_stride == 1 && out->window.channel_stride == 1;
    tr_status_free(status);
    return is_valid && (!paddings || add_padding(&out->window, paddings));
}

bool tr_is_suffix(const tr_shape *operand, const tr_shape *shape) {
    if (operand->rank < 0 || shape->rank < 0) return true;
    if (operand->rank > shape->rank) return false;
    int axis = 0;
    while (axis < operand->rank && operand->dims[axis] == 1) axis++;
    for (; axis < operand->rank; axis++) {
        const int64_t size = operand->dims[axis], wanted = shape->dims[shape->rank - operand->rank + axis];
        if (size != wanted && size >= 0 && wanted >= 0) return false;
    }
    return true;
}
