/* QR and the singular values. LAPACK factors narrow panels of a large real matrix, and our own products apply
 * them to the rest. Both do as their namesakes in lapack.h. */
#pragma once

#include "graph/ops/linalg/lapack.h"

tr_status *tr_factor_qr(tr_workspace *work, tr_matrix a, tr_matrix q);
tr_status *tr_factor_svd(tr_workspace *work, tr_matrix a, tr_matrix values, tr_matrix u, tr_matrix v_adjoint);
