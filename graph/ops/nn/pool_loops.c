#include "graph/ops/nn/pool_loops.h"

#include <float.h>

enum {
    LANES = 32, /* channels whose running values stay in registers over a whole window */
    FEW_LANES = 8,
};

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
/* Handles every channel of one window. */
typedef void window_fn(const job *work, const box *taps);
/* Handles at most LANES channels. */
typedef void lanes_fn(const job *work, box taps, int lanes);

struct job {
    const tr_pool *pool;
    window_fn *handle;
    const void *input, *pooled; /* what is read */
    void *out;
    size_t element_size;
};

#define INLINED static inline __attribute__((always_inline))

/* Inlined with `handle`, whose counts are then constants. */
INLINED void over_channels(const job *work, box taps, lanes_fn *handle) {
    for (int64_t left = work->pool->channels, lanes = 0; left > 0; left -= lanes) {
        lanes = left >= LANES ? LANES : left >= FEW_LANES ? FEW_LANES : 1;
        if (lanes == LANES)
            handle(work, taps, LANES);
        else if (lanes == FEW_LANES)
            handle(work, taps, FEW_LANES);
        else
            handle(work, taps, 1);
        taps.first += lanes;
        taps.pooled += lanes;
    }
}

#define ELEMENT float
#define LOWEST (-FLT_MAX)
#define TYPED(name) name##_f32
#include "graph/ops/nn/pool_windows.h"

#define ELEMENT double
#define LOWEST (-DBL_MAX)
#define TYPED(name) name##_f64
#include "graph/ops/nn/pool_windows.h"

static void max_window_i64(const job *work, const box *taps) {
    for (int64_t c = 0; c < work->pool->channels; c++) {
        int64_t best = INT64_MIN;
        FOR_EACH_TAP(at, *taps) best = tr_max(best, ((const int64_t *)work->input)[at + c]);
        ((int64_t *)work->out)[taps->pooled + c] = best;
    }
}

static void place_window(const tr_window_axis *axes, int axis, int64_t output, box *taps) {
    const tr_taps inside = tr_taps_at(&axes[axis], output);
    taps->counts[axis] = inside.end - inside.begin;
    if (inside.end > inside.begin) taps->first += (inside.origin + inside.begin) * taps->steps[axis];
}

static int64_t rows_per_image(const tr_pool *pool) {
    return pool->axes[0].output * pool->axes[1].output;
}

static int64_t image_size(const tr_pool *pool) {
    return pool->axes[0].input * pool->axes[1].input * pool->axes[2].input * pool->channels;
}

/* A row is the windows along the last spatial axis. */
static void visit_rows(void *context, int64_t begin, int64_t end) {
    const job *work = context;
    const tr_pool *pool = work->pool;
    const tr_window_axis *axes = pool->axes;
    const int64_t row_step = axes[2].input * pool->channels;
    for (int64_t row = begin; row < end; row++) {
        box line = {.first = row / rows_per_image(pool) * image_size(pool),
                    .steps = {axes[1].input * row_step, row_step, pool->channels}};
        place_window(axes, 0, row / axes[1].output % axes[0].output, &line);
        place_window(axes, 1, row % axes[1].output, &line);
        for (int64_t column = 0; column < axes[2].output; column++) {
            box taps = line;
            place_window(axes, 2, column, &taps);
            taps.pooled = (row * axes[2].output + column) * pool->channels;
            work->handle(work, &taps);
        }
    }
}

static int64_t row_cost(const tr_pool *pool) {
    double taps = 1;
    for (int i = 0; i < TR_MAX_WINDOW_RANK; i++)
        taps *= (double)tr_min(pool->axes[i].size, pool->axes[i].input);
    const double cost = (double)pool->axes[2].output * (20 + taps * (2 + (double)pool->channels / 4));
    return cost < INT32_MAX ? (int64_t)cost : INT32_MAX;
}

void tr_pool_forward(tr_team team, const tr_pool *pool, tr_pool_kind kind, const tr_tensor *input,
                     tr_tensor *pooled) {
    if (pooled->count == 0) return;
    job work = {pool, .input = input->data, .out = pooled->data};
    if (input->dtype == TR_FLOAT)
        work.handle = kind == TR_POOL_MAX ? max_window_f32 : average_window_f32;
    else if (input->dtype == TR_DOUBLE)
        work.handle = kind == TR_POOL_MAX ? max_window_f64 : average_window_f64;
    else
        work.handle = max_window_i64;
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

void tr_pool_backward(tr_team team, const tr_pool *pool, tr_pool_kind kind, const tr_tensor *input,
                      const tr_tensor *pooled_gradient, tr_tensor *input_gradient) {
    if (input_gradient->count == 0) return;
    job work = {pool, .input = input ? input->data : NULL, .pooled = pooled_gradient->data,
                .out = input_gradient->data, .element_size = tr_dtype_size(input_gradient->dtype)};
    if (input_gradient->dtype == TR_FLOAT)
        work.handle = kind == TR_POOL_MAX ? route_window_f32 : spread_window_f32;
    else
        work.handle = kind == TR_POOL_MAX ? route_window_f64 : spread_window_f64;
    const int64_t cost = tr_min(rows_per_image(pool), INT32_MAX) * row_cost(pool) * 2;
    tr_parallel_for(team, pool->images, cost, visit_images, &work);
}

static int64_t first_equal(const tr_tensor *input, box taps, double value) {
    FOR_EACH_TAP(at, taps) {
        if (tr_double_at(input, at) == value) return at;
    }
    return -1;
}

/* The job's inputs are tensors here. */
static void locate_window(const job *work, const box *window) {
    box taps = *window;
    for (int64_t c = 0; c < work->pool->channels; c++, taps.first++, taps.pooled++)
        ((int64_t *)work->out)[taps.pooled] =
            first_equal(work->input, taps, tr_double_at(work->pooled, taps.pooled));
}

void tr_pool_locate(const tr_pool *pool, const tr_tensor *input, const tr_tensor *maxima, int64_t *indices) {
    if (maxima->count == 0) return;
    visit_rows(&(job){pool, locate_window, input, maxima, indices}, 0, pool->images * rows_per_image(pool));
}
