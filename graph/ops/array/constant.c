/* Where values come from: constants, placeholders and fills. */
#include "graph/ops/array/region.h"
#include "graph/ops/array/sizes.h"
#include "graph/ops/op.h"
#include "graph/ops/roles.h"

typedef struct {
    const tr_tensor *value;
} constant;

static tr_status *const_prepare(const tr_node *node, void *params) {
    const tr_tensor *value = tr_attr_tensor(node, "value");
    if (value->dtype != node->output_types[0])
        return tr_invalid("its value is %s, but its dtype %s", tr_dtype_name(value->dtype),
                          tr_dtype_name(node->output_types[0]));
    *(constant *)params = (constant){value};
    return NULL;
}

static tr_status *const_shape(tr_shapes *shapes) {
    shapes->out[0] = ((const constant *)shapes->params)->value->shape;
    return NULL;
}

static tr_status *const_run(tr_call *call) {
    call->out[0] = tr_tensor_retain(((const constant *)call->params)->value);
    return NULL;
}

static tr_status *declared_shape(tr_shapes *shapes) {
    shapes->out[0] = *tr_attr_shape(shapes->node, "shape");
    return NULL;
}

/* A fed placeholder is cut out of its plan, so one that runs was not fed. */
static tr_status *placeholder_run(tr_call *call) {
    return tr_invalid("it must be fed a %s tensor of shape %s", tr_dtype_name(tr_output_type(call, 0)),
                      tr_shape_text(tr_attr_shape(call->node, "shape")).text);
}

static tr_status *fill_shape(tr_shapes *shapes) {
    TR_TRY(tr_expect_one_value(shapes->in[1], "value"));
    return tr_shape_from_first_value(shapes);
}

static tr_status *fill_run(tr_call *call) {
    tr_region whole;
    tr_region_of(&call->out[0]->shape, &whole);
    tr_region_fill(call->team, call->out[0], &whole, call->in[1]->data);
    return NULL;
}

static const tr_op ops[] = {
    {.name = "Const",
     .role = TR_ROLE_CONSTANT,
     .outputs = "output: dtype",
     .attrs = "value: tensor; dtype: type",
     .flags = TR_OP_CHECKS_ITSELF,
     .params_size = sizeof(constant),
     .prepare = const_prepare,
     .shape = const_shape,
     .run = const_run},
    {"HostConst", NULL, "output: dtype", "value: tensor; dtype: type", TR_OP_CHECKS_ITSELF,
     .params_size = sizeof(constant), .prepare = const_prepare, .shape = const_shape, .run = const_run},
    {.name = "Placeholder",
     .outputs = "output: dtype",
     .attrs = "dtype: type; shape: shape = unknown",
     .flags = TR_OP_CHECKS_ITSELF,
     .shape = declared_shape,
     .run = placeholder_run,
     .role = TR_ROLE_PLACEHOLDER},
    {.name = "PlaceholderV2",
     .outputs = "output: dtype",
     .attrs = "dtype: type; shape: shape",
     .flags = TR_OP_CHECKS_ITSELF,
     .shape = declared_shape,
     .run = placeholder_run,
     .role = TR_ROLE_PLACEHOLDER},
    {.name = "PlaceholderWithDefault",
     .inputs = "input: dtype",
     .outputs = "output: dtype",
     .attrs = "dtype: type; shape: shape",
     .flags = TR_OP_CHECKS_ITSELF | TR_OP_TAKES_ANY_RANK | TR_OP_IS_IDENTITY,
     .shape = declared_shape,
     .run = tr_run_identity,
     .role = TR_ROLE_DEFAULT},
    {.name = "Fill",
     .inputs = "dims: index_type; value: T",
     .outputs = "output: T",
     .attrs = "T: type; index_type: {int32, int64} = int32",
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = fill_shape,
     .run = fill_run},
};
TR_REGISTER_OPS(ops);
