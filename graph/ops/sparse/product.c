/* The product of a sparse matrix and a dense one. */
#include "graph/math/isa.h"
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
    const bool has_floats = adjoint->dtype == TR_FLOAT;
    if (has_floats && adjoint->count)
        tr_transpose_32((*matrix)->data, columns, adjoint->data, rows, rows, columns);
    for (int64_t i = 0; !has_floats && i < adjoint->count; i++) {
        void *element = tr_tensor_at(adjoint, i % columns * rows + i / columns);
        memcpy(element, tr_tensor_at(*matrix, i), tr_dtype_size(adjoint->dtype));
        if (adjoint->dtype == TR_COMPLEX128) *(double complex *)element = conj(*(double complex *)element);
    }
    *matrix = adjoint;
    return NULL;
}

/* The entries row by row, each row's in their given order, so that rows can be summed side by side. */
typedef struct {
    int64_t *ends, *offsets; /* of each row's entries; and for each entry, of its row of b */
    tr_tensor *values;
    const tr_tensor *b;
    tr_tensor *out;
} compressed;

static tr_status *compress(tr_call *call, const tr_sparse *a, const tr_tensor *values, compressed *out) {
    const bool adjoint = ((const product *)call->params)->adjoint_a;
    const int64_t rows = out->out->shape.dims[0], width = out->out->shape.dims[1];
    TR_TRY(tr_scratch_zeros(call, rows + 1, sizeof(int64_t), &out->ends));
    TR_TRY(tr_scratch(call, a->count, sizeof(int64_t), &out->offsets));
    TR_TRY(tr_temporary(call, values->dtype, &TR_SHAPE(a->count), &out->values));
    for (int64_t i = 0; i < a->count; i++) out->ends[tr_sparse_index(a, i)[adjoint] + 1]++;
    for (int64_t row = 0; row < rows; row++) out->ends[row + 1] += out->ends[row];
    for (int64_t i = 0; i < a->count; i++) {
        const int64_t *index = tr_sparse_index(a, i), place = out->ends[index[adjoint]]++;
        out->offsets[place] = index[!adjoint] * width;
        if (values->dtype == TR_FLOAT)
            ((float *)out->values->data)[place] = ((const float *)values->data)[i];
        else
            tr_copy_elements(values->dtype, tr_tensor_at(out->values, place), tr_tensor_at(values, i), 1);
    }
    return NULL;
}

static void sum_rows(void *context, int64_t begin, int64_t end) {
    const compressed *self = context;
    const tr_dtype dtype = self->out->dtype;
    const int64_t width = self->out->shape.dims[1];
    for (int64_t row = begin; row < end; row++) {
        const int64_t first = row ? self->ends[row - 1] : 0;
        void *sums = tr_tensor_at(self->out, row * width);
        if (dtype == TR_FLOAT) {
            tr_isa_in_use->rows->weigh_rows(tr_tensor_at(self->values, first), self->offsets + first,
                                            self->ends[row] - first, self->b->data, sums, width);
            continue;
        }
        tr_zero_elements(dtype, sums, width);
        for (int64_t i = first; i < self->ends[row]; i++)
            tr_sparse_add_scaled(dtype, sums, tr_tensor_at(self->values, i),
                                 tr_tensor_at(self->b, self->offsets[i]), width);
    }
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

    if (out->count == 0) return NULL;
    compressed rows = {.b = b, .out = out};
    TR_TRY(compress(call, &a, values, &rows));
    tr_parallel_for(call->team, out->shape.dims[0],
                    (a.count / out->shape.dims[0] + 1) * (out->shape.dims[1] / 4 + 4), sum_rows, &rows);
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
