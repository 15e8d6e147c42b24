#include "graph/ops/image/filter.h"

#include "base/clones.h"
#include "base/convert.h"

#include <float.h>
#include <math.h>

enum {
    FEW_CHANNELS = 4,
    STRIP = 1024,
};

tr_status *tr_filter_reserve(tr_call *call, tr_filter *filter, int64_t reach) {
    filter->reach = tr_min(reach, filter->source_size);
    TR_TRY(tr_scratch_zeros(call, filter->resized_size, sizeof *filter->runs, &filter->runs));
    return tr_scratch_zeros(call, filter->resized_size, (size_t)filter->reach * sizeof(float),
                            &filter->weights);
}

void tr_filter_add(tr_filter *filter, int64_t pixel, int64_t source, float weight) {
    struct tr_filter_run *run = &filter->runs[pixel];
    if (run->count == 0) run->first = source;
    const int64_t tap = source - run->first;
    if (tap >= filter->reach) return; /* only where positions are too large for a float to tell apart */
    filter->weights[pixel * filter->reach + tap] += weight;
    run->count = tap + 1;
}

void tr_filter_normalize(tr_filter *filter, int64_t pixel) {
    float *weights = filter->weights + pixel * filter->reach, sum = 0;
    const int64_t count = filter->runs[pixel].count;
    for (int64_t i = 0; i < count; i++) sum += weights[i];
    if (fabsf(sum) < 1000 * FLT_MIN) return;
    for (int64_t i = 0; i < count; i++) weights[i] *= 1 / sum;
}

/* One axis of a tensor seen as [lines, the axis, inner]. */
typedef struct {
    const tr_filter *filter;
    const float *from;
    float *to;
    int64_t inner;
} pass;

static inline void add_scaled(float *restrict to, const float *restrict from, float weight, int64_t count) {
    for (int64_t i = 0; i < count; i++) to[i] += weight * from[i];
}

/* With a constant `inner` the sums stay in registers. */
static inline __attribute__((always_inline)) void gather_run(const pass *job, int64_t inner, int64_t begin,
                                                             int64_t end) {
    const tr_filter filter = *job->filter;
    int64_t line = begin / filter.resized_size, pixel = begin % filter.resized_size;
    for (int64_t at = begin; at < end; at++) {
        const float *from = job->from + (line * filter.source_size + filter.runs[pixel].first) * inner;
        float few[FEW_CHANNELS] = {0}, *to = job->to + at * inner;
        if (inner > FEW_CHANNELS) memset(to, 0, (size_t)inner * sizeof *to);
        for (int64_t tap = 0; tap < filter.runs[pixel].count; tap++)
            add_scaled(inner > FEW_CHANNELS ? to : few, from + tap * inner,
                       filter.weights[pixel * filter.reach + tap], inner);
        for (int64_t i = 0; i < inner && inner <= FEW_CHANNELS; i++) to[i] = few[i];
        if (++pixel == filter.resized_size) pixel = 0, line++;
    }
}

TR_CLONED static void gather_pixels(void *context, int64_t begin, int64_t end) {
    const pass *job = context;
    switch (job->inner) {
    case 1: gather_run(job, 1, begin, end); break;
    case 3: gather_run(job, 3, begin, end); break;
    case 4: gather_run(job, 4, begin, end); break;
    default: gather_run(job, job->inner, begin, end); break;
    }
}

/* An item is a strip of a line, so that even one image is shared out. */
TR_CLONED static void scatter_strips(void *context, int64_t begin, int64_t end) {
    const pass *job = context;
    const tr_filter filter = *job->filter;
    const int64_t inner = job->inner, strips = tr_ceil_div(inner, STRIP);
    for (int64_t item = begin; item < end; item++) {
        const int64_t line = item / strips, first = item % strips * STRIP,
                      width = tr_min(STRIP, inner - first);
        const float *from = job->from + line * filter.resized_size * inner + first;
        float *to = job->to + line * filter.source_size * inner + first;
        if (strips == 1) memset(to, 0, (size_t)(filter.source_size * inner) * sizeof *to);
        for (int64_t i = 0; i < filter.source_size && strips > 1; i++)
            memset(to + i * inner, 0, (size_t)width * sizeof *to);
        for (int64_t pixel = 0; pixel < filter.resized_size; pixel++)
            for (int64_t tap = 0; tap < filter.runs[pixel].count; tap++)
                add_scaled(to + (filter.runs[pixel].first + tap) * inner, from + pixel * inner,
                           filter.weights[pixel * filter.reach + tap], width);
    }
}

/* Replaces *images with ones that have the output's size along `axis`. */
static tr_status *filter_axis(tr_call *call, int axis, bool is_gradient, bool is_last,
                              const tr_tensor **images) {
    tr_shape shape = (*images)->shape;
    const int64_t before = shape.dims[axis], after = call->out[0]->shape.dims[axis];
    tr_filter filter = {axis, is_gradient ? after : before, is_gradient ? before : after};
    TR_TRY(((const tr_filter_kind *)call->node->op->detail)->design(call, &filter));

    tr_tensor *result = call->out[0];
    shape.dims[axis] = after;
    if (!is_last || result->dtype != TR_FLOAT) TR_TRY(tr_temporary(call, TR_FLOAT, &shape, &result));
    pass job = {&filter, (*images)->data, result->data, tr_shape_product(&shape, axis + 1, TR_IMAGE_RANK)};
    const int64_t lines = tr_shape_product(&shape, 0, axis), cost = filter.reach * (job.inner / 4 + 4);
    const int64_t strips = tr_ceil_div(job.inner, STRIP);
    if (is_gradient)
        tr_parallel_for(call->team, lines * strips, filter.resized_size * cost / tr_max(strips, 1),
                        scatter_strips, &job);
    else
        tr_parallel_for(call->team, lines * filter.resized_size, cost, gather_pixels, &job);
    *images = result;
    return NULL;
}

static tr_status *filter_both_axes(tr_call *call, bool is_gradient) {
    tr_tensor *out = call->out[0];
    const tr_tensor *images = NULL;
    if (out->count == 0) return NULL;
    TR_TRY(tr_input_as(call, 0, TR_FLOAT, &images));
    /* The order that keeps the images in between no larger than those at either end. */
    const bool rows_first = out->shape.dims[TR_IMAGE_HEIGHT] <= images->shape.dims[TR_IMAGE_HEIGHT] ||
                            out->shape.dims[TR_IMAGE_WIDTH] >= images->shape.dims[TR_IMAGE_WIDTH];
    TR_TRY(filter_axis(call, rows_first ? TR_IMAGE_HEIGHT : TR_IMAGE_WIDTH, is_gradient, false, &images));
    TR_TRY(filter_axis(call, rows_first ? TR_IMAGE_WIDTH : TR_IMAGE_HEIGHT, is_gradient, true, &images));
    if (images != out) tr_convert(out->dtype, out->data, TR_FLOAT, images->data, out->count);
    return NULL;
}

tr_status *tr_run_filter(tr_call *call) {
    TR_TRY(tr_check_resize(call->in[0], call->out[0]));
    return filter_both_axes(call, false);
}

tr_status *tr_run_filter_gradient(tr_call *call) {
    return filter_both_axes(call, true);
}
