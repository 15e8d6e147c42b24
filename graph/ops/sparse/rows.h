/* Cutting a sparse tensor into rows, and stacking rows again. */
#pragma once

#include "graph/ops/sparse/sparse.h"

enum {
    TR_SPARSE_PARTS = 3 /* indices, values and shape */
};

/* Makes the parts of the entries [begin, end), without their first coordinate. The caller releases them,
 * even on failure. */
tr_status *tr_sparse_cut_row(const tr_sparse *whole, int64_t begin, int64_t end,
                             tr_tensor *parts[TR_SPARSE_PARTS]);
/* Where the row's entries end. They are in order, and those of earlier rows end at `begin`. */
int64_t tr_sparse_row_end(const tr_sparse *whole, int64_t row, int64_t begin);
/* Makes outputs 0 to 2: the items, of which there is at least one, stacked along the axes of `outer` in a
 * shape that holds the largest. */
tr_status *tr_output_sparse_stack(tr_call *call, const tr_sparse *items, const tr_shape *outer);

/* The form that datasets carry: a variant vector of the three parts. */
tr_status *tr_sparse_box(tr_tensor *const parts[TR_SPARSE_PARTS], tr_tensor **out);
/* One element of such a vector. Sets *out, even on failure. */
tr_status *tr_sparse_box_part(const tr_tensor *part, tr_object **out);
/* NULL if the object is no such element. */
const tr_tensor *tr_sparse_unbox_part(const tr_object *object);
