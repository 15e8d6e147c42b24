/* The arithmetic that sparse ops share. It has loops for float32, float64, int64 and complex128. */
#pragma once

#include "graph/ops/op.h"

typedef enum {
    TR_SPARSE_ADD,
    TR_SPARSE_MULTIPLY,
    TR_SPARSE_DIVIDE,
} tr_sparse_operation;

/* The one of the four that holds `dtype`. Fails for a type that is no number. */
tr_status *tr_sparse_wide_type(tr_dtype dtype, tr_dtype *out);
/* A `run` whose op's `detail` is a tr_sparse_kernel, which it runs with attribute T widened. */
tr_status *tr_run_sparse_kernel(tr_call *call);

typedef struct {
    tr_stage_fn *run;
} tr_sparse_kernel;

/* to[at] = to[at] <operation> from[from_at]. An integer divisor must not be zero. */
void tr_sparse_combine(tr_sparse_operation operation, tr_tensor *to, int64_t at, const tr_tensor *from,
                       int64_t from_at);
/* to[i] += *scale * from[i] */
void tr_sparse_add_scaled(tr_dtype dtype, void *to, const void *scale, const void *from, int64_t count);
