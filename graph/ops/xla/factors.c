/* Factorisations in LAPACK's packed forms, which JAX's programs go on from. */
#include "graph/ops/linalg/batch.h"
#include "graph/ops/linalg/triangular.h"

/* The factors in one matrix, and a number for each step of the elimination. */
static tr_status *packed_shape(tr_shapes *shapes) {
    tr_matrix_shape a;
    TR_TRY(tr_split_matrices(shapes->in[0], "input", &a));
    shapes->out[0] = *shapes->in[0];
    shapes->out[1] = tr_batch_of_vectors(&a.batch, tr_min(a.rows, a.columns));
    return NULL;
}

/* Pivots count from 1. A singular matrix is no failure. */
static tr_status *packed_lu(tr_matrix_job *job) {
    tr_matrix a;
    int *pivots = job->out[1].data;
    TR_TRY(tr_work_copy(&job->work, job->in[0].dtype, job->in[0], &a));
    TR_TRY(a.rows == a.columns ? tr_factor_lu(&job->work, a, pivots) : tr_lapack_lu(a, pivots));
    for (int64_t i = 0; i < job->out[1].columns; i++) pivots[i]++;
    tr_copy_matrix(job->out[0], a);
    return NULL;
}

static tr_status *reflectors(tr_matrix_job *job) {
    tr_matrix a;
    TR_TRY(tr_work_copy(&job->work, job->in[0].dtype, job->in[0], &a));
    TR_TRY(tr_lapack_find_reflectors(&job->work, a, job->out[1].data));
    tr_copy_matrix(job->out[0], a);
    return NULL;
}

/* The scales come as matrices of one row. */
static tr_status *product_shape(tr_shapes *shapes) {
    tr_matrix_shape a, scales;
    TR_TRY(tr_split_matrices(shapes->in[0], "input", &a));
    TR_TRY(tr_split_matrices(shapes->in[1], "scales", &scales));
    TR_TRY(tr_merge_size(&scales.rows, 1, "the rows of scales and 1"));
    TR_TRY(tr_shape_merge(&a.batch, &scales.batch, &a.batch));
    if (a.rows >= 0 && a.columns >= 0 && (a.rows < a.columns || scales.columns > a.columns))
        return tr_invalid("there must be no more reflectors than columns, and no more of those than rows");
    shapes->out[0] = tr_batch_of_matrices(&a.batch, a.rows, a.columns);
    return NULL;
}

static tr_status *reflector_product(tr_matrix_job *job) {
    tr_matrix q;
    TR_TRY(tr_work_copy(&job->work, job->in[0].dtype, job->in[0], &q));
    TR_TRY(tr_lapack_multiply_reflectors(&job->work, q, job->in[1].data, job->in[1].columns));
    tr_copy_matrix(job->out[0], q);
    return NULL;
}

static tr_status *schur_shape(tr_shapes *shapes) {
    TR_TRY(tr_shape_of_squares(shapes));
    shapes->out[1] = shapes->out[0];
    return NULL;
}

static tr_status *schur(tr_matrix_job *job) {
    tr_matrix form, vectors;
    if (!tr_matrix_is_finite(job->in[0])) return tr_invalid("a matrix that is not finite has no Schur form");
    TR_TRY(tr_work_copy(&job->work, TR_COMPLEX128, job->in[0], &form));
    TR_TRY(tr_work_matrix(&job->work, form.dtype, form.rows, form.rows, &vectors));
    TR_TRY(tr_lapack_schur(&job->work, form, vectors));
    tr_copy_matrix(job->out[0], form);
    tr_copy_matrix(job->out[1], vectors);
    return NULL;
}

static const tr_op ops[] = {
    {"_XlaSchur", "input: T", "form: T; vectors: T", "T: {complex64, complex128}",
     TR_MATRIX_OP(schur_shape, 1, schur)},
    {"_XlaLu", "input: T", "lu: T; pivots: int32", TR_MATRIX_TYPES, TR_MATRIX_OP(packed_shape, 1, packed_lu)},
    {"_XlaReflectors", "input: T", "packed: T; scales: T", TR_MATRIX_TYPES,
     TR_MATRIX_OP(packed_shape, 1, reflectors)},
    {"_XlaReflectorProduct", "packed: T; scales: T", "q: T", TR_MATRIX_TYPES,
     TR_MATRIX_OP(product_shape, 2, reflector_product)},
};
TR_REGISTER_OPS(ops);
