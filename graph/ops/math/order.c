/* Ops that rank elements or search among them. They compare keys, so that one loop serves every type. */
#include "base/convert.h"
#include "base/heap.h"
#include "graph/ops/math/define.h"

enum {
    BLOCK = 64
};

#define SIGN_BIT (UINT64_C(1) << 63)

static uint64_t key_of_real(double value, uint64_t key_of_nan) {
    const double without_negative_zero = value + 0.0;
    uint64_t bits = 0;
    memcpy(&bits, &without_negative_zero, sizeof bits);
    return isnan(value) ? key_of_nan : bits ^ (-(bits >> 63) | SIGN_BIT);
}

/* Unsigned integers that are ordered as the elements from `begin` on are. */
static void read_keys(const tr_tensor *tensor, int64_t begin, int64_t count, uint64_t key_of_nan,
                      uint64_t *keys) {
    const void *elements = tr_tensor_at(tensor, begin);
    if (tensor->dtype == TR_FLOAT) {
        for (int64_t i = 0; i < count; i++) keys[i] = key_of_real(((const float *)elements)[i], key_of_nan);
    } else if (tr_kind_of(tensor->dtype) == TR_KIND_FLOAT) {
        for (int64_t i = 0; i < count; i++)
            keys[i] = key_of_real(tr_double_at(tensor, begin + i), key_of_nan);
    } else {
        tr_convert(TR_INT64, keys, tensor->dtype, elements, count);
        if (tensor->dtype != TR_UINT64)
            for (int64_t i = 0; i < count; i++) keys[i] ^= SIGN_BIT;
    }
}

/* Output `output` is there, of any integer type. Gives int64 elements to fill before store_indices. */
static tr_status *index_room(tr_call *call, int output, int64_t **room) {
    *room = call->out[output]->data;
    if (call->out[output]->dtype == TR_INT64) return NULL;
    return tr_scratch(call, call->out[output]->count, sizeof **room, room);
}

static void store_indices(tr_tensor *out, const int64_t *room) {
    if (room != out->data) tr_convert(out->dtype, out->data, TR_INT64, room, out->count);
}

/* ---- ArgMax and ArgMin: the first of equals wins, and a NaN never does. ---- */

/* An op's `variant`. */
enum {
    GREATEST,
    LEAST
};

typedef struct {
    const tr_tensor *in;
    int64_t *winners;
    int64_t length, inner;
    uint64_t flip; /* all ones to find the least */
} contest;

static int64_t winner_of_run(const contest *job, int64_t begin) {
    if (job->in->dtype == TR_FLOAT) {
        const float *values = tr_tensor_at(job->in, begin);
        const float winning = (job->flip ? tr_min_f32 : tr_max_f32)(values, job->length);
        for (int64_t i = 0; i < job->length; i++)
            if (values[i] == winning) return i;
    }
    uint64_t keys[BLOCK], best = 0;
    int64_t winner = 0;
    for (int64_t done = 0; done < job->length; done += BLOCK) {
        const int64_t piece = tr_min(BLOCK, job->length - done);
        read_keys(job->in, begin + done, piece, job->flip, keys);
        for (int64_t i = 0; i < piece; i++) {
            if ((keys[i] ^ job->flip) <= best) continue;
            best = keys[i] ^ job->flip;
            winner = done + i;
        }
    }
    return winner;
}

static void winners_of_columns(const contest *job, int64_t begin, int64_t columns, int64_t *winners) {
    uint64_t keys[BLOCK], best[BLOCK];
    for (int64_t row = 0; row < job->length; row++) {
        read_keys(job->in, begin + row * job->inner, columns, job->flip, keys);
        for (int64_t i = 0; i < columns; i++) {
            if (row > 0 && (keys[i] ^ job->flip) <= best[i]) continue;
            best[i] = keys[i] ^ job->flip;
            winners[i] = row;
        }
    }
}

static void find_winners(void *context, int64_t begin, int64_t end) {
    const contest *job = context;
    if (job->inner == 1) {
        for (int64_t at = begin; at < end; at++) job->winners[at] = winner_of_run(job, at * job->length);
        return;
    }
    for (int64_t at = begin; at < end;) {
        const int64_t column = at % job->inner,
                      columns = tr_min(tr_min(BLOCK, end - at), job->inner - column);
        winners_of_columns(job, (at - column) * job->length + column, columns, job->winners + at);
        at += columns;
    }
}

static tr_status *arg_shape(tr_shapes *shapes) {
    const tr_shape *in = shapes->in[0];
    TR_TRY(tr_expect_rank(shapes->in[1], 0, "dimension"));
    if (in->rank < 0) return NULL;
    TR_TRY(tr_expect_rank_at_least(in, 1, "input"));
    if (!shapes->values[1]) return tr_shape_from(NULL, in->rank - 1, &shapes->out[0]);
    int axis = 0;
    TR_TRY(tr_resolve_axis(tr_int_at(shapes->values[1], 0), in->rank, &axis));
    TR_TRY(tr_shape_from(in->dims, axis, &shapes->out[0]));
    return tr_shape_extend(&shapes->out[0], in, axis + 1, in->rank);
}

static tr_status *arg_run(tr_call *call) {
    const tr_shape *shape = &call->in[0]->shape;
    int axis = 0;
    TR_TRY(tr_resolve_axis(tr_int_at(call->in[1], 0), shape->rank, &axis));
    if (shape->dims[axis] == 0)
        return tr_invalid("axis %d of shape %s is empty", axis, tr_shape_text(shape).text);
    contest job = {.in = call->in[0],
                   .length = shape->dims[axis],
                   .inner = tr_shape_product(shape, axis + 1, shape->rank),
                   .flip = call->node->op->variant == LEAST ? UINT64_MAX : 0};
    TR_TRY(index_room(call, 0, &job.winners));
    tr_parallel_for(call->team, call->out[0]->count, job.length, find_winners, &job);
    store_indices(call->out[0], job.winners);
    return NULL;
}

/* ---- TopK: the result is always sorted. Of equals the first comes first, and a NaN is the largest. ---- */

typedef struct {
    uint64_t key;
    int64_t index;
} candidate;

typedef struct {
    const tr_tensor *in;
    tr_tensor *values;
    int64_t *indices;
    candidate *heaps; /* k for each row, with the worst on top */
    int64_t length, k;
} ranking;

static bool is_worse(const void *first, const void *second) {
    const candidate *a = first, *b = second;
    return (a->key < b->key) | ((a->key == b->key) & (a->index > b->index));
}

static void sink(candidate *heap, int64_t size, int64_t hole, candidate item) {
    tr_heap_sink((tr_heap){heap, sizeof item, is_worse}, size, hole, &item);
}

static void keep_best(const ranking *job, int64_t begin, candidate *heap) {
    uint64_t keys[BLOCK];
    for (int64_t done = 0; done < job->length; done += BLOCK) {
        const int64_t piece = tr_min(BLOCK, job->length - done);
        /* In a long row most blocks hold nothing good enough. */
        if (job->in->dtype == TR_FLOAT && done >= job->k &&
            key_of_real(tr_max_f32(tr_tensor_at(job->in, begin + done), piece), UINT64_MAX) <= heap[0].key)
            continue;
        read_keys(job->in, begin + done, piece, UINT64_MAX, keys);
        for (int64_t i = 0; i < piece; i++) {
            const candidate item = {keys[i], done + i};
            /* The heap is built from its leaves up. */
            if (item.index < job->k)
                sink(heap, job->k, job->k - 1 - item.index, item);
            else if (item.key > heap[0].key)
                sink(heap, job->k, 0, item);
        }
    }
}

static void rank_rows(void *context, int64_t begin, int64_t end) {
    const ranking *job = context;
    candidate *heap = job->heaps + begin * job->k;
    for (int64_t row = begin; row < end; row++) {
        keep_best(job, row * job->length, heap);
        for (int64_t place = job->k - 1; place >= 0; place--) {
            job->indices[row * job->k + place] = heap[0].index;
            memcpy(tr_tensor_at(job->values, row * job->k + place),
                   tr_tensor_at(job->in, row * job->length + heap[0].index), tr_dtype_size(job->in->dtype));
            sink(heap, place, 0, heap[place]);
        }
    }
}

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

static tr_status *top_k_run(tr_call *call) {
    ranking job = {.in = call->in[0],
                   .values = call->out[0],
                   .length = tr_size_at(&call->in[0]->shape, -1),
                   .k = tr_size_at(&call->out[0]->shape, -1)};
    if (job.values->count == 0) return NULL;
    TR_TRY(index_room(call, 1, &job.indices));
    TR_TRY(tr_scratch(call, job.values->count, sizeof *job.heaps, &job.heaps));
    tr_parallel_for(call->team, job.in->count / job.length, 3 * job.length + 100 * job.k, rank_rows, &job);
    store_indices(call->out[1], job.indices);
    return NULL;
}

/* ---- InTopK ---- */

static tr_status *in_top_k_shape(tr_shapes *shapes) {
    TR_TRY(tr_expect_rank(shapes->in[0], 2, "predictions"));
    TR_TRY(tr_expect_rank(shapes->in[1], 1, "targets"));
    if (shapes->input_count > 2) TR_TRY(tr_expect_rank(shapes->in[2], 0, "k"));
    shapes->out[0] = TR_SHAPE(tr_size_at(shapes->in[0], 0));
    return tr_merge_size(&shapes->out[0].dims[0], tr_size_at(shapes->in[1], 0),
                         "the numbers of rows and of targets");
}

/* A row with a score that is not finite, or without its target, says no. */
static bool is_in_top(const float *scores, int64_t classes, int64_t target, int64_t k) {
    if (target < 0 || target >= classes) return false;
    int64_t better = 0, unusable = 0;
    for (int64_t i = 0; i < classes; i++) {
        better += scores[i] > scores[target];
        unusable += !isfinite(scores[i]);
    }
    return unusable == 0 && better < k;
}

static tr_status *in_top_k_run(tr_call *call) {
    const int64_t k = call->input_count > 2 ? tr_int_at(call->in[2], 0) : tr_attr_int(call->node, "k");
    const int64_t classes = call->in[0]->shape.dims[1];
    uint8_t *answers = call->out[0]->data;
    for (int64_t row = 0; row < call->out[0]->count; row++)
        answers[row] =
            is_in_top(tr_tensor_at(call->in[0], row * classes), classes, tr_int_at(call->in[1], row), k);
    return NULL;
}

/* ---- LowerBound and UpperBound ---- */

/* An op's `variant`. */
enum {
    LOWER_BOUND,
    UPPER_BOUND
};

static tr_status *bound_shape(tr_shapes *shapes) {
    TR_TRY(tr_expect_rank(shapes->in[0], 2, "sorted_inputs"));
    TR_TRY(tr_expect_rank(shapes->in[1], 2, "values"));
    shapes->out[0] = TR_SHAPE(tr_size_at(shapes->in[1], 0), tr_size_at(shapes->in[1], 1));
    return tr_merge_size(&shapes->out[0].dims[0], tr_size_at(shapes->in[0], 0),
                         "the inputs' numbers of rows");
}

/* The first place in a sorted row whose element is not below `key`, or with `upper`, is above it. */
static int64_t bisect(const tr_tensor *sorted, int64_t row, uint64_t key, bool upper) {
    const int64_t length = sorted->shape.dims[1];
    int64_t low = 0;
    for (int64_t high = length; low < high;) {
        const int64_t middle = low + (high - low) / 2;
        uint64_t other = 0;
        read_keys(sorted, row * length + middle, 1, UINT64_MAX, &other);
        if (upper ? other <= key : other < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static tr_status *bound_run(tr_call *call) {
    const tr_tensor *values = call->in[1];
    const bool upper = call->node->op->variant == UPPER_BOUND;
    if (!tr_dtype_is_plain(values->dtype) || tr_kind_of(values->dtype) == TR_KIND_COMPLEX)
        return tr_unsupported_type(values->dtype);
    int64_t *places = NULL;
    TR_TRY(index_room(call, 0, &places));
    for (int64_t i = 0; i < values->count; i++) {
        uint64_t key = 0;
        read_keys(values, i, 1, upper ? UINT64_MAX : 0, &key);
        places[i] = bisect(call->in[0], i / values->shape.dims[1], key, upper);
    }
    store_indices(call->out[0], places);
    return NULL;
}

#define RULE_AND_RUN(prefix) .flags = TR_OP_TAKES_ANY_RANK, .shape = prefix##_shape, .run = prefix##_run
#define ARG_ATTRS                                                                                            \
    "T: {realnumbertype, quantizedtype, bool}; Tidx: {int16, int32, int64} = int32; "                        \
    "output_type: {int16, uint16, int32, int64} = int64"
#define BOUND_ATTRS "T: type; out_type: {int32, int64} = int32"

static const tr_op ops[] = {
    {"ArgMax", "input: T; dimension: Tidx", "output: output_type", ARG_ATTRS, RULE_AND_RUN(arg)},
    {"ArgMin", "input: T; dimension: Tidx", "output: output_type", ARG_ATTRS, RULE_AND_RUN(arg),
     .variant = LEAST},
    {"TopK", "input: T", "values: T; indices: int32", "k: int >= 0; sorted: bool = true; T: realnumbertype",
     RULE_AND_RUN(top_k)},
    {"TopKV2", "input: T; k: Tk", "values: T; indices: index_type",
     "sorted: bool = true; T: realnumbertype; Tk: {int16, int32, int64} = int32; "
     "index_type: {int16, int32, int64} = int32",
     RULE_AND_RUN(top_k)},
    {"InTopK", "predictions: float; targets: T", "precision: bool", "k: int; T: {int32, int64} = int32",
     RULE_AND_RUN(in_top_k)},
    {"InTopKV2", "predictions: float; targets: T; k: T", "precision: bool", "T: {int32, int64} = int32",
     RULE_AND_RUN(in_top_k)},
    {"LowerBound", "sorted_inputs: T; values: T", "output: out_type", BOUND_ATTRS, RULE_AND_RUN(bound)},
    {"UpperBound", "sorted_inputs: T; values: T", "output: out_type", BOUND_ATTRS, RULE_AND_RUN(bound),
     .variant = UPPER_BOUND},
};
TR_REGISTER_OPS(ops);
