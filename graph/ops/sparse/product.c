/* The product of a sparse matrix and a dense one. */
#include "graph/ops/sparse/numbers.h"
#include "graph/ops/sparse/sparse.h"

#include <complex.h>

typedef struct {
    bool adjoint_a, adjoint_b;
} product;

static tr_status *product_prepare(const tr_node *node, void *params) {
    *(product *)params = (product){tr_attr_bool(node, "adjoint_a"), tr_attr_bool(node, "adjoint_b")};
    return NULL;
}

static tr_status *product_shape(tr_shapes *shapes) {
    const product *self = shapes->params;
    int64_t count = TR_UNKNOWN_SIZE, rank = 2, depth = tr_size_at(shapes->in[3], self->adjoint_b);
    tr_shape a;
    TR_TRY(tr_check_sparse_input(shapes, 0, &count, &rank));
    TR_TRY(tr_input_as_shape(shapes, 2, &a));
    TR_TRY(tr_expect_rank(shapes->in[3], 2, "b"));
    TR_TRY(tr_merge_size(&depth, tr_size_at(&a, !self->adjoint_a), "the inner sizes"));
    shapes->out[0] = TR_SHAPE(tr_size_at(&a, self->adjoint_a), tr_size_at(shapes->in[3], !self->adjoint_b));
    return NULL;
}

/* Replaces a matrix with a temporary that is its conjugate transpose. */
static tr_status *take_adjoint(tr_call *call, int64_t rows, int64_t columns, const tr_tensor **matrix) {
    tr_tensor *adjoint = NULL;
    TR_TRY(tr_temporary(call, (*matrix)->dtype, &TR_SHAPE(columns, rows), &adjoint));
    for (int64_t i = 0; i < adjoint->count; i++) {
        void *element = tr_tensor_at(adjoint, i % columns * rows + i / columns);
        memcpy(element, tr_tensor_at(*matrix, i), tr_dtype_size(adjoint->dtype));
        if (adjoint->dtype == TR_COMPLEX128) *(double complex *)element = conj(*(double complex *)element);
    }
    *matrix = adjoint;
    return NULL;
}

static tr_status *product_run(tr_call *call) {
    const product *self = call->params;
    const tr_tensor *values = call->in[1], *b = call->in[3];
    tr_tensor *out = call->out[0];
    tr_sparse a;
    TR_TRY(tr_sparse_input(call, 0, &a));
    TR_TRY(tr_sparse_check_bounds(&a));
    if (self->adjoint_a) TR_TRY(take_adjoint(call, 1, a.count, &values));
    if (self->adjoint_b) TR_TRY(take_adjoint(call, b->shape.dims[0], b->shape.dims[1], &b));

    const int64_t width = out->shape.dims[1];
    tr_zero_elements(out->dtype, out->data, out->count);
    for (int64_t i = 0; i < a.count; i++) {
        const int64_t *index = tr_sparse_index(&a, i);
        tr_sparse_add_scaled(out->dtype, tr_tensor_at(out, index[self->adjoint_a] * width),
                             tr_tensor_at(values, i), tr_tensor_at(b, index[!self->adjoint_a] * width),
                             width);
    }
    return NULL;
}

static const tr_op ops[] = {
    {.name = "SparseTensorDenseMatMul",
     .inputs = "a_indices: Tindices; a_values: T; a_shape: int64; b: T",
     .outputs = "product: T",
     .attrs = "T: type; Tindices: {int32, int64} = int64; adjoint_a: bool = false; adjoint_b: bool = false",
     .flags = TR_OP_TAKES_ANY_RANK,
     .params_size = sizeof(product),
     .prepare = product_prepare,
     .shape = product_shape,
     .run = tr_run_sparse_kernel,
     .detail = &(const tr_sparse_kernel){product_run}},
};
TR_REGISTER_OPS(ops);
