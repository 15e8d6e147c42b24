/* Row splits: an int32 or int64 vector in which row i is [splits[i], splits[i + 1]). */
#pragma once

#include "graph/ops/op.h"

/* They must start at 0, never fall, and end at `total`. */
tr_status *tr_check_splits(const tr_tensor *splits, int64_t total);

/* The first `levels` inputs are row splits, each of the next, and the input after them holds the values. */
tr_status *tr_check_nested_splits(const tr_call *call, int levels);
/* Fails if `total` values are too many for row splits of that type. */
tr_status *tr_check_split_range(tr_dtype dtype, int64_t total);
/* Makes the first outputs: for each axis of a tensor's shape but the first, splits of equally long rows. */
tr_status *tr_output_even_splits(tr_call *call, const tr_shape *shape);
