#include "graph/ops/nn/pool_loops.h"

#include "base/clones.h"
#include "graph/math/isa.h"
#include "graph/math/prefetch.h"

#include <float.h>

enum {
    LANES = 16, /* channels whose running values stay in registers over a whole window */
    FEW_LANES = 8,
    COLOUR_LANES = 3,
    MOST_LANES = 32,
    MOST_LISTED_TAPS = 128,
    CACHED_SUMS = 512,
    AHEAD_BYTES = 2048, /* along a row; the CPU does not foresee reads that hop between rows */
};

#define TIE 1e-5

/* The part of one window that lies inside the input. Places and steps count elements. */
typedef struct {
    int64_t first;
    int64_t counts[TR_MAX_WINDOW_RANK], steps[TR_MAX_WINDOW_RANK];
    int64_t pooled; /* the place of its result */
} box;

#define FOR_EACH_TAP(at, box)                                                                                \
    for (int64_t z = 0; z < (box).counts[0]; z++)                                                            \
        for (int64_t y = 0; y < (box).counts[1]; y++)                                                        \
            for (int64_t x = 0, at = (box).first + z * (box).steps[0] + y * (box).steps[1];                  \
                 x < (box).counts[2]; x++, at += (box).steps[2])

static int64_t tap_count(box taps) {
    return taps.counts[0] * taps.counts[1] * taps.counts[2];
}

typedef struct job job;
/* Handles the windows along the last spatial axis, on which `row` is not yet placed. */
typedef void row_fn(const job *work, const box *row);
/* Handles at most MOST_LANES channels of one window. */
typedef void lanes_fn(const job *work, box taps, int lanes);

typedef struct {
    row_fn *forward, *backward;
} loops;

struct job {
    const tr_pooling *pool;
    row_fn *handle;
    const void *input, *pooled; /* what is read */
    void *out;
    size_t element_size;
};

/* Unrolled before it is vectorised, a short loop would stay scalar. */
#define FOR_EACH_LANE(i, lanes) _Pragma("GCC unroll 4") for (int i = 0; i < (lanes); i++)

TR_INLINED void place_window(tr_window_axis along, int axis, int64_t output, box *taps) {
    const tr_taps inside = tr_taps_at(&along, output);
    taps->counts[axis] = inside.end - inside.begin;
    taps->first += (inside.origin + inside.begin) * taps->steps[axis];
}

/* Places the window of a column, and returns how many it stands for: whole windows that are a pixel apart are
 * as one with all their channels. */
TR_INLINED int64_t place_columns(const tr_pooling *pool, int64_t column, box *taps) {
    const tr_window_axis across = pool->axes[2];
    place_window(across, 2, column, taps);
    taps->pooled += column * pool->channels;
    if (across.stride != 1 || taps->counts[2] != across.size) return 1;
    return tr_min(across.output, across.input + across.before - across.size + 1) - column;
}

/* Inlined with `handle`, so that its counts are constants and the window stays in registers. Only what
 * `joins` takes several windows as one. */
TR_INLINED void over_row(const job *work, const box *row, lanes_fn *handle, bool joins) {
    for (int64_t column = 0, columns; column < work->pool->axes[2].output; column += columns) {
        box taps = *row;
        columns = place_columns(work->pool, column, &taps);
        if (!joins) columns = 1;
        const int64_t end = taps.pooled + columns * work->pool->channels;
        for (; joins && taps.pooled + MOST_LANES <= end; taps.first += MOST_LANES, taps.pooled += MOST_LANES)
            handle(work, taps, MOST_LANES);
        for (; taps.pooled + LANES <= end; taps.first += LANES, taps.pooled += LANES)
            handle(work, taps, LANES);
        for (; taps.pooled + FEW_LANES <= end; taps.first += FEW_LANES, taps.pooled += FEW_LANES)
            handle(work, taps, FEW_LANES);
        for (; taps.pooled + COLOUR_LANES <= end; taps.first += COLOUR_LANES, taps.pooled += COLOUR_LANES)
            handle(work, taps, COLOUR_LANES);
        for (; taps.pooled < end; taps.first++, taps.pooled++) handle(work, taps, 1);
    }
}

/* For float32, and windows small enough to list. A sum over a window is a weighted sum of runs of the input.
 */
static void average_listed_row(const job *work, const box *row) {
    static const float ones[MOST_LISTED_TAPS] = {[0 ... MOST_LISTED_TAPS - 1] = 1};
    int64_t offsets[MOST_LISTED_TAPS], listed = 0;
    for (int64_t column = 0, columns; column < work->pool->axes[2].output; column += columns) {
        box taps = *row;
        columns = place_columns(work->pool, column, &taps);
        if (listed != tap_count(taps)) {
            listed = 0;
            FOR_EACH_TAP(at, taps) {
                offsets[listed++] = at - taps.first;
            }
        }
        const float count = (float)listed, *input = (const float *)work->input + taps.first;
        float *out = (float *)work->out + taps.pooled;
        for (int64_t done = 0, width = columns * work->pool->channels; done < width; done += CACHED_SUMS) {
            const int64_t piece = tr_min(CACHED_SUMS, width - done);
            tr_isa_in_use->rows->weigh_rows(ones, offsets, listed, input + done, out + done, piece);
            tr_binary_f32(TR_BINARY_DIV, TR_SCALAR_RIGHT, out + done, &count, out + done, piece);
        }
    }
}

static bool suits_listing(const tr_pooling *pool) {
    double taps = 1;
    for (int i = 0; i < TR_MAX_WINDOW_RANK; i++) taps *= (double)pool->axes[i].size;
    return taps <= MOST_LISTED_TAPS && (pool->axes[2].stride == 1 || pool->channels >= 2 * MOST_LANES);
}

/* ---- The commonest pool, whose windows are squares of four that tile the input ---- */

bool tr_pooling_routes_in_place(const tr_pooling *pool, tr_pooling_kind kind, tr_dtype dtype) {
    const tr_window_axis *deep = &pool->axes[0];
    bool fits = kind == TR_POOL_MAX && dtype == TR_FLOAT && deep->size == 1 && deep->stride == 1;
    for (const tr_window_axis *axis = deep + 1; axis < deep + TR_MAX_WINDOW_RANK; axis++)
        fits &= axis->size == 2 && axis->stride == 2 && !axis->before && axis->input == 2 * axis->output;
    return fits;
}

/* Replaces each tap with its gradient. The first of the largest takes all, as in route_lanes. */
TR_INLINED void route_four(float *restrict a, float *restrict b, float *restrict c, float *restrict d,
                           const float *restrict gradient, int64_t channels) {
    for (int64_t i = 0; i < channels; i++) {
        const float first = a[i], second = b[i], third = c[i], fourth = d[i];
        const float best_of_2 = first < second ? second : first,
                    best_of_3 = best_of_2 < third ? third : best_of_2;
        const float owed = gradient[i], owed_to_3 = best_of_3 < fourth ? 0 : owed;
        const float owed_to_2 = best_of_2 < third ? 0 : owed_to_3;
        a[i] = first < second ? 0 : owed_to_2;
        b[i] = first < second ? owed_to_2 : 0;
        c[i] = best_of_2 < third ? owed_to_3 : 0;
        d[i] = best_of_3 < fourth ? owed : 0;
    }
}

TR_CLONED static void route_fours(const job *work, const box *row) {
    const int64_t channels = work->pool->channels, down = row->steps[1];
    const float *gradient = (const float *)work->pooled + row->pooled;
    float *top = (float *)work->out + row->first;
    if (work->input != work->out)
        memcpy(top, (const float *)work->input + row->first, 2 * (size_t)down * sizeof(float));
    for (const float *end = top + down; top < end; top += 2 * channels, gradient += channels) {
        /* The next row of windows, in the order of memory. */
        const int64_t done = down - (end - top);
        for (int64_t at = 0; at < 4 * channels; at += LANES)
            tr_prefetch(top, (2 * down + done + at) * (int64_t)sizeof(float));
        for (int64_t at = 0; at < channels; at += LANES) tr_prefetch(gradient + at, AHEAD_BYTES);
        route_four(top, top + channels, top + down, top + down + channels, gradient, channels);
    }
}

/* ---- Any pool ---- */

#define ELEMENT float
#define LOWEST (-FLT_MAX)
#define TYPED(name) name##_f32
#include "graph/ops/nn/pool_windows.h"

#define ELEMENT double
#define LOWEST (-DBL_MAX)
#define TYPED(name) name##_f64
#include "graph/ops/nn/pool_windows.h"

static void max_lanes_i64(const job *work, box taps, int lanes) {
    for (int i = 0; i < lanes; i++) {
        int64_t best = INT64_MIN;
        FOR_EACH_TAP(at, taps) {
            best = tr_max(best, ((const int64_t *)work->input)[at + i]);
        }
        ((int64_t *)work->out)[taps.pooled + i] = best;
    }
}

static void max_row_i64(const job *work, const box *row) {
    over_row(work, row, max_lanes_i64, true);
}

static int64_t rows_per_image(const tr_pooling *pool) {
    return pool->axes[0].output * pool->axes[1].output;
}

static int64_t image_size(const tr_pooling *pool) {
    return pool->axes[0].input * pool->axes[1].input * pool->axes[2].input * pool->channels;
}

static void visit_rows(void *context, int64_t begin, int64_t end) {
    const job *work = context;
    const tr_pooling *pool = work->pool;
    const tr_window_axis *axes = pool->axes;
    const int64_t row_step = axes[2].input * pool->channels;
    for (int64_t row = begin; row < end; row++) {
        box line = {.first = row / rows_per_image(pool) * image_size(pool),
                    .steps = {axes[1].input * row_step, row_step, pool->channels}};
        place_window(axes[0], 0, row / axes[1].output % axes[0].output, &line);
        place_window(axes[1], 1, row % axes[1].output, &line);
        line.pooled = row * axes[2].output * pool->channels;
        work->handle(work, &line);
    }
}

static int64_t row_cost(const tr_pooling *pool) {
    double taps = 1;
    for (int i = 0; i < TR_MAX_WINDOW_RANK; i++)
        taps *= (double)tr_min(pool->axes[i].size, pool->axes[i].input);
    const double cost = (double)pool->axes[2].output * (20 + taps * (2 + (double)pool->channels / 4));
    return cost < INT32_MAX ? (int64_t)cost : INT32_MAX;
}

static loops loops_for(tr_dtype dtype, tr_pooling_kind kind) {
    if (dtype == TR_INT64) return (loops){max_row_i64};
    return dtype == TR_FLOAT ? loops_f32[kind] : loops_f64[kind];
}

void tr_pooling_forward(tr_team team, const tr_pooling *pool, tr_pooling_kind kind, const tr_tensor *input,
                        tr_tensor *pooled) {
    if (pooled->count == 0) return;
    job work = {pool, loops_for(input->dtype, kind).forward, input->data, .out = pooled->data};
    if (kind == TR_POOL_AVERAGE && input->dtype == TR_FLOAT && suits_listing(pool))
        work.handle = average_listed_row;
    tr_parallel_for(team, pool->images * rows_per_image(pool), row_cost(pool), visit_rows, &work);
}

/* Windows overlap, so an image's gradient is one thread's. */
static void visit_images(void *context, int64_t begin, int64_t end) {
    const job *work = context;
    const size_t bytes = (size_t)image_size(work->pool) * work->element_size;
    const int64_t rows = work->pool->axes[2].output ? rows_per_image(work->pool) : 0;
    for (int64_t image = begin; image < end; image++) {
        memset((char *)work->out + (size_t)image * bytes, 0, bytes);
        visit_rows(context, image * rows, (image + 1) * rows);
    }
}

void tr_pooling_backward(tr_team team, const tr_pooling *pool, tr_pooling_kind kind, const tr_tensor *input,
                         const tr_tensor *pooled_gradient, tr_tensor *input_gradient) {
    if (input_gradient->count == 0) return;
    job work = {pool,
                loops_for(input_gradient->dtype, kind).backward,
                .input = input ? input->data : NULL,
                .pooled = pooled_gradient->data,
                .out = input_gradient->data,
                .element_size = tr_dtype_size(input_gradient->dtype)};
    if (tr_pooling_routes_in_place(pool, kind, input_gradient->dtype)) {
        work.handle = route_fours;
        tr_parallel_for(team, pool->images * rows_per_image(pool), row_cost(pool), visit_rows, &work);
        return;
    }
    const int64_t cost = tr_min(rows_per_image(pool), INT32_MAX) * row_cost(pool) * 2;
    tr_parallel_for(team, pool->images, cost, visit_images, &work);
}

static inline double value_at(const tr_tensor *tensor, int64_t at) {
    return tensor->dtype == TR_FLOAT ? ((const float *)tensor->data)[at] : tr_double_at(tensor, at);
}

/* The job's input is a tensor here. */
static void locate_lanes(const job *work, box taps, int lanes) {
    for (int i = 0; i < lanes; i++) {
        int64_t best = taps.first + i;
        double largest = value_at(work->input, best);
        FOR_EACH_TAP(at, taps) {
            const double value = value_at(work->input, at + i);
            best += (value > largest) * (at + i - best);
            largest = value > largest ? value : largest;
        }
        ((int64_t *)work->out)[taps.pooled + i] = best;
    }
}

static void locate_row(const job *work, const box *row) {
    over_row(work, row, locate_lanes, false);
}

void tr_pooling_locate(tr_team team, const tr_pooling *pool, const tr_tensor *input, int64_t *indices) {
    tr_parallel_for(team, pool->images * rows_per_image(pool), 8 * row_cost(pool), visit_rows,
                    &(job){pool, locate_row, input, .out = indices});
}
