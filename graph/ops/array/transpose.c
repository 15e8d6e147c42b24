/* Reordering axes. */
#include "graph/ops/array/region.h"
#include "graph/ops/array/sizes.h"
#include "graph/ops/roles.h"

static tr_status *read_order(const tr_tensor *perm, int rank, int order[TR_MAX_RANK]) {
    TR_TRY(tr_expect_vector(&perm->shape, &(int64_t){rank}, "perm"));
    bool seen[TR_MAX_RANK] = {false};
    for (int i = 0; i < rank; i++) {
        TR_TRY(tr_resolve_axis(tr_int_at(perm, i), rank, &order[i]));
        if (seen[order[i]]) return tr_invalid("perm names axis %d twice", order[i]);
        seen[order[i]] = true;
    }
    return NULL;
}

static tr_status *transpose_shape(tr_shapes *shapes) {
    int64_t rank = shapes->in[0]->rank;
    TR_TRY(tr_expect_vector(shapes->in[1], &rank, "perm"));
    TR_TRY(tr_shape_from(NULL, rank, &shapes->out[0]));
    if (!shapes->values[1]) return NULL;
    int order[TR_MAX_RANK];
    TR_TRY(read_order(shapes->values[1], (int)rank, order));
    for (int i = 0; i < rank; i++) shapes->out[0].dims[i] = tr_size_at(shapes->in[0], order[i]);
    return NULL;
}

static tr_status *transpose_run(tr_call *call) {
    const tr_tensor *input = call->in[0];
    int order[TR_MAX_RANK];
    TR_TRY(read_order(call->in[1], input->shape.rank, order));
    tr_region whole, permuted;
    tr_region_of(&input->shape, &whole);
    tr_region_permute(&whole, order, &permuted);
    tr_shape shape;
    TR_TRY(tr_shape_from(permuted.sizes, permuted.rank, &shape));
    return tr_region_read(call->team, input, &permuted, &shape, &call->out[0]);
}

static tr_status *conjugate_transpose_run(tr_call *call) {
    TR_TRY(transpose_run(call));
    if (tr_kind_of(call->out[0]->dtype) != TR_KIND_COMPLEX) return NULL;
    TR_TRY(tr_tensor_make_unique(&call->out[0]));
    tr_tensor *result = call->out[0];
    for (int64_t i = 1; i < 2 * result->count; i += 2) {
        if (result->dtype == TR_COMPLEX64)
            ((float *)result->data)[i] = -((float *)result->data)[i];
        else
            ((double *)result->data)[i] = -((double *)result->data)[i];
    }
    return NULL;
}

static tr_status *invert_permutation_shape(tr_shapes *shapes) {
    shapes->out[0] = TR_SHAPE(TR_UNKNOWN_SIZE);
    return tr_expect_vector(shapes->in[0], &shapes->out[0].dims[0], "x");
}

static tr_status *invert_permutation_run(tr_call *call) {
    /* Copies, which no store can be taken to change. */
    const tr_tensor x = {.dtype = call->in[0]->dtype, .data = call->in[0]->data, .count = call->in[0]->count};
    tr_tensor inverse = {.dtype = x.dtype, .data = call->out[0]->data};
    tr_fill_elements(x.dtype, inverse.data, &(int64_t){-1}, x.count);
    for (int64_t i = 0; i < x.count; i++) {
        const int64_t place = tr_index_at(&x, i);
        if (place < 0 || place >= x.count)
            return tr_invalid("x holds %" PRId64 ", which is not in [0, %" PRId64 ")", place, x.count);
        if (tr_index_at(&inverse, place) >= 0) return tr_invalid("x holds %" PRId64 " twice", place);
        tr_set_index(&inverse, place, i);
    }
    return NULL;
}

static const tr_op ops[] = {
    {.name = "Transpose",
     .inputs = "x: T; perm: Tperm",
     .outputs = "y: T",
     .attrs = "T: type; Tperm: {int32, int64} = int32",
     .flags = TR_OP_TAKES_ANY_RANK | TR_OP_CHECKS_ITSELF,
     .shape = transpose_shape,
     .run = transpose_run,
     .role = TR_ROLE_TRANSPOSE},
    {.name = "ConjugateTranspose",
     .inputs = "x: T; perm: Tperm",
     .outputs = "y: T",
     .attrs = "T: type; Tperm: {int32, int64} = int32",
     .flags = TR_OP_TAKES_ANY_RANK | TR_OP_CHECKS_ITSELF,
     .shape = transpose_shape,
     .run = conjugate_transpose_run},
    {.name = "InvertPermutation",
     .inputs = "x: T",
     .outputs = "y: T",
     .attrs = "T: {int32, int64} = int32",
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = invert_permutation_shape,
     .run = invert_permutation_run},
};
TR_REGISTER_OPS(ops);
