/* Products and convolutions, in the forms that TensorFlow's layers give them, as those are what passes fuse.
 */
#include "graph/passes/stablehlo/translation.h"

/* ---- Products ---- */

typedef struct {
    tr_hlo_value value;
    tr_axes batch, summed, free;
} factor;

static tr_status *read_factor(const tr_hlo *h, int side, factor *out) {
    uint32_t taken = 0;
    *out = (factor){h->in[side], tr_hlo_axes(h, side ? "rhs_batching_dimensions" : "lhs_batching_dimensions"),
                    tr_hlo_axes(h, side ? "rhs_contracting_dimensions" : "lhs_contracting_dimensions")};
    TR_TRY(tr_take_axes(&out->batch, out->value.shape.rank, &taken));
    TR_TRY(tr_take_axes(&out->summed, out->value.shape.rank, &taken));
    out->free = tr_other_axes(out->value.shape.rank, taken);
    return NULL;
}

static tr_axes joined(const tr_axes *first, const tr_axes *second) {
    tr_axes all = *first;
    for (int i = 0; i < second->count; i++) all.items[all.count++] = second->items[i];
    return all;
}

static char label(int number) {
    return (char)(number < 26 ? 'a' + number : 'A' + number - 26);
}

static void add_labels(tr_text *text, int first, int count) {
    for (int i = 0; i < count; i++) tr_text_printf(text, "%c", label(first + i));
}

/* Takes the equation. */
static tr_port add_einsum(const tr_hlo *h, const tr_port *ports, tr_text *equation, bool takes_any_order) {
    const tr_attr attr = tr_hlo_string_attr(h, "equation", tr_text_string(equation));
    tr_text_free(equation);
    return tr_hlo_add(h, "Einsum", ports, 2,
                      TR_ATTRS(attr, tr_hlo_bool_attr(h, "_any_order", takes_any_order)));
}

/* Rows times weights: "abc,cde->abde". */
static tr_port multiply_rows(const tr_hlo *h, const factor *x, const factor *weights) {
    const int rows = x->free.count, depth = x->summed.count, columns = weights->free.count;
    const tr_axes orders[] = {joined(&x->free, &x->summed), joined(&weights->summed, &weights->free)};
    tr_hlo_value views[] = {tr_hlo_view(h, &x->value, &orders[0]),
                            tr_hlo_view(h, &weights->value, &orders[1])};
    const bool are_matrices = rows == 1 && depth == 1 && columns == 1;
    bool is_turned[2];
    tr_port ports[2];
    for (int i = 0; i < 2; i++) {
        is_turned[i] = are_matrices && views[i].axes[0] == 1 && views[i].axes[1] == 0;
        ports[i] = is_turned[i] ? tr_hlo_tensor_as(h, &views[i], &(tr_axes){2, {1, 0}})
                                : tr_hlo_tensor(h, &views[i]);
    }
    if (are_matrices)
        return tr_hlo_add(h, "MatMul", ports, 2,
                          TR_ATTRS(tr_hlo_bool_attr(h, "transpose_a", is_turned[0]),
                                   tr_hlo_bool_attr(h, "transpose_b", is_turned[1])));
    tr_text equation = {0};
    add_labels(&equation, 0, rows + depth);
    tr_text_printf(&equation, ",");
    add_labels(&equation, rows, depth + columns);
    tr_text_printf(&equation, "->");
    add_labels(&equation, 0, rows);
    add_labels(&equation, rows + depth, columns);
    return add_einsum(h, ports, &equation, false);
}

static bool has_rows(const tr_hlo *h, const factor *x) {
    const tr_axes order = joined(&x->free, &x->summed);
    const tr_hlo_value rows = tr_hlo_view(h, &x->value, &order);
    return !tr_hlo_needs_transpose(&rows);
}

/* The weights come first, so the result's axes lie with theirs last. */
static void multiply_swapped(tr_hlo *h, const factor *weights, const factor *x) {
    tr_hlo_value *out = h->out;
    *out = tr_hlo_whole(multiply_rows(h, x, weights), &h->types->shape);
    for (int axis = 0; axis < out->port_rank; axis++)
        out->axes[axis] = (int8_t)((axis + x->free.count) % out->port_rank);
}

/* Appends a factor's term as its port lies. Labels count the result's axes, and then the summed ones. */
static tr_port add_term(const tr_hlo *h, const factor *self, int first_free, tr_text *equation,
                        uint64_t *labels) {
    tr_hlo_value x = self->value;
    for (int axis = 0; axis < x.shape.rank; axis++)
        if (x.axes[axis] == TR_REPEATED && x.shape.dims[axis] != 1)
            x = tr_hlo_whole(tr_hlo_tensor(h, &x), &x.shape);
    int numbers[TR_MAX_RANK] = {0};
    for (int i = 0; i < self->batch.count; i++) numbers[self->batch.items[i]] = i;
    for (int i = 0; i < self->free.count; i++) numbers[self->free.items[i]] = first_free + i;
    for (int i = 0; i < self->summed.count; i++) numbers[self->summed.items[i]] = h->types->shape.rank + i;
    tr_axes order = {0};
    for (int own = 0; own < x.port_rank; own++)
        for (int axis = 0; axis < x.shape.rank; axis++) {
            if (x.axes[axis] != own) continue;
            order.items[order.count++] = axis;
            add_labels(equation, numbers[axis], 1);
            *labels |= UINT64_C(1) << numbers[axis];
        }
    return tr_hlo_tensor_as(h, &x, &order);
}

/* Any other, such as those of attention. Neither factor is moved, and what reads the result may choose its
 * order. */
static void multiply_in_place(tr_hlo *h, const factor *left, const factor *right) {
    tr_text equation = {0};
    uint64_t labels = 0;
    tr_port ports[2];
    ports[0] = add_term(h, left, left->batch.count, &equation, &labels);
    tr_text_printf(&equation, ",");
    ports[1] = add_term(h, right, left->batch.count + left->free.count, &equation, &labels);
    tr_text_printf(&equation, "->");
    tr_hlo_value *out = h->out;
    *out = (tr_hlo_value){.shape = h->types->shape};
    for (int axis = 0; axis < out->shape.rank; axis++) {
        out->axes[axis] = (int8_t)(labels >> axis & 1 ? out->port_rank++ : TR_REPEATED);
        if (labels >> axis & 1) add_labels(&equation, axis, 1);
    }
    out->port = add_einsum(h, ports, &equation, true);
}

/* What a result of this type is summed in. Integers wrap alike in any wider type. */
static tr_dtype working_type(tr_dtype dtype) {
    if (tr_kind_of(dtype) == TR_KIND_FLOAT) return tr_dtype_is_for_storage(dtype) ? TR_FLOAT : dtype;
    return tr_dtype_size(dtype) < 4 ? TR_INT32 : dtype;
}

static tr_status *dot(tr_hlo *h) {
    factor sides[2], *left = &sides[0], *right = &sides[1];
    for (int i = 0; i < 2; i++) {
        TR_TRY(read_factor(h, i, &sides[i]));
        sides[i].value = tr_hlo_like(&h->in[i], tr_hlo_cast(h, h->in[i].port, working_type(h->types->dtype)));
    }
    if (left->batch.count != right->batch.count || left->summed.count != right->summed.count ||
        left->batch.count + left->free.count + right->free.count != h->types->shape.rank)
        return tr_invalid("its operands' axes do not pair up");
    const bool are_matrices = h->in[0].shape.rank == 2 && h->in[1].shape.rank == 2;
    if (!left->batch.count && (are_matrices || has_rows(h, left)))
        h->out[0] = tr_hlo_whole(multiply_rows(h, left, right), &h->types->shape);
    else if (!left->batch.count && has_rows(h, right))
        multiply_swapped(h, left, right);
    else
        multiply_in_place(h, left, right);
    h->out->port = tr_hlo_cast(h, h->out->port, h->types->dtype);
    return NULL;
}

static tr_status *einsum(tr_hlo *h) {
    return tr_hlo_give(
        h, tr_hlo_add(h, "Einsum", tr_hlo_tensors(h, 0, 2), 2,
                      TR_ATTRS(tr_hlo_string_attr(h, "equation", tr_hlo_string(h, "einsum_config")))));
}

/* ---- Convolutions. They run with their channels last, and their result is a view of that. ---- */

/* Lists are by the axes of NHWC. A convolution of fewer than two spatial axes is given some of size 1. */
typedef struct {
    int rank, added;
    tr_convolution_axes axes;
    tr_hlo_value input, kernel, output; /* the last has only a shape */
    int64_t strides[TR_MAX_RANK], spreads[TR_MAX_RANK], dilations[TR_MAX_RANK], padding[TR_MAX_RANK][2];
    int64_t groups, batch_groups;
    tr_port x, filter, paddings; /* the last only where a run decides them */
} convolution;

static void insert_units(tr_axes *axes, int at, int count) {
    memmove(&axes->items[at + count], &axes->items[at], (size_t)(axes->count - at) * sizeof *axes->items);
    for (int i = 0; i < count; i++) axes->items[at + i] = TR_REPEATED;
    axes->count += count;
}

static tr_status *read_axes(const tr_hlo *h, convolution *self) {
    static const char *const names[TR_DIMENSION_FIELDS] = {
        [TR_KERNEL_INPUT_AXIS] = "kernel_input_feature_dimension",
        [TR_KERNEL_OUTPUT_AXIS] = "kernel_output_feature_dimension",
        [TR_KERNEL_SPATIAL_AXES] = "kernel_spatial_dimensions",
        [TR_INPUT_BATCH_AXIS] = "input_batch_dimension",
        [TR_INPUT_FEATURE_AXIS] = "input_feature_dimension",
        [TR_INPUT_SPATIAL_AXES] = "input_spatial_dimensions",
        [TR_OUTPUT_BATCH_AXIS] = "output_batch_dimension",
        [TR_OUTPUT_FEATURE_AXIS] = "output_feature_dimension",
        [TR_OUTPUT_SPATIAL_AXES] = "output_spatial_dimensions"};
    tr_dimension_numbers numbers = {0};
    for (int field = 0; field < TR_DIMENSION_FIELDS; field++)
        if (names[field])
            numbers.fields[field] = tr_ends_with(names[field], "s")
                                        ? tr_hlo_axes(h, names[field])
                                        : (tr_axes){1, {tr_hlo_int(h, names[field])}};
    TR_TRY(tr_order_convolution_axes(&numbers, &self->axes));
    const int rank = self->axes.input.count;
    if (h->in[0].shape.rank != rank || h->in[1].shape.rank != rank || h->types->shape.rank != rank)
        return tr_invalid("its operands and its result must have rank %d", rank);
    self->added = (int)tr_max(4 - rank, 0);
    self->rank = rank + self->added;
    insert_units(&self->axes.input, 1, self->added);
    insert_units(&self->axes.kernel, 0, self->added);
    insert_units(&self->axes.output, 1, self->added);
    return NULL;
}

static tr_port reverse_window(const tr_hlo *h, tr_port filter, int spatial_count, const int64_t *flags) {
    tr_axes axes = {0};
    for (int i = 0; i < spatial_count; i++)
        if (!flags || flags[i]) axes.items[axes.count++] = i;
    return axes.count ? TR_ADD(h, "ReverseV2", filter, tr_hlo_vector(h, axes.items, axes.count)) : filter;
}

static tr_status *read_convolution(const tr_hlo *h, convolution *self) {
    TR_TRY(read_axes(h, self));
    const int first = 1 + self->added, count = self->rank - 1 - first;
    int64_t reversals[TR_MAX_RANK] = {0};
    for (int i = 0; i < self->rank; i++) self->strides[i] = self->spreads[i] = self->dilations[i] = 1;
    tr_hlo_ints(h, "window_strides", count, 1, self->strides + first);
    tr_hlo_ints(h, "lhs_dilation", count, 1, self->spreads + first);
    tr_hlo_ints(h, "rhs_dilation", count, 1, self->dilations + first);
    tr_hlo_ints(h, "padding", 2 * count, 0, (int64_t *)(self->padding + first));
    tr_hlo_ints(h, "window_reversal", count, 0, reversals + self->added);
    self->groups = tr_hlo_int(h, "feature_group_count");
    self->batch_groups = tr_hlo_int(h, "batch_group_count");
    const tr_hlo_value result = tr_hlo_whole(h->body->stand_in, &h->types->shape);
    self->input = tr_hlo_view(h, &h->in[0], &self->axes.input);
    self->kernel = tr_hlo_view(h, &h->in[1], &self->axes.kernel);
    self->output = tr_hlo_view(h, &result, &self->axes.output);
    const tr_dtype dtype = working_type(h->types->dtype);
    self->x = tr_hlo_cast(h, tr_hlo_tensor(h, &self->input), dtype);
    self->filter =
        reverse_window(h, tr_hlo_cast(h, tr_hlo_tensor(h, &self->kernel), dtype), self->rank - 2, reversals);
    if (h->in_count > 2)
        self->paddings = TR_ADD(h, "Pad", tr_hlo_cast(h, tr_hlo_tensor(h, &h->in[2]), TR_INT64),
                                tr_hlo_integers(h, (int64_t[]){first, 1, 0, 0}, &TR_SHAPE(2, 2)));
    return NULL;
}

static tr_port paddings_of(const tr_hlo *h, const convolution *self) {
    return self->paddings.node ? self->paddings
                               : tr_hlo_integers(h, (const int64_t *)self->padding, &TR_SHAPE(self->rank, 2));
}

static tr_port add_general(const tr_hlo *h, const convolution *self) {
    const int count = self->rank - 2;
    const tr_axes inner = tr_other_axes(count + 1, 1), outer = tr_other_axes(count, 0),
                  last = {1, {count + 1}};
    const tr_dimension_numbers numbers = {{[TR_KERNEL_INPUT_AXIS] = {1, {count}},
                                           [TR_KERNEL_OUTPUT_AXIS] = last,
                                           [TR_KERNEL_SPATIAL_AXES] = outer,
                                           [TR_INPUT_FEATURE_AXIS] = last,
                                           [TR_OUTPUT_FEATURE_AXIS] = last,
                                           [TR_INPUT_SPATIAL_AXES] = inner,
                                           [TR_OUTPUT_SPATIAL_AXES] = inner}};
    return TR_ADD_WITH(h, "XlaConvV2",
                       TR_ATTRS(tr_make_dimension_numbers_attr(tr_hlo_arena(h), &numbers),
                                tr_hlo_string_attr(h, "precision_config", ""),
                                tr_hlo_type_attr(h, "preferred_element_type", tr_port_type(self->x)),
                                tr_hlo_int_attr(h, "batch_group_count", self->batch_groups)),
                       self->x, self->filter, tr_hlo_vector(h, self->strides + 1, count),
                       TR_ADD(h, "Gather", paddings_of(h, self), tr_hlo_vector(h, inner.items, count)),
                       tr_hlo_vector(h, self->spreads + 1, count),
                       tr_hlo_vector(h, self->dilations + 1, count),
                       tr_hlo_integers(h, &self->groups, &TR_SCALAR));
}

static bool are_all(const int64_t *values, int count, int64_t lowest, int64_t highest) {
    for (int i = 0; i < count; i++)
        if (values[i] < lowest || values[i] > highest) return false;
    return true;
}

static tr_port add_with_window(const tr_hlo *h, const char *op_name, const convolution *self,
                               const tr_port *ports, int count) {
    const int64_t *padding = (const int64_t *)self->padding;
    const bool pads = !are_all(padding, 2 * self->rank, 0, 0);
    tr_attr attrs[] = {tr_hlo_ints_attr(h, "strides", self->strides, self->rank),
                       tr_hlo_ints_attr(h, "dilations", self->dilations, self->rank),
                       tr_hlo_string_attr(h, "padding", pads ? "EXPLICIT" : "VALID"),
                       {0},
                       {0}};
    if (pads) attrs[3] = tr_hlo_ints_attr(h, "explicit_paddings", padding, 2 * self->rank);
    return tr_hlo_add(h, op_name, ports, count, attrs);
}

/* One over a spread input is the gradient of a strided one, which multiplies none of the gaps. */
static bool try_transposed(const tr_hlo *h, const convolution *self, tr_port *out) {
    if (self->rank != 4 || self->groups != 1 || self->paddings.node || are_all(self->spreads, 4, 1, 1) ||
        !are_all(self->strides, 4, 1, 1) || !are_all(self->dilations, 4, 1, 1) ||
        !are_all(self->output.shape.dims + 1, 3, 1, INT32_MAX))
        return false;
    convolution forward = *self;
    memcpy(forward.strides, self->spreads, sizeof forward.strides);
    for (int axis = 1; axis < 3; axis++) {
        const int64_t widest = self->kernel.shape.dims[axis - 1] - 1;
        if (!are_all(self->padding[axis], 2, 0, widest)) return false;
        for (int side = 0; side < 2; side++) forward.padding[axis][side] = widest - self->padding[axis][side];
    }
    tr_hlo_value sizes = self->input;
    memcpy(sizes.shape.dims + 1, self->output.shape.dims + 1, 3 * sizeof(int64_t));
    const tr_port ports[] = {tr_hlo_cast(h, tr_hlo_shape_of(h, &sizes), TR_INT32),
                             TR_ADD(h, "Transpose", reverse_window(h, self->filter, 2, NULL),
                                    tr_hlo_vector(h, (int64_t[]){0, 1, 3, 2}, 4)),
                             self->x};
    *out = add_with_window(h, "Conv2DBackpropInput", &forward, ports, 3);
    return true;
}

/* Does beforehand what the op cannot. */
static void pad_input(const tr_hlo *h, convolution *self) {
    const int64_t *padding = (const int64_t *)self->padding;
    const bool is_plain = !self->paddings.node && are_all(self->spreads, self->rank, 1, 1) &&
                          are_all(padding, 2 * self->rank, 0, INT32_MAX);
    if (is_plain && (self->rank == 4 || are_all(padding, 2 * self->rank, 0, 0))) return;
    if (is_plain) {
        self->x = TR_ADD(h, "Pad", self->x, paddings_of(h, self));
    } else {
        const tr_port sides =
            TR_ADD_WITH(h, "Unpack", TR_ATTRS(tr_hlo_int_attr(h, "num", 2), tr_hlo_int_attr(h, "axis", 1)),
                        paddings_of(h, self));
        const tr_port gaps =
            TR_ADD(h, "Sub", tr_hlo_vector(h, self->spreads, self->rank), tr_hlo_number(h, TR_INT64, 1));
        self->x = TR_ADD(h, "XlaPad", self->x, tr_hlo_number(h, tr_port_type(self->x), 0), sides,
                         tr_hlo_output(h, sides, 1), gaps);
    }
    memset(self->padding, 0, sizeof self->padding);
}

static tr_port add_convolution(const tr_hlo *h, convolution *self) {
    const int64_t *kernel = self->kernel.shape.dims;
    if (tr_kind_of(tr_port_type(self->x)) != TR_KIND_FLOAT || self->rank > 5 || self->batch_groups != 1 ||
        self->groups < 1 || tr_shape_count(&self->kernel.shape) <= 0 ||
        tr_shape_count(&self->output.shape) == 0 || tr_shape_count(&self->input.shape) == 0)
        return add_general(h, self);
    tr_port ports[2];
    if (try_transposed(h, self, ports)) return ports[0];
    pad_input(h, self);
    const bool is_depthwise =
        self->rank == 4 && self->groups > 1 && kernel[2] == 1 && self->strides[1] == self->strides[2];
    ports[0] = self->x;
    ports[1] =
        is_depthwise
            ? TR_ADD(h, "Reshape", self->filter,
                     tr_hlo_vector(
                         h, (int64_t[]){kernel[0], kernel[1], self->groups, kernel[3] / self->groups}, 4))
            : self->filter;
    return add_with_window(h,
                           is_depthwise      ? "DepthwiseConv2dNative"
                           : self->rank == 4 ? "Conv2D"
                                             : "Conv3D",
                           self, ports, 2);
}

static tr_status *convolve(tr_hlo *h) {
    convolution *self = tr_arena_alloc(&h->whole->scratch, sizeof *self);
    TR_TRY(read_convolution(h, self));
    const tr_hlo_value result =
        tr_hlo_whole(tr_hlo_cast(h, add_convolution(h, self), h->types->dtype), &self->output.shape);
    h->out[0] = tr_hlo_unview(h, &result, &self->axes.output, h->types->shape.rank);
    return NULL;
}

const tr_hlo_rule tr_hlo_product_rules[] = {
    {"dot_general", 2, 1, 0, dot},
    {"einsum", 2, 1, 0, einsum},
    {"convolution", 2, 1, 0, convolve},
    {"dynamic_conv", 3, 1, 0, convolve},
    {0},
};
