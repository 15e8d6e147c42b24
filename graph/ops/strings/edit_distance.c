/* EditDistance, between the sequences that lie along the last axis of two sparse tensors. */
#include "graph/ops/sparse/sparse.h"

#include <math.h>

typedef struct {
    const tr_tensor *values;
    int64_t first, count;
} sequence;

static tr_status *distance_shape(tr_shapes *shapes) {
    int64_t rank = TR_UNKNOWN_SIZE;
    TR_TRY(tr_check_sparse_input(shapes, 0, &(int64_t){TR_UNKNOWN_SIZE}, &rank));
    TR_TRY(tr_check_sparse_input(shapes, 3, &(int64_t){TR_UNKNOWN_SIZE}, &rank));
    if (rank == 0 || rank == 1) return tr_invalid("hypothesis and truth must have a rank of at least 2");
    if (!shapes->values[2] || !shapes->values[5]) return NULL;
    tr_shape truth;
    TR_TRY(tr_tensor_as_shape(shapes->values[2], &shapes->out[0]));
    TR_TRY(tr_tensor_as_shape(shapes->values[5], &truth));
    shapes->out[0].rank--;
    for (int axis = 0; axis < truth.rank - 1; axis++)
        shapes->out[0].dims[axis] = tr_max(shapes->out[0].dims[axis], truth.dims[axis]);
    return NULL;
}

static inline bool same(const tr_tensor *a, int64_t i, const tr_tensor *b, int64_t k) {
    if (a->dtype == TR_INT32 || a->dtype == TR_INT64) return tr_int_at(a, i) == tr_int_at(b, k);
    switch (tr_kind_of(a->dtype)) {
    case TR_KIND_STRING: return tr_bytes_equal(tr_string_at(a, i), tr_string_at(b, k));
    case TR_KIND_FLOAT: return tr_double_at(a, i) == tr_double_at(b, k);
    default: return memcmp(tr_tensor_at(a, i), tr_tensor_at(b, k), tr_dtype_size(a->dtype)) == 0;
    }
}

/* `costs` has room for one more than b's count. */
static int64_t levenshtein(sequence a, sequence b, int64_t *restrict costs) {
    for (int64_t k = 0; k <= b.count; k++) costs[k] = k;
    for (int64_t i = 0; i < a.count; i++) {
        int64_t diagonal = costs[0]++, left = diagonal + 1;
        for (int64_t k = 0; k < b.count; k++) {
            const int64_t replaced = diagonal + !same(a.values, a.first + i, b.values, b.first + k);
            diagonal = costs[k + 1];
            costs[k + 1] = left = tr_min(tr_min(replaced, diagonal + 1), left + 1);
        }
    }
    return costs[b.count];
}

/* Where the sequence that has this entry lies in the output; INT64_MAX past the last entry. */
static tr_status *place_of(const tr_sparse *sparse, int64_t entry, const tr_shape *shape, int64_t *out) {
    *out = entry < sparse->count ? 0 : INT64_MAX;
    for (int axis = 0; entry < sparse->count && axis < shape->rank; axis++) {
        const int64_t index = tr_sparse_index(sparse, entry)[axis];
        if (index < 0 || index >= shape->dims[axis])
            return tr_error(TR_INTERNAL, "entry %" PRId64 " lies outside the shape %s", entry,
                            tr_shape_text(shape).text);
        *out = *out * shape->dims[axis] + index;
    }
    return NULL;
}

/* Moves on to the entries that lie at `place`, of which there may be none. */
static tr_status *advance(sequence *self, const tr_sparse *sparse, const tr_shape *shape, int64_t place,
                          int64_t *next_place) {
    self->first += self->count;
    for (self->count = 0; *next_place == place; self->count++)
        TR_TRY(place_of(sparse, self->first + self->count + 1, shape, next_place));
    return NULL;
}

static tr_status *distance_run(tr_call *call) {
    tr_sparse sides[2];
    sequence now[2] = {{call->in[1]}, {call->in[4]}};
    int64_t next[2], *costs = NULL;
    tr_tensor *out = call->out[0];
    if (tr_kind_of(call->in[1]->dtype) == TR_KIND_OBJECT) return tr_unsupported_type(call->in[1]->dtype);
    if (out->count == 0) return tr_invalid("there are no sequences to compare");
    for (int side = 0; side < 2; side++) {
        TR_TRY(tr_sparse_input(call, 3 * side, &sides[side]));
        TR_TRY(place_of(&sides[side], 0, &out->shape, &next[side]));
    }
    TR_TRY(tr_scratch(call, sides[1].count + 1, sizeof *costs, &costs));
    tr_zero_elements(TR_FLOAT, out->data, out->count);
    const bool normalize = tr_attr_bool(call->node, "normalize");
    for (int64_t place; (place = tr_min(next[0], next[1])) < INT64_MAX;) {
        for (int side = 0; side < 2; side++)
            TR_TRY(advance(&now[side], &sides[side], &out->shape, place, &next[side]));
        const float distance = (float)levenshtein(now[0], now[1], costs);
        ((float *)out->data)[place] = !normalize     ? distance
                                      : now[1].count ? distance / (float)now[1].count
                                                     : INFINITY;
    }
    return NULL;
}

static const tr_op ops[] = {
    {.name = "EditDistance",
     .inputs = "hypothesis_indices: int64; hypothesis_values: T; hypothesis_shape: int64; "
               "truth_indices: int64; truth_values: T; truth_shape: int64",
     .outputs = "output: float",
     .attrs = "normalize: bool = true; T: type",
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = distance_shape,
     .run = distance_run},
};
TR_REGISTER_OPS(ops);
