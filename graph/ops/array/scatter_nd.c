#include "graph/ops/array/scatter_nd.h"

#include "graph/ops/array/gather.h"
#include "graph/ops/array/sizes.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/strings/elements.h"

static const tr_operation *operation_of(tr_scatter_op op, tr_dtype dtype) {
    switch (op) {
    case TR_SCATTER_ADD: return dtype == TR_BOOL ? &tr_logical_or : &tr_addition;
    case TR_SCATTER_SUB: return &tr_subtraction;
    case TR_SCATTER_MUL: return &tr_multiplication;
    case TR_SCATTER_DIV: return &tr_division;
    case TR_SCATTER_MIN: return dtype == TR_BOOL ? &tr_logical_and : &tr_minimum;
    case TR_SCATTER_MAX: return dtype == TR_BOOL ? &tr_logical_or : &tr_maximum;
    default: return NULL;
    }
}

/* What adding means for strings. */
static tr_status *append_strings(tr_string *to, const tr_string *from, int64_t step, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        const tr_bytes pieces[] = {tr_string_bytes(&to[i]), tr_string_bytes(&from[i * step])};
        tr_string joined = {0};
        TR_TRY(tr_string_join(&joined, pieces, TR_COUNT(pieces), (tr_bytes){0}));
        tr_string_clear(&to[i]);
        to[i] = joined;
    }
    return NULL;
}

/* `count` tuples each index the first `depth` axes. A `step` of 0 repeats the first of the updates. */
static tr_status *scatter(tr_call *call, tr_scatter_op op, tr_tensor *target, const tr_tensor *indices,
                          int64_t count, int depth, const tr_tensor *updates, int64_t step, bool skip_bad) {
    const tr_dtype dtype = target->dtype;
    if (updates->dtype != dtype)
        return tr_invalid("cannot scatter %s into %s", tr_dtype_name(updates->dtype), tr_dtype_name(dtype));
    const tr_operation *operation = operation_of(op, dtype);
    const tr_inner_loop loop = operation ? tr_pick_loop(operation, dtype, dtype) : (tr_inner_loop){0};
    const bool joins = op == TR_SCATTER_ADD && dtype == TR_STRING;
    if (operation && !loop.binary && !joins) return tr_unsupported_type(dtype);
    if (loop.checks) TR_TRY(tr_check_right_operand(operation, updates));
    int64_t *slices = NULL;
    TR_TRY(tr_locate_slices(call, indices, count, depth, target->shape.dims, skip_bad, &slices));
    const int64_t width = tr_shape_product(&target->shape, depth, target->shape.rank);
    for (int64_t i = 0; i < count; i++) {
        if (slices[i] < 0) continue;
        void *to = tr_tensor_at(target, slices[i] * width);
        const void *from = tr_tensor_at(updates, i * width * step);
        if (joins)
            TR_TRY(append_strings(to, from, step, width));
        else if (operation)
            tr_binary_apply(&loop, to, (tr_strip){to, 1}, (tr_strip){from, step}, width);
        else if (step)
            tr_copy_elements(dtype, to, from, width);
        else
            tr_fill_elements(dtype, to, from, width);
    }
    return NULL;
}

/* The updates' shape is the first `batch_rank` axes of the indices, then the target's from `depth` on. */
static tr_status *check_updates(const tr_shape *target, int64_t depth, const tr_shape *indices,
                                int batch_rank, const tr_shape *updates) {
    if (depth > target->rank)
        return tr_invalid("an index of %" PRId64 " entries is too long for shape %s", depth,
                          tr_shape_text(target).text);
    tr_shape wanted;
    TR_TRY(tr_shape_from(indices->dims, batch_rank, &wanted));
    TR_TRY(tr_shape_extend(&wanted, target, (int)depth, target->rank));
    if (tr_shape_compatible(&wanted, updates)) return NULL;
    return tr_invalid("the updates must have shape %s, but have %s", tr_shape_text(&wanted).text,
                      tr_shape_text(updates).text);
}

tr_status *tr_scatter_nd(tr_call *call, tr_scatter_op op, tr_tensor *target, const tr_tensor *indices,
                         const tr_tensor *updates, bool skip_bad) {
    TR_TRY(tr_expect_rank_at_least(&target->shape, 1, "the tensor"));
    TR_TRY(tr_expect_rank_at_least(&indices->shape, 1, "indices"));
    const bool tuples = indices->shape.rank > 1;
    const int batch_rank = indices->shape.rank - tuples;
    const int64_t depth = tuples ? indices->shape.dims[batch_rank] : 1;
    TR_TRY(check_updates(&target->shape, depth, &indices->shape, batch_rank, &updates->shape));
    if (indices->count == 0 && updates->count == 0) return NULL;
    if (indices->count == 0 || target->count == 0)
        return tr_invalid("cannot scatter with indices of shape %s into shape %s",
                          tr_shape_text(&indices->shape).text, tr_shape_text(&target->shape).text);
    return scatter(call, op, target, indices, indices->count / depth, (int)depth, updates, 1, skip_bad);
}

tr_status *tr_scatter_rows(tr_call *call, tr_scatter_op op, tr_tensor *target, const tr_tensor *indices,
                           const tr_tensor *updates) {
    TR_TRY(tr_expect_rank_at_least(&target->shape, 1, "the tensor"));
    const bool rows = updates->shape.rank > 0;
    if (rows) TR_TRY(check_updates(&target->shape, 1, &indices->shape, indices->shape.rank, &updates->shape));
    if (indices->count == 0) return NULL;
    return scatter(call, op, target, indices, indices->count, 1, updates, rows, false);
}

static tr_status *check_partial(const tr_shape *target, const tr_shape *indices, const tr_shape *updates) {
    TR_TRY(tr_expect_rank_at_least(target, 1, "the tensor"));
    TR_TRY(tr_expect_rank_at_least(indices, 1, "indices"));
    const int64_t depth = tr_size_at(indices, -1);
    if (target->rank < 0 || indices->rank < 2 || depth < 0) return NULL;
    return check_updates(target, depth, indices, indices->rank - 1, updates);
}

static tr_status *scatter_nd_shape(tr_shapes *shapes) {
    TR_TRY(tr_expect_rank(shapes->in[2], 1, "shape"));
    TR_TRY(tr_input_as_shape(shapes, 2, &shapes->out[0]));
    return check_partial(&shapes->out[0], shapes->in[0], shapes->in[1]);
}

static tr_status *scatter_nd_run(tr_call *call) {
    tr_tensor *sum = call->out[0];
    tr_zero_elements(sum->dtype, sum->data, sum->count);
    return tr_scatter_nd(call, TR_SCATTER_ADD, sum, call->in[0], call->in[1], *(const bool *)call->params);
}

static tr_status *tensor_scatter_shape(tr_shapes *shapes) {
    shapes->out[0] = *shapes->in[0];
    return check_partial(shapes->in[0], shapes->in[1], shapes->in[2]);
}

static tr_status *tensor_scatter_run(tr_call *call) {
    TR_TRY(tr_output_from_input(call, 0, 0));
    return tr_scatter_nd(call, (tr_scatter_op)call->node->op->variant, call->out[0], call->in[1], call->in[2],
                         *(const bool *)call->params);
}

/* Rows are counted around the axis, so none is out of range. */
static tr_status *inplace_run(tr_call *call) {
    const tr_shape *shape = &call->in[0]->shape;
    TR_TRY(tr_expect_rank(&call->in[1]->shape, 1, "i"));
    TR_TRY(check_updates(shape, 1, &call->in[1]->shape, 1, &call->in[2]->shape));
    TR_TRY(tr_output_from_input(call, 0, 0));
    if (call->out[0]->count == 0) return NULL;
    tr_tensor *rows = NULL;
    TR_TRY(tr_temporary(call, TR_INT64, &call->in[1]->shape, &rows));
    for (int64_t i = 0; i < rows->count; i++)
        tr_set_index(rows, i, (tr_int_at(call->in[1], i) % shape->dims[0] + shape->dims[0]) % shape->dims[0]);
    return tr_scatter_rows(call, (tr_scatter_op)call->node->op->variant, call->out[0], rows, call->in[2]);
}

#define TENSOR_SCATTER(op_name, tensor, op)                                                                  \
    {                                                                                                        \
        .name = (op_name), .inputs = tensor ": T; indices: Tindices; updates: T", .outputs = "output: T",    \
        .attrs = "T: type; Tindices: {int16, int32, int64, uint16}; bad_indices_policy: string = ''",        \
        .flags = TR_OP_TAKES_ANY_RANK | TR_OP_CHECKS_ITSELF, .params_size = sizeof(bool),                    \
        .prepare = tr_skip_bad_indices_prepare, .shape = tensor_scatter_shape, .run = tensor_scatter_run,    \
        .variant = (op)                                                                                      \
    }

#define INPLACE(op_name, op)                                                                                 \
    {                                                                                                        \
        .name = (op_name), .inputs = "x: T; i: int32; v: T", .outputs = "y: T", .attrs = "T: type",          \
        .flags = TR_OP_TAKES_ANY_RANK | TR_OP_CHECKS_ITSELF, .shape = tr_shape_of_first_input,               \
        .run = inplace_run, .variant = (op)                                                                  \
    }

static const tr_op ops[] = {
    {.name = "ScatterNd",
     .inputs = "indices: Tindices; updates: T; shape: Tindices",
     .outputs = "output: T",
     .attrs = "T: type; Tindices: {int16, int32, int64}; bad_indices_policy: string = ''",
     .flags = TR_OP_TAKES_ANY_RANK,
     .params_size = sizeof(bool),
     .prepare = tr_skip_bad_indices_prepare,
     .shape = scatter_nd_shape,
     .run = scatter_nd_run},
    TENSOR_SCATTER("TensorScatterUpdate", "tensor", TR_SCATTER_UPDATE),
    TENSOR_SCATTER("TensorScatterAdd", "tensor", TR_SCATTER_ADD),
    TENSOR_SCATTER("TensorScatterSub", "tensor", TR_SCATTER_SUB),
    TENSOR_SCATTER("TensorScatterMin", "tensor", TR_SCATTER_MIN),
    TENSOR_SCATTER("TensorScatterMax", "tensor", TR_SCATTER_MAX),
    TENSOR_SCATTER("ScatterNdNonAliasingAdd", "input", TR_SCATTER_ADD),
    INPLACE("InplaceUpdate", TR_SCATTER_UPDATE),
    INPLACE("InplaceAdd", TR_SCATTER_ADD),
    INPLACE("InplaceSub", TR_SCATTER_SUB),
};
TR_REGISTER_OPS(ops);
