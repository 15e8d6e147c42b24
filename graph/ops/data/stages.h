/* Kinds of dataset that others are built on. */
#pragma once

#include "graph/ops/data/cursor.h"

/* Its last setting but one is the number of calls, if it has several. */
extern const tr_dataset_kind tr_parallel_map_kind;
extern const tr_dataset_kind tr_unbatch_kind;

/* The size that all of these tensors have along their first axis. */
tr_status *tr_count_rows(tr_tensor *const *tensors, int count, int64_t *out);
/* Views of one row of each. */
tr_status *tr_slice_row(tr_tensor *const *tensors, int count, int64_t row, tr_tuple **out);
