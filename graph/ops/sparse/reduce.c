/* Reductions and softmax over the entries that a sparse tensor has. */
#include "base/convert.h"
#include "graph/ops/math/loops.h"
#include "graph/ops/sparse/sparse.h"

#include <math.h>

/* Fills in which axes go, and the shape that is left. */
static tr_status *reduced_shape(const tr_shape *input, const tr_tensor *axes, bool keep_dims,
                                bool reduced[TR_MAX_RANK], tr_shape *out) {
    for (int64_t i = 0; i < axes->count; i++) {
        int axis = 0;
        TR_TRY(tr_resolve_axis(tr_int_at(axes, i), input->rank, &axis));
        reduced[axis] = true;
    }
    *out = TR_SCALAR;
    for (int axis = 0; axis < input->rank; axis++)
        if (keep_dims || !reduced[axis]) out->dims[out->rank++] = reduced[axis] ? 1 : input->dims[axis];
    return NULL;
}

static tr_status *reduce_shape(tr_shapes *shapes) {
    tr_shape input, left = TR_ANY_SHAPE;
    TR_TRY(tr_input_as_shape(shapes, 2, &input));
    if (tr_shape_is_known(&input) && tr_shape_count(&input) < 0)
        return tr_invalid("shape %s has too many elements to count", tr_shape_text(&input).text);
    if (input.rank >= 0 && shapes->values[3])
        TR_TRY(reduced_shape(&input, shapes->values[3], tr_attr_bool(shapes->node, "keep_dims"),
                             (bool[TR_MAX_RANK]){0}, &left));
    if (shapes->output_count == 1)
        shapes->out[0] = left;
    else
        tr_give_sparse_shapes(shapes->out, TR_UNKNOWN_SIZE, left.rank);
    return NULL;
}

static int compare_places(const void *a, const void *b) {
    return tr_compare_indices(a, b, 1);
}

/* Makes the outputs, with an entry for each distinct place, and turns places into entries. */
static tr_status *output_places(tr_call *call, const tr_shape *shape, int64_t *places, int64_t count) {
    int64_t *sorted = NULL, distinct = 0;
    TR_TRY(tr_scratch(call, count, sizeof *sorted, &sorted));
    tr_copy_elements(TR_INT64, sorted, places, count);
    qsort(sorted, (size_t)count, sizeof *sorted, compare_places);
    for (int64_t i = 0; i < count; i++)
        if (!i || sorted[i] != sorted[distinct - 1]) sorted[distinct++] = sorted[i];
    tr_sparse out;
    TR_TRY(tr_make_sparse_outputs(call, distinct, shape, &out));
    for (int64_t i = 0; i < distinct; i++) tr_unravel(sorted[i], shape, tr_sparse_index(&out, i));
    for (int64_t i = 0; i < count; i++)
        places[i] =
            (int64_t *)bsearch(&places[i], sorted, (size_t)distinct, sizeof *sorted, compare_places) - sorted;
    return NULL;
}

/* A result that no entry goes to is zero. */
static tr_status *fold(tr_call *call, const int64_t *places, tr_tensor *out) {
    const tr_dtype wide = tr_arithmetic_type(out->dtype);
    const tr_inner_loop loop = tr_pick_loop(call->node->op->detail, wide, wide);
    if (!loop.binary) return tr_unsupported_type(out->dtype);
    const tr_tensor *values = NULL;
    tr_tensor *results = out;
    bool *has_begun = NULL;
    TR_TRY(tr_input_as(call, 1, wide, &values));
    if (wide != out->dtype) TR_TRY(tr_temporary(call, wide, &out->shape, &results));
    TR_TRY(tr_scratch_zeros(call, out->count, sizeof *has_begun, &has_begun));
    tr_zero_elements(wide, results->data, results->count);
    for (int64_t i = 0; i < values->count; i++) {
        if (has_begun[places[i]])
            tr_accumulate(&loop, tr_tensor_at(results, places[i]), tr_tensor_at(values, i), 1);
        else
            tr_copy_elements(wide, tr_tensor_at(results, places[i]), tr_tensor_at(values, i), 1);
        has_begun[places[i]] = true;
    }
    if (results != out) tr_convert(out->dtype, out->data, wide, results->data, out->count);
    return NULL;
}

static tr_status *reduce_run(tr_call *call) {
    bool reduced[TR_MAX_RANK] = {0};
    tr_sparse input;
    tr_shape left;
    int64_t *places = NULL;
    TR_TRY(tr_sparse_input(call, 0, &input));
    TR_TRY(tr_sparse_check_bounds(&input));
    TR_TRY(reduced_shape(&input.shape, call->in[3], tr_attr_bool(call->node, "keep_dims"), reduced, &left));
    TR_TRY(tr_scratch_zeros(call, input.count, sizeof *places, &places));
    for (int64_t i = 0; i < input.count; i++)
        for (int axis = 0; axis < input.shape.rank; axis++)
            if (!reduced[axis])
                places[i] = places[i] * input.shape.dims[axis] + tr_sparse_index(&input, i)[axis];
    if (call->output_count > 1) TR_TRY(output_places(call, &left, places, input.count));
    return fold(call, places, call->out[call->output_count > 1]);
}

static tr_status *softmax_shape(tr_shapes *shapes) {
    int64_t count = TR_UNKNOWN_SIZE, rank = TR_UNKNOWN_SIZE;
    TR_TRY(tr_check_sparse_input(shapes, 0, &count, &rank));
    shapes->out[0] = TR_SHAPE(count);
    return rank == 0 || rank == 1 ? tr_invalid("the sparse tensor must have a rank of 2 or more") : NULL;
}

static void normalise(double *values, int64_t count) {
    double largest = -INFINITY, sum = 0;
    for (int64_t i = 0; i < count; i++) largest = fmax(largest, values[i]);
    for (int64_t i = 0; i < count; i++) sum += values[i] = exp(values[i] - largest);
    for (int64_t i = 0; i < count; i++) values[i] /= sum;
}

/* The results are in row-major order, whatever the order of the entries. */
static tr_status *softmax_run(tr_call *call) {
    const tr_tensor *values = NULL;
    tr_sparse input;
    TR_TRY(tr_input_as(call, 1, TR_DOUBLE, &values));
    TR_TRY(tr_sparse_of(call->in[0], values, call->in[2], &input));
    tr_sparse sorted = input;
    TR_TRY(tr_scratch(call, call->in[0]->count, sizeof *sorted.indices, &sorted.indices));
    TR_TRY(tr_temporary(call, TR_DOUBLE, &values->shape, &sorted.values));
    TR_TRY(tr_sparse_copy_sorted(call, &sorted, &input));
    for (int64_t begin = 0, end = 0; begin < sorted.count; begin = end) {
        while (end < sorted.count &&
               !tr_compare_indices(tr_sparse_index(&sorted, begin), tr_sparse_index(&sorted, end),
                                   sorted.shape.rank - 1))
            end++;
        normalise(tr_tensor_at(sorted.values, begin), end - begin);
    }
    tr_convert(call->out[0]->dtype, call->out[0]->data, TR_DOUBLE, sorted.values->data, sorted.count);
    return NULL;
}

#define REDUCES(types, operation)                                                                            \
    .inputs = "input_indices: int64; input_values: T; input_shape: int64; reduction_axes: int32",            \
    .attrs = "keep_dims: bool = false; T: " types, .shape = reduce_shape, .run = reduce_run,                 \
    .detail = &operation
#define TO_DENSE .outputs = "output: T", .flags = TR_OP_TAKES_ANY_RANK
#define TO_SPARSE                                                                                            \
    .outputs = "output_indices: int64; output_values: T; output_shape: int64",                               \
    .flags = TR_OP_TAKES_ANY_RANK | TR_OP_MAKES_OUTPUTS

static const tr_op ops[] = {
    {"SparseReduceSum", REDUCES("numbertype", tr_addition), TO_DENSE},
    {"SparseReduceMax", REDUCES("realnumbertype", tr_maximum), TO_DENSE},
    {"SparseReduceSumSparse", REDUCES("numbertype", tr_addition), TO_SPARSE},
    {"SparseReduceMaxSparse", REDUCES("realnumbertype", tr_maximum), TO_SPARSE},
    {"SparseSoftmax", "sp_indices: int64; sp_values: T; sp_shape: int64", "output: T",
     "T: {half, float, double}", TR_OP_TAKES_ANY_RANK, .shape = softmax_shape, .run = softmax_run},
};
TR_REGISTER_OPS(ops);
