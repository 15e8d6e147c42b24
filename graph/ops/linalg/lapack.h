/* The system's LAPACK, which is loaded when an op first needs it. Any thread.
 *
 * LAPACK ends the process when it dislikes an argument. So matrices here are never empty, are column-major
 * and within TR_MAX_MATRIX_ELEMENTS, and are finite where an algorithm iterates. */
#pragma once

#include "graph/ops/linalg/matrix.h"

/* In place, on the lower triangle, in either layout. */
tr_status *tr_lapack_cholesky(tr_matrix a, bool *is_definite);
/* In place. Row i was exchanged with row pivots[i], counted from 0. */
tr_status *tr_lapack_lu(tr_matrix a, int *pivots);

typedef struct {
    bool is_lower;
    bool is_unit; /* the diagonal is taken for ones */
} tr_triangle;

/* Replaces b with the x of a x = b. Each may have either layout. */
tr_status *tr_lapack_solve_triangular(tr_matrix a, tr_triangle triangle, tr_matrix b);
/* The same for a triangular matrix in LAPACK's band storage, or for its transpose. */
tr_status *tr_lapack_solve_banded(tr_matrix bands, bool is_lower, bool transposed, tr_matrix b,
                                  bool *is_regular);
/* The columns of `diagonals` are the upper, main and lower one, and room for another. */
tr_status *tr_lapack_factor_tridiagonal(tr_matrix diagonals, int *pivots);
tr_status *tr_lapack_solve_tridiagonal(tr_matrix diagonals, const int *pivots, tr_matrix b);
/* The solution of least norm replaces the top of b, which has as many rows as a's longer side. */
tr_status *tr_lapack_least_squares(tr_workspace *work, tr_matrix a, tr_matrix b);

/* Leaves R in the upper triangle, and Householder's reflectors below it, each with a scale of a's type. */
tr_status *tr_lapack_find_reflectors(tr_workspace *work, tr_matrix a, void *scales);
/* Replaces the first `count` of those with the first columns of their product. */
tr_status *tr_lapack_multiply_reflectors(tr_workspace *work, tr_matrix q, const void *scales, int64_t count);
/* Leaves R in the upper triangle of a. */
tr_status *tr_lapack_qr(tr_workspace *work, tr_matrix a, tr_matrix q);

/* For a real matrix that is at least as tall as it is wide. It leaves R and, below that, the reflectors V.
 * Their product is 1 - V t V^T, where only the upper triangle of t is set. */
tr_status *tr_lapack_reflectors(tr_matrix a, tr_matrix t);

/* These spoil `a`, and fail if they do not converge. A matrix of vectors is left out by a NULL `data`. */
tr_status *tr_lapack_svd(tr_workspace *work, tr_matrix a, tr_matrix values, tr_matrix u, tr_matrix v_adjoint);
/* Reads the lower triangle. The values ascend, and the vectors replace `a`. */
tr_status *tr_lapack_hermitian_eig(tr_workspace *work, tr_matrix a, tr_matrix values, bool with_vectors);
/* The same two for real matrices with one more diagonal, which is spoilt. The values replace the main one.
 * Only the top left square of `u` is set. */
tr_status *tr_lapack_tridiagonal_eig(tr_workspace *work, tr_matrix diagonal, void *beside, tr_matrix vectors);
tr_status *tr_lapack_bidiagonal_svd(tr_workspace *work, tr_matrix diagonal, void *above, tr_matrix u,
                                    tr_matrix v_adjoint);
/* `values` is complex. A real matrix has real `vectors`, in which a conjugate pair shares two columns: the
 * real part, and the imaginary part of the first. */
tr_status *tr_lapack_eig(tr_workspace *work, tr_matrix a, tr_matrix values, tr_matrix vectors);
/* For a complex matrix, which its Schur form replaces. */
tr_status *tr_lapack_schur(tr_workspace *work, tr_matrix a, tr_matrix vectors);

/* The type of singular values, and of a Hermitian matrix's eigenvalues. */
static inline tr_dtype tr_real_type(tr_dtype dtype) {
    return dtype == TR_COMPLEX128 ? TR_DOUBLE : dtype;
}
