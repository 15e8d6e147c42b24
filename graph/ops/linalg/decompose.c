/* QR, singular values and eigenvalues. */
#include "graph/ops/linalg/batch.h"
#include "graph/ops/linalg/condense.h"
#include "graph/ops/linalg/orthogonal.h"

#include <math.h>

static int64_t shorter_side(const tr_matrix_shape *shape) {
    return shape->rows < 0 || shape->columns < 0 ? TR_UNKNOWN_SIZE : tr_min(shape->rows, shape->columns);
}

static tr_status *qr_shape(tr_shapes *shapes) {
    const tr_matrix_options *options = shapes->params;
    tr_matrix_shape a;
    TR_TRY(tr_split_matrices(shapes->in[0], "input", &a));
    const int64_t inner = options->full_matrices ? a.rows : shorter_side(&a);
    shapes->out[0] = tr_batch_of_matrices(&a.batch, a.rows, inner);
    shapes->out[1] = tr_batch_of_matrices(&a.batch, inner, a.columns);
    return NULL;
}

static tr_status *qr(tr_matrix_job *job) {
    const tr_matrix r = job->out[1];
    tr_matrix a, q;
    if (r.columns == 0) {
        tr_set_identity(job->out[0]);
        return NULL;
    }
    TR_TRY(tr_work_copy(&job->work, r.dtype, job->in[0], &a));
    TR_TRY(tr_work_matrix(&job->work, r.dtype, a.rows, r.rows, &q));
    TR_TRY(tr_factor_qr(&job->work, a, q));
    tr_copy_matrix(job->out[0], q);
    tr_copy_matrix(r, tr_submatrix(a, 0, 0, r.rows, r.columns));
    tr_zero_upper_triangle(tr_transposed(r));
    return NULL;
}

static tr_status *svd_shape(tr_shapes *shapes) {
    const tr_matrix_options *options = shapes->params;
    tr_matrix_shape a;
    TR_TRY(tr_split_matrices(shapes->in[0], "input", &a));
    const int64_t count = shorter_side(&a);
    shapes->out[0] = tr_batch_of_vectors(&a.batch, count);
    for (int i = 1; i <= 2; i++) {
        const int64_t size = i == 1 ? a.rows : a.columns;
        shapes->out[i] = options->with_vectors
                             ? tr_batch_of_matrices(&a.batch, size, options->full_matrices ? size : count)
                             : TR_SCALAR;
    }
    return NULL;
}

static tr_status *svd(tr_matrix_job *job) {
    const bool with_vectors = job->options->with_vectors;
    /* A wide matrix is decomposed as its adjoint, for which u and v change places. */
    const bool is_wide = job->in[0].rows < job->in[0].columns;
    const tr_matrix s = job->out[0], u = job->out[1 + is_wide], v = job->out[2 - is_wide];
    tr_matrix a, values, left = {0}, right = {0};
    if (s.columns == 0) {
        tr_set_identity(u);
        tr_set_identity(v);
        return NULL;
    }
    if (!tr_matrix_is_finite(job->in[0])) {
        for (int i = 0; i < (with_vectors ? 3 : 1); i++) tr_fill_matrix(job->out[i], NAN);
        return NULL;
    }
    TR_TRY(tr_work_copy(&job->work, s.dtype, is_wide ? tr_transposed(job->in[0]) : job->in[0], &a));
    if (is_wide) tr_conjugate(a);
    TR_TRY(tr_work_matrix(&job->work, tr_real_type(s.dtype), s.columns, 1, &values));
    if (with_vectors) {
        TR_TRY(tr_work_matrix(&job->work, s.dtype, u.rows, u.columns, &left));
        TR_TRY(tr_work_matrix(&job->work, s.dtype, v.columns, v.rows, &right));
    }
    TR_TRY(tr_factor_svd(&job->work, a, values, left, right));
    tr_copy_matrix(s, tr_transposed(values));
    if (!with_vectors) return NULL;
    tr_copy_matrix(u, left);
    tr_copy_matrix(v, tr_transposed(right));
    tr_conjugate(v);
    return NULL;
}

static tr_status *eig_shape(tr_shapes *shapes) {
    const tr_matrix_options *options = shapes->params;
    tr_matrix_shape a;
    TR_TRY(tr_split_squares(shapes->in[0], "input", &a));
    shapes->out[0] = tr_batch_of_vectors(&a.batch, a.rows);
    shapes->out[1] = options->with_vectors ? tr_batch_of_matrices(&a.batch, a.rows, a.rows) : TR_SCALAR;
    return NULL;
}

static tr_status *expect_finite(tr_matrix a) {
    return tr_matrix_is_finite(a) ? NULL : tr_invalid("a matrix that is not finite has no eigenvalues");
}

static tr_status *hermitian_eig(tr_matrix_job *job) {
    tr_matrix a, values;
    TR_TRY(tr_work_copy(&job->work, job->in[0].dtype, job->in[0], &a));
    TR_TRY(tr_work_matrix(&job->work, tr_real_type(a.dtype), a.rows, 1, &values));
    tr_zero_upper_triangle(a);
    TR_TRY(expect_finite(a));
    TR_TRY(tr_hermitian_spectrum(&job->work, a, values, job->options->with_vectors));
    tr_copy_matrix(job->out[0], tr_transposed(values));
    if (job->options->with_vectors) tr_copy_matrix(job->out[1], a);
    return NULL;
}

static void give_vector(tr_matrix to, tr_matrix vectors, int64_t column, double complex value) {
    const int side = vectors.dtype == TR_COMPLEX128 ? 0 : (cimag(value) > 0) - (cimag(value) < 0);
    for (int64_t row = 0; row < to.rows; row++) {
        const double complex own = tr_entry(vectors, row, column),
                             other = tr_entry(vectors, row, column + side);
        tr_set_entry(to, row, 0, side == 0 ? own : side > 0 ? own + other * I : other - own * I);
    }
}

/* As in TensorFlow, a complex matrix's values ascend by modulus, and a real one's stay as they are found. */
static tr_status *eig(tr_matrix_job *job) {
    tr_matrix a, values, vectors = {0};
    TR_TRY(expect_finite(job->in[0]));
    TR_TRY(tr_work_copy(&job->work, job->in[0].dtype, job->in[0], &a));
    TR_TRY(tr_work_matrix(&job->work, TR_COMPLEX128, a.rows, 1, &values));
    if (job->options->with_vectors) TR_TRY(tr_work_matrix(&job->work, a.dtype, a.rows, a.rows, &vectors));
    TR_TRY(tr_lapack_eig(&job->work, a, values, vectors));
    TR_TRY(expect_finite(values));
    const int64_t sorted = a.dtype == TR_COMPLEX128 ? a.rows : 0;
    double *sizes = a.data;
    for (int64_t i = 0; i < sorted; i++) sizes[i] = cabs(tr_entry(values, i, 0));
    for (int64_t i = 0; i < a.rows; i++) {
        int64_t place = sorted ? 0 : i;
        for (int64_t k = 0; k < sorted; k++) place += sizes[k] < sizes[i] || (sizes[k] == sizes[i] && k < i);
        tr_set_entry(job->out[0], 0, place, tr_entry(values, i, 0));
        if (vectors.data)
            give_vector(tr_submatrix(job->out[1], 0, place, a.rows, 1), vectors, i, tr_entry(values, i, 0));
    }
    return NULL;
}

static const tr_op ops[] = {
    {"Qr", "input: T", "q: T; r: T", "full_matrices: bool = false; " TR_MATRIX_TYPES,
     TR_MATRIX_OP(qr_shape, 1, qr)},
    {"Svd", "input: T", "s: T; u: T; v: T",
     "compute_uv: bool = true; full_matrices: bool = false; " TR_MATRIX_TYPES,
     TR_MATRIX_OP(svd_shape, 1, svd)},
    {"SelfAdjointEigV2", "input: T", "e: T; v: T", "compute_v: bool = true; " TR_MATRIX_TYPES,
     TR_MATRIX_OP(eig_shape, 1, hermitian_eig)},
    {"Eig", "input: T", "e: Tout; v: Tout",
     "compute_v: bool = true; T: {float, double, complex64, complex128}; Tout: {complex64, complex128}",
     TR_MATRIX_OP(eig_shape, 1, eig)},
};
TR_REGISTER_OPS(ops);
