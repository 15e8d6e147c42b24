/* Ops on quantized tensors. Their ranges are read as in mode MIN_FIRST, where zero is a level. */
#include "base/convert.h"
#include "graph/math/convolution.h"
#include "graph/ops/conv/window.h"
#include "graph/ops/quantized/levels.h"

/* The level of zero, which lies outside the type if zero lies outside the range. */
static double zero_level(tr_levels levels, tr_range range) {
    if (range.min == range.max) return levels.lowest;
    return levels.lowest - round(range.min * ((levels.highest - levels.lowest) / (range.max - range.min)));
}

static float level_step(tr_levels levels, tr_range range) {
    return (range.max - range.min) / (float)(levels.highest - levels.lowest);
}

static float value_of(tr_levels levels, tr_range range, double level) {
    if (range.min == range.max) return range.min;
    const double step = (range.max - range.min) / (levels.highest - levels.lowest);
    const float min = roundf(range.min / (float)step) * (float)step;
    return (float)(min + (level - levels.lowest) * step);
}

static tr_status *range_shape(tr_shapes *shapes) {
    TR_TRY(tr_expect_scalar_ranges(shapes, 1));
    return tr_shape_of_scalars(shapes);
}

static tr_status *elementwise_shape(tr_shapes *shapes) {
    TR_TRY(range_shape(shapes));
    shapes->out[0] = *shapes->in[0];
    return NULL;
}

static tr_status *used_range_run(tr_call *call) {
    const tr_levels levels = tr_levels_of(call->in[0]->dtype);
    const tr_tensor *input = NULL;
    TR_TRY(tr_input_as(call, 0, TR_QINT32, &input));
    int64_t least = (int64_t)levels.highest, most = (int64_t)levels.lowest;
    for (int64_t i = 0; i < input->count; i++) {
        least = tr_min(least, ((const int32_t *)input->data)[i]);
        most = tr_max(most, ((const int32_t *)input->data)[i]);
    }
    const tr_range range = tr_range_at(call, 1, 0);
    tr_set_range(
        call, 0, 0,
        (tr_range){fminf(0, value_of(levels, range, (double)least)), value_of(levels, range, (double)most)});
    return NULL;
}

/* In fixed point, with 16 bits of fraction. */
static tr_status *requantize_run(tr_call *call) {
    if (call->in[0]->dtype != TR_QINT32 || call->out[0]->dtype != TR_QUINT8)
        return tr_invalid("only qint32 can be requantized, and only to quint8");
    const tr_range from = tr_range_at(call, 1, 0), to = tr_range_at(call, 3, 0);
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

static tr_status *relu_run(tr_call *call) {
    tr_tensor *out = call->out[0], *wide = NULL;
    if (out->dtype != call->in[0]->dtype) return tr_invalid("out_type must be the input's type");
    const tr_levels levels = tr_levels_of(out->dtype);
    const int32_t zero = tr_nearest_level(levels, zero_level(levels, tr_range_at(call, 1, 0)));
    TR_TRY(tr_temporary(call, TR_INT32, &out->shape, &wide));
    int32_t *values = wide->data;
    tr_convert(TR_INT32, values, out->dtype, call->in[0]->data, out->count);
    for (int64_t i = 0; i < out->count; i++) values[i] = values[i] > zero ? values[i] : zero;
    tr_convert(out->dtype, out->data, TR_INT32, values, out->count);
    tr_set_range(call, 1, 0, tr_range_at(call, 1, 0));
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

static tr_status *convolution_prepare(const tr_node *node, void *params) {
    tr_window *window = params;
    TR_TRY(tr_window_from_attrs(node, 2, window));
    if (window->batch_stride != 1 || window->channel_stride != 1)
        return tr_invalid("the strides over batch and channels must be 1");
    return node->output_types[0] == TR_QINT32 ? NULL : tr_invalid("out_type must be qint32");
}

static tr_status *lay_out(const tr_window *window, const tr_shape *input, const tr_shape *filter,
                          tr_convolution *out) {
    TR_TRY(tr_expect_rank(input, 4, "input"));
    TR_TRY(tr_expect_rank(filter, 4, "filter"));
    *out = (tr_convolution){
        tr_size_at(input, 0), tr_size_at(input, 3), tr_size_at(filter, 3), 1, {TR_UNIT_AXIS}};
    for (int axis = 0; axis < 2; axis++)
        TR_TRY(tr_window_slide(window, axis, tr_size_at(input, axis + 1), tr_size_at(filter, axis),
                               &out->axes[axis + 1]));
    return tr_merge_size(&out->in_channels, tr_size_at(filter, 2), "the channels of input and filter");
}

static tr_status *convolution_shape(tr_shapes *shapes) {
    tr_convolution conv;
    TR_TRY(tr_expect_scalar_ranges(shapes, 2));
    TR_TRY(lay_out(shapes->params, shapes->in[0], shapes->in[1], &conv));
    shapes->out[0] = TR_SHAPE(conv.batch, conv.axes[1].output, conv.axes[2].output, conv.out_channels);
    shapes->out[1] = shapes->out[2] = TR_SCALAR;
    return NULL;
}

/* Gives each level's distance from zero, and multiplies *step by the size of a level. */
static tr_status *centre(tr_call *call, int input, double **out, float *step) {
    const tr_tensor *tensor = call->in[input];
    if (tensor->count == 0) return tr_invalid("the %s is empty", input ? "filter" : "input");
    const tr_levels levels = tr_levels_of(tensor->dtype);
    const tr_range range = tr_range_at(call, 2 + 2 * input, 0);
    const double zero = zero_level(levels, range);
    TR_TRY(tr_scratch(call, tensor->count, sizeof(double), out));
    tr_convert(TR_DOUBLE, *out, tensor->dtype, tensor->data, tensor->count);
    for (int64_t i = 0; i < tensor->count; i++) (*out)[i] -= zero;
    *step *= level_step(levels, range);
    return NULL;
}

/* Sums of products of levels are exact in float64. */
static tr_status *convolution_run(tr_call *call) {
    const tr_levels levels = tr_levels_of(TR_QINT32);
    tr_tensor *out = call->out[0];
    tr_convolution conv;
    double *tensors[3] = {0};
    float step = 1;
    TR_TRY(lay_out(call->params, &call->in[0]->shape, &call->in[1]->shape, &conv));
    TR_TRY(centre(call, 0, &tensors[TR_CONV_INPUT], &step));
    TR_TRY(centre(call, 1, &tensors[TR_CONV_FILTER], &step));
    TR_TRY(tr_scratch(call, out->count, sizeof(double), &tensors[TR_CONV_OUTPUT]));
    if (out->count) tr_convolve_f64(call->team, &conv, tensors, TR_CONV_OUTPUT);
    for (int64_t i = 0; i < out->count; i++)
        ((int32_t *)out->data)[i] = tr_nearest_level(levels, tensors[TR_CONV_OUTPUT][i]);
    tr_set_range(call, 1, 0, (tr_range){step * (float)levels.lowest, step * (float)levels.highest});
    return NULL;
}

static const tr_op ops[] = {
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
    {.name = "QuantizedConv2D",
     .inputs = "input: Tinput; filter: Tfilter; min_input: float; max_input: float; min_filter: float; "
               "max_filter: float",
     .outputs = "output: out_type; min_output: float; max_output: float",
     .attrs = "Tinput: quantizedtype; Tfilter: quantizedtype; out_type: quantizedtype = qint32; strides: "
              "list(int); padding: {'SAME', 'VALID'}; dilations: list(int) = [1, 1, 1, 1]",
     .flags = TR_OP_TAKES_ANY_RANK,
     .params_size = sizeof(tr_window),
     .prepare = convolution_prepare,
     .shape = convolution_shape,
     .run = convolution_run},
};
TR_REGISTER_OPS(ops);
