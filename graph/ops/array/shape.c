/* Ops that tell a tensor's shape, or compute with shapes. */
#include "graph/ops/array/sizes.h"
#include "graph/ops/roles.h"

static tr_status *set_size(tr_tensor *tensor, int64_t at, int64_t size) {
    if (tensor->dtype == TR_INT32 && size > INT32_MAX)
        return tr_invalid("the size %" PRId64 " does not fit an int32", size);
    tr_set_index(tensor, at, size);
    return NULL;
}

static tr_status *output_vector(tr_call *call, int output, const int64_t *values, int count) {
    TR_TRY(tr_make_output(call, output, &TR_SHAPE(count)));
    for (int i = 0; i < count; i++) TR_TRY(set_size(call->out[output], i, values[i]));
    return NULL;
}

static tr_status *shape_shape(tr_shapes *shapes) {
    for (int i = 0; i < shapes->output_count; i++) shapes->out[i] = TR_SHAPE(shapes->in[i]->rank);
    return NULL;
}

static tr_status *shape_run(tr_call *call) {
    for (int i = 0; i < call->output_count; i++)
        TR_TRY(output_vector(call, i, call->in[i]->shape.dims, call->in[i]->shape.rank));
    return NULL;
}

static tr_status *size_run(tr_call *call) {
    return set_size(call->out[0], 0, call->in[0]->count);
}

static tr_status *rank_run(tr_call *call) {
    return set_size(call->out[0], 0, call->in[0]->shape.rank);
}

static tr_status *expect_two_vectors(const tr_shapes *shapes) {
    TR_TRY(tr_expect_rank(shapes->in[0], 1, "s0"));
    return tr_expect_rank(shapes->in[1], 1, "s1");
}

static tr_status *broadcast_args_shape(tr_shapes *shapes) {
    TR_TRY(expect_two_vectors(shapes));
    const int64_t first = tr_size_at(shapes->in[0], 0), second = tr_size_at(shapes->in[1], 0);
    shapes->out[0] = TR_SHAPE(first < 0 || second < 0 ? TR_UNKNOWN_SIZE : tr_max(first, second));
    return NULL;
}

static tr_status *broadcast_inputs(const tr_call *call, tr_shape operands[2], tr_shape *result) {
    for (int i = 0; i < 2; i++) TR_TRY(tr_tensor_as_shape(call->in[i], &operands[i]));
    return tr_shape_broadcast(&operands[0], &operands[1], result);
}

static tr_status *broadcast_args_run(tr_call *call) {
    tr_shape operands[2], result;
    TR_TRY(broadcast_inputs(call, operands, &result));
    return output_vector(call, 0, result.dims, result.rank);
}

static tr_status *gradient_args_shape(tr_shapes *shapes) {
    shapes->out[0] = shapes->out[1] = TR_SHAPE(TR_UNKNOWN_SIZE);
    return expect_two_vectors(shapes);
}

/* The axes that each operand's gradient is summed over. Equal shapes have none, not even those of size 1. */
static tr_status *gradient_args_run(tr_call *call) {
    tr_shape operands[2], result;
    TR_TRY(broadcast_inputs(call, operands, &result));
    const bool equal = tr_shape_equal(&operands[0], &operands[1]);
    for (int i = 0; i < 2; i++) {
        int64_t axes[TR_MAX_RANK];
        int count = 0;
        const int missing = result.rank - operands[i].rank;
        for (int axis = 0; axis < result.rank && !equal; axis++)
            if (axis < missing || operands[i].dims[axis - missing] == 1) axes[count++] = axis;
        TR_TRY(output_vector(call, i, axes, count));
    }
    return NULL;
}

static tr_status *concat_offset_shape(tr_shapes *shapes) {
    TR_TRY(tr_expect_rank(shapes->in[0], 0, "concat_dim"));
    int64_t rank = TR_UNKNOWN_SIZE;
    for (int i = 1; i < shapes->input_count; i++) TR_TRY(tr_expect_vector(shapes->in[i], &rank, "a shape"));
    for (int i = 0; i < shapes->output_count; i++) shapes->out[i] = TR_SHAPE(rank);
    return NULL;
}

static tr_status *concat_offset_run(tr_call *call) {
    tr_shape first, shape;
    TR_TRY(tr_tensor_as_shape(call->in[1], &first));
    int axis = 0;
    TR_TRY(tr_resolve_axis(tr_int_at(call->in[0], 0), first.rank, &axis));
    int64_t offsets[TR_MAX_RANK] = {0};
    for (int i = 0; i < call->output_count; i++) {
        TR_TRY(tr_tensor_as_shape(call->in[i + 1], &shape));
        first.dims[axis] = shape.dims[axis];
        TR_TRY(tr_shape_merge(&first, &shape, &shape));
        TR_TRY(output_vector(call, i, offsets, first.rank));
        TR_TRY(tr_add_sizes(offsets[axis], shape.dims[axis], &offsets[axis]));
    }
    return NULL;
}

static const tr_op ops[] = {
    {.name = "Shape",
     .inputs = "input: T",
     .outputs = "output: out_type",
     .attrs = "T: type; out_type: {int32, int64} = int32",
     .flags = TR_OP_TAKES_ANY_RANK | TR_OP_CHECKS_ITSELF,
     .shape = shape_shape,
     .run = shape_run,
     .role = TR_ROLE_SHAPE},
    {.name = "ShapeN",
     .inputs = "input: N * T",
     .outputs = "output: N * out_type",
     .attrs = "N: int >= 1; T: type; out_type: {int32, int64} = int32",
     .flags = TR_OP_TAKES_ANY_RANK | TR_OP_CHECKS_ITSELF,
     .shape = shape_shape,
     .run = shape_run,
     .role = TR_ROLE_SHAPE},
    {.name = "Size",
     .inputs = "input: T",
     .outputs = "output: out_type",
     .attrs = "T: type; out_type: {int32, int64} = int32",
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = tr_shape_of_scalars,
     .run = size_run,
     .role = TR_ROLE_SHAPE,
     .variant = TR_MEASURES_COUNT},
    {.name = "Rank",
     .inputs = "input: T",
     .outputs = "output: int32",
     .attrs = "T: type",
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = tr_shape_of_scalars,
     .run = rank_run,
     .role = TR_ROLE_SHAPE,
     .variant = TR_MEASURES_RANK},
    {.name = "BroadcastArgs",
     .inputs = "s0: T; s1: T",
     .outputs = "r0: T",
     .attrs = "T: {int32, int64} = int32",
     .flags = TR_OP_TAKES_ANY_RANK | TR_OP_MAKES_OUTPUTS,
     .shape = broadcast_args_shape,
     .run = broadcast_args_run},
    {.name = "BroadcastGradientArgs",
     .inputs = "s0: T; s1: T",
     .outputs = "r0: T; r1: T",
     .attrs = "T: {int32, int64} = int32",
     .flags = TR_OP_TAKES_ANY_RANK | TR_OP_MAKES_OUTPUTS,
     .shape = gradient_args_shape,
     .run = gradient_args_run},
    {.name = "ConcatOffset",
     .inputs = "concat_dim: int32; shape: N * shape_type",
     .outputs = "offset: N * shape_type",
     .attrs = "N: int >= 2; shape_type: {int32, int64} = int32",
     .flags = TR_OP_TAKES_ANY_RANK | TR_OP_MAKES_OUTPUTS,
     .shape = concat_offset_shape,
     .run = concat_offset_run},
};
TR_REGISTER_OPS(ops);
