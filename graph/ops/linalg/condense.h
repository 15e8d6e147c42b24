/* Spectra of real matrices, by way of their tridiagonal or bidiagonal forms. Most of the work is the
 * reflections that lead there and back, which the reference LAPACK does without vectors. */
#pragma once

#include "graph/ops/linalg/matrix.h"

/* As tr_lapack_hermitian_eig, and as tr_lapack_svd for a matrix that is at least as tall as it is wide. What
 * is complex, small, or near the ends of its type's range is left to those. */
tr_status *tr_hermitian_spectrum(tr_workspace *work, tr_matrix a, tr_matrix values, bool with_vectors);
tr_status *tr_singular_spectrum(tr_workspace *work, tr_matrix a, tr_matrix values, tr_matrix u,
                                tr_matrix v_adjoint);
