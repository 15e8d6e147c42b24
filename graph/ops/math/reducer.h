/* The reduction driver, and the ways of combining many elements into one that scans and segment ops share. */
#pragma once

#include "graph/ops/call.h"
#include "graph/ops/math/loops.h"

/* Reduces each of `rows` consecutive runs of `length` > 0 elements to one. */
typedef void tr_fold_fn(void *out, const void *in, int64_t rows, int64_t length);

typedef struct {
    const tr_operation *pairwise;
    tr_fold_fn *fold[TR_LANE_COUNT]; /* uint64 falls back on int64 */
    enum {
        TR_FROM_ZERO,
        TR_FROM_ONE,
        TR_FROM_LOWEST,
        TR_FROM_HIGHEST,
    } start;
} tr_reducer;

extern const tr_reducer tr_by_sum, tr_by_product, tr_by_maximum, tr_by_minimum, tr_by_all, tr_by_any;

/* Fills elements with the reduction of nothing. A float's bound is an infinity, unless `finite`. */
void tr_fill_identity(const tr_reducer *reducer, tr_dtype dtype, bool finite, void *elements, int64_t count);

/* Reduces over the axes whose bits are set, into as many elements as remain. The order of the
 * operations depends on the shape alone. */
tr_status *tr_reduce(tr_call *call, const tr_reducer *reducer, const tr_tensor *in, uint32_t axes,
                     tr_tensor *out);

/* Divides elements of an arithmetic type in place. Integers round towards zero. */
void tr_divide_elements(tr_dtype dtype, void *elements, int64_t count, double divisor);
