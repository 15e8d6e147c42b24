/* Convolutions and their gradients. Each op computes one of input, filter and output from the other two. */
#include "base/convert.h"
#include "graph/math/vector.h"
#include "graph/ops/conv/geometry.h"
#include "graph/ops/roles.h"

/* An op's `detail`; its `variant` is the role of what it computes. */
typedef struct {
    int rank;
    bool depthwise;
} conv_kind;

static tr_status *conv_prepare(const tr_node *node, void *params) {
    const conv_kind *kind = node->op->detail;
    const tr_window *window = &((tr_conv_attrs *)params)->window;
    TR_TRY(tr_read_conv_attrs(node, kind->rank, kind->depthwise, params));
    if (node->placed && (window->batch_stride != 1 || window->channel_stride != 1))
        return tr_error(kind->rank == 2 && !kind->depthwise ? TR_UNIMPLEMENTED : TR_INVALID_ARGUMENT,
                        "strides must be 1 over the batch and the channels");
    return NULL;
}

static tr_status *conv_shape(tr_shapes *shapes) {
    tr_convolution conv;
    return tr_conv_geometry(shapes->params, shapes->in[0], shapes->in[1], &conv, &shapes->out[0]);
}

/* Two sizes are the height and the width alone. */
static void complete_sizes(const tr_window *window, const tr_shapes *shapes, tr_shape *sizes) {
    const tr_shape spatial = *sizes;
    sizes->rank = 4;
    sizes->dims[0] = tr_size_at(shapes->in[2], 0);
    sizes->dims[tr_channel_axis(window)] = tr_size_at(shapes->in[1], -2);
    for (int i = 0; i < 2; i++) sizes->dims[tr_spatial_axis(window, i)] = spatial.dims[i];
}

static tr_status *gradient_shape(tr_shapes *shapes) {
    const tr_conv_attrs *attrs = shapes->params;
    const conv_kind *kind = shapes->node->op->detail;
    const int wanted = shapes->node->op->variant;
    tr_shape *out = &shapes->out[0];
    TR_TRY(tr_expect_rank(shapes->in[2], kind->rank + 2, "out_backprop"));
    TR_TRY(tr_expect_rank(shapes->in[wanted], 1, "the sizes"));
    TR_TRY(tr_input_as_shape(shapes, wanted, out));
    if (out->rank < 0) TR_TRY(tr_shape_from(NULL, kind->rank + 2, out));
    if (wanted == TR_CONV_INPUT && out->rank == 2 && kind->rank == 2 && !kind->depthwise) {
        TR_TRY(tr_expect_rank(shapes->in[1], 4, "the filter"));
        complete_sizes(&attrs->window, shapes, out);
    }
    /* Before a run TensorFlow asks no more, so graphs exist that would fail only if the node ran. */
    if (shapes->hints) return tr_expect_rank(out, kind->rank + 2, "the gradient");

    tr_convolution conv;
    tr_shape output;
    TR_TRY(tr_conv_geometry(attrs, wanted == TR_CONV_INPUT ? out : shapes->in[0],
                            wanted == TR_CONV_FILTER ? out : shapes->in[1], &conv, &output));
    if (tr_shape_compatible(&output, shapes->in[2])) return NULL;
    return tr_invalid("out_backprop has shape %s, but the convolution gives %s",
                      tr_shape_text(shapes->in[2]).text, tr_shape_text(&output).text);
}

/* ---- Running, in float32 or float64 and with channels last ---- */

/* Turns each of `batch` matrices of so many rows. */
static void transpose_images(tr_tensor *to, const tr_tensor *from, int64_t batch, int64_t rows) {
    const int64_t each = from->count / batch, columns = each / rows;
    for (int64_t start = 0; start < from->count; start += each) {
        if (from->dtype == TR_FLOAT) {
            tr_transpose_32(tr_tensor_at(from, start), columns, tr_tensor_at(to, start), rows, rows, columns);
            continue;
        }
        for (int64_t i = 0; i < each; i++)
            ((double *)to->data)[start + i % columns * rows + i / columns] =
                ((const double *)from->data)[start + i];
    }
}

static tr_status *compute(tr_team team, const tr_convolution *conv, tr_tensor *const tensors[3],
                          tr_conv_role wanted) {
    void *x = tensors[TR_CONV_INPUT]->data, *filter = tensors[TR_CONV_FILTER]->data,
         *y = tensors[TR_CONV_OUTPUT]->data;
    if (tensors[wanted]->dtype == TR_DOUBLE)
        return tr_convolve_f64(team, conv, (double *[]){x, filter, y}, wanted);
    if (wanted == TR_CONV_INPUT) return tr_input_gradient_f32(team, conv, filter, y, x);
    if (wanted == TR_CONV_FILTER) return tr_filter_gradient_f32(team, conv, x, y, filter);
    return tr_convolve_f32(team, conv, x, filter, TR_FILTER_PLAIN, y, &(tr_finish){0});
}

static tr_status *compute_channels_first(tr_call *call, const tr_convolution *conv,
                                         tr_tensor *const tensors[3], tr_conv_role wanted) {
    tr_tensor *turned[3] = {NULL, tensors[TR_CONV_FILTER], NULL};
    const int64_t channels[3] = {conv->in_channels, 0, conv->out_channels};
    for (tr_conv_role role = TR_CONV_INPUT; role <= TR_CONV_OUTPUT; role += 2) {
        TR_TRY(tr_temporary(call, tensors[role]->dtype, &tensors[role]->shape, &turned[role]));
        if (role != wanted) transpose_images(turned[role], tensors[role], conv->batch, channels[role]);
    }
    TR_TRY(compute(call->team, conv, turned, wanted));
    if (wanted != TR_CONV_FILTER)
        transpose_images(tensors[wanted], turned[wanted], conv->batch,
                         tensors[wanted]->count / conv->batch / channels[wanted]);
    return NULL;
}

static tr_status *conv_run(tr_call *call) {
    const tr_conv_attrs *attrs = call->params;
    const tr_conv_role wanted = call->node->op->variant;
    tr_tensor *out = call->out[0], *tensors[3];
    const tr_dtype dtype = out->dtype == TR_DOUBLE || out->dtype == TR_INT32 ? TR_DOUBLE : TR_FLOAT;
    if (wanted == TR_CONV_OUTPUT && !attrs->depthwise && call->in[1]->count == 0)
        return tr_invalid("the filter is empty: it has shape %s", tr_shape_text(&call->in[1]->shape).text);
    bool is_empty = false;
    for (tr_conv_role role = TR_CONV_INPUT; role <= TR_CONV_OUTPUT; role++) {
        tensors[role] = out;
        if (role != wanted)
            TR_TRY(tr_input_as(call, role, dtype, (const tr_tensor **)&tensors[role]));
        else if (dtype != out->dtype)
            TR_TRY(tr_temporary(call, dtype, &out->shape, &tensors[role]));
        is_empty |= tensors[role]->count == 0;
    }
    if (is_empty) {
        tr_zero_elements(out->dtype, out->data, out->count);
        return NULL;
    }
    tr_convolution conv;
    tr_shape output;
    TR_TRY(tr_conv_geometry(attrs, &tensors[TR_CONV_INPUT]->shape, &tensors[TR_CONV_FILTER]->shape, &conv,
                            &output));
    TR_TRY(attrs->window.channels_first ? compute_channels_first(call, &conv, tensors, wanted)
                                        : compute(call->team, &conv, tensors, wanted));
    if (dtype != out->dtype) tr_convert_tensor(call->team, out, tensors[wanted]);
    return NULL;
}

static const conv_kind any_rank = {0}, planar = {2}, solid = {3}, depthwise = {2, .depthwise = true};

#define FLOATS "half, bfloat16, float, double"
#define PADDINGS "padding: {'SAME', 'VALID', 'EXPLICIT'}; explicit_paddings: list(int) = []; "
#define LAYOUT_2D PADDINGS "data_format: {'NHWC', 'NCHW'} = 'NHWC'; dilations: list(int) = [1, 1, 1, 1]"
#define ATTRS_2D "T: {" FLOATS ", int32}; strides: list(int); use_cudnn_on_gpu: bool = true; " LAYOUT_2D
#define ATTRS_DEPTHWISE "T: {" FLOATS "}; strides: list(int); " LAYOUT_2D
#define ATTRS_3D                                                                                             \
    "T: {" FLOATS "}; strides: list(int) >= 5; padding: {'SAME', 'VALID'}; "                                 \
    "data_format: {'NDHWC', 'NCDHW'} = 'NDHWC'; dilations: list(int) = [1, 1, 1, 1, 1]"

#define FORWARD "input: T; filter: T"
#define FOR_INPUT "input_sizes: int32; filter: T; out_backprop: T"
#define FOR_FILTER "input: T; filter_sizes: int32; out_backprop: T"

#define ROLE_OF(wanted)                                                                                      \
    ((wanted) == TR_CONV_OUTPUT  ? TR_ROLE_CONVOLUTION                                                       \
     : (wanted) == TR_CONV_INPUT ? TR_ROLE_TRANSPOSED_CONVOLUTION                                            \
                                 : TR_ROLE_NONE)
enum {
    TRAITS_OF_any_rank = 0,
    TRAITS_OF_planar = 0,
    TRAITS_OF_solid = 0,
    TRAITS_OF_depthwise = TR_OP_IS_DEPTHWISE
};

#define CONVOLUTION(name, inputs, attrs, kind, wanted)                                                       \
    {                                                                                                        \
        name, inputs, "output: T", attrs,                                                                    \
            .flags = TR_OP_TAKES_ANY_RANK | TR_OP_MULTIPLIES | TRAITS_OF_##kind, .role = ROLE_OF(wanted),    \
            .params_size = sizeof(tr_conv_attrs), .prepare = conv_prepare,                                   \
            .shape = (wanted) == TR_CONV_OUTPUT ? conv_shape : gradient_shape, .run = conv_run,              \
            .variant = (wanted), .detail = &(kind)                                                           \
    }

static const tr_op ops[] = {
    CONVOLUTION(
        "Conv", FORWARD,
        "T: {" FLOATS ", int32}; strides: list(int); " PADDINGS
        "data_format: {'CHANNELS_FIRST', 'CHANNELS_LAST'} = 'CHANNELS_LAST'; dilations: list(int) = []; "
        "batch_dims: int = 1; groups: int = 1",
        any_rank, TR_CONV_OUTPUT),
    CONVOLUTION("Conv2D", FORWARD, ATTRS_2D, planar, TR_CONV_OUTPUT),
    CONVOLUTION("Conv2DBackpropInput", FOR_INPUT, ATTRS_2D, planar, TR_CONV_INPUT),
    CONVOLUTION("Conv2DBackpropFilter", FOR_FILTER, ATTRS_2D, planar, TR_CONV_FILTER),
    CONVOLUTION("Conv3D", FORWARD, ATTRS_3D, solid, TR_CONV_OUTPUT),
    CONVOLUTION("Conv3DBackpropInputV2", "input_sizes: Tshape; filter: T; out_backprop: T",
                ATTRS_3D "; Tshape: {int32, int64} = int32", solid, TR_CONV_INPUT),
    CONVOLUTION("Conv3DBackpropFilterV2", FOR_FILTER, ATTRS_3D, solid, TR_CONV_FILTER),
    CONVOLUTION("DepthwiseConv2dNative", FORWARD, ATTRS_DEPTHWISE, depthwise, TR_CONV_OUTPUT),
    CONVOLUTION("DepthwiseConv2dNativeBackpropInput", FOR_INPUT, ATTRS_DEPTHWISE, depthwise, TR_CONV_INPUT),
    CONVOLUTION("DepthwiseConv2dNativeBackpropFilter", FOR_FILTER, ATTRS_DEPTHWISE, depthwise,
                TR_CONV_FILTER),
};
TR_REGISTER_OPS(ops);
