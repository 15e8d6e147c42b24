/* Softmax over the last axis, and the cross entropies built on it. Each has loops for float32 and float64. */
#include "base/convert.h"
#include "graph/math/elementary.h"
#include "graph/math/vector.h"
#include "graph/ops/array/region.h"
#include "graph/ops/math/reducer.h"
#include "graph/ops/nn/common.h"
#include "graph/ops/roles.h"

#include <math.h>

enum {
    BAND_ELEMENTS = 1024 /* of rows that are finished while they are cached */
};

/* A logit's logarithmic probability is (logit - largest) - log_sum. */
typedef struct {
    double largest, log_sum;
} normalizer;

static void softmax_f64(const double *logits, double *out, int64_t count) {
    double largest, sum;
    tr_by_maximum.fold[TR_F64](&largest, logits, 1, count);
    tr_subtraction.binary[TR_F64](out, (tr_strip){logits, 1}, (tr_strip){&largest, 0}, count, 0);
    tr_elementary()->exp_f64(out, out, count);
    tr_by_sum.fold[TR_F64](&sum, out, 1, count);
    tr_multiplication.binary[TR_F64](out, (tr_strip){out, 1}, (tr_strip){&(double){1 / sum}, 0}, count, 0);
}

/* These two serve both types. The test is the same throughout a loop, so the compiler moves it out. */
static inline double get(const tr_tensor *tensor, int64_t at) {
    return tensor->dtype == TR_FLOAT ? ((const float *)tensor->data)[at] : ((const double *)tensor->data)[at];
}

static inline void put(tr_tensor *tensor, int64_t at, double value) {
    if (tensor->dtype == TR_FLOAT)
        ((float *)tensor->data)[at] = (float)value;
    else
        ((double *)tensor->data)[at] = value;
}

typedef struct rows rows;
/* Starts with the row's softmax in `out`. */
typedef void finish_fn(const rows *job, int64_t row, normalizer by);

struct rows {
    const tr_tensor *logits, *labels;
    tr_tensor *out, *losses;
    int64_t classes;
    finish_fn *finish;
};

static inline double log_probability(const rows *job, normalizer by, int64_t at) {
    return get(job->logits, at) - by.largest - by.log_sum;
}

static void softmax_rows(void *context, int64_t begin, int64_t end) {
    const rows *job = context;
    const int64_t first = begin * job->classes;
    if (job->out->dtype == TR_FLOAT)
        tr_softmax_f32(tr_tensor_at(job->logits, first), tr_tensor_at(job->out, first), end - begin,
                       job->classes);
    else
        for (int64_t row = begin; row < end; row++)
            softmax_f64(tr_tensor_at(job->logits, row * job->classes),
                        tr_tensor_at(job->out, row * job->classes), job->classes);
}

/* The largest probability is one over the sum. */
static void finish_rows(void *context, int64_t begin, int64_t end) {
    const rows *job = context;
    const tr_dtype dtype = job->out->dtype;
    const int64_t band = tr_ceil_div(BAND_ELEMENTS, job->classes);
    double logit_room[BAND_ELEMENTS], probability_room[BAND_ELEMENTS], largest[BAND_ELEMENTS],
        logs[BAND_ELEMENTS];
    tr_fold_fn *find_largest = tr_by_maximum.fold[tr_lane_of(dtype)];
    for (int64_t first = begin; first < end; first += band) {
        const int64_t count = tr_min(band, end - first);
        softmax_rows(context, first, first + count);
        find_largest(logit_room, tr_tensor_at(job->logits, first * job->classes), count, job->classes);
        find_largest(probability_room, tr_tensor_at(job->out, first * job->classes), count, job->classes);
        tr_convert(TR_DOUBLE, largest, dtype, logit_room, count);
        tr_convert(TR_DOUBLE, logs, dtype, probability_room, count);
        tr_elementary()->log_f64(logs, logs, count);
        for (int64_t i = 0; i < count; i++)
            job->finish(job, first + i, (normalizer){largest[i], 0 - logs[i]});
    }
}

static void finish_log_softmax(const rows *shared, int64_t row, normalizer by) {
    const rows job = *shared;
    for (int64_t at = row * job.classes; at < (row + 1) * job.classes; at++)
        put(job.out, at, log_probability(&job, by, at));
}

static void finish_dense_entropy(const rows *shared, int64_t row, normalizer by) {
    const rows job = *shared;
    double loss = 0;
    for (int64_t at = row * job.classes; at < (row + 1) * job.classes; at++) {
        loss -= get(job.labels, at) * log_probability(&job, by, at);
        put(job.out, at, get(job.out, at) - get(job.labels, at));
    }
    put(job.losses, row, loss);
}

static void finish_sparse_entropy(const rows *job, int64_t row, normalizer by) {
    const int64_t at = row * job->classes + tr_int_at(job->labels, row);
    put(job->losses, row, 0 - log_probability(job, by, at));
    put(job->out, at, get(job->out, at) - 1);
}

/* The last output has the logits' shape. */
static tr_status *for_each_row(tr_call *call, const tr_tensor *logits, const tr_tensor *labels,
                               finish_fn *finish) {
    rows job = {
        logits, labels, call->out[call->output_count - 1], call->out[0], tr_size_at(&logits->shape, -1),
        finish};
    if (logits->count == 0)
        tr_zero_elements(job.losses->dtype, job.losses->data, job.losses->count);
    else
        tr_parallel_for(call->team, logits->count / job.classes, 40 + job.classes * 2,
                        finish ? finish_rows : softmax_rows, &job);
    return NULL;
}

static tr_status *softmax_shape(tr_shapes *shapes) {
    TR_TRY(tr_expect_rank_at_least(shapes->in[0], 1, "logits"));
    return tr_shape_of_first_input(shapes);
}

static tr_status *softmax(tr_call *call) {
    return for_each_row(call, call->in[0], NULL, NULL);
}

static tr_status *softmax_run(tr_call *call) {
    return tr_run_as_real(call, softmax);
}

static tr_status *log_softmax(tr_call *call) {
    return for_each_row(call, call->in[0], NULL, finish_log_softmax);
}

static tr_status *log_softmax_run(tr_call *call) {
    return tr_run_as_real(call, log_softmax);
}

static tr_status *dense_entropy_shape(tr_shapes *shapes) {
    tr_shape both;
    TR_TRY(tr_shape_broadcast(shapes->in[0], shapes->in[1], &both));
    TR_TRY(tr_expect_rank(&both, 2, "features and labels, once broadcast,"));
    shapes->out[0] = TR_SHAPE(tr_size_at(&both, 0));
    shapes->out[1] = TR_SHAPE(tr_size_at(&both, 0), tr_size_at(&both, 1));
    return NULL;
}

static tr_status *broadcast_input(tr_call *call, int input, const tr_shape *matrix, const tr_tensor **out) {
    const tr_tensor *from = *out = call->in[input];
    if (tr_shape_equal(&from->shape, matrix)) return NULL;
    tr_tensor *full = NULL;
    TR_TRY(tr_temporary(call, from->dtype, matrix, &full));
    tr_region repeated;
    tr_region_broadcast(&from->shape, matrix, &repeated);
    tr_region_copy(call->team, full, NULL, from, &repeated);
    *out = full;
    return NULL;
}

static tr_status *dense_entropy(tr_call *call) {
    const tr_tensor *logits = NULL, *labels = NULL;
    TR_TRY(broadcast_input(call, 0, &call->out[1]->shape, &logits));
    TR_TRY(broadcast_input(call, 1, &call->out[1]->shape, &labels));
    return for_each_row(call, logits, labels, finish_dense_entropy);
}

static tr_status *dense_entropy_run(tr_call *call) {
    return tr_run_as_real(call, dense_entropy);
}

static tr_status *sparse_entropy_shape(tr_shapes *shapes) {
    int64_t batch = tr_size_at(shapes->in[0], 0);
    TR_TRY(tr_expect_rank(shapes->in[0], 2, "features"));
    TR_TRY(tr_expect_rank(shapes->in[1], 1, "labels"));
    TR_TRY(tr_merge_size(&batch, tr_size_at(shapes->in[1], 0), "the batch size"));
    shapes->out[0] = TR_SHAPE(batch);
    shapes->out[1] = TR_SHAPE(batch, tr_size_at(shapes->in[0], 1));
    return NULL;
}

static tr_status *sparse_entropy(tr_call *call) {
    const tr_tensor *labels = call->in[1];
    const int64_t classes = call->in[0]->shape.dims[1];
    if (classes == 0) return tr_invalid("features has no classes");
    for (int64_t i = 0; i < labels->count; i++) {
        const int64_t label = tr_int_at(labels, i);
        if (label < 0 || label >= classes)
            return tr_invalid("label %" PRId64 " is not in [0, %" PRId64 ")", label, classes);
    }
    return for_each_row(call, call->in[0], labels, finish_sparse_entropy);
}

static tr_status *sparse_entropy_run(tr_call *call) {
    return tr_run_as_real(call, sparse_entropy);
}

static const tr_op ops[] = {
    {.name = "Softmax",
     .inputs = "logits: T",
     .outputs = "softmax: T",
     .attrs = TR_REAL_TYPE,
     .shape = softmax_shape,
     .run = softmax_run,
     .role = TR_ROLE_SOFTMAX},
    {.name = "LogSoftmax",
     .inputs = "logits: T",
     .outputs = "logsoftmax: T",
     .attrs = TR_REAL_TYPE,
     .shape = softmax_shape,
     .run = log_softmax_run},
    {.name = "SoftmaxCrossEntropyWithLogits",
     .inputs = "features: T; labels: T",
     .outputs = "loss: T; backprop: T",
     .attrs = TR_REAL_TYPE,
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = dense_entropy_shape,
     .run = dense_entropy_run},
    {.name = "SparseSoftmaxCrossEntropyWithLogits",
     .inputs = "features: T; labels: Tlabels",
     .outputs = "loss: T; backprop: T",
     .attrs = TR_REAL_TYPE "; Tlabels: {int32, int64} = int64",
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = sparse_entropy_shape,
     .run = sparse_entropy_run},
};
TR_REGISTER_OPS(ops);
