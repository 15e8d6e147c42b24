/* Cutting a tensor along its first axis into slots, and joining slots again. Tensor lists and tensor arrays
 * share these. */
#pragma once

#include "base/slots.h"
#include "graph/ops/call.h"

/* The shape of one row. An unknown rank stays unknown; a scalar fails. */
tr_status *tr_row_shape(const tr_shape *shape, tr_shape *out);
/* The shape of `rows` such rows. `out` may be `row`. */
tr_status *tr_stacked_shape(int64_t rows, const tr_shape *row, tr_shape *out);

/* Both append views of `whole`: each of its rows, or runs of as many rows as `lengths` says. */
tr_status *tr_cut_rows(const tr_tensor *whole, tr_slots *pieces);
tr_status *tr_cut_runs(const tr_tensor *whole, const tr_tensor *lengths, tr_slots *pieces);

/* In these a missing piece stands for zeros, and `element` is what is known of each piece's shape. All have
 * the type of output 0, which these make. */
tr_status *tr_stack_pieces(tr_call *call, tr_tensor *const *pieces, int64_t count, const tr_shape *element);
/* Also makes output 1, each piece's count of rows. A missing piece is as long as `element` says, else as
 * `lengths` does, which may be NULL, else as long as all the others. */
tr_status *tr_concat_pieces(tr_call *call, tr_tensor *const *pieces, int64_t count, const tr_shape *element,
                            const tr_tensor *lengths);

/* Adds to *element all that the pieces tell, and fails unless they agree and it is then known. */
tr_status *tr_settle_element_shape(tr_tensor *const *pieces, int64_t count, tr_shape *element);
/* Fails unless `indices` is a vector with an entry, not negative, for each of `rows`. */
tr_status *tr_check_row_indices(const tr_tensor *indices, int64_t rows);
tr_status *tr_check_slot(const tr_slots *slots, int64_t index);
tr_status *tr_check_element_type(tr_dtype held, tr_dtype asked);
