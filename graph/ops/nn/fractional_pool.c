/* Pooling by a ratio that is not whole: windows of two sizes, in a random order. */
#include "base/convert.h"
#include "graph/ops/array/sizes.h"
#include "graph/ops/image/geometry.h"
#include "graph/ops/math/reducer.h"
#include "graph/ops/nn/common.h"
#include "graph/ops/random/sampler.h"

#include <math.h>

/* An op's `variant`. */
enum {
    AVERAGE,
    MAXIMUM
};

/* Without a gradient, `out` is pooled. With one, all are float64, and `out` is like the input, and zeroed. */
typedef struct {
    bool takes_maximum, overlaps;
    const tr_shape *shape, *pooled_shape;
    const int64_t *edges[2]; /* of the rows' windows, and of the columns' */
    const tr_tensor *input, *gradient;
    tr_tensor *out;
    tr_inner_loop combine;
} pooling;

/* Places count elements. */
typedef struct {
    int64_t first, rows, columns, row_step, channels, pooled;
} window;

static void pool_window(const pooling *job, window taps) {
    void *out = tr_tensor_at(job->out, taps.pooled);
    tr_copy_elements(job->out->dtype, out, tr_tensor_at(job->input, taps.first), taps.channels);
    for (int64_t y = 0; y < taps.rows; y++)
        for (int64_t x = !y; x < taps.columns; x++)
            tr_accumulate(&job->combine, out,
                          tr_tensor_at(job->input, taps.first + y * taps.row_step + x * taps.channels),
                          taps.channels);
    if (!job->takes_maximum)
        tr_divide_elements(job->out->dtype, out, taps.channels, (double)(taps.rows * taps.columns));
}

static void spread_window(const pooling *job, window taps) {
    const double *input = job->input->data, *gradient = tr_tensor_at(job->gradient, taps.pooled);
    double *out = job->out->data;
    for (int64_t channel = 0; channel < taps.channels; channel++) {
        const double share = gradient[channel] / (double)(taps.rows * taps.columns);
        int64_t best = taps.first + channel;
        for (int64_t y = 0; y < taps.rows; y++)
            for (int64_t x = 0; x < taps.columns; x++) {
                const int64_t at = taps.first + y * taps.row_step + x * taps.channels + channel;
                if (job->takes_maximum)
                    best = input[at] > input[best] ? at : best;
                else
                    out[at] += share;
            }
        if (job->takes_maximum) out[best] += gradient[channel];
    }
}

/* The rows of windows are counted over all images. */
static void pool_rows(void *context, int64_t begin, int64_t end) {
    const pooling *job = context;
    const int64_t *dims = job->shape->dims, *pooled = job->pooled_shape->dims, *across = job->edges[1];
    window taps = {.channels = dims[TR_IMAGE_CHANNELS],
                   .row_step = dims[TR_IMAGE_WIDTH] * dims[TR_IMAGE_CHANNELS]};
    for (int64_t row = begin; row < end; row++) {
        const int64_t *down = job->edges[0] + row % pooled[TR_IMAGE_HEIGHT];
        const int64_t top = row / pooled[TR_IMAGE_HEIGHT] * dims[TR_IMAGE_HEIGHT] + down[0];
        taps.rows = tr_min(down[1] + job->overlaps, dims[TR_IMAGE_HEIGHT]) - down[0];
        for (int64_t column = 0; column < pooled[TR_IMAGE_WIDTH]; column++) {
            taps.columns = tr_min(across[column + 1] + job->overlaps, dims[TR_IMAGE_WIDTH]) - across[column];
            taps.first = top * taps.row_step + across[column] * taps.channels;
            taps.pooled = (row * pooled[TR_IMAGE_WIDTH] + column) * taps.channels;
            (job->gradient ? spread_window : pool_window)(job, taps);
        }
    }
}

/* Windows may overlap, so an image's gradient is one thread's. */
static void pool_images(void *context, int64_t begin, int64_t end) {
    const int64_t rows = ((const pooling *)context)->pooled_shape->dims[TR_IMAGE_HEIGHT];
    pool_rows(context, begin * rows, end * rows);
}

/* `gradient_input` is 0 for none. */
static tr_status *pool(tr_call *call, tr_tensor *const edges[2], int gradient_input) {
    tr_tensor *out = call->out[0];
    pooling job = {call->node->op->variant == MAXIMUM,
                   tr_attr_bool(call->node, "overlapping"),
                   gradient_input ? &out->shape : &call->in[0]->shape,
                   gradient_input ? &call->in[gradient_input]->shape : &out->shape,
                   {edges[0]->data, edges[1]->data},
                   call->in[0],
                   .out = out};
    for (int axis = 0; axis < 2; axis++)
        for (int64_t i = 0; i + 1 < edges[axis]->count; i++) {
            const int64_t *edge = job.edges[axis] + i, size = job.shape->dims[TR_IMAGE_HEIGHT + axis];
            if (edge[0] < 0 || edge[0] >= edge[1] || edge[1] > size)
                return tr_invalid("a pooling sequence must rise within [0, %" PRId64 "]", size);
        }
    if (out->count == 0) return NULL;
    if (!gradient_input) {
        const int64_t rows = tr_shape_product(&out->shape, 0, TR_IMAGE_WIDTH);
        job.combine = tr_pick_loop(job.takes_maximum ? &tr_maximum : &tr_addition, out->dtype, out->dtype);
        tr_parallel_for(call->team, rows, job.input->count / rows, pool_rows, &job);
        return NULL;
    }
    TR_TRY(tr_input_as(call, 0, TR_DOUBLE, &job.input));
    TR_TRY(tr_input_as(call, gradient_input, TR_DOUBLE, &job.gradient));
    TR_TRY(tr_tensor_zeros(TR_DOUBLE, &out->shape, &job.out));
    tr_hold(call, job.out);
    tr_parallel_for(call->team, out->shape.dims[0], 4 * tr_shape_product(job.shape, 1, TR_IMAGE_RANK),
                    pool_images, &job);
    tr_convert_tensor(call->team, out, job.out);
    return NULL;
}

static tr_status *pooled_shape(tr_shapes *shapes) {
    const tr_attr *ratios = tr_attr_list(shapes->node, "pooling_ratio", TR_ATTR_FLOAT);
    tr_shape *out = &shapes->out[0];
    *out = *shapes->in[0];
    TR_TRY(tr_assume_rank(out, TR_IMAGE_RANK));
    TR_TRY(tr_expect_rank(out, TR_IMAGE_RANK, "value"));
    if (ratios->count != TR_IMAGE_RANK) return tr_invalid("pooling_ratio must have 4 elements");
    if (ratios->floats[TR_IMAGE_BATCH] != 1 || ratios->floats[TR_IMAGE_CHANNELS] != 1)
        return tr_error(TR_UNIMPLEMENTED, "pooling_ratio must be 1 for the batch and the channels");
    for (int axis = TR_IMAGE_HEIGHT; axis <= TR_IMAGE_WIDTH; axis++) {
        int64_t *size = &out->dims[axis];
        const float ratio = ratios->floats[axis];
        if (!(ratio >= 1) || (*size >= 0 && (ratio > (float)*size || *size > INT32_MAX)))
            return tr_invalid("cannot pool a size of %" PRId64 " by a ratio of %g", *size, ratio);
        if (*size >= 0) *size = tr_min(*size, (int64_t)((float)*size / ratio));
        shapes->out[axis] = TR_SHAPE(*size < 0 ? TR_UNKNOWN_SIZE : *size + 1);
    }
    return NULL;
}

/* Evenly spread, from a random phase (Graham's pseudorandom sequences). */
static void spread_edges(tr_philox *stream, int64_t size, int64_t count, int64_t *edges) {
    const double ratio = (double)size / (double)count, narrow = floor(ratio);
    const double most =
        fmin((narrow + 2) / ratio - 1, ((double)size + 1 - narrow) / ratio - (double)(count - 1));
    const uint32_t high = tr_philox_word(stream);
    const double phase = tr_unit_double(high, tr_philox_word(stream)) * most;
    for (int64_t i = 1; i < count; i++) edges[i] = (int64_t)ceil(ratio * ((double)i + phase)) - 1;
}

static void shuffle_edges(tr_philox *stream, int64_t size, int64_t count, int64_t *edges) {
    int64_t *widths = edges + 1;
    for (int64_t i = 0; i < count; i++) widths[i] = size / count + (i < size % count);
    for (int64_t i = 0; i + 1 < count; i++) {
        const int64_t chosen = i + tr_philox_word(stream) % (count - i), width = widths[chosen];
        widths[chosen] = widths[i];
        widths[i] = edges[i] + width;
    }
}

static uint64_t blocks_for_axis(const tr_call *call, int axis) {
    const int64_t count = call->out[0]->shape.dims[axis];
    return tr_attr_bool(call->node, "pseudo_random") ? 1 : (uint64_t)tr_ceil_div(count, TR_PHILOX_WORDS);
}

/* A deterministic node draws the same in every run. */
static uint64_t pool_blocks(const tr_call *call) {
    if (tr_attr_bool(call->node, "deterministic")) return 0;
    return blocks_for_axis(call, TR_IMAGE_HEIGHT) + blocks_for_axis(call, TR_IMAGE_WIDTH);
}

static tr_status *draw_and_pool(tr_call *call, tr_philox stream) {
    for (int axis = TR_IMAGE_HEIGHT; axis <= TR_IMAGE_WIDTH; axis++) {
        const int64_t size = call->in[0]->shape.dims[axis], count = call->out[0]->shape.dims[axis];
        int64_t *edges = call->out[axis]->data;
        tr_philox own = stream;
        edges[0] = 0;
        (tr_attr_bool(call->node, "pseudo_random") ? spread_edges : shuffle_edges)(&own, size, count, edges);
        edges[count] = size;
        tr_philox_skip(&stream, blocks_for_axis(call, axis));
    }
    return pool(call, call->out + 1, 0);
}

static const tr_sampler sampler = {pooled_shape, pool_blocks, draw_and_pool};

/* The last inputs are the gradient and the two sequences. */
static tr_status *gradient_shape(tr_shapes *shapes) {
    const tr_shape *const *last = shapes->in + shapes->input_count - 3;
    tr_shape *out = &shapes->out[0];
    *out = *shapes->in[0];
    if (shapes->node->op->variant == AVERAGE) TR_TRY(tr_input_as_shape(shapes, 0, out));
    TR_TRY(tr_expect_rank(out, TR_IMAGE_RANK, "the original input"));
    tr_shape pooled = TR_SHAPE(tr_size_at(out, TR_IMAGE_BATCH), 0, 0, tr_size_at(out, TR_IMAGE_CHANNELS));
    for (int axis = TR_IMAGE_HEIGHT; axis <= TR_IMAGE_WIDTH; axis++) {
        int64_t edges = TR_UNKNOWN_SIZE;
        TR_TRY(tr_expect_vector(last[axis], &edges, "a pooling sequence"));
        if (edges == 0) return tr_invalid("a pooling sequence is empty");
        pooled.dims[axis] = edges < 0 ? TR_UNKNOWN_SIZE : edges - 1;
    }
    return tr_expect_shape(last[0], &pooled, "out_backprop");
}

static tr_status *gradient_run(tr_call *call) {
    return pool(call, call->in + call->input_count - 2, call->input_count - 3);
}

#define SEQUENCES "row_pooling_sequence: int64; col_pooling_sequence: int64"
#define TYPES "overlapping: bool = false; T: {float, double, int32, int64}"
#define POOL                                                                                                 \
    "value: T", "output: T; " SEQUENCES,                                                                     \
        "pooling_ratio: list(float) >= 4; pseudo_random: bool = false; deterministic: bool = false; " TYPES  \
        "; " TR_SEED_ATTRS,                                                                                  \
        TR_DRAWS(sampler)
#define GRADIENT                                                                                             \
    "out_backprop: T; " SEQUENCES, "output: T", TYPES, TR_OP_TAKES_ANY_RANK, .shape = gradient_shape,        \
                                                                             .run = gradient_run

static const tr_op ops[] = {
    {"FractionalAvgPool", POOL, .variant = AVERAGE},
    {"FractionalMaxPool", POOL, .variant = MAXIMUM},
    {"FractionalAvgPoolGrad", "orig_input_tensor_shape: int64; " GRADIENT, .variant = AVERAGE},
    {"FractionalMaxPoolGrad", "orig_input: T; orig_output: T; " GRADIENT, .variant = MAXIMUM},
};
TR_REGISTER_OPS(ops);
