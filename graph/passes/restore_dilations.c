/* TensorFlow spells a dilated convolution as SpaceToBatchND, a plain convolution and BatchToSpaceND. With its
 * dilations back, it needs neither copy, and what follows can join its layer. */
#include "graph/ops/fused/layer.h"
#include "graph/ops/roles.h"
#include "graph/passes/fusion.h"

enum {
    RANK = 4,
    HEIGHT = 1
};

/* A convolution over one axis is one over two, between an ExpandDims and a Squeeze. Else those are NULL. */
typedef struct {
    tr_node *split, *expand, *convolution, *squeeze, *join;
    int64_t dilations[RANK], paddings[2 * RANK];
} spelling;

static bool is_join(const tr_node *node) {
    return tr_role_of(node) == TR_ROLE_BATCH_TO_SPACE;
}

static bool is_height(int64_t axis) {
    return axis == HEIGHT || axis == HEIGHT - RANK;
}

static bool adds_height(const tr_node *node) {
    const bool adds_axis = tr_role_of(node) == TR_ROLE_RESHAPE && tr_attrs_find(node->attrs, "Tdim");
    const tr_tensor *axis = adds_axis ? tr_recipe_constant(node->inputs[1]) : NULL;
    return axis && axis->count == 1 && is_height(tr_int_at(axis, 0));
}

static bool drops_height(const tr_node *node) {
    const tr_attr *axes = tr_attr_list(node, "squeeze_dims", TR_ATTR_INT);
    return tr_role_of(node) == TR_ROLE_RESHAPE && axes->count == 1 && is_height(axes->ints[0]);
}

static bool is_plain(const tr_node *node) {
    tr_conv_attrs attrs;
    if (tr_role_of(node) != TR_ROLE_CONVOLUTION || !tr_layer_conv_attrs(node, NULL, &attrs)) return false;
    const tr_window_axis *axes = attrs.window.axes;
    return tr_streq(tr_attr_string(node, "data_format"), "NHWC") &&
           attrs.window.padding == TR_PADDING_VALID && axes[0].stride == 1 && axes[1].stride == 1 &&
           axes[0].dilation == 1 && axes[1].dilation == 1;
}

/* Other convolutions may share the split. */
static bool find_nodes(const tr_fusion *fusion, spelling *self) {
    tr_node *last = self->join->inputs[0].node;
    self->squeeze = drops_height(last) ? last : NULL;
    self->convolution = self->squeeze ? last->inputs[0].node : last;
    if (!is_plain(self->convolution) || tr_next_in_line(fusion, last) != self->join) return false;
    self->split = self->convolution->inputs[0].node;
    if (self->squeeze) {
        if (!adds_height(self->split) || tr_next_in_line(fusion, self->convolution) != last) return false;
        self->expand = self->split;
        self->split = self->expand->inputs[0].node;
    }
    return tr_role_of(self->split) == TR_ROLE_SPACE_TO_BATCH;
}

static const tr_tensor *constant_of_shape(tr_port port, const tr_shape *shape) {
    const tr_tensor *value = tr_recipe_constant(port);
    return value && tr_shape_equal(&value->shape, shape) ? value : NULL;
}

/* What is cropped afterwards need not be padded before. */
static bool find_window(spelling *self) {
    const int axes = self->squeeze ? 1 : 2, first = RANK - 1 - axes;
    const tr_tensor *blocks = constant_of_shape(self->split->inputs[1], &TR_SHAPE(axes));
    const tr_tensor *joined = constant_of_shape(self->join->inputs[1], &TR_SHAPE(axes));
    const tr_tensor *paddings = constant_of_shape(self->split->inputs[2], &TR_SHAPE(axes, 2));
    const tr_tensor *crops = constant_of_shape(self->join->inputs[2], &TR_SHAPE(axes, 2));
    if (!blocks || !joined || !paddings || !crops) return false;
    for (int i = 0; i < 2 * axes; i++) {
        const int64_t block = tr_int_at(blocks, i / 2), padding = tr_int_at(paddings, i);
        const int64_t crop = tr_int_at(crops, i);
        if (block != tr_int_at(joined, i / 2) || block < 1 || block > INT32_MAX) return false;
        if (crop < 0 || crop > padding || padding > INT32_MAX) return false;
        self->dilations[first + i / 2] = block;
        self->paddings[2 * first + i] = padding - crop;
    }
    return true;
}

static void respell(tr_fusion *fusion, const spelling *self) {
    tr_draft *draft = fusion->draft;
    tr_arena *arena = &draft->graph->arena;
    tr_port inputs[] = {self->split->inputs[0], self->convolution->inputs[1]};
    if (self->expand) {
        const tr_port operands[] = {inputs[0], self->expand->inputs[1]};
        tr_node *image = tr_add_simple(draft, self->convolution, "image", "ExpandDims", operands, 2, NULL, 0);
        tr_add_controls(draft, image, self->expand->controls, self->expand->control_count);
        inputs[0] = tr_out(image, 0);
    }
    const tr_attr attrs[] = {
        *tr_attr_list(self->convolution, "strides", TR_ATTR_INT),
        tr_make_string_attr(arena, "padding", "EXPLICIT"),
        tr_make_list_attr(arena, "explicit_paddings", TR_ATTR_INT, self->paddings, 2 * RANK),
        tr_make_list_attr(arena, "dilations", TR_ATTR_INT, self->dilations, RANK)};
    tr_node *made = tr_add_simple(draft, self->convolution, NULL, self->convolution->op_name, inputs, 2,
                                  attrs, TR_COUNT(attrs));
    tr_add_controls(draft, made, self->split->controls, self->split->control_count);
    if (self->squeeze)
        made = tr_add_simple(draft, self->join, NULL, "Squeeze", (tr_port[]){tr_out(made, 0)}, 1,
                             tr_attr_list(self->squeeze, "squeeze_dims", TR_ATTR_INT), 1);
    tr_stand_for(fusion, made, (tr_node *[]){self->join, self->convolution, self->squeeze},
                 self->squeeze ? 3 : 2);
}

static void restore_all(tr_fusion *fusion) {
    for (int id = 0; id < fusion->count; id++) {
        spelling self = {.join = fusion->nodes[id], .dilations = {1, 1, 1, 1}};
        if (is_join(self.join) && find_nodes(fusion, &self) && find_window(&self)) respell(fusion, &self);
    }
}

tr_status *tr_restore_dilations(tr_draft *draft) {
    return tr_run_fusion(draft, is_join, restore_all);
}
