#include "graph/ops/sparse/numbers.h"

#include <complex.h>

tr_status *tr_sparse_wide_type(tr_dtype dtype, tr_dtype *out) {
    switch (tr_kind_of(dtype)) {
    case TR_KIND_FLOAT: *out = dtype == TR_DOUBLE ? TR_DOUBLE : TR_FLOAT; return NULL;
    case TR_KIND_COMPLEX: *out = TR_COMPLEX128; return NULL;
    case TR_KIND_SIGNED:
    case TR_KIND_UNSIGNED: *out = TR_INT64; return NULL;
    default: return tr_unsupported_type(dtype);
    }
}

tr_status *tr_run_sparse_kernel(tr_call *call) {
    const tr_dtype dtype = tr_attr_type(call->node, "T");
    tr_dtype wide = dtype;
    TR_TRY(tr_sparse_wide_type(dtype, &wide));
    return tr_run_widened(call, dtype, wide, ((const tr_sparse_kernel *)call->node->op->detail)->run);
}

#define COMBINED(operation, a, b)                                                                            \
    ((operation) == TR_SPARSE_ADD ? (a) + (b) : (operation) == TR_SPARSE_MULTIPLY ? (a) * (b) : (a) / (b))

/* Wraps around, as the other integer ops do. */
static int64_t combine_integers(tr_sparse_operation operation, int64_t a, int64_t b) {
    if (operation == TR_SPARSE_DIVIDE) return b == -1 ? (int64_t)(0 - (uint64_t)a) : a / b;
    return (int64_t)(operation == TR_SPARSE_ADD ? (uint64_t)a + (uint64_t)b : (uint64_t)a * (uint64_t)b);
}

void tr_sparse_combine(tr_sparse_operation operation, tr_tensor *to, int64_t at, const tr_tensor *from,
                       int64_t from_at) {
    void *a = tr_tensor_at(to, at);
    const void *b = tr_tensor_at(from, from_at);
    switch (to->dtype) {
    case TR_FLOAT: *(float *)a = COMBINED(operation, *(float *)a, *(const float *)b); break;
    case TR_DOUBLE: *(double *)a = COMBINED(operation, *(double *)a, *(const double *)b); break;
    case TR_INT64: *(int64_t *)a = combine_integers(operation, *(int64_t *)a, *(const int64_t *)b); break;
    default:
        *(double complex *)a = COMBINED(operation, *(double complex *)a, *(const double complex *)b);
        break;
    }
}

#define ADD_SCALED(type)                                                                                     \
    for (int64_t i = 0; i < count; i++) ((type *)to)[i] += *(const type *)scale * ((const type *)from)[i]

void tr_sparse_add_scaled(tr_dtype dtype, void *restrict to, const void *scale, const void *from,
                          int64_t count) {
    switch (dtype) {
    case TR_FLOAT: ADD_SCALED(float); break;
    case TR_DOUBLE: ADD_SCALED(double); break;
    case TR_INT64: ADD_SCALED(uint64_t); break;
    default: ADD_SCALED(double complex); break;
    }
}
