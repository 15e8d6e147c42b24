/* Linear systems, and the ops that come down to a triangular factorisation. */
#include "graph/ops/linalg/batch.h"
#include "graph/ops/linalg/triangular.h"

#include <math.h>

static const tr_triangle lower = {.is_lower = true}, unit_lower = {true, true}, upper = {.is_lower = false};

static tr_status *cholesky(tr_matrix_job *job) {
    const tr_matrix factor = job->out[0];
    bool is_definite = false;
    tr_copy_matrix(factor, job->in[0]);
    TR_TRY(tr_factor_cholesky(&job->work, factor, &is_definite));
    if (!is_definite) tr_fill_matrix(factor, NAN);
    tr_zero_upper_triangle(factor);
    return NULL;
}

typedef struct {
    tr_matrix factors;
    int *pivots;
} lu;

/* Of input 0, or of its adjoint. */
static tr_status *factor(tr_matrix_job *job, lu *out) {
    const tr_matrix a = job->options->adjoint ? tr_transposed(job->in[0]) : job->in[0];
    tr_matrix pivots;
    TR_TRY(tr_work_copy(&job->work, a.dtype, a, &out->factors));
    TR_TRY(tr_work_matrix(&job->work, TR_INT32, a.rows, 1, &pivots));
    if (job->options->adjoint) tr_conjugate(out->factors);
    out->pivots = pivots.data;
    return a.rows ? tr_factor_lu(&job->work, out->factors, out->pivots) : NULL;
}

static tr_status *factor_regular(tr_matrix_job *job, lu *out) {
    TR_TRY(factor(job, out));
    for (int64_t i = 0; i < out->factors.rows; i++) {
        const double complex pivot = tr_entry(out->factors, i, i);
        if (pivot == 0 || isnan(creal(pivot))) return tr_invalid("the matrix is not invertible");
    }
    return NULL;
}

static tr_status *lu_shape(tr_shapes *shapes) {
    TR_TRY(tr_shape_of_squares(shapes));
    shapes->out[1] = shapes->out[0];
    shapes->out[1].rank--;
    return NULL;
}

static tr_status *packed_lu(tr_matrix_job *job) {
    lu a;
    tr_matrix order;
    TR_TRY(factor_regular(job, &a));
    tr_copy_matrix(job->out[0], a.factors);
    TR_TRY(tr_work_matrix(&job->work, TR_DOUBLE, a.factors.rows, 1, &order));
    for (int64_t i = 0; i < order.rows; i++) tr_set_entry(order, i, 0, (double)i);
    tr_exchange_rows(order, a.pivots, order.rows);
    tr_convert(job->out[1].dtype, job->out[1].data, TR_DOUBLE, order.data, order.rows);
    return NULL;
}

static tr_status *determinant_shape(tr_shapes *shapes) {
    tr_matrix_shape input;
    TR_TRY(tr_split_squares(shapes->in[0], "input", &input));
    for (int i = 0; i < shapes->output_count; i++) shapes->out[i] = input.batch;
    return NULL;
}

/* sign * size * 2^exponent, which cannot overflow. */
typedef struct {
    double complex sign;
    double size;
    int exponent;
} scaled_number;

static tr_status *find_determinant(tr_matrix_job *job, scaled_number *out) {
    lu a;
    TR_TRY(factor(job, &a));
    *out = (scaled_number){1, 1, 0};
    for (int i = 0; i < a.factors.rows; i++) {
        const double complex pivot = tr_entry(a.factors, i, i);
        const double size = cimag(pivot) == 0 ? fabs(creal(pivot)) : cabs(pivot);
        int exponent = 0;
        if (cimag(pivot) != 0) out->sign *= pivot / size;
        if ((cimag(pivot) == 0 && creal(pivot) < 0) != (a.pivots[i] != i)) out->sign = -out->sign;
        out->size = frexp(out->size * size, &exponent);
        out->exponent += exponent;
    }
    if (!(out->size > 0)) out->sign = out->size;
    return NULL;
}

static tr_status *determinant(tr_matrix_job *job) {
    scaled_number value;
    TR_TRY(find_determinant(job, &value));
    tr_set_entry(job->out[0], 0, 0, value.sign * ldexp(value.size, value.exponent));
    return NULL;
}

static tr_status *log_determinant(tr_matrix_job *job) {
    scaled_number value;
    TR_TRY(find_determinant(job, &value));
    tr_set_entry(job->out[0], 0, 0, value.sign);
    tr_set_entry(job->out[1], 0, 0, log(2 * value.size) + (value.exponent - 1) * M_LN2);
    return NULL;
}

/* Output 0 holds the right-hand sides. */
static tr_status *solve_in_place(tr_matrix_job *job) {
    lu a;
    TR_TRY(factor_regular(job, &a));
    tr_exchange_rows(job->out[0], a.pivots, a.factors.rows);
    TR_TRY(tr_solve_triangular(&job->work, a.factors, unit_lower, job->out[0]));
    return tr_solve_triangular(&job->work, a.factors, upper, job->out[0]);
}

static tr_status *inverse(tr_matrix_job *job) {
    tr_set_identity(job->out[0]);
    return solve_in_place(job);
}

static tr_status *solve(tr_matrix_job *job) {
    tr_copy_matrix(job->out[0], job->in[1]);
    return solve_in_place(job);
}

static tr_status *solve_triangular(tr_matrix_job *job) {
    const bool adjoint = job->options->adjoint;
    const tr_matrix x = job->out[0];
    tr_copy_matrix(x, job->in[1]);
    if (adjoint) tr_conjugate(x);
    TR_TRY(tr_solve_triangular(&job->work, adjoint ? tr_transposed(job->in[0]) : job->in[0],
                               job->options->lower != adjoint ? lower : upper, x));
    if (adjoint) tr_conjugate(x);
    return NULL;
}

/* Turned upside down, the bands are those of the transpose as LAPACK stores them. */
static tr_status *solve_banded(tr_matrix_job *job) {
    const tr_matrix given = job->in[0];
    tr_matrix bands, x;
    bool is_regular = false;
    TR_TRY(tr_work_matrix(&job->work, given.dtype, given.rows, given.columns, &bands));
    for (int64_t i = 0; i < given.rows; i++)
        tr_copy_matrix(tr_matrix_row(bands, given.rows - 1 - i), tr_matrix_row(given, i));
    if (job->options->adjoint) tr_conjugate(bands);
    TR_TRY(tr_work_copy(&job->work, given.dtype, job->in[1], &x));
    TR_TRY(tr_lapack_solve_banded(bands, !job->options->lower, !job->options->adjoint, x, &is_regular));
    tr_copy_matrix(job->out[0], x);
    return is_regular ? NULL : tr_invalid("the matrix is not invertible");
}

/* Replaces b with the x of (left right + l2) x = b, where one factor is the other's adjoint. */
static tr_status *solve_normal(tr_workspace *work, tr_matrix left, tr_matrix right, double l2, tr_matrix b) {
    tr_matrix gram;
    bool is_definite = false;
    TR_TRY(tr_work_matrix(work, b.dtype, b.rows, b.rows, &gram));
    TR_TRY(tr_multiply_matrices(work->team, gram, left, right));
    for (int64_t i = 0; i < b.rows && l2 > 0; i++) tr_set_entry(gram, i, i, tr_entry(gram, i, i) + l2);
    TR_TRY(tr_factor_cholesky(work, gram, &is_definite));
    if (!is_definite)
        return tr_invalid("the matrix lacks full rank: set fast=false, or a larger l2_regularizer");
    TR_TRY(tr_solve_triangular(work, gram, lower, b));
    tr_conjugate(gram);
    return tr_solve_triangular(work, tr_transposed(gram), upper, b);
}

static tr_status *fast_least_squares(tr_matrix_job *job) {
    const tr_matrix a = job->in[0], x = job->out[0];
    const double l2 = creal(tr_entry(job->in[2], 0, 0));
    tr_matrix adjoint, b;
    TR_TRY(tr_work_copy(&job->work, a.dtype, tr_transposed(a), &adjoint));
    tr_conjugate(adjoint);
    if (a.rows >= a.columns) {
        TR_TRY(tr_multiply_matrices(job->work.team, x, adjoint, job->in[1]));
        return solve_normal(&job->work, adjoint, a, l2, x);
    }
    TR_TRY(tr_work_copy(&job->work, a.dtype, job->in[1], &b));
    TR_TRY(solve_normal(&job->work, a, adjoint, l2, b));
    return tr_multiply_matrices(job->work.team, x, adjoint, b);
}

static tr_status *least_squares(tr_matrix_job *job) {
    const tr_matrix given = job->in[0], x = job->out[0];
    if (!(creal(tr_entry(job->in[2], 0, 0)) >= 0)) return tr_invalid("l2_regularizer is negative");
    if (given.rows > 0 && job->options->fast) return fast_least_squares(job);
    if (given.rows == 0 || !tr_matrix_is_finite(given) || !tr_matrix_is_finite(job->in[1])) {
        tr_fill_matrix(x, given.rows ? NAN : 0);
        return NULL;
    }
    tr_matrix a, b;
    TR_TRY(tr_work_copy(&job->work, x.dtype, given, &a));
    TR_TRY(tr_work_matrix(&job->work, x.dtype, tr_max(a.rows, a.columns), x.columns, &b));
    tr_copy_matrix(tr_submatrix(b, 0, 0, a.rows, x.columns), job->in[1]);
    TR_TRY(tr_lapack_least_squares(&job->work, a, b));
    tr_copy_matrix(x, tr_submatrix(b, 0, 0, x.rows, x.columns));
    return NULL;
}

/* An op's `variant`. */
enum {
    SQUARE,
    TRIANGULAR, /* this and the next broadcast their batches */
    BANDED,
    RECTANGULAR,
};

static tr_status *system_shape(tr_shapes *shapes) {
    const int form = shapes->node->op->variant;
    tr_matrix_shape a, b;
    TR_TRY((form <= TRIANGULAR ? tr_split_squares : tr_split_matrices)(shapes->in[0], "matrix", &a));
    TR_TRY(tr_split_matrices(shapes->in[1], "rhs", &b));
    TR_TRY(tr_merge_size(form == BANDED ? &a.columns : &a.rows, b.rows, "the sizes of matrix and rhs"));
    if (form == BANDED && (a.rows == 0 || (a.columns >= 0 && a.rows > a.columns)))
        return tr_invalid("a matrix of size %" PRId64 " cannot have %" PRId64 " bands", a.columns, a.rows);
    if (form == RECTANGULAR) TR_TRY(tr_expect_rank(shapes->in[2], 0, "l2_regularizer"));
    const bool broadcasts = form == TRIANGULAR || form == BANDED;
    TR_TRY(tr_status_wrap((broadcasts ? tr_shape_broadcast : tr_shape_merge)(&a.batch, &b.batch, &a.batch),
                          "the batches of matrix and rhs"));
    shapes->out[0] = tr_batch_of_matrices(&a.batch, form <= TRIANGULAR ? a.rows : a.columns, b.columns);
    return NULL;
}

#define SYSTEM "matrix: T; rhs: T"
#define ADJOINT "adjoint: bool = false; "

static const tr_op ops[] = {
    {"Cholesky", "input: T", "output: T", TR_MATRIX_TYPES, TR_MATRIX_OP(tr_shape_of_squares, 1, cholesky)},
    {"Lu", "input: T", "lu: T; p: output_idx_type",
     TR_MATRIX_TYPES "; output_idx_type: {int32, int64} = int32", TR_MATRIX_OP(lu_shape, 1, packed_lu)},
    {"MatrixDeterminant", "input: T", "output: T", TR_MATRIX_TYPES,
     TR_MATRIX_OP(determinant_shape, 1, determinant)},
    {"LogMatrixDeterminant", "input: T", "sign: T; log_abs_determinant: T", TR_MATRIX_TYPES,
     TR_MATRIX_OP(determinant_shape, 1, log_determinant)},
    {"MatrixInverse", "input: T", "output: T", ADJOINT TR_MATRIX_TYPES,
     TR_MATRIX_OP(tr_shape_of_squares, 1, inverse)},
    {"MatrixSolve", SYSTEM, "output: T", ADJOINT TR_MATRIX_TYPES, .variant = SQUARE,
     TR_MATRIX_OP(system_shape, 2, solve)},
    {"MatrixTriangularSolve", SYSTEM, "output: T",
     "lower: bool = true; " ADJOINT "T: {half, bfloat16, float, double, complex64, complex128}",
     .variant = TRIANGULAR, TR_MATRIX_OP(system_shape, 2, solve_triangular)},
    {"BandedTriangularSolve", SYSTEM, "output: T", "lower: bool = true; " ADJOINT TR_MATRIX_TYPES,
     .variant = BANDED, TR_MATRIX_OP(system_shape, 2, solve_banded)},
    {"MatrixSolveLs", SYSTEM "; l2_regularizer: double", "output: T", TR_MATRIX_TYPES "; fast: bool = true",
     .variant = RECTANGULAR, TR_MATRIX_OP(system_shape, 2, least_squares)},
};
TR_REGISTER_OPS(ops);
