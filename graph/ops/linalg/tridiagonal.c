/* Products and systems with a tridiagonal matrix. Each diagonal has an entry for every row, so the upper
 * one's last and the lower one's first are unused. */
#include "graph/ops/linalg/batch.h"
#include "graph/ops/linalg/lapack.h"

#include <float.h>
#include <math.h>

enum {
    UPPER,
    MAIN,
    LOWER,
    DIAGONALS
};

/* The last input holds the right-hand sides, and the others share the diagonals among them. */
static tr_status *tridiagonal_shape(tr_shapes *shapes) {
    const int last = shapes->input_count - 1;
    tr_matrix_shape rhs, diagonals;
    TR_TRY(tr_split_matrices(shapes->in[last], "rhs", &rhs));
    for (int i = 0; i < last; i++) {
        TR_TRY(tr_split_matrices(shapes->in[i], "the diagonals", &diagonals));
        TR_TRY(tr_merge_size(&diagonals.rows, DIAGONALS / last, "the diagonals given and needed"));
        TR_TRY(tr_merge_size(&rhs.rows, diagonals.columns, "the sizes of rhs and the diagonals"));
        TR_TRY(tr_status_wrap(tr_shape_merge(&rhs.batch, &diagonals.batch, &rhs.batch), "the batches"));
    }
    shapes->out[0] = tr_batch_of_matrices(&rhs.batch, rhs.rows, rhs.columns);
    return NULL;
}

#define MULTIPLY(type)                                                                                       \
    for (int64_t row = 0; row < x.rows; row++) {                                                             \
        const type *from = tr_matrix_at(x, row, 0), middle = ((const type *)job->in[MAIN].data)[row];        \
        const type lower = ((const type *)job->in[LOWER].data)[row],                                         \
                   upper = ((const type *)job->in[UPPER].data)[row];                                         \
        type *to = tr_matrix_at(job->out[0], row, 0);                                                        \
        for (int64_t i = 0; i < x.columns; i++) to[i] = middle * from[i];                                    \
        for (int64_t i = 0; i < x.columns && row > 0; i++) to[i] += lower * from[i - x.columns];             \
        for (int64_t i = 0; i < x.columns && row < x.rows - 1; i++) to[i] += upper * from[i + x.columns];    \
    }                                                                                                        \
    return NULL

static tr_status *multiply(tr_matrix_job *job) {
    const tr_matrix x = job->in[DIAGONALS];
    switch (x.dtype) {
    case TR_FLOAT: MULTIPLY(float);
    case TR_DOUBLE: MULTIPLY(double);
    default: MULTIPLY(double complex);
    }
}

/* What stands for a pivot of zero: a rounding error of the largest entry. */
static double perturbation(tr_matrix factors) {
    double largest = 0;
    for (int64_t row = 0; row < factors.rows; row++) {
        largest = fmax(largest, cabs(tr_entry(factors, row, MAIN)));
        if (row < factors.rows - 1) largest = fmax(largest, cabs(tr_entry(factors, row, UPPER)));
    }
    return (largest > 0 ? largest : 1) * (factors.dtype == TR_FLOAT ? FLT_EPSILON : DBL_EPSILON);
}

/* It pivots even if it need not. A singular matrix gives NaN. */
static tr_status *solve(tr_matrix_job *job) {
    const tr_matrix given = tr_transposed(job->in[0]);
    tr_matrix factors, pivots, x;
    if (job->options->perturb_singular && !job->options->partial_pivoting)
        return tr_invalid("perturb_singular needs partial_pivoting");
    TR_TRY(tr_work_matrix(&job->work, given.dtype, given.rows, DIAGONALS + 1, &factors));
    TR_TRY(tr_work_matrix(&job->work, TR_INT32, given.rows, 1, &pivots));
    TR_TRY(tr_work_copy(&job->work, given.dtype, job->in[1], &x));
    tr_copy_matrix(tr_submatrix(factors, 0, 0, given.rows, DIAGONALS), given);
    TR_TRY(tr_lapack_factor_tridiagonal(factors, pivots.data));
    const double least = job->options->perturb_singular ? perturbation(factors) : 0;
    for (int64_t row = 0; row < given.rows; row++) {
        if (tr_entry(factors, row, MAIN) != 0) continue;
        if (!job->options->perturb_singular) {
            tr_fill_matrix(job->out[0], NAN);
            return NULL;
        }
        tr_set_entry(factors, row, MAIN, least);
    }
    TR_TRY(tr_lapack_solve_tridiagonal(factors, pivots.data, x));
    tr_copy_matrix(job->out[0], x);
    return NULL;
}

#define TYPES "T: {float, double, complex64, complex128}"

static const tr_op ops[] = {
    {"TridiagonalMatMul", "superdiag: T; maindiag: T; subdiag: T; rhs: T", "output: T", TYPES,
     TR_MATRIX_OP(tridiagonal_shape, 4, multiply)},
    {"TridiagonalSolve", "diagonals: T; rhs: T", "output: T",
     "partial_pivoting: bool = true; perturb_singular: bool = false; " TYPES,
     TR_MATRIX_OP(tridiagonal_shape, 2, solve)},
};
TR_REGISTER_OPS(ops);
