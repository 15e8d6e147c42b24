/* The driver of ops that work on each matrix of a batch, and the parts of their shape rules. */
#pragma once

#include "graph/ops/linalg/matrix.h"
#include "graph/ops/op.h"

/* The attributes of all such ops. Those that an op lacks are false. */
typedef struct {
    bool adjoint, lower, full_matrices, with_vectors, fast, partial_pivoting, perturb_singular;
} tr_matrix_options;

/* One item of the batch. Its matrices are row-major; a vector is one row, and a scalar one entry. */
typedef struct {
    const tr_matrix_options *options;
    tr_matrix in[4], out[3];
    tr_workspace work;
} tr_matrix_job;

/* An op's `detail`. */
typedef struct {
    int matrix_inputs; /* any others are scalars */
    /* Not called if all outputs are empty. Runs on any thread. */
    tr_status *(*compute)(tr_matrix_job *job);
} tr_matrix_op;

tr_status *tr_prepare_matrix_op(const tr_node *node, void *params);
tr_status *tr_run_matrix_op(tr_call *call);

#define TR_MATRIX_OP(rule, input_count, function)                                                            \
    .params_size = sizeof(tr_matrix_options), .prepare = tr_prepare_matrix_op, .shape = (rule),              \
    .run = tr_run_matrix_op, .detail = &(const tr_matrix_op) {                                               \
        (input_count), (function)                                                                            \
    }
#define TR_MATRIX_TYPES "T: {half, float, double, complex64, complex128}"

typedef struct {
    tr_shape batch;
    int64_t rows, columns;
} tr_matrix_shape;

tr_status *tr_split_matrices(const tr_shape *shape, const char *what, tr_matrix_shape *out);
tr_status *tr_split_squares(const tr_shape *shape, const char *what, tr_matrix_shape *out);
/* The shapes of a batch of matrices, and of vectors. */
tr_shape tr_batch_of_matrices(const tr_shape *batch, int64_t rows, int64_t columns);
tr_shape tr_batch_of_vectors(const tr_shape *batch, int64_t size);
/* A rule: input 0 holds square matrices, and output 0 has its shape. */
tr_status *tr_shape_of_squares(tr_shapes *shapes);
