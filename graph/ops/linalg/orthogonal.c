#include "graph/ops/linalg/orthogonal.h"

#include "base/memory.h"
#include "graph/ops/linalg/condense.h"

enum {
    PANEL = 12 /* columns. LAPACK's share of the work grows with it, and the products' speed too */
};

static bool is_worth_panels(tr_matrix a) {
    return a.dtype != TR_COMPLEX128 && tr_min(a.rows, a.columns) >= 2 * PANEL;
}

/* c = (1 - V t V^T) c, where the reflectors V lie below the diagonal of `panel`. */
static tr_status *reflect(tr_workspace *work, tr_matrix panel, tr_matrix t, tr_matrix c) {
    const int used = work->used;
    tr_matrix v, projected, scaled;
    if (c.columns == 0) return NULL;
    TR_TRY(tr_work_copy(work, c.dtype, panel, &v));
    TR_TRY(tr_work_matrix(work, c.dtype, v.columns, c.columns, &projected));
    TR_TRY(tr_work_matrix(work, c.dtype, v.columns, c.columns, &scaled));
    tr_zero_upper_triangle(v);
    for (int64_t i = 0; i < v.columns; i++) tr_set_entry(v, i, i, 1);
    TR_TRY(tr_multiply_matrices(work->team, projected, tr_transposed(v), c));
    TR_TRY(tr_multiply_matrices(work->team, scaled, t, projected));
    TR_TRY(tr_subtract_product(work, c, v, scaled));
    work->used = used;
    return NULL;
}

/* The panel that starts at column `at`, and its triangle. */
static tr_matrix panel_at(tr_matrix a, tr_matrix triangles, int64_t at, tr_matrix *t) {
    const int64_t width = tr_min(PANEL, triangles.columns - at);
    *t = tr_submatrix(triangles, 0, at, width, width);
    return tr_submatrix(a, at, at, a.rows - at, width);
}

static tr_matrix corner_from(tr_matrix m, int64_t row, int64_t column) {
    return tr_submatrix(m, row, column, m.rows - row, m.columns - column);
}

/* Leaves R and the reflectors in `a`. */
static tr_status *triangulate(tr_workspace *work, tr_matrix a, tr_matrix *triangles) {
    TR_TRY(tr_work_matrix(work, a.dtype, PANEL, tr_min(a.rows, a.columns), triangles));
    for (int64_t at = 0; at < triangles->columns; at += PANEL) {
        tr_matrix t;
        const tr_matrix panel = panel_at(a, *triangles, at, &t);
        TR_TRY(tr_lapack_reflectors(panel, t));
        tr_zero_upper_triangle(tr_transposed(t));
        TR_TRY(reflect(work, panel, tr_transposed(t), corner_from(a, at, at + panel.columns)));
    }
    return NULL;
}

/* c = Q c. An identity's columns before a panel's are untouched by it. */
static tr_status *apply_q(tr_workspace *work, tr_matrix a, tr_matrix triangles, tr_matrix c,
                          bool is_identity) {
    for (int64_t at = (triangles.columns - 1) / PANEL * PANEL; at >= 0; at -= PANEL) {
        tr_matrix t;
        const tr_matrix panel = panel_at(a, triangles, at, &t);
        TR_TRY(reflect(work, panel, t, corner_from(c, at, is_identity ? at : 0)));
    }
    return NULL;
}

tr_status *tr_factor_qr(tr_workspace *work, tr_matrix a, tr_matrix q) {
    if (!is_worth_panels(a)) return tr_lapack_qr(work, a, q);
    tr_matrix triangles;
    TR_TRY(triangulate(work, a, &triangles));
    tr_set_identity(q);
    return apply_q(work, a, triangles, q, true);
}

/* A tall matrix has the singular values of its R, which is small. */
tr_status *tr_factor_svd(tr_workspace *work, tr_matrix a, tr_matrix values, tr_matrix u,
                         tr_matrix v_adjoint) {
    const int64_t size = a.columns;
    if (!is_worth_panels(a) || 2 * a.rows < 3 * size)
        return tr_singular_spectrum(work, a, values, u, v_adjoint);
    tr_matrix triangles, r;
    TR_TRY(triangulate(work, a, &triangles));
    TR_TRY(tr_work_copy(work, a.dtype, tr_submatrix(a, 0, 0, size, size), &r));
    tr_zero_upper_triangle(tr_transposed(r));
    if (!tr_matrix_is_finite(r)) return tr_invalid("the singular values overflow");
    if (!u.data) return tr_singular_spectrum(work, r, values, u, v_adjoint);
    tr_set_identity(u);
    TR_TRY(tr_singular_spectrum(work, r, values, tr_submatrix(u, 0, 0, size, size), v_adjoint));
    return apply_q(work, a, triangles, u, false);
}
