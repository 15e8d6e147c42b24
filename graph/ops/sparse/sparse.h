/* A sparse tensor is three dense ones: a matrix with the coordinates of each entry, a vector of their
 * values, and the shape of the whole. */
#pragma once

#include "graph/ops/coordinates.h"
#include "graph/ops/op.h"

/* Borrows from the three. */
typedef struct {
    int64_t count;
    tr_shape shape; /* its product need not fit an int64_t */
    int64_t *indices;
    tr_tensor *values; /* NULL for an op that does not look at them */
} tr_sparse;

static inline int64_t *tr_sparse_index(const tr_sparse *sparse, int64_t entry) {
    return sparse->indices + entry * sparse->shape.rank;
}

/* ---- For shape rules ---- */

/* Checks the three inputs' shapes against each other, and merges what they tell into *count and *rank.
 * `values` may be NULL. */
tr_status *tr_check_sparse_shapes(const tr_shape *indices, const tr_shape *values, const tr_shape *shape,
                                  int64_t *count, int64_t *rank);
/* The same for three inputs in a row. */
tr_status *tr_check_sparse_input(const tr_shapes *shapes, int first, int64_t *count, int64_t *rank);
void tr_give_sparse_shapes(tr_shape out[3], int64_t count, int64_t rank);

/* ---- In a run ---- */

/* Checks the shapes, but not the coordinates. `indices` must be int64, and `values` may be NULL. */
tr_status *tr_sparse_of(const tr_tensor *indices, const tr_tensor *values, const tr_tensor *shape,
                        tr_sparse *out);
/* The same for three inputs in a row, whose indices may be int32. */
tr_status *tr_sparse_input(tr_call *call, int first, tr_sparse *out);
/* Makes outputs 0 to 2, with the entries unset. */
tr_status *tr_make_sparse_outputs(tr_call *call, int64_t count, const tr_shape *shape, tr_sparse *out);

/* Every entry must lie inside the shape. */
tr_status *tr_sparse_check_bounds(const tr_sparse *sparse);
/* They must also be in row-major order, with no repeats. */
tr_status *tr_sparse_check_order(const tr_sparse *sparse);
/* An entry's place in the dense tensor, which must be small enough to count. */
int64_t tr_sparse_offset(const tr_sparse *sparse, int64_t entry);
/* Row-major order: negative, zero or positive. */
int tr_compare_indices(const int64_t *a, const int64_t *b, int rank);
/* The same for entry i of `a` and entry j of `b`. One that is past the end comes last. */
int tr_sparse_merge_order(const tr_sparse *a, int64_t i, const tr_sparse *b, int64_t j);
void tr_sparse_set_value(const tr_sparse *to, int64_t entry, const void *element);
/* Returns the coordinates of the copy. */
int64_t *tr_sparse_copy_entry(const tr_sparse *to, int64_t to_entry, const tr_sparse *from, int64_t entry);
/* Copies all entries in row-major order. Equal ones keep their order. */
tr_status *tr_sparse_copy_sorted(tr_call *call, const tr_sparse *to, const tr_sparse *from);
