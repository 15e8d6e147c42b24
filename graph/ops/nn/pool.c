/* Maximum and average pooling in two and three dimensions, and their gradients. */
#include "base/convert.h"
#include "graph/ops/conv/window.h"
#include "graph/ops/nn/common.h"
#include "graph/ops/nn/pool_loops.h"
#include "graph/ops/roles.h"

/* An op's `variant` is its number of spatial axes. */
typedef struct {
    tr_window window;
    int64_t sizes[TR_MAX_WINDOW_RANK + 2]; /* for each of the input's axes */
    bool from_inputs;                      /* the last two inputs are the sizes and the strides */
    bool batch_in_index;                   /* for argmax */
} pooling;

static tr_status *set_sizes(pooling *how, const int64_t *sizes, int64_t count) {
    if (count != how->window.rank + 2)
        return tr_invalid("ksize must have %d entries, but has %" PRId64, how->window.rank + 2, count);
    for (int i = 0; i < count; i++) {
        if (sizes[i] < 1 || sizes[i] > INT32_MAX) return tr_invalid("ksize cannot hold %" PRId64, sizes[i]);
        how->sizes[i] = sizes[i];
    }
    return NULL;
}

static tr_status *check_window(const pooling *how) {
    const tr_window *window = &how->window;
    if (how->sizes[0] != 1 || window->batch_stride != 1)
        return tr_error(TR_UNIMPLEMENTED, "cannot pool over the batch");
    for (int i = 0; i < window->rank; i++)
        if (tr_max(window->axes[i].before, window->axes[i].after) >= how->sizes[tr_spatial_axis(window, i)])
            return tr_invalid("the padding must be narrower than the window");
    return NULL;
}

static tr_status *pool_prepare(const tr_node *node, void *params) {
    pooling *how = params;
    TR_TRY(tr_window_from_attrs(node, node->op->variant, &how->window));
    const tr_attr *sizes = tr_attr_list(node, "ksize", TR_ATTR_INT);
    how->from_inputs = sizes->count == 0;
    how->batch_in_index = tr_attr_bool(node, "include_batch_in_index");
    if (how->from_inputs) return NULL;
    TR_TRY(set_sizes(how, sizes->ints, sizes->count));
    /* The ops with an argmax never pool channels, whatever their window says. */
    if (tr_attr_type(node, "Targmax")) how->sizes[tr_channel_axis(&how->window)] = 1;
    /* A graph with such a window loads, and only a step that needs the node fails. */
    return node->placed ? check_window(how) : NULL;
}

/* The node's pooling, completed from the last two of `inputs` if need be. */
static tr_status *settle(const void *params, const tr_tensor *const *inputs, int input_count, pooling *out) {
    *out = *(const pooling *)params;
    if (!out->from_inputs) return NULL;
    int64_t lists[2][4];
    for (int i = 0; i < 2; i++) {
        const tr_tensor *list = inputs[input_count - 2 + i];
        if (!tr_shape_equal(&list->shape, &TR_SHAPE(4)))
            return tr_invalid("ksize and strides must be vectors of four");
        tr_convert(TR_INT64, lists[i], list->dtype, list->data, 4);
    }
    TR_TRY(set_sizes(out, lists[0], 4));
    return tr_window_set_strides(&out->window, lists[1], 4);
}

static tr_status *slide_over_channels(const pooling *how, int64_t channels, tr_window_axis *out) {
    tr_window across = {.rank = 1, .axes = {TR_UNIT_AXIS}};
    if (how->window.padding == TR_PADDING_SAME) across.padding = TR_PADDING_SAME;
    across.axes[0].stride = how->window.channel_stride;
    return tr_window_slide(&across, 0, channels, how->sizes[tr_channel_axis(&how->window)], out);
}

static bool pools_channels(const pooling *how) {
    return how->sizes[tr_channel_axis(&how->window)] != 1;
}

/* Sets the last of `axes`, as many as the window has. */
static tr_status *slide(const pooling *how, const tr_shape *input, tr_window_axis *axes, tr_shape *pooled) {
    const tr_window *window = &how->window;
    TR_TRY(tr_expect_rank(input, window->rank + 2, "the input"));
    TR_TRY(tr_shape_from(input->rank < 0 ? NULL : input->dims, window->rank + 2, pooled));
    for (int i = 0; i < window->rank; i++) {
        const int at = tr_spatial_axis(window, i);
        tr_window_axis *axis = &axes[TR_MAX_WINDOW_RANK - window->rank + i];
        TR_TRY(tr_window_slide(window, i, pooled->dims[at], how->sizes[at], axis));
        pooled->dims[at] = axis->output;
    }
    if (!pools_channels(how)) return NULL;
    tr_window_axis across;
    TR_TRY(slide_over_channels(how, pooled->dims[tr_channel_axis(window)], &across));
    pooled->dims[tr_channel_axis(window)] = across.output;
    return NULL;
}

static tr_status *pooled_shape(const tr_shapes *shapes, const tr_shape *input, tr_shape *out) {
    const pooling *declared = shapes->params;
    const int count = shapes->input_count;
    if (declared->from_inputs && !(shapes->values[count - 2] && shapes->values[count - 1]))
        return tr_shape_from(NULL, declared->window.rank + 2, out);
    pooling how;
    tr_window_axis axes[TR_MAX_WINDOW_RANK];
    TR_TRY(settle(declared, shapes->values, count, &how));
    return slide(&how, input, axes, out);
}

static tr_status *pool_shape(tr_shapes *shapes) {
    TR_TRY(pooled_shape(shapes, shapes->in[0], &shapes->out[0]));
    if (shapes->output_count > 1) shapes->out[1] = shapes->out[0];
    return NULL;
}

static tr_status *average_gradient_shape(tr_shapes *shapes) {
    tr_shape pooled;
    TR_TRY(tr_shape_from_first_value(shapes));
    TR_TRY(pooled_shape(shapes, &shapes->out[0], &pooled));
    return tr_expect_shape(shapes->in[1], &pooled, "grad");
}

static tr_status *max_gradient_shape(tr_shapes *shapes) {
    tr_shape pooled;
    TR_TRY(pooled_shape(shapes, shapes->in[0], &pooled));
    for (int i = 1; i <= 2; i++)
        TR_TRY(tr_expect_shape(shapes->in[i], &pooled, "what was pooled, and its gradient,"));
    return tr_shape_of_first_input(shapes);
}

static tr_status *second_gradient_shape(tr_shapes *shapes) {
    TR_TRY(pool_shape(shapes));
    TR_TRY(tr_expect_shape(shapes->in[1], &shapes->out[0], "orig_output"));
    return tr_expect_shape(shapes->in[2], shapes->in[0], "grad");
}

/* Groups of channels become the last spatial axis, and each pixel an image. */
static tr_status *lay_out_over_channels(const pooling *how, const tr_shape *input, tr_pooling *out) {
    const int axis = tr_channel_axis(&how->window);
    const int64_t size = how->sizes[axis];
    for (int i = 0; i < TR_MAX_WINDOW_RANK; i++)
        if (out->axes[i].size != 1 || out->axes[i].stride != 1 || out->axes[i].output != out->axes[i].input)
            return tr_error(TR_UNIMPLEMENTED, "cannot pool over both channels and space");
    if (size != how->window.channel_stride || input->dims[axis] % size != 0)
        return tr_error(TR_UNIMPLEMENTED,
                        "a window over channels must equal its stride, and divide their number");
    *out = (tr_pooling){tr_shape_product(input, 0, axis),
                        tr_shape_product(input, axis + 1, input->rank),
                        {TR_UNIT_AXIS, TR_UNIT_AXIS, TR_UNIT_AXIS}};
    return slide_over_channels(how, input->dims[axis], &out->axes[2]);
}

static tr_status *lay_out(const tr_call *call, const tr_shape *input, tr_pooling *out) {
    pooling how;
    tr_shape pooled;
    TR_TRY(settle(call->params, (const tr_tensor *const *)call->in, call->input_count, &how));
    TR_TRY(check_window(&how));
    *out = (tr_pooling){input->dims[0],
                        input->dims[tr_channel_axis(&how.window)],
                        {TR_UNIT_AXIS, TR_UNIT_AXIS, TR_UNIT_AXIS}};
    TR_TRY(slide(&how, input, out->axes, &pooled));
    if (tr_shape_count(input) == 0 && tr_shape_count(&pooled) != 0)
        return tr_invalid("there is only padding to pool");
    if (pools_channels(&how)) return lay_out_over_channels(&how, input, out);
    if (how.window.channels_first) {
        out->images *= out->channels;
        out->channels = 1;
    }
    return NULL;
}

static tr_status *pool_input(tr_call *call, tr_pooling_kind kind) {
    tr_pooling pool;
    TR_TRY(lay_out(call, &call->in[0]->shape, &pool));
    tr_pooling_forward(call->team, &pool, kind, call->in[0], call->out[0]);
    return NULL;
}

static tr_status *take_averages(tr_call *call) {
    return pool_input(call, TR_POOL_AVERAGE);
}

static tr_status *take_maxima(tr_call *call) {
    return pool_input(call, TR_POOL_MAX);
}

static tr_status *average_run(tr_call *call) {
    return tr_run_as_real(call, take_averages);
}

static tr_status *max_run(tr_call *call) {
    return call->in[0]->dtype == TR_INT64 ? take_maxima(call) : tr_run_as_real(call, take_maxima);
}

static tr_status *spread_gradient(tr_call *call) {
    tr_pooling pool;
    TR_TRY(lay_out(call, &call->out[0]->shape, &pool));
    tr_pooling_backward(call->team, &pool, TR_POOL_AVERAGE, NULL, call->in[1], call->out[0]);
    return NULL;
}

static tr_status *average_gradient_run(tr_call *call) {
    return tr_run_as_real(call, spread_gradient);
}

static tr_status *route_gradient(tr_call *call) {
    tr_pooling pool;
    const tr_tensor *input = NULL;
    TR_TRY(lay_out(call, &call->in[0]->shape, &pool));
    TR_TRY(tr_input_as(call, 0, call->out[0]->dtype, &input));
    const tr_pooling_kind kind = call->node->op->variant == 3 ? TR_POOL_TIED_MAX : TR_POOL_MAX;
    if (tr_pooling_routes_in_place(&pool, kind, call->node->input_types[0]) && input == call->in[0] &&
        tr_may_overwrite(call, 0)) {
        tr_tensor_release(call->out[0]);
        call->out[0] = tr_tensor_retain(input);
    }
    tr_pooling_backward(call->team, &pool, kind, input, call->in[2], call->out[0]);
    return NULL;
}

static tr_status *max_gradient_run(tr_call *call) {
    return tr_run_as_real(call, route_gradient);
}

/* Makes output 0 the elements of `source` at the places of the maxima of input 0. */
static tr_status *gather_at_maxima(tr_call *call, const tr_tensor *source, int64_t **indices) {
    tr_tensor *out = call->out[0];
    tr_pooling pool;
    TR_TRY(lay_out(call, &call->in[0]->shape, &pool));
    TR_TRY(tr_scratch(call, out->count, sizeof **indices, indices));
    if (out->count) tr_pooling_locate(call->team, &pool, call->in[0], *indices);
    for (int64_t i = 0; i < out->count; i++)
        tr_copy_elements(out->dtype, tr_tensor_at(out, i), tr_tensor_at(source, (*indices)[i]), 1);
    return NULL;
}

static tr_status *second_gradient_run(tr_call *call) {
    int64_t *indices = NULL;
    return gather_at_maxima(call, call->in[2], &indices);
}

/* What an argmax leaves out of the index of an input element, for element `pooled` of `maxima`. */
static int64_t argmax_base(const tr_call *call, const tr_tensor *maxima, int64_t pooled) {
    if (((const pooling *)call->params)->batch_in_index) return 0;
    const int64_t batch = maxima->shape.dims[0];
    return pooled / (maxima->count / batch) * (call->in[0]->count / batch);
}

static tr_status *argmax_run(tr_call *call) {
    const tr_tensor *maxima = call->out[0];
    int64_t *indices = NULL;
    TR_TRY(gather_at_maxima(call, call->in[0], &indices));
    const int64_t each = maxima->count ? maxima->count / maxima->shape.dims[0] : 0;
    for (int64_t first = 0; first < maxima->count; first += each)
        for (int64_t i = first, base = argmax_base(call, maxima, first); i < first + each; i++)
            indices[i] -= base;
    tr_convert(call->out[1]->dtype, call->out[1]->data, TR_INT64, indices, maxima->count);
    return NULL;
}

static tr_status *argmax_gradient_run(tr_call *call) {
    const tr_tensor *gradient = NULL;
    tr_tensor *out = call->out[0];
    double *sums = NULL;
    TR_TRY(tr_input_as(call, 1, TR_DOUBLE, &gradient));
    TR_TRY(tr_scratch_zeros(call, out->count, sizeof *sums, &sums));
    for (int64_t i = 0; i < gradient->count; i++) {
        const int64_t index = tr_int_at(call->in[2], i), base = argmax_base(call, gradient, i);
        if (index < 0 || index >= out->count - base)
            return tr_invalid("argmax %" PRId64 " is outside the input", index);
        sums[base + index] += ((const double *)gradient->data)[i];
    }
    tr_convert(out->dtype, out->data, TR_DOUBLE, sums, out->count);
    return NULL;
}

#define POOLS(rank, shape_rule, run_function)                                                                \
    .flags = TR_OP_TAKES_ANY_RANK, .variant = (rank), .params_size = sizeof(pooling),                        \
    .prepare = pool_prepare, .shape = (shape_rule), .run = (run_function)

#define PADDING "padding: {'SAME', 'VALID'}; "
#define ANY_PADDING "padding: {'SAME', 'VALID', 'EXPLICIT'}; explicit_paddings: list(int) = []; "
#define WINDOW_2D "ksize: list(int) >= 4; strides: list(int) >= 4; "
#define FORMAT_2D "data_format: {'NHWC', 'NCHW'} = 'NHWC'; "
#define ATTRS_3D                                                                                             \
    "ksize: list(int) >= 5; strides: list(int) >= 5; " PADDING "data_format: {'NDHWC', 'NCDHW'} = 'NDHWC'; "
#define MAX_TYPE "T: {half, bfloat16, float, double, int32, int64, uint8, int16, int8, uint16, qint8} = float"
#define GRADIENT_INPUTS "orig_input: T; orig_output: T; grad: T"
#define WINDOW_INPUTS "; ksize: int32; strides: int32"

static const tr_op ops[] = {
    {.name = "AvgPool",
     .inputs = "value: T",
     .outputs = "output: T",
     .attrs = WINDOW_2D PADDING FORMAT_2D TR_REAL_TYPE,
     POOLS(2, pool_shape, average_run)},
    {.name = "AvgPool3D",
     .inputs = "input: T",
     .outputs = "output: T",
     .attrs = ATTRS_3D TR_REAL_TYPE,
     POOLS(3, pool_shape, average_run)},
    {.name = "AvgPoolGrad",
     .inputs = "orig_input_shape: int32; grad: T",
     .outputs = "output: T",
     .attrs = WINDOW_2D PADDING FORMAT_2D TR_REAL_TYPE,
     POOLS(2, average_gradient_shape, average_gradient_run)},
    {.name = "AvgPool3DGrad",
     .inputs = "orig_input_shape: int32; grad: T",
     .outputs = "output: T",
     .attrs = ATTRS_3D TR_REAL_TYPE,
     POOLS(3, average_gradient_shape, average_gradient_run)},
    {.name = "MaxPool",
     .role = TR_ROLE_MAX_POOL,
     .inputs = "input: T",
     .outputs = "output: T",
     .attrs = WINDOW_2D ANY_PADDING FORMAT_2D MAX_TYPE,
     POOLS(2, pool_shape, max_run)},
    {.name = "MaxPoolV2",
     .inputs = "input: T" WINDOW_INPUTS,
     .outputs = "output: T",
     .attrs = PADDING FORMAT_2D MAX_TYPE,
     POOLS(2, pool_shape, max_run)},
    {.name = "MaxPool3D",
     .inputs = "input: T",
     .outputs = "output: T",
     .attrs = ATTRS_3D "T: {half, bfloat16, float}",
     POOLS(3, pool_shape, max_run)},
    {.name = "MaxPoolGrad",
     .role = TR_ROLE_MAX_POOL_GRADIENT,
     .inputs = GRADIENT_INPUTS,
     .outputs = "output: T",
     .attrs = WINDOW_2D ANY_PADDING FORMAT_2D "T: realnumbertype = float",
     POOLS(2, max_gradient_shape, max_gradient_run)},
    {.name = "MaxPoolGradV2",
     .inputs = GRADIENT_INPUTS WINDOW_INPUTS,
     .outputs = "output: T",
     .attrs = PADDING FORMAT_2D "T: realnumbertype = float",
     POOLS(2, max_gradient_shape, max_gradient_run)},
    {.name = "MaxPool3DGrad",
     .inputs = "orig_input: TInput; orig_output: TInput; grad: T",
     .outputs = "output: T",
     .attrs = ATTRS_3D "T: {half, bfloat16, float} = float; TInput: {half, bfloat16, float} = float",
     POOLS(3, max_gradient_shape, max_gradient_run)},
    {.name = "MaxPoolGradGrad",
     .inputs = GRADIENT_INPUTS,
     .outputs = "output: T",
     .attrs = WINDOW_2D PADDING FORMAT_2D "T: realnumbertype",
     POOLS(2, second_gradient_shape, second_gradient_run)},
    {.name = "MaxPoolGradGradV2",
     .inputs = GRADIENT_INPUTS WINDOW_INPUTS,
     .outputs = "output: T",
     .attrs = PADDING FORMAT_2D "T: realnumbertype",
     POOLS(2, second_gradient_shape, second_gradient_run)},
    {.name = "MaxPool3DGradGrad",
     .inputs = GRADIENT_INPUTS,
     .outputs = "output: T",
     .attrs = ATTRS_3D "T: realnumbertype",
     POOLS(3, second_gradient_shape, second_gradient_run)},
    {.name = "MaxPoolWithArgmax",
     .inputs = "input: T",
     .outputs = "output: T; argmax: Targmax",
     .attrs = WINDOW_2D PADDING
     "Targmax: {int32, int64} = int64; include_batch_in_index: bool = false; T: realnumbertype",
     POOLS(2, pool_shape, argmax_run)},
    {.name = "MaxPoolGradWithArgmax",
     .inputs = "input: T; grad: T; argmax: Targmax",
     .outputs = "output: T",
     .attrs =
         WINDOW_2D PADDING "Targmax: {int32, int64}; include_batch_in_index: bool = false; T: realnumbertype",
     POOLS(2, max_gradient_shape, argmax_gradient_run)},
};
TR_REGISTER_OPS(ops);
