/* Strided views of matrices, and the memory that work on one of them needs. */
#pragma once

#include "base/convert.h"
#include "base/parallel.h"

#include <complex.h>

/* Arithmetic is on float32, float64 and complex128. One of the two steps is 1. */
typedef struct {
    void *data;
    tr_dtype dtype;
    int64_t rows, columns;
    int64_t down, across; /* elements from row to row, and from column to column */
} tr_matrix;

static inline void *tr_matrix_at(tr_matrix m, int64_t row, int64_t column) {
    return (char *)m.data + (row * m.down + column * m.across) * (int64_t)tr_dtypes[m.dtype].size;
}

static inline tr_matrix tr_transposed(tr_matrix m) {
    return (tr_matrix){m.data, m.dtype, m.columns, m.rows, m.across, m.down};
}

static inline tr_matrix tr_submatrix(tr_matrix m, int64_t row, int64_t column, int64_t rows,
                                     int64_t columns) {
    return (tr_matrix){tr_matrix_at(m, row, column), m.dtype, rows, columns, m.down, m.across};
}

static inline tr_matrix tr_matrix_row(tr_matrix m, int64_t row) {
    return tr_submatrix(m, row, 0, 1, m.columns);
}

static inline double complex tr_entry(tr_matrix m, int64_t row, int64_t column) {
    const int64_t at = row * m.down + column * m.across;
    if (m.dtype == TR_FLOAT) return ((const float *)m.data)[at];
    return m.dtype == TR_DOUBLE ? ((const double *)m.data)[at] : ((const double complex *)m.data)[at];
}

/* For a matrix of any numeric type. */
static inline void tr_set_entry(tr_matrix m, int64_t row, int64_t column, double complex value) {
    const int64_t at = row * m.down + column * m.across;
    if (m.dtype == TR_FLOAT)
        ((float *)m.data)[at] = (float)creal(value);
    else if (m.dtype == TR_DOUBLE)
        ((double *)m.data)[at] = creal(value);
    else
        tr_convert(m.dtype, tr_matrix_at(m, row, column), TR_COMPLEX128, &value, 1);
}

/* Of equal sizes, and any two types. */
void tr_copy_matrix(tr_matrix to, tr_matrix from);
void tr_fill_matrix(tr_matrix m, double value);
void tr_set_identity(tr_matrix m);
void tr_conjugate(tr_matrix m);
void tr_zero_upper_triangle(tr_matrix m);
/* Whether every element has a finite modulus. */
bool tr_matrix_is_finite(tr_matrix m);

/* One thread's. A stack of buffers: setting `used` back frees the later ones for the next matrix. */
typedef struct {
    tr_team team;
    int used;
    tr_tensor *buffers[16];
} tr_workspace;

/* Column-major, as LAPACK has it, and unset. */
tr_status *tr_work_matrix(tr_workspace *work, tr_dtype dtype, int64_t rows, int64_t columns, tr_matrix *out);
tr_status *tr_work_copy(tr_workspace *work, tr_dtype dtype, tr_matrix from, tr_matrix *out);
void tr_workspace_free(tr_workspace *work);

/* c = a b, and c -= a b, which is for real matrices. */
tr_status *tr_multiply_matrices(tr_team team, tr_matrix c, tr_matrix a, tr_matrix b);
tr_status *tr_subtract_product(tr_workspace *work, tr_matrix c, tr_matrix a, tr_matrix b);
