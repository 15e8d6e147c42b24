/* Ops that walk two lists of entries, both in row-major order, and match those at one place. */
#include "graph/ops/math/loops.h"
#include "graph/ops/sparse/sparse.h"

/* ---- Element-wise extremes, in which a missing entry is zero ---- */

static tr_status *extreme_shape(tr_shapes *shapes) {
    int64_t rank = TR_UNKNOWN_SIZE;
    for (int first = 0; first < 6; first += 3)
        TR_TRY(tr_check_sparse_input(shapes, first, &(int64_t){TR_UNKNOWN_SIZE}, &rank));
    shapes->out[0] = TR_SHAPE(TR_UNKNOWN_SIZE, rank);
    shapes->out[1] = TR_SHAPE(TR_UNKNOWN_SIZE);
    return rank ? NULL : tr_invalid("the sparse tensors cannot be scalars");
}

static tr_status *extreme_run(tr_call *call) {
    const tr_dtype dtype = call->in[1]->dtype;
    const tr_inner_loop loop = tr_pick_loop(call->node->op->detail, dtype, dtype);
    if (!loop.binary) return tr_unsupported_type(dtype);
    tr_sparse a, b;
    TR_TRY(tr_sparse_input(call, 0, &a));
    TR_TRY(tr_sparse_input(call, 3, &b));
    TR_TRY(tr_shape_merge(&a.shape, &b.shape, &a.shape));
    int64_t count = 0;
    for (int64_t i = 0, j = 0; i < a.count || j < b.count; count++) {
        const int order = tr_sparse_merge_order(&a, i, &b, j);
        i += order <= 0;
        j += order >= 0;
    }
    tr_sparse left = {count, a.shape}, right = left;
    TR_TRY(tr_make_output(call, 0, &TR_SHAPE(count, a.shape.rank)));
    TR_TRY(tr_tensor_zeros(dtype, &TR_SHAPE(count), &call->out[1]));
    TR_TRY(tr_tensor_zeros(dtype, &TR_SHAPE(count), &right.values));
    tr_hold(call, right.values);
    left.indices = right.indices = call->out[0]->data;
    left.values = call->out[1];
    for (int64_t i = 0, j = 0, made = 0; made < count; made++) {
        const int order = tr_sparse_merge_order(&a, i, &b, j);
        if (order <= 0) tr_sparse_copy_entry(&left, made, &a, i++);
        if (order >= 0) tr_sparse_copy_entry(&right, made, &b, j++);
    }
    tr_accumulate(&loop, left.values->data, right.values->data, count);
    return NULL;
}

/* ---- Gradients. Input 0 has one for each result, whose indices are input 3. ---- */

static tr_status *gradient_shape(tr_shapes *shapes) {
    int64_t count = TR_UNKNOWN_SIZE, rank = TR_UNKNOWN_SIZE;
    TR_TRY(tr_expect_rank(shapes->in[0], 1, "backprop_val_grad"));
    for (int i = 1; i <= 3; i++) {
        const bool is_start = i == 2 && shapes->output_count == 1;
        TR_TRY(tr_expect_rank(shapes->in[i], is_start ? 1 : 2, is_start ? "input_start" : "the indices"));
        TR_TRY(tr_merge_size(&rank, tr_size_at(shapes->in[i], -1), "the ranks of the sparse tensors"));
    }
    for (int i = 0; i < shapes->output_count; i++)
        shapes->out[i] = TR_SHAPE(tr_size_at(shapes->in[1 + i], 0));
    count = tr_size_at(shapes->in[0], 0);
    return tr_merge_size(&count, tr_size_at(shapes->in[3], 0), "the counts of gradients and of results");
}

static const int64_t *index_of(const tr_tensor *indices, int64_t entry) {
    return tr_tensor_at(indices, entry * indices->shape.dims[1]);
}

/* An entry whose sum was dropped gets zero. */
static tr_status *add_gradient_run(tr_call *call) {
    const tr_tensor *gradients = call->in[0], *sums = call->in[3];
    const int rank = (int)tr_min(sums->shape.dims[1], TR_MAX_RANK);
    for (int side = 0; side < 2; side++) {
        tr_tensor *out = call->out[side];
        tr_zero_elements(out->dtype, out->data, out->count);
        for (int64_t i = 0, j = 0; i < out->count && j < gradients->count;) {
            const int order = tr_compare_indices(index_of(call->in[1 + side], i), index_of(sums, j), rank);
            if (!order) tr_copy_elements(out->dtype, tr_tensor_at(out, i), tr_tensor_at(gradients, j), 1);
            i += order <= 0;
            j += order >= 0;
        }
    }
    return NULL;
}

static bool is_shifted(const int64_t *whole, const int64_t *part, const tr_tensor *start) {
    for (int64_t axis = 0; axis < start->count; axis++)
        if ((uint64_t)whole[axis] != (uint64_t)part[axis] + (uint64_t)tr_int_at(start, axis)) return false;
    return true;
}

static tr_status *slice_gradient_run(tr_call *call) {
    const tr_tensor *gradients = call->in[0];
    tr_tensor *out = call->out[0];
    int64_t used = 0;
    tr_zero_elements(out->dtype, out->data, out->count);
    for (int64_t i = 0; i < out->count && used < gradients->count; i++)
        if (is_shifted(index_of(call->in[1], i), index_of(call->in[3], used), call->in[2]))
            tr_copy_elements(out->dtype, tr_tensor_at(out, i), tr_tensor_at(gradients, used++), 1);
    if (used == gradients->count) return NULL;
    return tr_error(TR_INTERNAL, "entry %" PRId64 " of the slice is not among the input's", used);
}

#define EXTREME(types, operation)                                                                            \
    "a_indices: int64; a_values: T; a_shape: int64; b_indices: int64; b_values: T; b_shape: int64",          \
        "output_indices: int64; output_values: T", "T: " types, TR_OP_TAKES_ANY_RANK,                        \
        .shape = extreme_shape, .run = extreme_run, .detail = &operation

static const tr_op ops[] = {
    {"SparseSparseMaximum", EXTREME("realnumbertype", tr_maximum)},
    {"SparseSparseMinimum", EXTREME("numbertype", tr_minimum)},
    {"SparseAddGrad", "backprop_val_grad: T; a_indices: int64; b_indices: int64; sum_indices: int64",
     "a_val_grad: T; b_val_grad: T", "T: numbertype", TR_OP_TAKES_ANY_RANK, .shape = gradient_shape,
     .run = add_gradient_run},
    {"SparseSliceGrad",
     "backprop_val_grad: T; input_indices: int64; input_start: int64; output_indices: int64", "val_grad: T",
     "T: numbertype", TR_OP_TAKES_ANY_RANK, .shape = gradient_shape, .run = slice_gradient_run},
};
TR_REGISTER_OPS(ops);
