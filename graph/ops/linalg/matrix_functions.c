/* Square roots and logarithms of matrices, by way of the Schur form, which is upper triangular. */
#include "graph/ops/linalg/batch.h"
#include "graph/ops/linalg/lapack.h"

#include <float.h>
#include <math.h>

enum {
    MOST_ROOTS = 1100, /* enough to halve the largest float64 down to nothing */
    SERIES_TERMS = 10, /* enough within NEAR of the identity */
};
#define NEAR 0.25

typedef tr_status *triangular_fn(tr_workspace *work, tr_matrix t);

static tr_status *take_root(tr_workspace *work, tr_matrix t) {
    (void)work;
    double complex *const entries = t.data;
    for (int64_t j = 0; j < t.rows; j++) {
        double complex *const column = entries + j * t.across;
        column[j] = csqrt(column[j]);
        for (int64_t i = j - 1; i >= 0; i--) {
            const double complex *const earlier = entries + i * t.across;
            if (column[i] != 0) column[i] /= earlier[i] + column[j];
            for (int64_t k = 0; k < i; k++) column[k] -= earlier[k] * column[i];
        }
    }
    return NULL;
}

static void add_to_diagonal(tr_matrix m, double value) {
    for (int64_t i = 0; i < m.rows; i++) tr_set_entry(m, i, i, tr_entry(m, i, i) + value);
}

static double distance_from_identity(tr_matrix t) {
    double squares = 0;
    for (int64_t j = 0; j < t.rows; j++)
        for (int64_t i = 0; i <= j; i++) squares += pow(cabs(tr_entry(t, i, j) - (i == j)), 2);
    return sqrt(squares);
}

/* Roots bring t near the identity, where log t = 2 atanh z, with z = (t - 1) / (t + 1), converges quickly. */
static tr_status *take_logarithm(tr_workspace *work, tr_matrix t) {
    int roots = 0;
    for (int64_t i = 0; i < t.rows; i++)
        if (tr_entry(t, i, i) == 0) tr_fill_matrix(t, NAN);
    for (; roots < MOST_ROOTS && distance_from_identity(t) > NEAR; roots++) TR_TRY(take_root(work, t));
    tr_matrix z, square, sum;
    TR_TRY(tr_work_copy(work, t.dtype, t, &z));
    TR_TRY(tr_work_matrix(work, t.dtype, t.rows, t.rows, &square));
    TR_TRY(tr_work_matrix(work, t.dtype, t.rows, t.rows, &sum));
    add_to_diagonal(z, -1);
    add_to_diagonal(t, 1);
    TR_TRY(tr_lapack_solve_triangular(t, (tr_triangle){.is_lower = false}, z));
    TR_TRY(tr_multiply_matrices(work->team, square, z, z));
    tr_fill_matrix(t, 0);
    for (int term = SERIES_TERMS - 1; term >= 0; term--) {
        tr_copy_matrix(sum, t);
        add_to_diagonal(sum, ldexp(2, roots) / (2 * term + 1));
        TR_TRY(tr_multiply_matrices(work->team, t, sum, term ? square : z));
    }
    return NULL;
}

/* A real matrix with a negative eigenvalue has no real result. */
static bool is_nearly_real(tr_matrix m) {
    double real = 0, imaginary = 0;
    for (int64_t j = 0; j < m.columns; j++)
        for (int64_t i = 0; i < m.rows; i++) {
            real = fmax(real, fabs(creal(tr_entry(m, i, j))));
            imaginary = fmax(imaginary, fabs(cimag(tr_entry(m, i, j))));
        }
    return imaginary <= real * 16 * sqrt(DBL_EPSILON);
}

static tr_status *apply(tr_matrix_job *job, triangular_fn *function) {
    tr_workspace *work = &job->work;
    tr_matrix t, q, product;
    tr_fill_matrix(job->out[0], NAN);
    if (!tr_matrix_is_finite(job->in[0])) return NULL;
    TR_TRY(tr_work_copy(work, TR_COMPLEX128, job->in[0], &t));
    TR_TRY(tr_work_matrix(work, t.dtype, t.rows, t.rows, &q));
    TR_TRY(tr_work_matrix(work, t.dtype, t.rows, t.rows, &product));
    TR_TRY(tr_lapack_schur(work, t, q));
    TR_TRY(function(work, t));
    TR_TRY(tr_multiply_matrices(work->team, product, q, t));
    tr_conjugate(q);
    TR_TRY(tr_multiply_matrices(work->team, t, product, tr_transposed(q)));
    if (job->out[0].dtype == t.dtype || is_nearly_real(t)) tr_copy_matrix(job->out[0], t);
    return NULL;
}

static tr_status *square_root(tr_matrix_job *job) {
    return apply(job, take_root);
}

static tr_status *logarithm(tr_matrix_job *job) {
    return apply(job, take_logarithm);
}

static const tr_op ops[] = {
    {"MatrixSquareRoot", "input: T", "output: T", TR_MATRIX_TYPES,
     TR_MATRIX_OP(tr_shape_of_squares, 1, square_root)},
    {"MatrixLogarithm", "input: T", "output: T", "T: {complex64, complex128}",
     TR_MATRIX_OP(tr_shape_of_squares, 1, logarithm)},
};
TR_REGISTER_OPS(ops);
