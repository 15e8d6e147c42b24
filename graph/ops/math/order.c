/* Ops that find the extreme among elements, or search among them. */
#include "base/clones.h"
#include "graph/ops/math/define.h"
#include "graph/ops/math/keys.h"

enum {
    BLOCK = 64
};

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

/* Defines a function that gives the place of the extreme, or -1 if all are NaN. */
#define FIND_EXTREME(name, type, lowest, highest)                                                            \
    TR_CLONED static int64_t name(const type *values, int64_t count, bool least) {                           \
        enum {                                                                                               \
            CHAINS = 16                                                                                      \
        };                                                                                                   \
        type extreme = least ? (highest) : (lowest), chains[CHAINS];                                         \
        int64_t at = 0;                                                                                      \
        for (int c = 0; c < CHAINS; c++) chains[c] = extreme;                                                \
        for (; at + CHAINS <= count; at += CHAINS) {                                                         \
            _Pragma("GCC unroll 4") for (int c = 0; c < CHAINS; c++) chains[c] =                             \
                BETTER(values[at + c], chains[c]);                                                           \
        }                                                                                                    \
        for (int c = 0; c < CHAINS && at > 0; c++) extreme = BETTER(chains[c], extreme);                     \
        for (; at < count; at++) extreme = BETTER(values[at], extreme);                                      \
        for (at = 0; at < count; at++)                                                                       \
            if (values[at] == extreme) return at;                                                            \
        return -1;                                                                                           \
    }
#define BETTER(a, b) (least ? ((a) < (b) ? (a) : (b)) : ((a) > (b) ? (a) : (b)))

FIND_EXTREME(extreme_double, double, -INFINITY, INFINITY)
FIND_EXTREME(extreme_int32, int32_t, INT32_MIN, INT32_MAX)
FIND_EXTREME(extreme_int64, int64_t, INT64_MIN, INT64_MAX)

static int64_t winner_of_run(const contest *job, int64_t begin) {
    const void *run = tr_tensor_at(job->in, begin);
    const int64_t place = job->in->dtype == TR_FLOAT ? tr_place_of_extreme(run, job->length, job->flip) : -1;
    if (place >= 0) return place;
    if (job->in->dtype == TR_DOUBLE) return tr_max(0, extreme_double(run, job->length, job->flip));
    if (job->in->dtype == TR_INT32) return extreme_int32(run, job->length, job->flip);
    if (job->in->dtype == TR_INT64) return extreme_int64(run, job->length, job->flip);
    uint64_t keys[BLOCK], best = 0;
    int64_t winner = 0;
    for (int64_t done = 0; done < job->length; done += BLOCK) {
        const int64_t piece = tr_min(BLOCK, job->length - done);
        tr_read_keys(job->in, begin + done, piece, job->flip, keys);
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
        tr_read_keys(job->in, begin + row * job->inner, columns, job->flip, keys);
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
    TR_TRY(tr_index_room(call, call->out[0], &job.winners));
    tr_parallel_for(call->team, call->out[0]->count, job.length, find_winners, &job);
    tr_store_indices(call->out[0], job.winners);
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
TR_CLONED static bool is_in_top(const float *scores, int64_t classes, int64_t target, int64_t k) {
    if (target < 0 || target >= classes) return false;
    int unusable = 0;
    for (int64_t done = 0; done < classes; done += INT32_MAX) {
        int32_t better = 0; /* as wide as a score, so that vectors hold as many */
        for (int64_t i = done; i < tr_min(done + INT32_MAX, classes); i++) {
            better += scores[i] > scores[target];
            unusable |= !(fabsf(scores[i]) < INFINITY);
        }
        if (better >= k) return false;
        k -= better;
    }
    return !unusable;
}

static void judge_rows(void *context, int64_t begin, int64_t end) {
    const tr_call *call = context;
    const int64_t k = call->input_count > 2 ? tr_int_at(call->in[2], 0) : tr_attr_int(call->node, "k");
    const int64_t classes = call->in[0]->shape.dims[1];
    uint8_t *answers = call->out[0]->data;
    for (int64_t row = begin; row < end; row++)
        answers[row] =
            is_in_top(tr_tensor_at(call->in[0], row * classes), classes, tr_int_at(call->in[1], row), k);
}

static tr_status *in_top_k_run(tr_call *call) {
    tr_parallel_for(call->team, call->out[0]->count, 10 + call->in[0]->shape.dims[1] / 2, judge_rows, call);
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

typedef struct {
    const tr_tensor *sorted, *values;
    const uint64_t *keys; /* of all that is sorted; NULL if too few values are sought to repay them */
    int64_t *places;
    bool upper;
} search;

static inline uint64_t sorted_key(const search *job, int64_t at) {
    if (job->keys) return job->keys[at];
    uint64_t key = 0;
    tr_read_keys(job->sorted, at, 1, UINT64_MAX, &key);
    return key;
}

/* Finds for each key the first place in a sorted row whose element is not below it, or with `upper`, is above
 * it. The searches go in step and without branches, so that their loads overlap. */
static void bisect(const search *job, int64_t row, const uint64_t *keys, int64_t count, int64_t *places) {
    const int64_t length = job->sorted->shape.dims[1];
    const bool upper = job->upper;
    int64_t left[BLOCK];
    for (int64_t i = 0; i < count; i++) places[i] = 0, left[i] = length;
    for (int64_t most = length; most > 0; most /= 2) {
        for (int64_t i = 0; i < count; i++) {
            if (left[i] == 0) continue;
            const int64_t half = left[i] >> 1;
            const uint64_t other = sorted_key(job, row * length + places[i] + half);
            const int64_t is_before = (other < keys[i]) | (upper & (other == keys[i]));
            places[i] += -is_before & (half + 1);
            left[i] = (left[i] - is_before) >> 1;
        }
    }
}

static void find_places(void *context, int64_t begin, int64_t end) {
    const search job = *(const search *)context;
    const int64_t columns = job.values->shape.dims[1];
    uint64_t keys[BLOCK];
    for (int64_t at = begin; at < end;) {
        const int64_t piece = tr_min(tr_min(BLOCK, end - at), columns - at % columns);
        tr_read_keys(job.values, at, piece, job.upper ? UINT64_MAX : 0, keys);
        bisect(&job, at / columns, keys, piece, job.places + at);
        at += piece;
    }
}

static tr_status *bound_run(tr_call *call) {
    const tr_tensor *values = call->in[1];
    const bool upper = call->node->op->variant == UPPER_BOUND;
    if (!tr_dtype_is_plain(values->dtype) || tr_kind_of(values->dtype) == TR_KIND_COMPLEX)
        return tr_unsupported_type(values->dtype);
    search job = {.sorted = call->in[0], .values = values, .upper = upper};
    TR_TRY(tr_index_room(call, call->out[0], &job.places));
    if (job.sorted->count > 0 && job.sorted->count / BLOCK < values->count) {
        uint64_t *keys = NULL;
        TR_TRY(tr_scratch(call, job.sorted->count, sizeof *keys, &keys));
        tr_read_keys(job.sorted, 0, job.sorted->count, UINT64_MAX, keys);
        job.keys = keys;
    }
    tr_parallel_for(call->team, values->count, 60, find_places, &job);
    tr_store_indices(call->out[0], job.places);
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
    {"InTopK", "predictions: float; targets: T", "precision: bool", "k: int; T: {int32, int64} = int32",
     RULE_AND_RUN(in_top_k)},
    {"InTopKV2", "predictions: float; targets: T; k: T", "precision: bool", "T: {int32, int64} = int32",
     RULE_AND_RUN(in_top_k)},
    {"LowerBound", "sorted_inputs: T; values: T", "output: out_type", BOUND_ATTRS, RULE_AND_RUN(bound)},
    {"UpperBound", "sorted_inputs: T; values: T", "output: out_type", BOUND_ATTRS, RULE_AND_RUN(bound),
     .variant = UPPER_BOUND},
};
TR_REGISTER_OPS(ops);
