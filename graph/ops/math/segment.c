/* Reductions over segments of rows. Each op checks its indices, and then merges rows with one loop. */
#include "base/convert.h"
#include "graph/ops/math/define.h"
#include "graph/ops/math/reducer.h"

/* An op's `variant`: what a segment's total is divided by. */
typedef enum {
    AS_IT_IS,
    BY_COUNT,
    BY_ROOT_OF_COUNT,
} scaling;

/* For each i in order, out[to[i]] = out[to[i]] op in[from[i]]. A negative `to` is skipped. */
typedef struct {
    const tr_tensor *in;
    tr_tensor *out;
    const int64_t *from; /* NULL: from[i] is i */
    const int64_t *to;
    int64_t count;
    tr_inner_loop pairwise;
    int64_t width, band_rows;
} merging;

/* A band of output rows belongs to one thread, which looks through all the indices. */
static void merge_bands(void *context, int64_t begin, int64_t end) {
    const merging *job = context;
    for (int64_t i = 0; i < job->count; i++) {
        if (job->to[i] < begin * job->band_rows || job->to[i] >= end * job->band_rows) continue;
        tr_accumulate(&job->pairwise, tr_tensor_at(job->out, job->to[i] * job->width),
                      tr_tensor_at(job->in, (job->from ? job->from[i] : i) * job->width), job->width);
    }
}

static void merge_rows(tr_call *call, const tr_reducer *reducer, bool from_finite, merging job) {
    tr_tensor *out = job.out;
    tr_fill_identity(reducer, out->dtype, from_finite, out->data, out->count);
    if (out->count == 0) return;
    const int64_t rows = out->shape.dims[0];
    job.pairwise = tr_pick_loop(reducer->pairwise, out->dtype, out->dtype);
    job.width = out->count / rows;
    const int64_t bands = tr_min(rows, tr_max(1, tr_min(call->team.threads, job.width / 8)));
    job.band_rows = tr_ceil_div(rows, bands);
    tr_parallel_for(call->team, bands, job.count / bands * (8 + job.width / 4), merge_bands, &job);
}

static void scale_row(scaling how, tr_dtype dtype, void *row, int64_t width, int64_t count) {
    if (count > 1 && how != AS_IT_IS)
        tr_divide_elements(dtype, row, width, how == BY_COUNT ? (double)count : sqrt((double)count));
}

/* Scales each row by the number of `ids` that name it. */
static tr_status *scale_rows(tr_call *call, tr_tensor *rows, const tr_tensor *ids) {
    if (rows->count == 0) return NULL;
    const int64_t height = rows->shape.dims[0], width = rows->count / height;
    int64_t *counts = NULL;
    TR_TRY(tr_scratch_zeros(call, height, sizeof *counts, &counts));
    for (int64_t i = 0; i < ids->count; i++) counts[((const int64_t *)ids->data)[i]]++;
    for (int64_t r = 0; r < height; r++)
        scale_row((scaling)call->node->op->variant, rows->dtype, tr_tensor_at(rows, r * width), width,
                  counts[r]);
    return NULL;
}

/* Reads an input as int64, and checks that each element is in [least, limit). */
static tr_status *read_indices(tr_call *call, int input, int64_t least, int64_t limit, const char *what,
                               const tr_tensor **out) {
    TR_TRY(tr_input_as(call, input, TR_INT64, out));
    const int64_t *indices = (*out)->data;
    for (int64_t i = 0; i < (*out)->count; i++)
        if (indices[i] < least || indices[i] >= limit)
            return tr_invalid("%s[%" PRId64 "] is %" PRId64 ", which is not in [0, %" PRId64 ")", what, i,
                              indices[i], limit);
    return NULL;
}

/* [rows] and then the sizes of input 0 from `axis` on. */
static tr_status *give_rows(tr_shapes *shapes, int64_t rows, int axis) {
    if (shapes->in[0]->rank < 0 || axis < 0) return NULL;
    TR_TRY(tr_expect_rank_at_least(shapes->in[0], axis, "the data"));
    shapes->out[0] = TR_SHAPE(rows);
    return tr_shape_extend(&shapes->out[0], shapes->in[0], axis, shapes->in[0]->rank);
}

static tr_status *stated_rows(const tr_shapes *shapes, int input, int64_t *rows) {
    TR_TRY(tr_expect_rank(shapes->in[input], 0, "the number of output rows"));
    *rows = TR_UNKNOWN_SIZE;
    if (!shapes->values[input]) return NULL;
    *rows = tr_int_at(shapes->values[input], 0);
    return *rows < 0 ? tr_invalid("the output cannot have %" PRId64 " rows", *rows) : NULL;
}

/* Sorted ids call for one row more than the last of them. */
static tr_status *implied_rows(const tr_tensor *ids, int64_t *rows) {
    *rows = ids ? 0 : TR_UNKNOWN_SIZE;
    if (!ids || ids->count == 0) return NULL;
    const int64_t last = tr_int_at(ids, ids->count - 1);
    if (last < 0 || last == INT64_MAX) return tr_invalid("%" PRId64 " cannot be a segment's id", last);
    *rows = last + 1;
    return NULL;
}

/* ---- Sorted ids ---- */

static tr_status *sorted_shape(tr_shapes *shapes) {
    TR_TRY(tr_expect_rank(shapes->in[1], 1, "segment_ids"));
    int64_t rows = tr_size_at(shapes->in[0], 0);
    TR_TRY(tr_merge_size(&rows, tr_size_at(shapes->in[1], 0), "the numbers of rows and of segment_ids"));
    TR_TRY(implied_rows(shapes->values[1], &rows));
    return give_rows(shapes, rows, 1);
}

/* The first of the sorted ids that is at least `id`. */
static int64_t start_of_segment(const merging *job, int64_t id) {
    int64_t low = 0;
    for (int64_t high = job->count; low < high;) {
        const int64_t middle = low + (high - low) / 2;
        if (job->to[middle] < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

typedef struct {
    merging rows;
    const tr_reducer *reducer;
    scaling how;
} segmenting;

/* An empty segment is zero, unless it is a product. */
static void merge_segments(void *context, int64_t begin, int64_t end) {
    const segmenting *job = context;
    const merging rows = job->rows;
    const tr_dtype dtype = rows.out->dtype;
    const size_t bytes = (size_t)rows.width * tr_dtype_size(dtype);
    const char *in = rows.in->data;
    char *total = tr_tensor_at(rows.out, begin * rows.width);
    for (int64_t id = begin, i = start_of_segment(&rows, begin); id < end; id++, total += bytes) {
        const int64_t first = i;
        for (const char *sum = NULL; i < rows.count && rows.to[i] == id; i++) {
            const char *row = in + (size_t)(rows.from ? rows.from[i] : i) * bytes;
            if (sum)
                tr_binary_apply(&rows.pairwise, total, (tr_strip){sum, 1}, (tr_strip){row, 1}, rows.width);
            sum = sum ? total : row;
        }
        if (i == first)
            tr_fill_identity(job->reducer == &tr_by_product ? &tr_by_product : &tr_by_sum, dtype, false,
                             total, rows.width);
        else if (i == first + 1)
            memcpy(total, in + (size_t)(rows.from ? rows.from[first] : first) * bytes, bytes);
        else
            scale_row(job->how, dtype, total, rows.width, i - first);
    }
}

static tr_status *merge_sorted(tr_call *call, const int64_t *from, int ids_input) {
    const tr_reducer *reducer = call->node->op->detail;
    tr_tensor *out = call->out[0];
    const tr_tensor *ids = NULL;
    const int64_t segments = out->shape.dims[0];
    TR_TRY(read_indices(call, ids_input, 0, segments, "segment_ids", &ids));
    const int64_t *to = ids->data;
    for (int64_t i = 1; i < ids->count; i++)
        if (to[i] < to[i - 1])
            return tr_invalid("segment_ids[%" PRId64 "] is less than the one before it", i);
    if (out->count == 0) return NULL;
    segmenting job = {{call->in[0], out, from, to, ids->count,
                       tr_pick_loop(reducer->pairwise, out->dtype, out->dtype), out->count / segments},
                      reducer,
                      (scaling)call->node->op->variant};
    tr_parallel_for(call->team, segments, (ids->count / segments + 1) * (16 + job.rows.width / 4),
                    merge_segments, &job);
    return NULL;
}

/* Totals of 16-bit floats would lose too many digits. */
static tr_status *run_accurately(tr_call *call, tr_stage_fn *run) {
    const tr_dtype dtype = call->in[0]->dtype;
    return tr_run_widened(call, dtype, tr_lane_of(dtype) == TR_F32 ? TR_FLOAT : dtype, run);
}

static tr_status *sorted_wide(tr_call *call) {
    return merge_sorted(call, NULL, 1);
}

static tr_status *sorted_run(tr_call *call) {
    return run_accurately(call, sorted_wide);
}

/* ---- Unsorted ids ---- */

static tr_status *unsorted_shape(tr_shapes *shapes) {
    const tr_shape *ids = shapes->in[1];
    int64_t rows = 0;
    TR_TRY(stated_rows(shapes, 2, &rows));
    for (int axis = 0; axis < ids->rank; axis++)
        TR_TRY(tr_merge_size(&(int64_t){ids->dims[axis]}, tr_size_at(shapes->in[0], axis),
                             "the sizes of segment_ids and the data's first sizes"));
    return give_rows(shapes, rows, ids->rank);
}

/* Maxima and minima are not widened, as an empty segment gets the bound of its own type. */
static tr_status *unsorted_as_given(tr_call *call) {
    const tr_tensor *ids = NULL;
    const int64_t limit = call->in[0]->count ? call->out[0]->shape.dims[0] : INT64_MAX;
    TR_TRY(read_indices(call, 1, INT64_MIN, limit, "segment_ids", &ids));
    merge_rows(call, call->node->op->detail, true,
               (merging){call->in[0], call->out[0], NULL, ids->data, ids->count});
    return NULL;
}

static tr_status *unsorted_run(tr_call *call) {
    return run_accurately(call, unsorted_as_given);
}

/* ---- Sorted ids for chosen rows ---- */

static tr_status *check_index_pairs(const tr_shapes *shapes) {
    TR_TRY(tr_expect_rank(shapes->in[1], 1, "indices"));
    TR_TRY(tr_expect_rank(shapes->in[2], 1, "segment_ids"));
    return tr_merge_size(&(int64_t){tr_size_at(shapes->in[1], 0)}, tr_size_at(shapes->in[2], 0),
                         "the numbers of indices and of segment_ids");
}

/* Also for the gradients with dense results. */
static tr_status *sparse_shape(tr_shapes *shapes) {
    TR_TRY(check_index_pairs(shapes));
    int64_t rows = 0;
    TR_TRY(shapes->input_count > 3 ? stated_rows(shapes, 3, &rows) : implied_rows(shapes->values[2], &rows));
    return give_rows(shapes, rows, 1);
}

static tr_status *sparse_wide(tr_call *call) {
    const tr_tensor *indices = NULL;
    TR_TRY(read_indices(call, 1, 0, call->in[0]->shape.dims[0], "indices", &indices));
    return merge_sorted(call, indices->data, 2);
}

static tr_status *sparse_run(tr_call *call) {
    return run_accurately(call, sparse_wide);
}

/* Adds each segment's gradient to the output rows that `to` names. */
static tr_status *spread_gradient(tr_call *call, const int64_t *to) {
    tr_tensor *gradient = call->in[0];
    const tr_tensor *ids = NULL;
    TR_TRY(read_indices(call, 2, 0, gradient->shape.dims[0], "segment_ids", &ids));
    if (call->node->op->variant != AS_IT_IS) {
        TR_TRY(tr_tensor_copy(call->in[0], &gradient));
        TR_TRY(scale_rows(call, tr_hold(call, gradient), ids));
    }
    merge_rows(call, &tr_by_sum, false, (merging){gradient, call->out[0], ids->data, to, ids->count});
    return NULL;
}

static tr_status *dense_gradient_wide(tr_call *call) {
    const tr_tensor *indices = NULL;
    TR_TRY(read_indices(call, 1, 0, call->out[0]->shape.dims[0], "indices", &indices));
    return spread_gradient(call, indices->data);
}

static tr_status *dense_gradient_run(tr_call *call) {
    return run_accurately(call, dense_gradient_wide);
}

static tr_status *sparse_gradient_shape(tr_shapes *shapes) {
    TR_TRY(sparse_shape(shapes));
    shapes->out[1] = TR_SHAPE(TR_UNKNOWN_SIZE);
    return give_rows(shapes, TR_UNKNOWN_SIZE, 1);
}

typedef struct {
    int64_t index, place;
} placed_index;

static int by_index(const void *a, const void *b) {
    const int64_t x = ((const placed_index *)a)->index, y = ((const placed_index *)b)->index;
    return (x > y) - (x < y);
}

/* Gives only the rows that some index names, and those indices in order. */
static tr_status *sparse_gradient_wide(tr_call *call) {
    const tr_tensor *indices = NULL;
    TR_TRY(read_indices(call, 1, 0, tr_int_at(call->in[3], 0), "indices", &indices));
    placed_index *sorted = NULL;
    int64_t *to = NULL, *distinct = NULL, rows = 0;
    TR_TRY(tr_scratch(call, indices->count, sizeof *sorted, &sorted));
    TR_TRY(tr_scratch(call, indices->count, sizeof *to, &to));
    TR_TRY(tr_scratch(call, indices->count, sizeof *distinct, &distinct));
    for (int64_t i = 0; i < indices->count; i++)
        sorted[i] = (placed_index){((const int64_t *)indices->data)[i], i};
    qsort(sorted, (size_t)indices->count, sizeof *sorted, by_index);
    for (int64_t i = 0; i < indices->count; i++) {
        if (rows == 0 || distinct[rows - 1] != sorted[i].index) distinct[rows++] = sorted[i].index;
        to[sorted[i].place] = rows - 1;
    }

    tr_shape shape = call->in[0]->shape;
    shape.dims[0] = rows;
    TR_TRY(tr_tensor_new(call->in[0]->dtype, &shape, &call->out[0]));
    TR_TRY(tr_make_output(call, 1, &TR_SHAPE(rows)));
    tr_convert(call->out[1]->dtype, call->out[1]->data, TR_INT64, distinct, rows);
    return spread_gradient(call, to);
}

static tr_status *sparse_gradient_run(tr_call *call) {
    return run_accurately(call, sparse_gradient_wide);
}

#define SEGMENT_OP(rule, runner, reducer, how)                                                               \
    .flags = TR_OP_TAKES_ANY_RANK, .shape = (rule), .run = (runner), .variant = (how), .detail = &(reducer)
#define INDEX(name) "; " name ": {int32, int64} = int32"
#define FLOATS "{" TR_FLOAT_TYPES "}"
#define INDEX_PAIRS "indices: Tidx; segment_ids: Tsegmentids"
#define PAIR_TYPES INDEX("Tidx") INDEX("Tsegmentids")

#define SORTED(name, types, reducer, how)                                                                    \
    {                                                                                                        \
        name, "data: T; segment_ids: Tindices", "output: T", "T: " types "; Tindices: {int32, int64}",       \
            SEGMENT_OP(sorted_shape, sorted_run, reducer, how)                                               \
    }

#define UNSORTED(name, types, runner, reducer)                                                               \
    {                                                                                                        \
        name, "data: T; segment_ids: Tindices; num_segments: Tnumsegments", "output: T",                     \
            "T: " types "; Tindices: {int16, int32, int64}" INDEX("Tnumsegments"),                           \
            SEGMENT_OP(unsorted_shape, runner, reducer, AS_IT_IS)                                            \
    }

/* Four ops: the reduction, the same with a stated number of segments, and two forms of their gradient. */
#define SPARSE(name, types, how)                                                                             \
    {name, "data: T; " INDEX_PAIRS, "output: T", "T: " types PAIR_TYPES "; sparse_gradient: bool = false",   \
     SEGMENT_OP(sparse_shape, sparse_run, tr_by_sum, how)},                                                  \
        {name "WithNumSegments", "data: T; " INDEX_PAIRS "; num_segments: Tnumsegments", "output: T",        \
         "T: " types PAIR_TYPES INDEX("Tnumsegments") "; sparse_gradient: bool = false",                     \
         SEGMENT_OP(sparse_shape, sparse_run, tr_by_sum, how)},                                              \
        {name "Grad", "grad: T; " INDEX_PAIRS "; output_dim0: int32", "output: T", "T: " FLOATS PAIR_TYPES,  \
         SEGMENT_OP(sparse_shape, dense_gradient_run, tr_by_sum, how)},                                      \
    {                                                                                                        \
        name "GradV2", "grad: T; " INDEX_PAIRS "; dense_output_dim0: int32",                                 \
            "output: T; sorted_unique_indices: Tidx", "T: " FLOATS PAIR_TYPES,                               \
            SEGMENT_OP(sparse_gradient_shape, sparse_gradient_run, tr_by_sum, how)                           \
    }

static const tr_op ops[] = {
    SORTED("SegmentSum", "numbertype", tr_by_sum, AS_IT_IS),
    SORTED("SegmentMean", "numbertype", tr_by_sum, BY_COUNT),
    SORTED("SegmentProd", "numbertype", tr_by_product, AS_IT_IS),
    SORTED("SegmentMax", "realnumbertype", tr_by_maximum, AS_IT_IS),
    SORTED("SegmentMin", "realnumbertype", tr_by_minimum, AS_IT_IS),
    UNSORTED("UnsortedSegmentSum", "numbertype", unsorted_run, tr_by_sum),
    UNSORTED("UnsortedSegmentProd", "numbertype", unsorted_run, tr_by_product),
    UNSORTED("UnsortedSegmentMax", "realnumbertype", unsorted_as_given, tr_by_maximum),
    UNSORTED("UnsortedSegmentMin", "realnumbertype", unsorted_as_given, tr_by_minimum),
    SPARSE("SparseSegmentSum", "realnumbertype", AS_IT_IS),
    SPARSE("SparseSegmentMean", FLOATS, BY_COUNT),
    SPARSE("SparseSegmentSqrtN", FLOATS, BY_ROOT_OF_COUNT),
};
TR_REGISTER_OPS(ops);
