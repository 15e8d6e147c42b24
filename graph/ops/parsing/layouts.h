/* From a column of features to outputs. Each has a leading axis of examples if input 0 is a vector. */
#pragma once

#include "graph/ops/parsing/features.h"

/* The indices, values and shape go to outputs `first`, `first + step` and `first + 2 * step` unless that is
 * the same. */
tr_status *tr_output_sparse(tr_call *call, const tr_feature_column *column, bool has_steps, int first,
                            int step);
/* The values go to `first`, and the row splits to those after it, outermost first. */
tr_status *tr_output_ragged(tr_call *call, const tr_feature_column *column, bool has_steps, int first,
                            int step);
/* An empty `fallback` makes the feature required. If the shape's first size is unknown, examples are padded
 * with the fallback to the longest. */
tr_status *tr_output_dense(tr_call *call, const tr_feature_column *column, const tr_shape *shape,
                           const tr_tensor *fallback, int output);
/* `shape` is a step's. The values, padded with zeros, go to `first`, and the counts of steps to `first +
 * step`. */
tr_status *tr_output_dense_steps(tr_call *call, const tr_feature_column *column, const tr_shape *shape,
                                 bool required, int first, int step);

/* batch + [steps] + shape, without the steps if they are NULL. */
tr_status *tr_dense_feature_shape(const tr_shape *batch, const int64_t *steps, const tr_shape *shape,
                                  tr_shape *out);
