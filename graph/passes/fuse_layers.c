/* Gives products and convolutions the padding before them, and the scales, biases, residuals and activations
 * after them. What is frozen of all that is folded and packed by nodes of its own, which later passes compute
 * once.
 */
#include "base/tuning.h"
#include "graph/ops/fused/layer.h"
#include "graph/ops/roles.h"
#include "graph/passes/fusion.h"

enum {
    FEWEST_PACKED_COLUMNS = 4,
    /* Where an image's size is not declared: networks shrink its side as they add channels. */
    SIDE_TIMES_CHANNELS = 3584,
};

typedef struct {
    tr_fusion *fusion;
    tr_node *core, *members[TR_MOST_LAYER_STEPS];
    int count;
    tr_port *weights;       /* the input that is packed: the core's, or that of a view before it */
    bool transposed;        /* as they are there */
    const tr_shape *filter; /* NULL unless it is known */
    int64_t columns, groups;
    bool packs, packs_in_loop; /* once for the plan, or else for as long as a loop gets the same weights */
    tr_filter_form form;
    tr_word_kind words;

    int64_t folded, parts[TR_MOST_LAYER_STEPS];
    float epsilons[TR_MOST_LAYER_STEPS];
    int fold_count;
    tr_ports fold_operands;
    bool scales, has_bias, has_addend, adds_later;
} layer;

static const tr_shape *shape_of(const layer *self, tr_port port) {
    return tr_infer_shape(self->fusion->inference, port);
}

static bool is_frozen(const layer *self, tr_port port) {
    return self->fusion->frozen[port.node->id];
}

/* Smaller weights would gain less than it costs to convert the rows. */
static tr_word_kind words_for_precision(const layer *self) {
    const tr_dtype precision = self->fusion->draft->options.precision;
    const int64_t count = tr_shape_count(self->filter);
    if (count < TR_FEWEST_NARROWED_WEIGHTS ||
        tr_min(self->columns, count / self->columns) < TR_SHORTEST_NARROWED_SIDE)
        return TR_WORD_FLOAT;
    return precision == TR_INT8 ? TR_WORD_INT8 : precision == TR_BFLOAT16 ? TR_WORD_BFLOAT16 : TR_WORD_FLOAT;
}

/* A loop that trains its weights, or was made for their gradient, reads them or takes them from a list. */
static bool may_repeat(const layer *self) {
    const tr_node *source = self->core->inputs[1].node;
    return self->core->frame &&
           (tr_output_frame(source) != self->core->frame || tr_role_of(source) == TR_ROLE_READ ||
            (source->input_count && source->input_types[0] == TR_VARIANT));
}

static bool start_product(layer *self) {
    const tr_word_kind exact = tr_words_of_product(self->core);
    if (!self->filter) return !exact && tr_role_of(self->core) == TR_ROLE_MATRIX_PRODUCT;
    self->columns = tr_product_columns(self->core, self->filter, tr_depth_axes(self->core),
                                       tr_weights_are_transposed(self->core));
    const bool gains = self->columns >= FEWEST_PACKED_COLUMNS && !tr_attr_bool(self->core, "transpose_a");
    self->packs = self->packs && gains;
    self->packs_in_loop = !self->packs && gains && !exact && may_repeat(self);
    if (!self->packs && !self->packs_in_loop) return self->columns && !exact;
    self->form = TR_FILTER_PANELS;
    if (self->packs) self->words = exact ? exact : words_for_precision(self);
    return true;
}

static tr_shape likely_input(const layer *self, const tr_window *window, tr_port input) {
    tr_shape shape = {window->rank + 2};
    const int64_t channels = tr_size_at(self->filter, -2);
    for (int axis = 0; axis < shape.rank; axis++) {
        const int64_t guess = axis == 0                ? 1
                              : axis == shape.rank - 1 ? channels
                                                       : tr_max(SIDE_TIMES_CHANNELS / channels, 16);
        const tr_shape *declared = shape_of(self, input);
        shape.dims[axis] =
            declared->rank == shape.rank && declared->dims[axis] > 0 ? declared->dims[axis] : guess;
    }
    return shape;
}

/* Takes a product with a factor for each channel of each image, if the filter is the smaller to multiply. */
static void take_channel_gate(layer *self, const tr_convolution *conv) {
    tr_node *gate = self->core->inputs[0].node;
    if (self->form != TR_FILTER_PANELS || tr_tap_count(conv) > 1 || conv->groups > 1 ||
        tr_output_pixels(conv) < 2 * conv->out_channels || tr_part_of(gate) != TR_PART_MULTIPLY ||
        !tr_is_fusible(self->fusion, gate) || tr_next_in_line(self->fusion, gate) != self->core)
        return;
    for (int side = 1; side >= 0; side--) {
        const tr_port factors = gate->inputs[side];
        const tr_shape *shape = shape_of(self, factors);
        if (shape->rank != 4 || shape->dims[1] != 1 || shape->dims[2] != 1 ||
            shape->dims[3] != conv->in_channels || is_frozen(self, factors))
            continue;
        gate->inputs[0] = gate->inputs[!side];
        gate->inputs[1] = factors;
        self->members[self->count++] = gate;
        return;
    }
}

static bool start_convolution(layer *self) {
    tr_conv_attrs attrs;
    tr_port input = self->core->inputs[0];
    tr_node *pad = input.node;
    const bool may_pad = tr_part_of(pad) == TR_PART_PAD && tr_is_fusible(self->fusion, pad) &&
                         tr_next_in_line(self->fusion, pad) == self->core &&
                         tr_recipe_constant(pad->inputs[1]);
    if (may_pad && tr_layer_conv_attrs(self->core, tr_recipe_constant(pad->inputs[1]), &attrs)) {
        self->members[self->count++] = pad;
        input = pad->inputs[0];
    } else if (!tr_layer_conv_attrs(self->core, NULL, &attrs)) {
        return false;
    }
    if (!self->filter) return true;
    if (self->filter->rank != attrs.window.rank + 2) return false;

    const tr_shape x = likely_input(self, &attrs.window, input);
    tr_convolution conv;
    tr_shape y;
    tr_status *status = tr_conv_geometry(&attrs, &x, self->filter, &conv, &y);
    const bool fits = !status && tr_shape_count(&y) > 0;
    tr_status_free(status);
    if (!fits) return false;
    self->columns = conv.out_channels;
    self->groups = conv.groups;
    if (self->packs) self->form = tr_best_filter_form(&conv, true);
    if (self->packs && tr_is_pointwise(&conv)) self->words = words_for_precision(self);
    if (!self->words) take_channel_gate(self, &conv);
    return true;
}

/* A reshaped or transposed variable is packed as it is, so that the variable may drop its plain form. */
static void look_through_view(layer *self) {
    tr_node *view = self->core->inputs[1].node;
    self->weights = &self->core->inputs[1];
    self->transposed = tr_weights_are_transposed(self->core);
    const tr_role role = tr_role_of(view);
    const tr_tensor *order = tr_constant_order(view);
    const bool turns =
        order && order->count == 2 && tr_int_at(order, 0) == 1 && tr_role_of(self->core) != TR_ROLE_EINSUM;
    const bool reshapes =
        (role == TR_ROLE_RESHAPE || role == TR_ROLE_STACK) &&
        (view->input_count == 1 || (role == TR_ROLE_RESHAPE && tr_recipe_constant(view->inputs[1])));
    if (!self->packs || self->form != TR_FILTER_PANELS || !(turns || reshapes) ||
        tr_role_of(view->inputs[0].node) != TR_ROLE_READ ||
        tr_shape_count(shape_of(self, view->inputs[0])) != tr_shape_count(self->filter) ||
        tr_same_port(self->core->inputs[0], self->core->inputs[1]))
        return;
    self->members[self->count++] = view;
    self->weights = &view->inputs[0];
    self->transposed ^= turns;
}

/* Takes a step whose other operands are frozen, and the same in every row. */
static bool fold(layer *self, const tr_node *node, tr_layer_part part, tr_port result) {
    const bool scales = part == TR_PART_MULTIPLY || part == TR_PART_NORMALISE;
    if (!self->columns || (scales && self->adds_later)) return false;
    if (self->has_bias && !self->fold_count) return false;
    for (int i = 0; i < node->input_count; i++) {
        if (tr_same_port(node->inputs[i], result)) continue;
        const tr_shape *operand = shape_of(self, node->inputs[i]);
        const int64_t count = tr_shape_count(operand);
        if (!is_frozen(self, node->inputs[i]) || count <= 0 || self->columns % count ||
            !tr_is_suffix(operand, shape_of(self, result)))
            return false;
    }
    for (int i = 0; i < node->input_count; i++)
        if (!tr_same_port(node->inputs[i], result)) tr_vec_push(&self->fold_operands, node->inputs[i]);
    self->folded |= INT64_C(1) << self->count;
    self->epsilons[self->fold_count] = tr_attr_float(node, "epsilon");
    self->parts[self->fold_count++] = part;
    self->scales |= scales;
    self->has_bias = true;
    return true;
}

/* Takes a sum whose other operand comes with each run, as the tiles' bias or as their addend. */
static bool add_later(layer *self, const tr_node *node, tr_layer_part part, tr_port result) {
    const tr_shape *operand = shape_of(self, node->inputs[tr_same_port(node->inputs[0], result)]),
                   *shape = shape_of(self, result);
    const int64_t count = tr_shape_count(operand), whole = tr_shape_count(shape);
    if (!tr_is_suffix(operand, shape)) return false;
    const bool is_row = part == TR_PART_BIAS || (part == TR_PART_ADD && count == self->columns);
    const bool is_whole = count >= 0 && whole >= 0
                              ? count == whole
                              : part != TR_PART_BIAS && !is_row && tr_shape_compatible(operand, shape);
    if (is_whole && !self->has_addend)
        self->has_addend = true;
    else if (is_row && !self->has_bias)
        self->has_bias = true;
    else
        return false;
    return self->adds_later = true;
}

static bool reads_only_first_output(const tr_fusion *fusion, const tr_node *node) {
    for (int at = fusion->uses.first[node->id]; at < fusion->uses.first[node->id + 1]; at++)
        if (fusion->uses.items[at].output > 0) return false;
    return true;
}

static bool take(layer *self, const tr_node *node, tr_port result) {
    const tr_layer_part part = tr_part_of(node);
    const bool commutes = part == TR_PART_MULTIPLY || part == TR_PART_ADD || part == TR_PART_SUM;
    if (part < TR_PART_RESHAPE || (!commutes && !tr_same_port(node->inputs[0], result))) return false;
    if (part == TR_PART_RESHAPE || part >= TR_PART_RELU) return true;
    if (!reads_only_first_output(self->fusion, node)) return false;
    if (part == TR_PART_SUM) return node->input_count == 2 && add_later(self, node, part, result);
    return fold(self, node, part, result) ||
           ((part == TR_PART_ADD || part == TR_PART_BIAS) && add_later(self, node, part, result));
}

static void follow_results(layer *self) {
    tr_node *last = self->members[self->count++] = self->core, *next;
    while (self->count < TR_MOST_LAYER_STEPS && tr_part_of(last) < TR_PART_RELU &&
           (next = tr_next_in_line(self->fusion, last)) && take(self, next, tr_out(last, 0)))
        last = self->members[self->count++] = next;
    /* By itself a reshape is cheaper than the check of its shape here. */
    while (tr_part_of(self->members[self->count - 1]) == TR_PART_RESHAPE) self->count--;
}

static tr_node *add_folding(const layer *self) {
    tr_draft *draft = self->fusion->draft;
    tr_arena *arena = &draft->graph->arena;
    const tr_attr attrs[] = {
        tr_make_list_attr(arena, "parts", TR_ATTR_INT, self->parts, self->fold_count),
        tr_make_list_attr(arena, "epsilons", TR_ATTR_FLOAT, self->epsilons, self->fold_count),
        tr_make_int_attr(arena, "columns", self->columns)};
    return tr_add_simple(draft, self->core, "fold", "_FoldColumns", self->fold_operands.items,
                         self->fold_operands.count, attrs, TR_COUNT(attrs));
}

static tr_node *add_packing(const layer *self) {
    tr_draft *draft = self->fusion->draft;
    tr_arena *arena = &draft->graph->arena;
    const tr_attr attrs[] = {tr_make_attr(arena, "shape", TR_ATTR_SHAPE, shape_of(self, *self->weights)),
                             tr_make_bool_attr(arena, "transposed", self->transposed),
                             tr_make_int_attr(arena, "columns", self->columns),
                             tr_make_int_attr(arena, "groups", self->groups),
                             tr_make_int_attr(arena, "form", self->form),
                             tr_make_int_attr(arena, "words", self->words)};
    return tr_add_simple(draft, self->core, "pack", self->packs_in_loop ? "_PackRepeated" : "_PackWeights",
                         self->weights, 1, attrs, TR_COUNT(attrs));
}

/* The first half of a separable convolution has nothing to fuse, but as a layer it can be stacked. */
static bool starts_separable(const layer *self) {
    const tr_node *next = self->groups > 1 ? tr_next_in_line(self->fusion, self->core) : NULL;
    return next && tr_part_of(next) == TR_PART_CONVOLUTION;
}

static void replace(const layer *self) {
    if (self->count == 1 && self->form == TR_FILTER_PLAIN && !starts_separable(self)) return;
    tr_arena *arena = &self->fusion->draft->graph->arena;
    tr_node *folding = self->fold_count ? add_folding(self) : NULL, *last = self->members[self->count - 1];
    const tr_port columns[] = {tr_out(folding, 0), tr_out(folding, 1)}, plain = *self->weights;
    const int folds = (folding != NULL) + self->scales;
    const tr_attr attrs[] = {
        tr_make_type_attr(arena, "Tout", last->output_types[0]),
        tr_make_int_attr(arena, "folds", folds),
        tr_make_int_attr(arena, "folded", self->folded),
        tr_make_attr(arena, "weights_shape", TR_ATTR_SHAPE, shape_of(self, self->core->inputs[1])),
        tr_make_int_attr(arena, "form", self->form),
        tr_make_int_attr(arena, "words", self->words),
        tr_make_int_attr(arena, "groups", self->groups),
        tr_make_int_attr(arena, "columns", self->columns)};
    /* The layer takes packed weights in place of plain ones, which its recipe then gets from them. */
    shape_of(self, tr_out(last, 0));
    if (self->form != TR_FILTER_PLAIN) *self->weights = tr_out(add_packing(self), 0);
    const bool joins = tr_part_of(self->core) == TR_PART_JOIN;
    tr_fuse(self->fusion, joins ? "_Join" : "_Layer", self->members, self->count,
            (tr_fused_extras){columns + 2 - folds, folds, attrs, joins ? 3 : TR_COUNT(attrs)});
    *self->weights = plain;
}

static bool is_core(const tr_node *node) {
    const tr_layer_part part = tr_part_of(node);
    return part == TR_PART_PRODUCT || part == TR_PART_CONVOLUTION || part == TR_PART_JOIN;
}

static bool start(layer *self) {
    tr_node *core = self->core;
    if (tr_part_of(core) == TR_PART_JOIN) {
        self->columns = tr_size_at(shape_of(self, tr_out(core, 0)), -1);
        return tr_joins_columns(self->fusion, core);
    }
    const tr_shape *filter = shape_of(self, core->inputs[1]);
    self->filter = tr_shape_count(filter) > 0 ? filter : NULL;
    self->packs = self->filter && is_frozen(self, core->inputs[1]);
    return (tr_part_of(core) == TR_PART_PRODUCT ? start_product : start_convolution)(self);
}

static void make_layers(tr_fusion *fusion) {
    for (int id = 0; id < fusion->count; id++) {
        tr_node *core = fusion->nodes[id];
        if (!is_core(core) || !tr_is_fusible(fusion, core)) continue;
        layer self = {.fusion = fusion, .core = core, .groups = 1};
        if (!start(&self)) continue;
        look_through_view(&self);
        follow_results(&self);
        replace(&self);
        tr_vec_free(&self.fold_operands);
    }
}

tr_status *tr_fuse_layers(tr_draft *draft) {
    TR_TRY(tr_run_fusion(draft, is_core, make_layers));
    bool has_layers = false;
    for (int id = 0; id < draft->graph->nodes.count; id++) {
        const tr_role role = tr_role_of(draft->graph->nodes.items[id]);
        has_layers |= role == TR_ROLE_LAYER || role == TR_ROLE_JOIN;
    }
    if (!has_layers) return NULL;
    /* Layers that share weights share one packed copy. */
    TR_TRY(tr_cse(draft));
    TR_TRY(tr_fold_constants(draft));
    return tr_simplify(draft);
}
