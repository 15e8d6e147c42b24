/* Triangular factors and systems. A large real matrix is halved until LAPACK gets small blocks, so that most
 * of the work is in our own products, on the team. A tiny one takes a plain loop. Nothing here is empty. */
#pragma once

#include "graph/ops/linalg/lapack.h"

/* These do as their namesakes in lapack.h. The Cholesky factor's upper triangle is left spoilt. */
tr_status *tr_solve_triangular(tr_workspace *work, tr_matrix a, tr_triangle triangle, tr_matrix b);
tr_status *tr_factor_cholesky(tr_workspace *work, tr_matrix a, bool *is_definite);
tr_status *tr_factor_lu(tr_workspace *work, tr_matrix a, int *pivots);

/* Makes the first `count` exchanges of rows that `pivots` lists. */
void tr_exchange_rows(tr_matrix m, const int *pivots, int64_t count);
