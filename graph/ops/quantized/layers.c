/* Ops on one quantized tensor, and their concatenation. */
#include "base/convert.h"
#include "graph/ops/delegate.h"
#include "graph/ops/quantized/levels.h"

static tr_status *range_shape(tr_shapes *shapes) {
    TR_TRY(tr_expect_scalar_ranges(shapes, 1));
    return tr_shape_of_scalars(shapes);
}

static tr_status *elementwise_shape(tr_shapes *shapes) {
    TR_TRY(range_shape(shapes));
    shapes->out[0] = *shapes->in[0];
    return NULL;
}

static tr_status *find_used_range(tr_call *call, int output) {
    const tr_levels levels = tr_levels_of(call->in[0]->dtype);
    const tr_tensor *input = NULL;
    TR_TRY(tr_input_as(call, 0, TR_QINT32, &input));
    int64_t least = (int64_t)levels.highest, most = (int64_t)levels.lowest;
    for (int64_t i = 0; i < input->count; i++) {
        least = tr_min(least, ((const int32_t *)input->data)[i]);
        most = tr_max(most, ((const int32_t *)input->data)[i]);
    }
    const tr_range range = tr_range_at(call, 1, 0);
    tr_set_range(call, output, 0,
                 (tr_range){fminf(0, tr_value_of(levels, range, (double)least)),
                            tr_value_of(levels, range, (double)most)});
    return NULL;
}

static tr_status *used_range_run(tr_call *call) {
    return find_used_range(call, 0);
}

/* In fixed point, with 16 bits of fraction. */
static tr_status *requantize(tr_call *call, tr_range to) {
    if (call->in[0]->dtype != TR_QINT32 || call->out[0]->dtype != TR_QUINT8)
        return tr_invalid("only qint32 can be requantized, and only to quint8");
    const tr_range from = tr_range_at(call, 1, 0);
    if (!(to.min <= 0 && to.min <= to.max))
        return tr_invalid("the requested range must be in order, and not start above zero");
    tr_set_range(call, 1, 0, to);

    const double one = 1 << 16, most = 0x1p61;
    const float width = to.max - to.min, levels_per_unit = width == 0 ? 0 : (float)(255.0 / width);
    const double scale = width == 0 ? 0 : trunc(255 * one * (from.max - from.min) / width);
    const double middle = truncf((float)((from.min + from.max) / 2.0) * levels_per_unit * (float)one);
    const double origin = width == 0 ? 0 : round(one * (to.min * 255.0) / width);
    if (!(fabs(scale) < most && fabs(middle - origin) < most))
        return tr_invalid("the two ranges are too unlike, or not finite");
    const int64_t factor = (int64_t)scale, offset = (int64_t)(middle - origin + one / 2);
    const int32_t *in = call->in[0]->data;
    uint8_t *out = call->out[0]->data;
    for (int64_t i = 0; i < call->in[0]->count; i++)
        out[i] = (uint8_t)tr_min(255, tr_max(0, ((int64_t)((__int128)in[i] * factor >> 32) + offset) >> 16));
    return NULL;
}

static tr_status *requantize_run(tr_call *call) {
    return requantize(call, tr_range_at(call, 3, 0));
}

static tr_status *shrink_run(tr_call *call) {
    TR_TRY(find_used_range(call, 1));
    return requantize(call, (tr_range){*(float *)call->out[1]->data, *(float *)call->out[2]->data});
}

/* An op's `variant` is its ceiling, if it has one. */
static tr_status *relu_run(tr_call *call) {
    tr_tensor *out = call->out[0], *wide = NULL;
    if (out->dtype != call->in[0]->dtype) return tr_invalid("out_type must be the input's type");
    const tr_levels levels = tr_levels_of(out->dtype);
    const tr_range range = tr_range_at(call, 1, 0);
    const float ceiling = (float)call->node->op->variant;
    const int32_t zero = tr_nearest_level(levels, tr_level_of(levels, range, 0));
    const int32_t top =
        tr_nearest_level(levels, ceiling > 0 ? tr_level_of(levels, range, ceiling) : INFINITY);
    TR_TRY(tr_temporary(call, TR_INT32, &out->shape, &wide));
    int32_t *values = wide->data;
    tr_convert(TR_INT32, values, out->dtype, call->in[0]->data, out->count);
    for (int64_t i = 0; i < out->count; i++) values[i] = (int32_t)tr_min(tr_max(values[i], zero), top);
    tr_convert(out->dtype, out->data, TR_INT32, values, out->count);
    tr_set_range(call, 1, 0, range);
    return NULL;
}

/* Its first two inputs and its first output are Reshape's. */
static tr_status *reshape_shape(tr_shapes *shapes) {
    TR_TRY(tr_expect_scalar_ranges(shapes, 2));
    shapes->out[1] = shapes->out[2] = TR_SCALAR;
    return tr_op_find("Reshape")->shape(shapes);
}

static tr_status *reshape_run(tr_call *call) {
    for (int i = 1; i <= 2; i++) call->out[i] = tr_tensor_retain(call->in[i + 1]);
    return tr_op_find("Reshape")->run(call);
}

/* These run the op that is their `detail` on the levels, and pass on the range, which is their last inputs.
 */
static tr_delegate on_levels(const tr_node *node) {
    return (tr_delegate){node->op->detail, node->input_count - 2,
                         node->input_count > 3 ? TR_FLOAT : TR_DOUBLE};
}

static tr_status *same_range_shape(tr_shapes *shapes) {
    const tr_delegate step = on_levels(shapes->node);
    TR_TRY(tr_expect_scalar_ranges(shapes, step.input_count));
    TR_TRY(tr_shape_of_scalars(shapes));
    shapes->out[0] = *shapes->in[0];
    return tr_delegate_shape(shapes, &step, 1, &shapes->out[0]);
}

static tr_status *same_range_run(tr_call *call) {
    const tr_delegate step = on_levels(call->node);
    const tr_tensor *levels = NULL;
    tr_tensor *out = call->out[0];
    TR_TRY(tr_input_as(call, 0, step.dtype, &levels));
    TR_TRY(tr_delegate_run(call, &step, 1, &levels));
    tr_convert(out->dtype, out->data, levels->dtype, levels->data, out->count);
    tr_set_range(call, 1, 0, tr_range_at(call, step.input_count, 0));
    return NULL;
}

/* The axis, and then the tensors, their minima and their maxima. */
static tr_status *concat_shape(tr_shapes *shapes) {
    tr_shapes plain = *shapes;
    tr_node node = *shapes->node;
    node.op = tr_op_find("Concat");
    plain.node = &node;
    plain.input_count = 1 + shapes->input_count / 3;
    TR_TRY(tr_expect_scalar_ranges(shapes, plain.input_count));
    shapes->out[1] = shapes->out[2] = TR_SCALAR;
    return node.op->shape(&plain);
}

static tr_status *concat_run(tr_call *call) {
    const int count = call->input_count / 3;
    tr_tensor *out = call->out[0];
    const tr_levels levels = tr_levels_of(out->dtype);
    tr_range all = {0, -INFINITY};
    for (int i = 1; i <= count; i++)
        all = (tr_range){fminf(all.min, (float)tr_double_at(call->in[count + i], 0)),
                         fmaxf(all.max, (float)tr_double_at(call->in[2 * count + i], 0))};
    if (levels.lowest < 0)
        all = (tr_range){-fmaxf(-all.min, fabsf(all.max)), fmaxf(-all.min, fabsf(all.max))};
    tr_set_range(call, 1, 0, all);
    int axis = 0;
    TR_TRY(tr_resolve_axis(tr_int_at(call->in[0], 0), out->shape.rank, &axis));
    const int64_t rows = out->count ? tr_shape_product(&out->shape, 0, axis) : 0;
    for (int64_t row = 0, at = 0; row < rows; row++)
        for (int i = 1; i <= count; i++) {
            const tr_range own = {(float)tr_double_at(call->in[count + i], 0),
                                  (float)tr_double_at(call->in[2 * count + i], 0)};
            for (int64_t width = call->in[i]->count / rows, k = row * width; k < (row + 1) * width; k++) {
                int32_t level = (int32_t)tr_int_at(call->in[i], k);
                if (own.min != all.min || own.max != all.max)
                    level =
                        tr_nearest_level(levels, tr_level_of(levels, all, tr_value_of(levels, own, level)));
                tr_convert(out->dtype, tr_tensor_at(out, at++), TR_INT32, &level, 1);
            }
        }
    return NULL;
}

#define SAME_RANGE(op) TR_OP_TAKES_ANY_RANK, .shape = same_range_shape, .run = same_range_run, .detail = (op)
#define POOL                                                                                                 \
    "input: T; min_input: float; max_input: float", "output: T; min_output: float; max_output: float",       \
        "T: quantizedtype; ksize: list(int) >= 4; strides: list(int) >= 4; padding: {'SAME', 'VALID'}"

static const tr_op ops[] = {
    {"QuantizeDownAndShrinkRange", "input: Tinput; input_min: float; input_max: float",
     "output: out_type; output_min: float; output_max: float",
     "Tinput: quantizedtype; out_type: quantizedtype", TR_OP_TAKES_ANY_RANK, .shape = elementwise_shape,
     .run = shrink_run},
    {"QuantizedRelu6", "features: Tinput; min_features: float; max_features: float",
     "activations: out_type; min_activations: float; max_activations: float",
     "Tinput: quantizedtype; out_type: quantizedtype = quint8", TR_OP_TAKES_ANY_RANK,
     .shape = elementwise_shape, .run = relu_run, .variant = 6},
    {"QuantizedAvgPool", POOL, SAME_RANGE("AvgPool")},
    {"QuantizedMaxPool", POOL, SAME_RANGE("MaxPool")},
    {"QuantizedResizeBilinear", "images: T; size: int32; min: float; max: float",
     "resized_images: T; out_min: float; out_max: float",
     "T: {quint8, qint32, float}; align_corners: bool = false; half_pixel_centers: bool = false",
     SAME_RANGE("ResizeBilinear")},
    {"QuantizedConcat", "concat_dim: int32; values: N * T; input_mins: N * float; input_maxes: N * float",
     "output: T; output_min: float; output_max: float", "N: int >= 2; T: quantizedtype", TR_OP_TAKES_ANY_RANK,
     .shape = concat_shape, .run = concat_run},
    {.name = "RequantizationRange",
     .inputs = "input: Tinput; input_min: float; input_max: float",
     .outputs = "output_min: float; output_max: float",
     .attrs = "Tinput: quantizedtype",
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = range_shape,
     .run = used_range_run},
    {.name = "Requantize",
     .inputs = "input: Tinput; input_min: float; input_max: float; requested_output_min: float; "
               "requested_output_max: float",
     .outputs = "output: out_type; output_min: float; output_max: float",
     .attrs = "Tinput: quantizedtype; out_type: quantizedtype",
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = elementwise_shape,
     .run = requantize_run},
    {.name = "QuantizedRelu",
     .inputs = "features: Tinput; min_features: float; max_features: float",
     .outputs = "activations: out_type; min_activations: float; max_activations: float",
     .attrs = "Tinput: quantizedtype; out_type: quantizedtype = quint8",
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = elementwise_shape,
     .run = relu_run},
    {.name = "QuantizedReshape",
     .inputs = "tensor: T; shape: Tshape; input_min: float; input_max: float",
     .outputs = "output: T; output_min: float; output_max: float",
     .attrs = "T: type; Tshape: {int32, int64} = int32",
     .flags = TR_OP_TAKES_ANY_RANK | TR_OP_MAKES_OUTPUTS,
     .shape = reshape_shape,
     .run = reshape_run},
};
TR_REGISTER_OPS(ops);
