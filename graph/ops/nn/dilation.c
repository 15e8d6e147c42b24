/* Greyscale dilation, the maximum of input plus filter over a window, and its gradients. */
#include "base/clones.h"
#include "graph/ops/conv/window.h"
#include "graph/ops/nn/common.h"

#include <float.h>

/* An op's `variant`. A gradient's is the input that it is for. */
enum {
    FOR_INPUT,
    FOR_FILTER,
    FORWARD,
};

static tr_status *dilation_prepare(const tr_node *node, void *params) {
    tr_window *window = params;
    TR_TRY(tr_window_from_attrs(node, 2, window));
    if (node->placed && (window->batch_stride != 1 || window->channel_stride != 1))
        return tr_error(TR_UNIMPLEMENTED, "cannot stride over the batch or the channels");
    return NULL;
}

static tr_status *slide(const tr_window *window, const tr_shape *input, const tr_shape *filter,
                        tr_window_axis axes[2]) {
    for (int i = 0; i < 2; i++)
        TR_TRY(tr_window_slide(window, i, input->dims[i + 1], filter->dims[i], &axes[i]));
    return NULL;
}

static tr_status *dilation_shape(tr_shapes *shapes) {
    const tr_shape *input = shapes->in[0], *filter = shapes->in[1];
    const int variant = shapes->node->op->variant;
    tr_window_axis axes[2];
    TR_TRY(tr_expect_rank(input, 4, "input"));
    TR_TRY(tr_expect_shape(filter, &TR_SHAPE(TR_UNKNOWN_SIZE, TR_UNKNOWN_SIZE, input->dims[3]), "filter"));
    TR_TRY(slide(shapes->params, input, filter, axes));
    const tr_shape dilated = TR_SHAPE(input->dims[0], axes[0].output, axes[1].output, input->dims[3]);
    shapes->out[0] = variant == FORWARD ? dilated : *shapes->in[variant];
    return variant == FORWARD ? NULL : tr_expect_shape(shapes->in[2], &dilated, "out_backprop");
}

typedef struct {
    double value;
    int64_t at[2]; /* the elements of the input and the filter that gave it; negative if none did */
} maximum;

/* For one element of the dilated image. Of equal sums, the first counts. */
static maximum find_maximum(const tr_call *call, const tr_window_axis axes[2], double lowest, int64_t index) {
    const double *input = call->in[0]->data, *filter = call->in[1]->data;
    const int64_t depth = call->in[0]->shape.dims[3], channel = index % depth, pixel = index / depth;
    const int64_t line = pixel / axes[1].output, image = line / axes[0].output;
    const tr_taps rows = tr_taps_at(&axes[0], line % axes[0].output);
    const tr_taps columns = tr_taps_at(&axes[1], pixel % axes[1].output);
    maximum best = {lowest, {-1, -1}};
    for (int64_t row = rows.begin; row < rows.end; row++) {
        const int64_t y = image * axes[0].input + rows.origin + row * axes[0].dilation;
        for (int64_t column = columns.begin; column < columns.end; column++) {
            const int64_t x = columns.origin + column * axes[1].dilation;
            const int64_t from = (y * axes[1].input + x) * depth + channel;
            const int64_t tap = (row * axes[1].size + column) * depth + channel;
            if (input[from] + filter[tap] > best.value)
                best = (maximum){input[from] + filter[tap], {from, tap}};
        }
    }
    return best;
}

typedef struct {
    const tr_call *call;
    tr_window_axis axes[2];
} dilating;

/* For float32, a line of the result at a time. */
TR_CLONED static void dilate_lines(void *context, int64_t begin, int64_t end) {
    const dilating *job = context;
    const tr_window_axis *down = &job->axes[0], across = job->axes[1];
    const int64_t depth = job->call->in[0]->shape.dims[3];
    for (int64_t line = begin; line < end; line++) {
        float *restrict best = tr_tensor_at(job->call->out[0], line * across.output * depth);
        tr_fill_elements(TR_FLOAT, best, &(float){-FLT_MAX}, across.output * depth);
        const tr_taps rows = tr_taps_at(down, line % down->output);
        for (int64_t tap = rows.begin * across.size; tap < rows.end * across.size; tap++) {
            const int64_t y =
                line / down->output * down->input + rows.origin + tap / across.size * down->dilation;
            const float *input = tr_tensor_at(job->call->in[0], y * across.input * depth);
            const float *filter = tr_tensor_at(job->call->in[1], tap * depth);
            const tr_taps readers = tr_outputs_of_tap(&across, tap % across.size);
            for (int64_t pixel = readers.begin; pixel < readers.end; pixel++) {
                for (int64_t c = 0; c < depth; c++) {
                    const float sum = input[(readers.origin + pixel * across.stride) * depth + c] + filter[c];
                    best[pixel * depth + c] = sum > best[pixel * depth + c] ? sum : best[pixel * depth + c];
                }
            }
        }
    }
}

static tr_status *dilate_floats(tr_call *call) {
    dilating job = {call};
    TR_TRY(slide(call->params, &call->in[0]->shape, &call->in[1]->shape, job.axes));
    if (call->out[0]->count == 0) return NULL;
    tr_parallel_for(call->team, call->in[0]->shape.dims[0] * job.axes[0].output,
                    job.axes[1].output * call->in[1]->count, dilate_lines, &job);
    return NULL;
}

static tr_status *dilate_doubles(tr_call *call) {
    const int variant = call->node->op->variant;
    const double lowest = tr_attr_type(call->node, "T") == TR_DOUBLE ? -DBL_MAX : -FLT_MAX;
    double *out = call->out[0]->data;
    tr_window_axis axes[2];
    TR_TRY(slide(call->params, &call->in[0]->shape, &call->in[1]->shape, axes));
    if (variant == FORWARD) {
        for (int64_t i = 0; i < call->out[0]->count; i++) out[i] = find_maximum(call, axes, lowest, i).value;
        return NULL;
    }
    const double *gradient = call->in[2]->data;
    tr_zero_elements(TR_DOUBLE, out, call->out[0]->count);
    for (int64_t i = 0; i < call->in[2]->count; i++) {
        const int64_t at = find_maximum(call, axes, lowest, i).at[variant];
        if (at >= 0) out[at] += gradient[i];
    }
    return NULL;
}

static tr_status *dilation_run(tr_call *call) {
    if (call->node->op->variant == FORWARD && call->in[0]->dtype == TR_FLOAT) return dilate_floats(call);
    return tr_run_widened(call, tr_output_type(call, 0), TR_DOUBLE, dilate_doubles);
}

#define DILATION                                                                                             \
    .attrs = TR_REAL_TYPE "; strides: list(int) >= 4; rates: list(int) >= 4; padding: {'SAME', 'VALID'}",    \
    .params_size = sizeof(tr_window), .prepare = dilation_prepare, .shape = dilation_shape,                  \
    .run = dilation_run

static const tr_op ops[] = {
    {.name = "Dilation2D",
     .inputs = "input: T; filter: T",
     .outputs = "output: T",
     .variant = FORWARD,
     DILATION},
    {.name = "Dilation2DBackpropInput",
     .inputs = "input: T; filter: T; out_backprop: T",
     .outputs = "in_backprop: T",
     .variant = FOR_INPUT,
     DILATION},
    {.name = "Dilation2DBackpropFilter",
     .inputs = "input: T; filter: T; out_backprop: T",
     .outputs = "filter_backprop: T",
     .variant = FOR_FILTER,
     DILATION},
};
TR_REGISTER_OPS(ops);
