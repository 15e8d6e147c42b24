/* Products of matrices, and of batches of them. */
#include "graph/ops/linalg/matmul.h"

#include "graph/ops/roles.h"

enum {
    ONE_PAIR,
    EQUAL_BATCHES,
    BROADCAST_BATCHES,
};

static tr_status *matmul_prepare(const tr_node *node, void *params) {
    *(tr_matmul *)params = (tr_matmul){tr_attr_bool(node, "transpose_a") || tr_attr_bool(node, "adj_x"),
                                       tr_attr_bool(node, "transpose_b") || tr_attr_bool(node, "adj_y")};
    return NULL;
}

static tr_shape batch_of(const tr_shape *shape) {
    tr_shape batch = *shape;
    if (batch.rank >= 2) batch.rank -= 2;
    return batch;
}

static tr_status *matmul_shape(tr_shapes *shapes) {
    const tr_matmul *self = shapes->params;
    const tr_shape *a = shapes->in[0], *b = shapes->in[1];
    const int kind = shapes->node->op->variant;
    TR_TRY((kind == ONE_PAIR ? tr_expect_rank : tr_expect_rank_at_least)(a, 2, "the left operand"));
    TR_TRY((kind == ONE_PAIR ? tr_expect_rank : tr_expect_rank_at_least)(b, 2, "the right operand"));
    int64_t depth = tr_size_at(a, self->turn_a ? -2 : -1);
    tr_status *status = tr_merge_size(&depth, tr_size_at(b, self->turn_b ? -1 : -2), "the inner size");
    tr_shape *out = &shapes->out[0];
    const tr_shape a_batch = batch_of(a), b_batch = batch_of(b);
    if (kind == ONE_PAIR)
        out->rank = 0;
    else if (!status)
        status = (kind == EQUAL_BATCHES ? tr_shape_merge : tr_shape_broadcast)(&a_batch, &b_batch, out);
    if (status)
        return tr_status_wrap(status, "multiplying %s by %s", tr_shape_text(a).text, tr_shape_text(b).text);
    TR_TRY(tr_shape_append(out, tr_size_at(a, self->turn_a ? -1 : -2)));
    return tr_shape_append(out, tr_size_at(b, self->turn_b ? -2 : -1));
}

/* The stride along an axis counted from the end, as broadcasting reads it. */
static int64_t stride_at(const tr_region *region, int axis) {
    axis += region->rank;
    return axis < 0 || region->sizes[axis] == 1 ? 0 : region->strides[axis];
}

void tr_add_matmul_loops(const tr_matmul *self, const tr_region *a, const tr_region *b, const tr_region *c,
                         tr_contraction *job) {
    const int a_rows = self->turn_a ? -1 : -2, a_depth = self->turn_a ? -2 : -1;
    const int b_depth = self->turn_b ? -1 : -2, b_columns = self->turn_b ? -2 : -1;
    for (int axis = -c->rank; axis < 0; axis++) {
        const tr_operand_strides strides = {axis == -1 ? 0 : stride_at(a, axis == -2 ? a_rows : axis),
                                            axis == -2 ? 0 : stride_at(b, axis == -1 ? b_columns : axis),
                                            stride_at(c, axis)};
        tr_add_loop(&job->kept, c->sizes[c->rank + axis], strides);
    }
    tr_add_loop(&job->summed, a->sizes[a->rank + a_depth],
                (tr_operand_strides){stride_at(a, a_depth), stride_at(b, b_depth), 0});
}

static tr_status *batch_matmul_run(tr_call *call) {
    const tr_matmul *self = call->params;
    const bool adjoint = call->node->op->variant != ONE_PAIR;
    tr_contraction job = {.a = call->in[0],
                          .b = call->in[1],
                          .conjugate_a = adjoint && self->turn_a,
                          .conjugate_b = adjoint && self->turn_b};
    tr_region a, b, c;
    tr_region_of(&job.a->shape, &a);
    tr_region_of(&job.b->shape, &b);
    tr_region_of(&call->out[0]->shape, &c);
    tr_add_matmul_loops(self, &a, &b, &c, &job);
    return tr_contract(call, &job, call->out[0]);
}

/* The common case goes straight to the product, as small ones are many. */
static tr_status *matmul_run(tr_call *call) {
    const tr_matmul *self = call->params;
    const tr_tensor *a = call->in[0], *b = call->in[1];
    const int64_t *a_dims = a->shape.dims, *b_dims = b->shape.dims;
    if (a->shape.rank != 2 || b->shape.rank != 2 || a_dims[!self->turn_a] != b_dims[self->turn_b]) {
        tr_shape unused;
        TR_TRY(tr_call_shapes(call, &unused));
    }
    const int64_t rows = a_dims[self->turn_a], columns = b_dims[!self->turn_b];
    TR_TRY(tr_make_output(call, 0, &TR_SHAPE(rows, columns)));
    if (a->dtype != TR_FLOAT || b->dtype != TR_FLOAT || columns == 1) return batch_matmul_run(call);
    const tr_product product = {.rows = rows,
                                .columns = columns,
                                .depth = b_dims[self->turn_b],
                                .a = a->data,
                                .a_stride = self->turn_a ? 1 : a_dims[1],
                                .a_step = self->turn_a ? a_dims[1] : 1,
                                .b = b->data,
                                .b_stride = self->turn_b ? b_dims[1] : 1,
                                .b_step = self->turn_b ? 1 : b_dims[1],
                                .c = call->out[0]->data,
                                .c_stride = columns};
    return tr_multiply_f32(call->team, &product);
}

#define INEXACT "bfloat16, half, float, double, complex64, complex128"
#define TRANSPOSES "transpose_a: bool = false; transpose_b: bool = false; "
#define ADJOINTS "; adj_x: bool = false; adj_y: bool = false; grad_x: bool = false; grad_y: bool = false"
#define PRODUCT(kind)                                                                                        \
    .flags = TR_OP_TAKES_ANY_RANK | TR_OP_MULTIPLIES | ((kind) == ONE_PAIR ? TR_OP_CHECKS_ITSELF : 0),       \
    .role = (kind) == ONE_PAIR ? TR_ROLE_MATRIX_PRODUCT : TR_ROLE_BATCH_PRODUCT, .variant = (kind),          \
    .params_size = sizeof(tr_matmul), .prepare = matmul_prepare, .shape = matmul_shape,                      \
    .run = (kind) == ONE_PAIR ? matmul_run : batch_matmul_run

static const tr_op ops[] = {
    {"MatMul", "a: T; b: T", "product: T",
     TRANSPOSES "T: {" INEXACT
                ", int32, int64, uint8, uint16, uint32, uint64}; grad_a: bool = false; grad_b: bool = false",
     PRODUCT(ONE_PAIR)},
    {"SparseMatMul", "a: Ta; b: Tb", "product: float",
     TRANSPOSES "a_is_sparse: bool = false; b_is_sparse: bool = false; Ta: {float, bfloat16} = float; Tb: "
                "{float, bfloat16} = float",
     PRODUCT(ONE_PAIR)},
    {"BatchMatMul", "x: T; y: T", "output: T", "T: {" INEXACT ", int32, int64}" ADJOINTS,
     PRODUCT(EQUAL_BATCHES)},
    {"BatchMatMulV2", "x: T; y: T", "output: T",
     "T: {" INEXACT ", int16, int32, int64, uint8, uint16, uint32, uint64}" ADJOINTS,
     PRODUCT(BROADCAST_BATCHES)},
    {"BatchMatMulV3", "x: Ta; y: Tb", "output: Tout",
     "Ta: {" INEXACT ", uint8, int8, int16, int32, int64}; Tb: {" INEXACT
     ", uint8, int8, int16, int32, int64}; "
     "Tout: {" INEXACT ", int16, int32, int64}" ADJOINTS,
     PRODUCT(BROADCAST_BATCHES)},
};
TR_REGISTER_OPS(ops);
