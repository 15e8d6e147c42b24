/* Ops that select by rank. The result is always sorted. Of equals the first comes first, and a NaN is the
 * largest. */
#include "base/heap.h"
#include "graph/math/radix_sort.h"
#include "graph/math/vector.h"
#include "graph/ops/array/region.h"
#include "graph/ops/math/keys.h"
#include "graph/ops/math/loops.h"

#include <float.h>

enum {
    BLOCK = 64,
    SHORTEST_SORTED = 32, /* a shorter row does not repay the counting */
    SORTED_SHARE = 16,    /* a row is sorted whole if one in so many of it is wanted */
};

typedef struct {
    const tr_tensor *in;
    tr_tensor *values;
    int64_t *indices;
    tr_keyed *heaps; /* k for each row, with the worst on top; or two rows for each share of those that are
                        sorted */
    int64_t length, k, shares;
    uint64_t flip; /* all ones to find the least */
} ranking;

static bool is_worse(const void *first, const void *second) {
    const tr_keyed *a = first, *b = second;
    return (a->key < b->key) | ((a->key == b->key) & (a->index > b->index));
}

static void sink(tr_keyed *heap, int64_t size, int64_t hole, tr_keyed item) {
    tr_heap_sink((tr_heap){heap, sizeof item, is_worse}, size, hole, &item);
}

/* No key of the block is greater. */
static uint64_t ceiling_of(const ranking *job, int64_t begin, int64_t count) {
    if (job->flip || tr_lane_of(job->in->dtype) != TR_F32) return UINT64_MAX;
    float widened[BLOCK];
    const void *elements = tr_tensor_at(job->in, begin);
    if (job->in->dtype != TR_FLOAT) tr_convert(TR_FLOAT, widened, job->in->dtype, elements, count);
    return tr_key_of_real(tr_max_f32(job->in->dtype == TR_FLOAT ? elements : widened, count), UINT64_MAX);
}

static void keep_best(const ranking *job, int64_t begin, tr_keyed *heap) {
    uint64_t keys[BLOCK];
    for (int64_t done = 0; done < job->length; done += BLOCK) {
        const int64_t piece = tr_min(BLOCK, job->length - done);
        /* In a long row most blocks hold nothing good enough. */
        if (done >= job->k && ceiling_of(job, begin + done, piece) <= heap[0].key) continue;
        tr_read_keys(job->in, begin + done, piece, UINT64_MAX, keys);
        for (int64_t i = 0; i < piece; i++) {
            const tr_keyed item = {keys[i] ^ job->flip, done + i};
            /* The heap is built from its leaves up. */
            if (item.index < job->k)
                sink(heap, job->k, job->k - 1 - item.index, item);
            else if (item.key > heap[0].key)
                sink(heap, job->k, 0, item);
        }
    }
}

static void put_result(const ranking *job, int64_t row, int64_t place, int64_t index) {
    job->indices[row * job->k + place] = index;
    void *to = tr_tensor_at(job->values, row * job->k + place);
    const void *from = tr_tensor_at(job->in, row * job->length + index);
    if (job->in->dtype == TR_FLOAT)
        memcpy(to, from, sizeof(float));
    else
        memcpy(to, from, tr_dtype_size(job->in->dtype));
}

static void rank_rows(void *context, int64_t begin, int64_t end) {
    const ranking *job = context;
    tr_keyed *heap = job->heaps + begin * job->k;
    for (int64_t row = begin; row < end; row++) {
        const int64_t best =
            job->k == 1 && job->in->dtype == TR_FLOAT
                ? tr_place_of_extreme(tr_tensor_at(job->in, row * job->length), job->length, job->flip)
                : -1;
        if (best >= 0) {
            put_result(job, row, 0, best);
            continue;
        }
        keep_best(job, row * job->length, heap);
        for (int64_t place = job->k - 1; place >= 0; place--) {
            put_result(job, row, place, heap[0].index);
            sink(heap, place, 0, heap[place]);
        }
    }
}

/* ---- Rows that are sorted whole ---- */

typedef struct {
    const ranking *job;
    int64_t row;
    tr_keyed *items;
} sorted_row;

static void read_items(void *context, int64_t begin, int64_t end) {
    const sorted_row *self = context;
    const ranking *job = self->job;
    /* A float32 leaves the low bits of its key alike, but for its sign; equal bits cost the sort nothing. */
    const uint64_t used =
        job->in->dtype == TR_FLOAT ? UINT64_MAX << (DBL_MANT_DIG - FLT_MANT_DIG) : UINT64_MAX;
    uint64_t keys[BLOCK];
    for (int64_t done = begin; done < end; done += BLOCK) {
        const int64_t piece = tr_min(BLOCK, end - done);
        tr_read_keys(job->in, self->row * job->length + done, piece, UINT64_MAX, keys);
        for (int64_t i = 0; i < piece; i++)
            self->items[done + i] = (tr_keyed){~(keys[i] ^ job->flip) & used, done + i};
    }
}

static void put_items(void *context, int64_t begin, int64_t end) {
    const sorted_row *self = context;
    for (int64_t place = begin; place < end; place++)
        put_result(self->job, self->row, place, self->items[place].index);
}

/* `room` holds two rows. */
static void sort_row(tr_team team, const ranking *job, int64_t row, tr_keyed *room) {
    sorted_row self = {job, row, room};
    tr_parallel_for(team, job->length, 4, read_items, &self);
    tr_radix_sort(team, room, room + job->length, job->length);
    tr_parallel_for(team, job->k, 8, put_items, &self);
}

static void sort_shares(void *context, int64_t begin, int64_t end) {
    const ranking *job = context;
    const int64_t rows = job->in->count / job->length, share = tr_ceil_div(rows, job->shares);
    for (int64_t row = begin * share; row < tr_min(end * share, rows); row++)
        sort_row((tr_team){0}, job, row, job->heaps + 2 * begin * job->length);
}

/* Threads take rows of their own if there are enough, and else work on each together. */
static tr_status *sort_rows(tr_call *call, ranking *job) {
    const int64_t rows = job->in->count / job->length;
    job->shares = rows >= call->team.threads ? tr_max(1, call->team.threads) : 1;
    TR_TRY(tr_scratch(call, 2 * job->shares * job->length, sizeof *job->heaps, &job->heaps));
    if (job->shares > 1)
        tr_parallel_for(call->team, job->shares, 40 * (job->in->count / job->shares), sort_shares, job);
    else
        for (int64_t row = 0; row < rows; row++) sort_row(call->team, job, row, job->heaps);
    return NULL;
}

/* ---- TopK ---- */

static tr_status *top_k_shape(tr_shapes *shapes) {
    const tr_shape *in = shapes->in[0];
    TR_TRY(tr_expect_rank_at_least(in, 1, "input"));
    int64_t k = TR_UNKNOWN_SIZE;
    if (shapes->input_count > 1) TR_TRY(tr_expect_rank(shapes->in[1], 0, "k"));
    if (shapes->input_count == 1 || shapes->values[1]) {
        k = shapes->input_count == 1 ? tr_attr_int(shapes->node, "k") : tr_int_at(shapes->values[1], 0);
        if (k < 0 || (tr_size_at(in, -1) >= 0 && k > tr_size_at(in, -1)))
            return tr_invalid("cannot take %" PRId64 " from each row of shape %s", k, tr_shape_text(in).text);
    }
    shapes->out[0] = *in;
    if (in->rank > 0) shapes->out[0].dims[in->rank - 1] = k;
    shapes->out[1] = shapes->out[0];
    return NULL;
}

/* Fills the values and the indices. */
static tr_status *rank_all(tr_call *call, const tr_tensor *in, uint64_t flip, tr_tensor *const results[2]) {
    ranking job = {.in = in,
                   .values = results[0],
                   .length = tr_size_at(&in->shape, -1),
                   .k = tr_size_at(&results[0]->shape, -1),
                   .flip = flip};
    if (job.values->count == 0) return NULL;
    TR_TRY(tr_index_room(call, results[1], &job.indices));
    if (job.length >= SHORTEST_SORTED && job.k >= job.length / SORTED_SHARE) {
        TR_TRY(sort_rows(call, &job));
    } else {
        TR_TRY(tr_scratch(call, job.values->count, sizeof *job.heaps, &job.heaps));
        tr_parallel_for(call->team, in->count / job.length, 3 * job.length + 100 * job.k, rank_rows, &job);
    }
    tr_store_indices(results[1], job.indices);
    return NULL;
}

static tr_status *top_k_run(tr_call *call) {
    return rank_all(call, call->in[0], 0, call->out);
}

/* ---- ApproxTopK, which is exact on a CPU ---- */

/* Without aggregation it gives as many as a TPU would have kept: whole tiles, a power of two fewer. */
static int64_t approximate_count(const tr_node *node, int64_t size, int rank) {
    const int64_t k = tr_attr_int(node, "k"), tile = rank == 1 ? 1024 : 128;
    const int64_t override = tr_attr_int(node, "reduction_input_size_override");
    const double recall = tr_attr_float(node, "recall_target");
    if (tr_attr_bool(node, "aggregate_to_topk")) return k;
    if (size <= tile || (k > 1 && recall == 1)) return size;
    if (k <= 1) return tile;
    const int64_t windows = (int64_t)fmin(fmax((double)(1 - k) / log(recall), (double)tile), (double)size);
    const int64_t ratio = (override < 0 ? size : override) / windows;
    int64_t fewer = 1;
    while (fewer <= ratio / 2 && fewer < size / tile) fewer *= 2;
    return ratio < 2 ? size : tr_min(size, tr_ceil_div(tr_ceil_div(size, tile), fewer) * tile);
}

static tr_status *approximate_shape(tr_shapes *shapes) {
    const tr_node *node = shapes->node;
    const float recall = tr_attr_float(node, "recall_target");
    tr_shape shape = *shapes->in[0];
    int axis = 0;
    TR_TRY(tr_resolve_axis(tr_attr_int(node, "reduction_dimension"), shape.rank, &axis));
    if (!(recall > 0 && recall <= 1)) return tr_invalid("recall_target must lie in (0, 1]");
    if (shape.dims[axis] >= 0 && tr_attr_int(node, "k") > shape.dims[axis])
        return tr_invalid("k is more than axis %d of shape %s", axis, tr_shape_text(&shape).text);
    shape.dims[axis] = approximate_count(node, shape.dims[axis], shape.rank);
    shapes->out[0] = shapes->out[1] = shape;
    return NULL;
}

/* A tensor's elements, with one axis and the last exchanged. */
static tr_region exchanged(const tr_shape *shape, int axis) {
    int order[TR_MAX_RANK];
    tr_region whole, region;
    for (int i = 0; i < shape->rank; i++)
        order[i] = i == axis ? shape->rank - 1 : i == shape->rank - 1 ? axis : i;
    tr_region_of(shape, &whole);
    tr_region_permute(&whole, order, &region);
    return region;
}

static tr_status *approximate_run(tr_call *call) {
    const tr_shape *from = &call->in[0]->shape, *to = &call->out[0]->shape;
    tr_tensor *rows = NULL, *results[2] = {0};
    int axis = 0;
    if (call->out[0]->count == 0) return NULL;
    TR_TRY(tr_resolve_axis(tr_attr_int(call->node, "reduction_dimension"), from->rank, &axis));
    const int64_t length = from->dims[axis], count = call->in[0]->count / length;
    const tr_region source = exchanged(from, axis), target = exchanged(to, axis);
    TR_TRY(tr_region_read(call->team, call->in[0], &source, &TR_SHAPE(count, length), &rows));
    tr_hold(call, rows);
    for (int i = 0; i < 2; i++)
        TR_TRY(tr_temporary(call, call->out[i]->dtype, &TR_SHAPE(count, to->dims[axis]), &results[i]));
    TR_TRY(rank_all(call, rows, tr_attr_bool(call->node, "is_max_k") ? 0 : UINT64_MAX, results));
    for (int i = 0; i < 2; i++) tr_region_copy(call->team, call->out[i], &target, results[i], NULL);
    return NULL;
}

/* ---- NthElement ---- */

typedef struct {
    const tr_tensor *in;
    tr_tensor *out;
    uint64_t *keys;
    int64_t length, place;
} selection;

/* Finds the key a byte at a time, from the top, and keeps only those that still match. Spoils the keys. */
static uint64_t select_key(uint64_t *keys, int64_t count, int64_t place) {
    for (int shift = 56; shift >= 0 && count > 1; shift -= 8) {
        int64_t counts[256] = {0}, kept = 0;
        unsigned digit = 0;
        for (int64_t i = 0; i < count; i++) counts[keys[i] >> shift & 0xFF]++;
        for (; place >= counts[digit]; digit++) place -= counts[digit];
        for (int64_t i = 0; i < count; i++) {
            const uint64_t key = keys[kept] = keys[i];
            kept += (key >> shift & 0xFF) == digit;
        }
        count = kept;
    }
    return keys[0];
}

static void select_rows(void *context, int64_t begin, int64_t end) {
    const selection *job = context;
    uint64_t *keys = job->keys + begin * job->length;
    for (int64_t row = begin; row < end; row++) {
        int64_t at = 0;
        tr_read_keys(job->in, row * job->length, job->length, UINT64_MAX, keys);
        const uint64_t key = select_key(keys, job->length, job->place);
        tr_read_keys(job->in, row * job->length, job->length, UINT64_MAX, keys);
        while (keys[at] != key) at++;
        tr_copy_elements(job->in->dtype, tr_tensor_at(job->out, row),
                         tr_tensor_at(job->in, row * job->length + at), 1);
    }
}

static tr_status *nth_shape(tr_shapes *shapes) {
    TR_TRY(tr_expect_rank_at_least(shapes->in[0], 1, "input"));
    TR_TRY(tr_expect_rank(shapes->in[1], 0, "n"));
    return tr_shape_from(shapes->in[0]->dims, shapes->in[0]->rank - 1, &shapes->out[0]);
}

static tr_status *nth_run(tr_call *call) {
    selection job = {call->in[0], call->out[0], NULL, tr_size_at(&call->in[0]->shape, -1),
                     tr_int_at(call->in[1], 0)};
    if (job.place < 0 || job.place >= job.length)
        return tr_invalid("a row of %" PRId64 " has no element %" PRId64, job.length, job.place);
    if (tr_attr_bool(call->node, "reverse")) job.place = job.length - 1 - job.place;
    TR_TRY(tr_scratch(call, job.in->count, sizeof *job.keys, &job.keys));
    tr_parallel_for(call->team, job.out->count, 500 + 10 * job.length, select_rows, &job);
    return NULL;
}

#define TOP_K .flags = TR_OP_TAKES_ANY_RANK, .shape = top_k_shape, .run = top_k_run

static const tr_op ops[] = {
    {"TopK", "input: T", "values: T; indices: int32", "k: int >= 0; sorted: bool = true; T: realnumbertype",
     TOP_K},
    {"TopKV2", "input: T; k: Tk", "values: T; indices: index_type",
     "sorted: bool = true; T: realnumbertype; Tk: {int16, int32, int64} = int32; "
     "index_type: {int16, int32, int64} = int32",
     TOP_K},
    {"ApproxTopK", "input: T", "values: T; indices: int32",
     "k: int >= 0; reduction_dimension: int = -1; recall_target: float = 0.95; is_max_k: bool = true; "
     "reduction_input_size_override: int = -1; aggregate_to_topk: bool = true; T: {half, bfloat16, float}",
     .shape = approximate_shape, .run = approximate_run},
    {"NthElement", "input: T; n: int32", "values: T", "reverse: bool = false; T: realnumbertype",
     .shape = nth_shape, .run = nth_run},
};
TR_REGISTER_OPS(ops);
