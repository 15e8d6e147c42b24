/* What the ops of this folder share. */
#pragma once

#include "graph/ops/op.h"

#define TR_REAL_TYPE "T: {half, bfloat16, float, double}"

static inline tr_status *tr_expect_shape(const tr_shape *shape, const tr_shape *expected, const char *what) {
    if (tr_shape_compatible(shape, expected)) return NULL;
    return tr_invalid("%s must have shape %s, but has %s", what, tr_shape_text(expected).text,
                      tr_shape_text(shape).text);
}

/* Float32 if that holds all the values of `dtype`, else float64. */
static inline tr_dtype tr_real_type_for(tr_dtype dtype) {
    return dtype == TR_FLOAT || tr_dtype_size(dtype) < 4 ? TR_FLOAT : TR_DOUBLE;
}

/* For a `run` with loops for float32 and float64 only. */
static inline tr_status *tr_run_as_real(tr_call *call, tr_stage_fn *run) {
    const tr_dtype dtype = tr_output_type(call, 0);
    return tr_run_widened(call, dtype, tr_real_type_for(dtype), run);
}
