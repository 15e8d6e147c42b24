/* Joining strings: across tensors, along axes, and by segments. */
#include "graph/ops/strings/elements.h"

static tr_status *separator_prepare(const tr_node *node, void *separator) {
    *(tr_bytes *)separator = tr_attr_bytes(node, "separator");
    return NULL;
}

/* Scalars go with any shape. */
static tr_status *join_shape(tr_shapes *shapes) {
    tr_shape shape = TR_ANY_SHAPE;
    for (int i = 0; i < shapes->input_count; i++)
        if (shapes->in[i]->rank > 0) TR_TRY(tr_shape_merge(&shape, shapes->in[i], &shape));
    shapes->out[0] = shape.rank < 0 ? TR_SCALAR : shape;
    return NULL;
}

static tr_status *join_run(tr_call *call) {
    tr_bytes *pieces = NULL;
    TR_TRY(tr_scratch(call, call->input_count, sizeof *pieces, &pieces));
    for (int64_t i = 0; i < call->out[0]->count; i++) {
        for (int j = 0; j < call->input_count; j++)
            pieces[j] = tr_string_at(call->in[j], call->in[j]->shape.rank ? i : 0);
        TR_TRY(tr_string_join(tr_strings(call->out[0]) + i, pieces, call->input_count,
                              *(const tr_bytes *)call->params));
    }
    return NULL;
}

/* Some of a tensor's axes, the one that varies fastest first. */
typedef struct {
    int count;
    int axes[TR_MAX_RANK];
    bool has[TR_MAX_RANK];
} axis_order;

static tr_status *read_axes(const tr_tensor *indices, int rank, tr_code bad_axis, axis_order *out) {
    *out = (axis_order){0};
    for (int64_t i = 0; i < indices->count; i++) {
        const int64_t index = tr_int_at(indices, i);
        if (index < -rank || index >= rank)
            return tr_error(bad_axis, "axis %" PRId64 " is not in [%d, %d)", index, -rank, rank);
        const int axis = (int)(index < 0 ? index + rank : index);
        if (out->has[axis]) return tr_invalid("axis %d is reduced twice", axis);
        out->has[axis] = true;
        out->axes[out->count++] = axis;
    }
    return NULL;
}

static tr_status *reduce_join_shape(tr_shapes *shapes) {
    const tr_shape *input = shapes->in[0];
    const bool keep_dims = tr_attr_bool(shapes->node, "keep_dims");
    TR_TRY(tr_expect_rank_at_most(shapes->in[1], 1, "reduction_indices"));
    if (!shapes->values[1]) return keep_dims ? tr_shape_from(NULL, input->rank, &shapes->out[0]) : NULL;
    axis_order reduced;
    /* TensorFlow's code for a bad axis depends on whether it is found before the run. */
    TR_TRY(read_axes(shapes->values[1], input->rank, shapes->hints ? TR_INVALID_ARGUMENT : TR_OUT_OF_RANGE,
                     &reduced));
    shapes->out[0] = TR_SCALAR;
    for (int i = 0; i < input->rank; i++)
        if (keep_dims || !reduced.has[i])
            TR_TRY(tr_shape_append(&shapes->out[0], reduced.has[i] ? 1 : input->dims[i]));
    return NULL;
}

static int64_t offset_along(const axis_order *order, const tr_shape *shape, const int64_t *strides,
                            int64_t index) {
    int64_t offset = 0;
    for (int i = 0; i < order->count; i++) {
        offset += index % shape->dims[order->axes[i]] * strides[order->axes[i]];
        index /= shape->dims[order->axes[i]];
    }
    return offset;
}

static tr_status *reduce_join_run(tr_call *call) {
    const tr_tensor *input = call->in[0];
    if (input->count == 0) return NULL;
    axis_order reduced, kept = {0};
    TR_TRY(read_axes(call->in[1], input->shape.rank, TR_OUT_OF_RANGE, &reduced));
    for (int axis = input->shape.rank - 1; axis >= 0; axis--)
        if (!reduced.has[axis]) kept.axes[kept.count++] = axis;
    int64_t strides[TR_MAX_RANK];
    tr_shape_strides(&input->shape, strides);

    const int64_t count = input->count / call->out[0]->count;
    tr_bytes *pieces = NULL;
    TR_TRY(tr_scratch(call, count, sizeof *pieces, &pieces));
    for (int64_t i = 0; i < call->out[0]->count; i++) {
        const int64_t first = offset_along(&kept, &input->shape, strides, i);
        for (int64_t j = 0; j < count; j++)
            pieces[j] = tr_string_at(input, first + offset_along(&reduced, &input->shape, strides, j));
        TR_TRY(tr_string_join(tr_strings(call->out[0]) + i, pieces, count, *(const tr_bytes *)call->params));
    }
    return NULL;
}

static tr_status *segment_join_shape(tr_shapes *shapes) {
    const tr_shape *input = shapes->in[0], *ids = shapes->in[1];
    TR_TRY(tr_expect_rank_at_least(ids, 1, "segment_ids"));
    TR_TRY(tr_expect_rank_at_least(input, ids->rank, "inputs"));
    TR_TRY(tr_expect_rank(shapes->in[2], 0, "num_segments"));
    for (int axis = 0; axis < ids->rank; axis++)
        TR_TRY(tr_merge_size(&(int64_t){ids->dims[axis]}, input->dims[axis], "inputs and segment_ids"));
    const int64_t count = shapes->values[2] ? tr_int_at(shapes->values[2], 0) : TR_UNKNOWN_SIZE;
    if (shapes->values[2] && count < 0) return tr_invalid("num_segments cannot be negative");
    shapes->out[0] = TR_SHAPE(count);
    return tr_shape_extend(&shapes->out[0], input, ids->rank, input->rank);
}

/* As in TensorFlow, empty strings at the start of a segment get no separator. */
static tr_status *join_segments(const tr_call *call, tr_text *joined) {
    const tr_tensor *input = call->in[0], *ids = call->in[1];
    const int64_t width = ids->count ? input->count / ids->count : 0, count = call->out[0]->shape.dims[0];
    for (int64_t i = 0; i < ids->count; i++) {
        const int64_t id = tr_int_at(ids, i);
        if (id < 0 || id >= count)
            return tr_invalid("segment %" PRId64 " is not in [0, %" PRId64 ")", id, count);
        for (int64_t k = 0; k < width; k++) {
            tr_text *to = &joined[id * width + k];
            if (to->size) TR_TRY(tr_text_append(to, *(const tr_bytes *)call->params));
            TR_TRY(tr_text_append(to, tr_string_at(input, i * width + k)));
        }
    }
    return NULL;
}

static tr_status *segment_join_run(tr_call *call) {
    tr_text *joined = NULL;
    TR_TRY(tr_scratch_zeros(call, call->out[0]->count, sizeof *joined, &joined));
    tr_status *status = join_segments(call, joined);
    for (int64_t i = 0; i < call->out[0]->count; i++)
        status = tr_string_take_text(tr_strings(call->out[0]) + i, &joined[i], status);
    return status;
}

static const tr_op ops[] = {
    {.name = "UnsortedSegmentJoin",
     .inputs = "inputs: string; segment_ids: Tindices; num_segments: Tnumsegments",
     .outputs = "output: string",
     .attrs = "separator: string = ''; Tindices: {int32, int64}; Tnumsegments: {int32, int64} = int32",
     .params_size = sizeof(tr_bytes),
     .prepare = separator_prepare,
     .shape = segment_join_shape,
     .run = segment_join_run},
    {.name = "StringJoin",
     .inputs = "inputs: N * string",
     .outputs = "output: string",
     .attrs = "N: int >= 0; separator: string = ''",
     .params_size = sizeof(tr_bytes),
     .prepare = separator_prepare,
     .shape = join_shape,
     .run = join_run},
    {.name = "ReduceJoin",
     .inputs = "inputs: string; reduction_indices: int32",
     .outputs = "output: string",
     .attrs = "keep_dims: bool = false; separator: string = ''",
     .params_size = sizeof(tr_bytes),
     .prepare = separator_prepare,
     .shape = reduce_join_shape,
     .run = reduce_join_run},
};
TR_REGISTER_OPS(ops);
