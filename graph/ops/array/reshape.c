/* Ops that keep a tensor's bytes and change what they mean. */
#include "graph/ops/array/sizes.h"
#include "graph/ops/roles.h"

/* Where the new shape has a zero, the zeros of both shapes are left out of the division. */
static tr_status *infer_size(const tr_shape *input, tr_shape *shape, int open_axis) {
    int64_t given = 1, total = 1;
    bool has_zero = false;
    for (int i = 0; i < shape->rank; i++) {
        has_zero |= shape->dims[i] == 0;
        if (shape->dims[i] > 0) TR_TRY(tr_multiply_sizes(given, shape->dims[i], &given));
    }
    for (int i = 0; i < input->rank; i++)
        if (input->dims[i] > 0 || !has_zero) TR_TRY(tr_multiply_sizes(total, input->dims[i], &total));
    shape->dims[open_axis] = total / given;
    return NULL;
}

static tr_status *read_new_shape(const tr_tensor *sizes, tr_shape *shape) {
    TR_TRY(tr_expect_rank_at_most(&sizes->shape, 1, "shape"));
    TR_TRY(tr_shape_from(NULL, sizes->count, shape));
    bool open = false;
    for (int i = 0; i < shape->rank; i++) {
        const int64_t size = shape->dims[i] = tr_int_at(sizes, i);
        if (size < -1) return tr_invalid("dimension %d has the negative size %" PRId64, i, size);
        if (size == -1 && open) return tr_invalid("only one size of the new shape may be -1");
        open |= size == -1;
    }
    return NULL;
}

static tr_status *complete_shape(const tr_shape *input, int64_t count, tr_shape *shape) {
    int open_axis = -1;
    for (int i = 0; i < shape->rank; i++) {
        if (shape->dims[i] >= 0) continue;
        if (open_axis >= 0) return NULL;
        open_axis = i;
    }
    if (open_axis >= 0) TR_TRY(infer_size(input, shape, open_axis));
    if (tr_shape_count(shape) == count) return NULL;
    if (open_axis >= 0) shape->dims[open_axis] = TR_UNKNOWN_SIZE;
    return tr_invalid("cannot reshape %s to %s", tr_shape_text(input).text, tr_shape_text(shape).text);
}

static tr_status *reshape_shape(tr_shapes *shapes) {
    tr_shape *shape = &shapes->out[0];
    TR_TRY(shapes->values[1] ? read_new_shape(shapes->values[1], shape)
                             : tr_input_as_shape(shapes, 1, shape));
    const int64_t count = tr_shape_count(shapes->in[0]);
    if (count < 0 || shape->rank < 0 || (count == 0 && !shapes->values[1])) return NULL;
    return complete_shape(shapes->in[0], count, shape);
}

static tr_status *reshape_run(tr_call *call) {
    const tr_tensor *input = call->in[0];
    tr_shape shape;
    TR_TRY(read_new_shape(call->in[1], &shape));
    TR_TRY(complete_shape(&input->shape, input->count, &shape));
    return tr_reshape_output(call, 0, input, &shape);
}

typedef struct {
    const tr_attr *axes;
} squeeze;

static tr_status *squeeze_prepare(const tr_node *node, void *params) {
    *(squeeze *)params = (squeeze){tr_attr_list(node, "squeeze_dims", TR_ATTR_INT)};
    return NULL;
}

static tr_status *squeeze_shape(tr_shapes *shapes) {
    const tr_attr *axes = ((const squeeze *)shapes->params)->axes;
    const tr_shape *input = shapes->in[0];
    if (axes->count == 0 && !tr_shape_is_known(input)) return NULL;
    bool named[TR_MAX_RANK] = {false};
    for (int i = 0; i < axes->count; i++) {
        int axis = 0;
        TR_TRY(tr_resolve_axis(axes->ints[i], input->rank, &axis));
        if (input->dims[axis] >= 0 && input->dims[axis] != 1)
            return tr_invalid("cannot squeeze axis %d of shape %s", axis, tr_shape_text(input).text);
        named[axis] = true;
    }
    tr_shape *shape = &shapes->out[0];
    shape->rank = 0;
    for (int i = 0; i < input->rank; i++)
        if (axes->count ? !named[i] : input->dims[i] != 1) shape->dims[shape->rank++] = input->dims[i];
    return NULL;
}

static tr_status *expand_dims_shape(tr_shapes *shapes) {
    const tr_tensor *dim = shapes->values[1];
    if (!dim) return tr_shape_from(NULL, shapes->in[0]->rank + 1, &shapes->out[0]);
    if (dim->count != 1)
        return tr_invalid("dim must hold one value, but has shape %s", tr_shape_text(&dim->shape).text);
    int axis = 0;
    TR_TRY(tr_resolve_axis(tr_int_at(dim, 0), shapes->in[0]->rank + 1, &axis));
    shapes->out[0] = *shapes->in[0];
    return tr_insert_axis(&shapes->out[0], axis, 1);
}

typedef struct {
    const tr_shape *shape;
} ensure_shape;

static tr_status *ensure_shape_prepare(const tr_node *node, void *params) {
    *(ensure_shape *)params = (ensure_shape){tr_attr_shape(node, "shape")};
    return NULL;
}

static tr_status *ensure_shape_shape(tr_shapes *shapes) {
    return tr_shape_merge(shapes->in[0], ((const ensure_shape *)shapes->params)->shape, &shapes->out[0]);
}

static tr_status *bitcast_shape(tr_shapes *shapes) {
    const tr_dtype from = tr_dtype_base(shapes->node->input_types[0]), to = shapes->node->output_types[0];
    const int64_t from_size = (int64_t)tr_dtype_size(from), to_size = (int64_t)tr_dtype_size(to);
    if (!from_size || !tr_dtype_is_plain(from)) return tr_unsupported_type(from);
    if (!to_size || !tr_dtype_is_plain(to)) return tr_unsupported_type(to);
    tr_shape *shape = &shapes->out[0];
    *shape = *shapes->in[0];
    if (from_size == to_size) return NULL;
    if (from_size > to_size) return tr_shape_append(shape, from_size / to_size);
    TR_TRY(tr_expect_rank_at_least(shape, 1, "input"));
    shape->rank--;
    return tr_merge_size(&shape->dims[shape->rank], to_size / from_size,
                         "the last dimension and the ratio of the types' sizes");
}

/* It copies, as a view need not be aligned for the wider type. */
static tr_status *bitcast_run(tr_call *call) {
    memcpy(call->out[0]->data, call->in[0]->data, tr_tensor_bytes(call->in[0]));
    return NULL;
}

static const tr_op ops[] = {
    {.name = "Reshape",
     .inputs = "tensor: T; shape: Tshape",
     .outputs = "output: T",
     .attrs = "T: type; Tshape: {int32, int64} = int32",
     .flags = TR_OP_MOVES_FIRST | TR_OP_IS_GIVEN_SHAPE | TR_OP_TAKES_ANY_RANK | TR_OP_CHECKS_ITSELF,
     .shape = reshape_shape,
     .run = reshape_run,
     .role = TR_ROLE_RESHAPE},
    {.name = "Squeeze",
     .inputs = "input: T",
     .outputs = "output: T",
     .attrs = "T: type; squeeze_dims: list(int) >= 0 = []",
     .flags = TR_OP_MOVES_FIRST | TR_OP_CHECKS_ITSELF,
     .params_size = sizeof(squeeze),
     .prepare = squeeze_prepare,
     .shape = squeeze_shape,
     .run = tr_run_reshape,
     .role = TR_ROLE_RESHAPE},
    {.name = "ExpandDims",
     .inputs = "input: T; dim: Tdim",
     .outputs = "output: T",
     .attrs = "T: type; Tdim: {int32, int64} = int32",
     .flags = TR_OP_MOVES_FIRST | TR_OP_CHECKS_ITSELF,
     .shape = expand_dims_shape,
     .run = tr_run_reshape,
     .role = TR_ROLE_RESHAPE},
    {.name = "EnsureShape",
     .inputs = "input: T",
     .outputs = "output: T",
     .attrs = "shape: shape; T: type",
     .flags = TR_OP_TAKES_ANY_RANK | TR_OP_CHECKS_ITSELF,
     .params_size = sizeof(ensure_shape),
     .prepare = ensure_shape_prepare,
     .shape = ensure_shape_shape,
     .run = tr_run_reshape,
     .role = TR_ROLE_PASS_ON},
    {.name = "Bitcast",
     .inputs = "input: T",
     .outputs = "output: type",
     .attrs = "T: numbertype; type: numbertype",
     .shape = bitcast_shape,
     .run = bitcast_run},
};
TR_REGISTER_OPS(ops);
