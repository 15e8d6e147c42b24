/* Random choices among the parts of an input: classes by their logits, and orders of rows. */
#include "base/clones.h"
#include "base/convert.h"
#include "graph/math/elementary.h"
#include "graph/ops/array/gather.h"
#include "graph/ops/array/sizes.h"
#include "graph/ops/math/reducer.h"
#include "graph/ops/random/sampler.h"

#include <float.h>
#include <math.h>

static tr_status *multinomial_shape(tr_shapes *shapes) {
    TR_TRY(tr_expect_rank(shapes->in[0], 2, "logits"));
    TR_TRY(tr_expect_rank(shapes->in[1], 0, "num_samples"));
    const int64_t samples = shapes->values[1] ? tr_int_at(shapes->values[1], 0) : TR_UNKNOWN_SIZE;
    if (shapes->values[1] && samples < 0) return tr_invalid("num_samples is negative: %" PRId64, samples);
    shapes->out[0] = TR_SHAPE(tr_size_at(shapes->in[0], 0), samples);
    return NULL;
}

static uint64_t multinomial_blocks(const tr_call *call) {
    const int64_t *dims = call->out[0]->shape.dims;
    const uint64_t padded_row = (uint64_t)tr_ceil_div(dims[1], TR_PHILOX_WORDS) * TR_PHILOX_WORDS;
    return (uint64_t)dims[0] * padded_row * 2 * TR_BLOCKS_PER_VALUE;
}

enum {
    GROUP = 16 /* weights */
};

/* Turns logits into the classes' weights. One that is not finite weighs nothing. */
TR_CLONED static void weigh_classes(double *values, int64_t classes) {
    double largest;
    for (int64_t i = 0; i < classes; i++) values[i] = fabs(values[i]) < INFINITY ? values[i] : -INFINITY;
    tr_by_maximum.fold[TR_F64](&largest, values, 1, classes);
    largest = fmax(largest, -DBL_MAX);
    for (int64_t i = 0; i < classes; i++) values[i] -= largest;
    tr_elementary()->exp_f64(values, values, classes);
}

/* Running sums. Each group's own do not wait for the total before it. */
static void accumulate(double *weights, int64_t classes) {
    double total = 0;
    for (int64_t first = 0; first < classes; first += GROUP) {
        double own = 0;
        for (int64_t i = first; i < tr_min(first + GROUP, classes); i++)
            weights[i] = total + (own += weights[i]);
        total += own;
    }
}

static int64_t first_above(const double *sums, int64_t count, double value) {
    int64_t low = 0, high = count;
    while (low < high) {
        const int64_t middle = low + (high - low) / 2;
        if (sums[middle] > value)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

typedef struct {
    const tr_tensor *logits;
    tr_tensor *out;
    tr_philox stream;
    int64_t share; /* of the rows */
    double *sums;  /* a row for each share */
} lottery;

/* A sample takes two words, so a block serves two. */
static void draw_shares(void *context, int64_t begin, int64_t end) {
    const lottery *job = context;
    const int64_t classes = job->logits->shape.dims[1], samples = job->out->shape.dims[1];
    const int64_t first = begin * job->share, last = tr_min(end * job->share, job->out->shape.dims[0]);
    double *sums = job->sums + begin * classes;
    tr_philox stream = job->stream;
    tr_philox_skip(&stream, (uint64_t)(first * samples / 2));
    for (int64_t i = 0; i < first * samples % 2 * 2; i++) tr_philox_word(&stream);
    for (int64_t row = first; row < last; row++) {
        tr_convert(TR_DOUBLE, sums, job->logits->dtype, tr_tensor_at(job->logits, row * classes), classes);
        weigh_classes(sums, classes);
        accumulate(sums, classes);
        for (int64_t i = row * samples; i < (row + 1) * samples; i++) {
            const uint32_t high = tr_philox_word(&stream), low = tr_philox_word(&stream);
            tr_set_index(job->out, i,
                         first_above(sums, classes, tr_unit_double(high, low) * sums[classes - 1]));
        }
    }
}

static tr_status *draw_multinomial(tr_call *call, tr_philox stream) {
    lottery job = {call->in[0], call->out[0], stream};
    const int64_t rows = job.out->shape.dims[0], classes = job.logits->shape.dims[1];
    if (classes == 0) return tr_invalid("logits has no classes");
    if (job.out->count == 0) return NULL;
    job.share = tr_ceil_div(rows, tr_max(1, call->team.threads));
    const int64_t shares = tr_ceil_div(rows, job.share);
    TR_TRY(tr_scratch(call, shares * classes, sizeof *job.sums, &job.sums));
    tr_parallel_for(call->team, shares, job.share * (12 * classes + 60 * job.out->shape.dims[1]), draw_shares,
                    &job);
    return NULL;
}

const tr_sampler tr_multinomial_sampler = {multinomial_shape, multinomial_blocks, draw_multinomial};

/* A scalar is one row, and so is an empty tensor, in which no order shows. */
static int64_t rows_to_shuffle(const tr_tensor *value) {
    return value->count > 1 ? value->shape.dims[0] : 1;
}

static uint64_t shuffle_blocks(const tr_call *call) {
    return (uint64_t)tr_ceil_div(rows_to_shuffle(call->in[0]) - 1, TR_PHILOX_WORDS);
}

static tr_status *draw_shuffle(tr_call *call, tr_philox stream) {
    const tr_tensor *value = call->in[0];
    const int64_t rows = rows_to_shuffle(value);
    if (rows == 1) return tr_reshape_output(call, 0, value, &value->shape);
    tr_tensor *indices = NULL;
    TR_TRY(tr_temporary(call, TR_INT64, &TR_SHAPE(rows), &indices));
    int64_t *order = indices->data;
    for (int64_t i = 0; i < rows; i++) order[i] = i;
    for (int64_t i = 0; i < rows; i++) {
        const int64_t chosen = i + tr_philox_word(&stream) % (rows - i), row = order[chosen];
        order[chosen] = order[i];
        order[i] = row;
    }
    return tr_gather(call, value, indices, 0, 0);
}

const tr_sampler tr_shuffle_sampler = {tr_shape_of_first_input, shuffle_blocks, draw_shuffle};
