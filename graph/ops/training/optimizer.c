#include "graph/ops/training/optimizer.h"

#include "base/convert.h"
#include "graph/math/prefetch.h"
#include "graph/ops/array/gather.h"
#include "graph/ops/variables/variable.h"

enum {
    BLOCK = 256,       /* elements widened at a time */
    CYCLES_A_SLOT = 1, /* for each element */
    CYCLES_A_ROW = 100,
    ROWS_AHEAD = 8,
    AHEAD_BYTES = 256,  /* of a row; the CPU's own prefetcher finds the rest */
    ROWS_A_STRIPE = 16, /* so that threads seldom share a cache line */
};

typedef struct {
    const tr_optimizer *optimizer;
    tr_tensor *slots[TR_MOST_SLOTS];
    const tr_tensor *gradient;
    tr_descent settings; /* only its scalars and option */
} update;

tr_status *tr_optimizer_prepare(const tr_node *node, void *params) {
    const tr_optimizer *optimizer = node->op->detail;
    *(bool *)params = optimizer->option && tr_attr_bool(node, optimizer->option);
    return NULL;
}

static void descend_widened(const update *job, const tr_descent *narrow) {
    const tr_dtype dtype = job->gradient->dtype;
    float slots[TR_MOST_SLOTS][BLOCK], gradient[BLOCK];
    tr_descent wide = *narrow;
    wide.gradient = gradient;
    for (int64_t done = 0; done < narrow->count; done += BLOCK) {
        const size_t offset = (size_t)done * tr_dtype_size(dtype);
        wide.count = tr_min(BLOCK, narrow->count - done);
        tr_convert(TR_FLOAT, gradient, dtype, (const char *)narrow->gradient + offset, wide.count);
        for (int i = 0; i < job->optimizer->slot_count; i++) {
            wide.slots[i] = slots[i];
            tr_convert(TR_FLOAT, slots[i], dtype, (const char *)narrow->slots[i] + offset, wide.count);
        }
        job->optimizer->f32(&wide);
        for (int i = 0; i < job->optimizer->slot_count; i++)
            tr_convert(dtype, (char *)narrow->slots[i] + offset, TR_FLOAT, slots[i], wide.count);
    }
}

/* Updates `count` elements from `target` on, by the gradient's from `source` on. */
static void descend(const update *job, int64_t target, int64_t source, int64_t count) {
    tr_descent step = job->settings;
    for (int i = 0; i < job->optimizer->slot_count; i++) step.slots[i] = tr_tensor_at(job->slots[i], target);
    step.gradient = tr_tensor_at(job->gradient, source);
    step.count = count;
    switch (job->gradient->dtype) {
    case TR_FLOAT: job->optimizer->f32(&step); break;
    case TR_DOUBLE: job->optimizer->f64(&step); break;
    default: descend_widened(job, &step);
    }
}

static tr_status *gather_scalars(const tr_call *call, int gradient_inputs, update *job) {
    const int gradient = job->optimizer->gradient_input;
    double *next = job->settings.scalars;
    for (int i = job->optimizer->slot_count; i < call->input_count; i++) {
        if (i >= gradient && i < gradient + gradient_inputs) continue;
        if (call->in[i]->shape.rank != 0)
            return tr_invalid("input %d must be a scalar, but has shape %s", i,
                              tr_shape_text(&call->in[i]->shape).text);
        *next++ = tr_double_at(call->in[i], 0);
    }
    job->settings.option = *(const bool *)call->params;
    return job->optimizer->check ? job->optimizer->check(&job->settings) : NULL;
}

static tr_status *mismatch(const char *what, const tr_tensor *tensor, const tr_shape *shape) {
    return tr_invalid("%s has shape %s, but must have %s", what, tr_shape_text(&tensor->shape).text,
                      tr_shape_text(shape).text);
}

/* `gradient_inputs` counts the gradient and its indices. */
static tr_status *begin_update(tr_call *call, int gradient_inputs, update *job) {
    const tr_optimizer *optimizer = call->node->op->detail;
    *job = (update){.optimizer = optimizer, .gradient = call->in[optimizer->gradient_input]};
    const tr_dtype dtype = job->gradient->dtype;
    if (tr_kind_of(dtype) != TR_KIND_FLOAT) return tr_unsupported_type(dtype);
    for (int i = 0; i < optimizer->slot_count; i++) {
        TR_TRY(tr_variable_to_change(call, i, dtype, &job->slots[i]));
        if (!tr_shape_equal(&job->slots[i]->shape, &job->slots[0]->shape))
            return mismatch("an accumulator", job->slots[i], &job->slots[0]->shape);
    }
    return gather_scalars(call, gradient_inputs, job);
}

static void descend_range(void *context, int64_t begin, int64_t end) {
    descend(context, begin, begin, end - begin);
}

tr_status *tr_optimizer_run_dense(tr_call *call) {
    update job;
    TR_TRY(begin_update(call, 1, &job));
    const tr_shape *shape = &job.slots[0]->shape;
    if (!tr_shape_equal(&job.gradient->shape, shape)) return mismatch("the gradient", job.gradient, shape);
    tr_parallel_for(call->team, job.gradient->count, CYCLES_A_SLOT * job.optimizer->slot_count, descend_range,
                    &job);
    return NULL;
}

/* A row may be named twice, so each belongs to one share, which keeps their order. */
typedef struct {
    const update *job;
    const int64_t *rows;
    int64_t count, width, shares;
} sparse_update;

static void prefetch_row(const sparse_update *self, int64_t row) {
    const int64_t bytes = self->width * (int64_t)tr_dtype_size(self->job->gradient->dtype);
    for (int i = 0; i < self->job->optimizer->slot_count; i++)
        tr_prefetch_rows(self->job->slots[i]->data, row, row + 1, bytes, tr_min(bytes, AHEAD_BYTES));
}

static void descend_shares(void *context, int64_t begin, int64_t end) {
    const sparse_update *self = context;
    for (int64_t next = 0; next < self->count;) {
        int64_t own[ROWS_AHEAD], found = 0;
        for (; next < self->count && found < ROWS_AHEAD; next++) {
            const int64_t share = self->rows[next] / ROWS_A_STRIPE % self->shares;
            own[found] = next;
            found += share >= begin && share < end;
        }
        for (int64_t i = 0; i < found; i++) prefetch_row(self, self->rows[own[i]]);
        for (int64_t i = 0; i < found; i++)
            descend(self->job, self->rows[own[i]] * self->width, own[i] * self->width, self->width);
    }
}

tr_status *tr_optimizer_run_sparse(tr_call *call) {
    update job;
    TR_TRY(begin_update(call, 2, &job));
    const tr_tensor *indices = call->in[job.optimizer->gradient_input + 1];
    const tr_shape *whole = &job.slots[0]->shape;
    TR_TRY(tr_expect_rank_at_least(whole, 1, "the variable"));
    TR_TRY(tr_expect_rank(&indices->shape, 1, "indices"));
    tr_shape shape = *whole;
    shape.dims[0] = indices->count;
    if (!tr_shape_equal(&job.gradient->shape, &shape)) return mismatch("the gradient", job.gradient, &shape);
    int64_t *rows = NULL;
    TR_TRY(tr_locate_slices(call, indices, indices->count, 1, whole->dims, false, &rows));
    sparse_update sparse = {&job, rows, indices->count, tr_shape_product(whole, 1, whole->rank),
                            tr_max(call->team.threads, 1)};
    const int64_t cycles =
        sparse.count * (CYCLES_A_ROW + sparse.width * CYCLES_A_SLOT) * job.optimizer->slot_count;
    tr_parallel_for(call->team, sparse.shares, cycles / sparse.shares, descend_shares, &sparse);
    return NULL;
}
