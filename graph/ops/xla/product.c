/* XLA's products and convolutions, of any rank, layout and type. Each is one contraction. */
#include "graph/ops/array/sizes.h"
#include "graph/ops/linalg/contraction.h"
#include "graph/ops/xla/slice.h"

/* ---- Products. The result has the batch axes, the left's others, and then the right's. ---- */

static tr_status *dot_prepare(const tr_node *node, void *params) {
    const tr_axes *fields = ((tr_dimension_numbers *)params)->fields;
    TR_TRY(tr_read_dimension_numbers(node, params));
    if (fields[TR_LEFT_SUMMED_AXES].count != fields[TR_RIGHT_SUMMED_AXES].count ||
        fields[TR_LEFT_BATCH_AXES].count != fields[TR_RIGHT_BATCH_AXES].count)
        return tr_invalid("the two sides must have equally many batch axes, and contracting ones");
    return NULL;
}

static tr_status *find_free_axes(const tr_axes *fields, int side, int rank, tr_axes *out) {
    uint32_t taken = 0;
    TR_TRY(tr_take_axes(&fields[TR_LEFT_SUMMED_AXES + side], rank, &taken));
    TR_TRY(tr_take_axes(&fields[TR_LEFT_BATCH_AXES + side], rank, &taken));
    *out = tr_other_axes(rank, taken);
    return NULL;
}

static tr_status *dot_shape(tr_shapes *shapes) {
    const tr_axes *fields = ((const tr_dimension_numbers *)shapes->params)->fields;
    tr_axes free_axes[2];
    tr_shape out = TR_SCALAR;
    for (int side = 0; side < 2; side++)
        TR_TRY(find_free_axes(fields, side, shapes->in[side]->rank, &free_axes[side]));
    for (int left = TR_LEFT_SUMMED_AXES; left <= TR_LEFT_BATCH_AXES; left += 2)
        for (int i = 0; i < fields[left].count; i++) {
            int64_t size = shapes->in[0]->dims[fields[left].items[i]];
            TR_TRY(tr_merge_size(&size, shapes->in[1]->dims[fields[left + 1].items[i]],
                                 "the sizes of paired axes"));
            if (left == TR_LEFT_BATCH_AXES) TR_TRY(tr_shape_append(&out, size));
        }
    for (int side = 0; side < 2; side++)
        for (int i = 0; i < free_axes[side].count; i++)
            TR_TRY(tr_shape_append(&out, shapes->in[side]->dims[free_axes[side].items[i]]));
    shapes->out[0] = out;
    return NULL;
}

/* True if that is all there is to do. */
static bool zero_if_empty(const tr_call *call) {
    tr_tensor *out = call->out[0];
    const bool is_empty = !out->count || !call->in[0]->count || !call->in[1]->count;
    if (is_empty) tr_zero_elements(out->dtype, out->data, out->count);
    return is_empty;
}

static tr_status *dot_run(tr_call *call) {
    const tr_axes *fields = ((const tr_dimension_numbers *)call->params)->fields;
    if (zero_if_empty(call)) return NULL;
    tr_contraction job = {.a = call->in[0], .b = call->in[1]};
    int64_t a[TR_MAX_RANK], b[TR_MAX_RANK], c[TR_MAX_RANK];
    const int64_t *next = c;
    tr_shape_strides(&job.a->shape, a);
    tr_shape_strides(&job.b->shape, b);
    tr_shape_strides(&call->out[0]->shape, c);
    for (int left = TR_LEFT_SUMMED_AXES; left <= TR_LEFT_BATCH_AXES; left += 2)
        for (int i = 0; i < fields[left].count; i++) {
            const bool is_kept = left == TR_LEFT_BATCH_AXES;
            const int64_t axis = fields[left].items[i];
            tr_add_loop(is_kept ? &job.kept : &job.summed, job.a->shape.dims[axis],
                        (tr_operand_strides){a[axis], b[fields[left + 1].items[i]], is_kept ? *next++ : 0});
        }
    for (int side = 0; side < 2; side++) {
        tr_axes free_axes;
        TR_TRY(find_free_axes(fields, side, call->in[side]->shape.rank, &free_axes));
        for (int i = 0; i < free_axes.count; i++) {
            const int64_t axis = free_axes.items[i];
            tr_add_loop(&job.kept, call->in[side]->shape.dims[axis],
                        (tr_operand_strides){side ? 0 : a[axis], side ? b[axis] : 0, *next++});
        }
    }
    return tr_contract(call, &job, call->out[0]);
}

/* ---- Convolutions ---- */

enum {
    STRIDES = 2,
    PADDING,
    SPREADS,
    DILATIONS,
    FEATURE_GROUPS
};

typedef struct {
    tr_convolution_axes axes;
    int64_t batch_groups;
} convolution;

static tr_status *conv_prepare(const tr_node *node, void *params) {
    convolution *self = params;
    tr_dimension_numbers numbers;
    self->batch_groups = tr_attr_int(node, "batch_group_count");
    if (self->batch_groups < 1) return tr_invalid("batch_group_count must be positive");
    TR_TRY(tr_read_dimension_numbers(node, &numbers));
    return tr_order_convolution_axes(&numbers, &self->axes);
}

static tr_xla_window window_at(const tr_tensor *const *values, int64_t spatial_axis, int64_t size) {
    return (tr_xla_window){.spread = tr_int_at(values[SPREADS], spatial_axis),
                           .low = tr_int_at(values[PADDING], 2 * spatial_axis),
                           .high = tr_int_at(values[PADDING], 2 * spatial_axis + 1),
                           .size = size,
                           .dilation = tr_int_at(values[DILATIONS], spatial_axis),
                           .stride = tr_int_at(values[STRIDES], spatial_axis)};
}

static tr_status *check_groups(const convolution *self, const tr_shapes *shapes) {
    const int last = self->axes.input.count - 1;
    const int64_t groups = tr_int_at(shapes->values[FEATURE_GROUPS], 0), *kernel = shapes->in[1]->dims;
    if (groups < 1 || (groups > 1 && self->batch_groups > 1))
        return tr_invalid("feature_group_count must be positive, and 1 if the batch is in groups");
    int64_t each = 0;
    TR_TRY(tr_divide_size(kernel[self->axes.kernel.items[last]], groups * self->batch_groups,
                          "the output features", &each));
    TR_TRY(tr_divide_size(shapes->in[0]->dims[self->axes.input.items[last]], groups, "the input features",
                          &each));
    return tr_merge_size(&each, kernel[self->axes.kernel.items[last - 1]],
                         "a group's features and the kernel's");
}

static tr_status *conv_shape(tr_shapes *shapes) {
    const convolution *self = shapes->params;
    const int rank = self->axes.input.count, spatial = rank - 2;
    const int64_t *in = self->axes.input.items, *kernel = self->axes.kernel.items,
                  *out = self->axes.output.items;
    TR_TRY(tr_expect_rank(shapes->in[0], rank, "lhs"));
    TR_TRY(tr_expect_rank(shapes->in[1], rank, "rhs"));
    bool is_known = true;
    for (int i = STRIDES; i <= FEATURE_GROUPS; i++) {
        const tr_shape wanted = i == PADDING          ? TR_SHAPE(spatial, 2)
                                : i == FEATURE_GROUPS ? TR_SCALAR
                                                      : TR_SHAPE(spatial);
        TR_TRY(tr_status_wrap(tr_shape_merge(&wanted, shapes->in[i], &(tr_shape){0}), "input %d", i));
        is_known &= shapes->values[i] != NULL;
    }
    TR_TRY(tr_shape_from(NULL, rank, shapes->out));
    int64_t *sizes = shapes->out->dims;
    TR_TRY(tr_divide_size(shapes->in[0]->dims[in[0]], self->batch_groups, "the batch", &sizes[out[0]]));
    sizes[out[rank - 1]] = shapes->in[1]->dims[kernel[rank - 1]];
    if (!is_known) return NULL;
    for (int i = 0; i < spatial; i++) {
        const tr_xla_window window = window_at(shapes->values, i, shapes->in[1]->dims[kernel[i]]);
        if (window.size >= 0)
            TR_TRY(tr_count_windows(&window, shapes->in[0]->dims[in[i + 1]], &sizes[out[i + 1]]));
    }
    return check_groups(self, shapes);
}

/* `windows` is by the input's axes. */
static tr_status *pad_input(tr_call *call, const tr_xla_window *windows, const tr_tensor **out) {
    const tr_tensor *in = call->in[0];
    tr_shape shape = in->shape;
    tr_tensor *padded = NULL;
    for (int axis = 0; axis < shape.rank; axis++)
        TR_TRY(tr_padded_size(&windows[axis], shape.dims[axis], &shape.dims[axis]));
    TR_TRY(tr_temporary(call, in->dtype, &shape, &padded));
    tr_xla_pad(call->team, padded, in, windows, NULL);
    *out = padded;
    return NULL;
}

static tr_status *conv_run(tr_call *call) {
    const convolution *self = call->params;
    if (zero_if_empty(call)) return NULL;
    const int last = self->axes.input.count - 1;
    const int64_t *in = self->axes.input.items, *kernel = self->axes.kernel.items,
                  *out = self->axes.output.items;
    const int64_t *kernel_sizes = call->in[1]->shape.dims, *sizes = call->out[0]->shape.dims;
    tr_xla_window windows[TR_MAX_RANK];
    windows[in[0]] = windows[in[last]] = (tr_xla_window){.spread = 1};
    for (int i = 1; i < last; i++)
        windows[in[i]] = window_at((const tr_tensor *const *)call->in, i - 1, kernel_sizes[kernel[i - 1]]);
    tr_contraction job = {.b = call->in[1]};
    TR_TRY(tr_multiply_sizes(call->out[0]->count, job.b->count, &(int64_t){0}));
    TR_TRY(pad_input(call, windows, &job.a));
    int64_t a[TR_MAX_RANK], b[TR_MAX_RANK], c[TR_MAX_RANK];
    tr_shape_strides(&job.a->shape, a);
    tr_shape_strides(&job.b->shape, b);
    tr_shape_strides(&call->out[0]->shape, c);
    const int64_t groups = tr_int_at(call->in[FEATURE_GROUPS], 0) * self->batch_groups;
    const int64_t depth = kernel_sizes[kernel[last - 1]], columns = sizes[out[last]] / groups;
    const int64_t group_stride = self->batch_groups > 1 ? sizes[out[0]] * a[in[0]] : depth * a[in[last]];
    tr_add_loop(&job.kept, groups,
                (tr_operand_strides){group_stride, columns * b[kernel[last]], columns * c[out[last]]});
    tr_add_loop(&job.kept, sizes[out[0]], (tr_operand_strides){a[in[0]], 0, c[out[0]]});
    for (int i = 1; i < last; i++) {
        const tr_xla_window *window = &windows[in[i]];
        tr_add_loop(&job.kept, sizes[out[i]], (tr_operand_strides){window->stride * a[in[i]], 0, c[out[i]]});
        tr_add_loop(&job.summed, window->size,
                    (tr_operand_strides){window->dilation * a[in[i]], b[kernel[i - 1]]});
    }
    tr_add_loop(&job.kept, columns, (tr_operand_strides){0, b[kernel[last]], c[out[last]]});
    tr_add_loop(&job.summed, depth, (tr_operand_strides){a[in[last]], b[kernel[last - 1]]});
    return tr_contract(call, &job, call->out[0]);
}

#define ATTRS "dimension_numbers: string; precision_config: string; preferred_element_type: numbertype"

static const tr_op ops[] = {
    {.name = "XlaDotV2",
     .inputs = "lhs: LhsT; rhs: RhsT",
     .outputs = "output: preferred_element_type",
     .attrs = "LhsT: numbertype; RhsT: numbertype; " ATTRS,
     .flags = TR_OP_MULTIPLIES,
     .params_size = sizeof(tr_dimension_numbers),
     .prepare = dot_prepare,
     .shape = dot_shape,
     .run = dot_run},
    {.name = "XlaConvV2",
     .inputs = "lhs: LhsT; rhs: RhsT; window_strides: Tindices; padding: Tindices; lhs_dilation: Tindices; "
               "rhs_dilation: Tindices; feature_group_count: Tindices",
     .outputs = "output: preferred_element_type",
     .attrs = "LhsT: numbertype; RhsT: numbertype; Tindices: {int32, int64}; " ATTRS
              "; batch_group_count: int = 1",
     .flags = TR_OP_MULTIPLIES,
     .params_size = sizeof(convolution),
     .prepare = conv_prepare,
     .shape = conv_shape,
     .run = conv_run},
};
TR_REGISTER_OPS(ops);
