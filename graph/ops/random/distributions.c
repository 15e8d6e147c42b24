/* Tensors of independent values. Each group of values comes from blocks at a fixed place in the stream,
 * so threads may share the work in any way. */
#include "base/convert.h"
#include "graph/math/elementary.h"
#include "graph/math/vector.h"
#include "graph/ops/random/sampler.h"

#include <math.h>

enum {
    BATCH_BLOCKS = 64,
    BATCH_WORDS = BATCH_BLOCKS * TR_PHILOX_WORDS,
    TRUNCATION = 2, /* standard deviations */
};

/* Groups of values. Eight-byte ones take two words each, and narrower ones one. */
typedef union {
    float f32[BATCH_WORDS];
    double f64[BATCH_WORDS / 2];
    uint32_t u32[BATCH_WORDS];
    uint64_t u64[BATCH_WORDS / 2];
} batch;

typedef struct fill fill;
/* Makes `groups` groups, of which the first is number `first` of the tensor. */
typedef void batch_fn(const fill *job, int64_t first, int groups, batch *values);

struct fill {
    tr_philox stream;
    tr_tensor *out;
    batch_fn *make;
    uint64_t lowest, range; /* for integers; a range of 0 is the whole type */
};

static bool is_wide(const fill *job) {
    return tr_dtype_size(job->out->dtype) == 8;
}

static int group_size(const fill *job) {
    return is_wide(job) ? TR_PHILOX_WORDS / 2 : TR_PHILOX_WORDS;
}

static void read_words(const fill *job, int64_t first, int groups, uint32_t *words) {
    tr_philox stream = job->stream;
    tr_philox_skip(&stream, (uint64_t)first);
    tr_philox_blocks(&stream, groups, words);
}

static void make_uniform(const fill *job, int64_t first, int groups, batch *values) {
    uint32_t words[BATCH_WORDS];
    read_words(job, first, groups, words);
    const int count = groups * group_size(job);
    if (is_wide(job)) {
        for (int i = 0; i < count; i++) values->f64[i] = tr_unit_double(words[2 * i], words[2 * i + 1]);
        return;
    }
    const int fraction_bits = job->out->dtype == TR_HALF ? 10 : job->out->dtype == TR_BFLOAT16 ? 7 : 23;
    for (int i = 0; i < count; i++) values->f32[i] = tr_unit_float(words[i] << (23 - fraction_bits));
}

/* The Box-Muller transform, of pairs of words. */
static void normal_floats(const uint32_t *words, int pairs, float *values) {
    float logs[BATCH_WORDS / 2], sines[BATCH_WORDS / 2], cosines[BATCH_WORDS / 2];
    if (pairs <= 0) return;
    for (int i = 0; i < pairs; i++) {
        const float unit = tr_unit_float(words[2 * i]);
        logs[i] = unit > 1e-7f ? unit : 1e-7f;
        cosines[i] = (float)(2 * M_PI * tr_unit_float(words[2 * i + 1]));
    }
    tr_log_f32(logs, logs, pairs);
    tr_sin_f32(cosines, sines, pairs);
    tr_cos_f32(cosines, cosines, pairs);
    for (int i = 0; i < pairs; i++) {
        const float radius = sqrtf(-2 * logs[i]);
        values[2 * i] = radius * sines[i];
        values[2 * i + 1] = radius * cosines[i];
    }
}

void tr_normal_doubles(const uint32_t *words, int blocks, double *values) {
    double radii[64], sines[TR_COUNT(radii)], cosines[TR_COUNT(radii)];
    for (int count; blocks > 0; blocks -= count) {
        count = (int)tr_min(blocks, TR_COUNT(radii));
        for (int i = 0; i < count; i++, words += TR_PHILOX_WORDS) {
            const double unit = tr_unit_double(words[0], words[1]);
            radii[i] = unit > 1e-7 ? unit : 1e-7;
            sines[i] = 2 * M_PI * tr_unit_double(words[2], words[3]);
        }
        tr_elementary()->log_f64(radii, radii, count);
        tr_elementary()->cos_f64(sines, cosines, count);
        tr_elementary()->sin_f64(sines, sines, count);
        for (int i = 0; i < count; i++) {
            const double radius = sqrt(-2 * radii[i]);
            *values++ = radius * sines[i];
            *values++ = radius * cosines[i];
        }
    }
}

static void normal_groups(const fill *job, const uint32_t *words, int groups, batch *values) {
    if (is_wide(job))
        tr_normal_doubles(words, groups, values->f64);
    else
        normal_floats(words, groups * 2, values->f32);
}

static void make_normal(const fill *job, int64_t first, int groups, batch *values) {
    uint32_t words[BATCH_WORDS];
    read_words(job, first, groups, words);
    normal_groups(job, words, groups, values);
}

/* Each group has a stretch of the stream to itself, and draws from it until enough values pass. In a round,
 * all groups that still lack some draw one block. */
static void make_truncated_normal(const fill *job, int64_t first, int groups, batch *values) {
    const int size = group_size(job), stretch = size * TR_BLOCKS_PER_VALUE / TR_PHILOX_WORDS;
    const bool wide = is_wide(job);
    int lacking[BATCH_BLOCKS], filled[BATCH_BLOCKS] = {0};
    for (int group = 0; group < groups; group++) lacking[group] = group;
    for (int round = 0, count = groups; count > 0; round++) {
        uint32_t words[BATCH_WORDS];
        batch drawn = {0};
        int left = 0;
        for (int i = 0; i < count; i++)
            read_words(job, (first + lacking[i]) * stretch + round, 1, words + i * TR_PHILOX_WORDS);
        normal_groups(job, words, count, &drawn);
        for (int i = 0; i < count; i++) {
            const int group = lacking[i];
            for (int at = i * size; at < (i + 1) * size && filled[group] < size; at++) {
                if (wide && fabs(drawn.f64[at]) < TRUNCATION)
                    values->f64[group * size + filled[group]++] = drawn.f64[at];
                if (!wide && fabsf(drawn.f32[at]) < TRUNCATION)
                    values->f32[group * size + filled[group]++] = drawn.f32[at];
            }
            if (filled[group] < size) lacking[left++] = group;
        }
        count = left;
    }
}

static void make_integers(const fill *job, int64_t first, int groups, batch *values) {
    uint32_t words[BATCH_WORDS];
    read_words(job, first, groups, words);
    for (int i = 0; i < groups * group_size(job); i++) {
        uint64_t bits = is_wide(job) ? (uint64_t)words[2 * i + 1] << 32 | words[2 * i] : words[i];
        if (job->range) bits = job->lowest + bits % job->range;
        if (is_wide(job))
            values->u64[i] = bits;
        else
            values->u32[i] = (uint32_t)bits;
    }
}

static void fill_groups(void *context, int64_t begin, int64_t end) {
    const fill *job = context;
    const tr_tensor *out = job->out;
    const tr_dtype made = tr_dtype_size(out->dtype) == 2 ? TR_FLOAT : out->dtype;
    for (int64_t first = begin; first < end; first += BATCH_BLOCKS) {
        const int64_t groups = tr_min(BATCH_BLOCKS, end - first), at = first * group_size(job);
        batch values;
        job->make(job, first, (int)groups, &values);
        tr_convert(out->dtype, tr_tensor_at(out, at), made, &values,
                   tr_min(groups * group_size(job), out->count - at));
    }
}

static tr_status *fill_output(tr_call *call, fill job, int64_t cost) {
    job.out = call->out[0];
    tr_parallel_for(call->team, tr_ceil_div(job.out->count, group_size(&job)), cost, fill_groups, &job);
    return NULL;
}

static tr_status *draw_uniform(tr_call *call, tr_philox stream) {
    return fill_output(call, (fill){stream, .make = make_uniform}, 25);
}

static tr_status *draw_normal(tr_call *call, tr_philox stream) {
    return fill_output(call, (fill){stream, .make = make_normal}, 120);
}

static tr_status *draw_truncated_normal(tr_call *call, tr_philox stream) {
    return fill_output(call, (fill){stream, .make = make_truncated_normal}, 180);
}

static tr_status *draw_full_int(tr_call *call, tr_philox stream) {
    return fill_output(call, (fill){stream, .make = make_integers}, 30);
}

static tr_status *draw_bounded_int(tr_call *call, tr_philox stream) {
    if (call->out[0]->count == 0) return NULL;
    const int64_t low = tr_int_at(call->in[call->input_count - 2], 0);
    const int64_t high = tr_int_at(call->in[call->input_count - 1], 0);
    if (call->out[0]->dtype == TR_UINT64 ? (uint64_t)low >= (uint64_t)high : low >= high)
        return tr_invalid("minval %" PRId64 " is not below maxval %" PRId64, low, high);
    const uint64_t range = (uint64_t)high - (uint64_t)low;
    return fill_output(call, (fill){stream, .make = make_integers, .lowest = (uint64_t)low, .range = range},
                       70);
}

static tr_status *requested_shape(tr_shapes *shapes) {
    TR_TRY(tr_expect_rank(shapes->in[0], 1, "shape"));
    return tr_shape_from_first_value(shapes);
}

static tr_status *bounded_shape(tr_shapes *shapes) {
    TR_TRY(tr_expect_rank(shapes->in[shapes->input_count - 2], 0, "minval"));
    TR_TRY(tr_expect_rank(shapes->in[shapes->input_count - 1], 0, "maxval"));
    return requested_shape(shapes);
}

uint64_t tr_blocks_for_output(const tr_call *call) {
    return (uint64_t)call->out[0]->count * TR_BLOCKS_PER_VALUE;
}

const tr_sampler tr_uniform_sampler = {requested_shape, tr_blocks_for_output, draw_uniform};
const tr_sampler tr_normal_sampler = {requested_shape, tr_blocks_for_output, draw_normal};
const tr_sampler tr_truncated_normal_sampler = {requested_shape, tr_blocks_for_output, draw_truncated_normal};
const tr_sampler tr_bounded_int_sampler = {bounded_shape, tr_blocks_for_output, draw_bounded_int};
const tr_sampler tr_full_int_sampler = {requested_shape, tr_blocks_for_output, draw_full_int};
