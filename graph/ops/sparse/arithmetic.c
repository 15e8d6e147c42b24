/* Element-wise arithmetic on sparse tensors. */
#include "base/convert.h"
#include "graph/ops/sparse/numbers.h"
#include "graph/ops/sparse/sparse.h"

#include <complex.h>

static tr_status *checked_input(tr_call *call, tr_sparse *out) {
    TR_TRY(tr_sparse_input(call, 0, out));
    return tr_sparse_check_bounds(out);
}

static tr_status *shapes_clash(const tr_shape *a, const tr_shape *b) {
    return tr_invalid("shapes %s and %s do not go together", tr_shape_text(a).text, tr_shape_text(b).text);
}

/* An entry's place in a dense tensor that is broadcast to the sparse one's shape. */
static int64_t broadcast_offset(const tr_sparse *sparse, int64_t entry, const tr_shape *dense) {
    const int64_t *index = tr_sparse_index(sparse, entry) + sparse->shape.rank - dense->rank;
    int64_t offset = 0;
    for (int axis = 0; axis < dense->rank; axis++)
        offset = offset * dense->dims[axis] + (dense->dims[axis] == 1 ? 0 : index[axis]);
    return offset;
}

static tr_status *cwise_shape(tr_shapes *shapes) {
    int64_t count = TR_UNKNOWN_SIZE, rank = TR_UNKNOWN_SIZE;
    TR_TRY(tr_check_sparse_input(shapes, 0, &count, &rank));
    shapes->out[0] = TR_SHAPE(count);
    return NULL;
}

static tr_status *cwise_run(tr_call *call) {
    const tr_sparse_operation operation = (tr_sparse_operation)call->node->op->variant;
    const tr_tensor *dense = call->in[3];
    tr_sparse input;
    tr_shape both;
    TR_TRY(checked_input(call, &input));
    TR_TRY(tr_shape_broadcast(&input.shape, &dense->shape, &both));
    if (!tr_shape_equal(&both, &input.shape)) return shapes_clash(&input.shape, &dense->shape);
    tr_copy_elements(dense->dtype, call->out[0]->data, input.values->data, input.count);
    for (int64_t i = 0; i < input.count; i++) {
        const int64_t at = broadcast_offset(&input, i, &dense->shape);
        if (operation == TR_SPARSE_DIVIDE && dense->dtype == TR_INT64 && tr_int_at(dense, at) == 0)
            return tr_invalid("an integer is divided by zero");
        tr_sparse_combine(operation, call->out[0], i, dense, at);
    }
    return NULL;
}

static tr_status *dense_add_shape(tr_shapes *shapes) {
    shapes->out[0] = *shapes->in[3];
    return NULL;
}

static tr_status *dense_add_run(tr_call *call) {
    tr_tensor *sum = call->out[0];
    tr_sparse input;
    TR_TRY(checked_input(call, &input));
    if (!tr_shape_equal(&input.shape, &sum->shape)) return shapes_clash(&input.shape, &sum->shape);
    tr_copy_elements(sum->dtype, sum->data, call->in[3]->data, sum->count);
    for (int64_t i = 0; i < input.count; i++)
        tr_sparse_combine(TR_SPARSE_ADD, sum, tr_sparse_offset(&input, i), input.values, i);
    return NULL;
}

static tr_status *add_shape(tr_shapes *shapes) {
    int64_t a_count = TR_UNKNOWN_SIZE, b_count = TR_UNKNOWN_SIZE, rank = TR_UNKNOWN_SIZE;
    TR_TRY(tr_check_sparse_input(shapes, 0, &a_count, &rank));
    TR_TRY(tr_check_sparse_input(shapes, 3, &b_count, &rank));
    tr_give_sparse_shapes(shapes->out, TR_UNKNOWN_SIZE, rank);
    return tr_expect_rank(shapes->in[6], 0, "thresh");
}

static double magnitude_at(const tr_tensor *tensor, int64_t index) {
    double complex value = 0;
    tr_convert(TR_COMPLEX128, &value, tensor->dtype, tr_tensor_at(tensor, index), 1);
    return cabs(value);
}

/* Both are in row-major order. Where they meet, a sum below the threshold is dropped. */
static void merge(const tr_sparse *a, const tr_sparse *b, double threshold, tr_sparse *sum) {
    for (int64_t i = 0, j = 0; i < a->count || j < b->count;) {
        const int order = tr_sparse_merge_order(a, i, b, j);
        if (order <= 0)
            tr_sparse_copy_entry(sum, sum->count, a, i++);
        else
            tr_sparse_copy_entry(sum, sum->count, b, j++);
        if (order == 0) tr_sparse_combine(TR_SPARSE_ADD, sum->values, sum->count, b->values, j++);
        sum->count += order != 0 || magnitude_at(sum->values, sum->count) >= threshold;
    }
}

static tr_status *add_run(tr_call *call) {
    tr_dtype wide = TR_NO_DTYPE;
    const tr_tensor *a_values = NULL, *b_values = NULL;
    TR_TRY(tr_sparse_wide_type(call->in[1]->dtype, &wide));
    TR_TRY(tr_input_as(call, 1, wide, &a_values));
    TR_TRY(tr_input_as(call, 4, wide, &b_values));
    tr_sparse a, b, out;
    TR_TRY(tr_sparse_of(call->in[0], a_values, call->in[2], &a));
    TR_TRY(tr_sparse_of(call->in[3], b_values, call->in[5], &b));
    if (!tr_shape_equal(&a.shape, &b.shape)) return shapes_clash(&a.shape, &b.shape);

    tr_sparse sum = {.shape = a.shape};
    TR_TRY(tr_scratch(call, call->in[0]->count + call->in[3]->count, sizeof *sum.indices, &sum.indices));
    TR_TRY(tr_temporary(call, wide, &TR_SHAPE(a.count + b.count), &sum.values));
    merge(&a, &b, tr_double_at(call->in[6], 0), &sum);
    TR_TRY(tr_make_sparse_outputs(call, sum.count, &sum.shape, &out));
    memcpy(out.indices, sum.indices, tr_tensor_bytes(call->out[0]));
    tr_convert(out.values->dtype, out.values->data, wide, sum.values->data, sum.count);
    return NULL;
}

static tr_status *fill_gradient_shape(tr_shapes *shapes) {
    TR_TRY(tr_expect_rank(shapes->in[0], 1, "reverse_index_map"));
    TR_TRY(tr_expect_rank(shapes->in[1], 1, "grad_values"));
    shapes->out[0] = TR_SHAPE(tr_size_at(shapes->in[0], 0));
    shapes->out[1] = TR_SCALAR;
    return NULL;
}

/* The default value gets the gradients of the entries that came from no input. */
static tr_status *fill_gradient_run(tr_call *call) {
    const tr_tensor *gradients = call->in[1];
    bool *from_input = NULL;
    TR_TRY(tr_scratch_zeros(call, gradients->count, sizeof *from_input, &from_input));
    for (int64_t i = 0; i < call->in[0]->count; i++) {
        const int64_t place = tr_int_at(call->in[0], i);
        if (place < 0 || place >= gradients->count)
            return tr_invalid("reverse_index_map holds %" PRId64 ", but there are %" PRId64 " gradients",
                              place, gradients->count);
        tr_copy_elements(gradients->dtype, tr_tensor_at(call->out[0], i), tr_tensor_at(gradients, place), 1);
        from_input[place] = true;
    }
    tr_zero_elements(gradients->dtype, call->out[1]->data, 1);
    for (int64_t i = 0; i < gradients->count; i++)
        if (!from_input[i]) tr_sparse_combine(TR_SPARSE_ADD, call->out[1], 0, gradients, i);
    return NULL;
}

#define WIDENED(kernel)                                                                                      \
    .flags = TR_OP_TAKES_ANY_RANK, .run = tr_run_sparse_kernel, .detail = &(const tr_sparse_kernel) {        \
        kernel                                                                                               \
    }
#define CWISE_OP                                                                                             \
    .inputs = "sp_indices: int64; sp_values: T; sp_shape: int64; dense: T", .outputs = "output: T",          \
    .attrs = "T: numbertype", .shape = cwise_shape, WIDENED(cwise_run)
#define FILL_GRADIENT_OP                                                                                     \
    .inputs = "reverse_index_map: int64; grad_values: T", .outputs = "d_values: T; d_default_value: T",      \
    .attrs = "T: type", .shape = fill_gradient_shape, WIDENED(fill_gradient_run)

static const tr_op ops[] = {
    {.name = "SparseDenseCwiseAdd", CWISE_OP, .variant = TR_SPARSE_ADD},
    {.name = "SparseDenseCwiseMul", CWISE_OP, .variant = TR_SPARSE_MULTIPLY},
    {.name = "SparseDenseCwiseDiv", CWISE_OP, .variant = TR_SPARSE_DIVIDE},
    {.name = "SparseTensorDenseAdd",
     .inputs = "a_indices: Tindices; a_values: T; a_shape: Tindices; b: T",
     .outputs = "output: T",
     .attrs = "T: numbertype; Tindices: {int32, int64}",
     .shape = dense_add_shape,
     WIDENED(dense_add_run)},
    {.name = "SparseAdd",
     .inputs = "a_indices: int64; a_values: T; a_shape: int64; b_indices: int64; b_values: T; b_shape: "
               "int64; thresh: Treal",
     .outputs = "sum_indices: int64; sum_values: T; sum_shape: int64",
     .attrs = "T: numbertype; Treal: realnumbertype",
     .flags = TR_OP_TAKES_ANY_RANK | TR_OP_MAKES_OUTPUTS,
     .shape = add_shape,
     .run = add_run},
    {.name = "SparseFillEmptyRowsGrad", FILL_GRADIENT_OP},
    {.name = "RaggedFillEmptyRowsGrad", FILL_GRADIENT_OP},
};
TR_REGISTER_OPS(ops);
