/* A bias for each channel, and its gradient. */
#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/reducer.h"
#include "graph/ops/roles.h"

typedef struct {
    tr_inner_loop add;
    bool channels_first;
} biasing;

static tr_status *bias_prepare(const tr_node *node, void *params) {
    const tr_dtype dtype = node->output_types[0];
    *(biasing *)params = (biasing){tr_pick_loop(&tr_addition, dtype, dtype),
                                   tr_streq(tr_attr_string(node, "data_format"), "NCHW")};
    return NULL;
}

static int channel_axis(const biasing *self, const tr_shape *value) {
    return self->channels_first ? 1 : value->rank - 1;
}

static tr_status *bias_add_shape(tr_shapes *shapes) {
    tr_shape *out = &shapes->out[0];
    TR_TRY(tr_expect_rank_at_least(shapes->in[0], 2, "value"));
    TR_TRY(tr_expect_rank(shapes->in[1], 1, "bias"));
    *out = *shapes->in[0];
    if (out->rank < 0) return NULL;
    return tr_merge_size(&out->dims[channel_axis(shapes->params, out)], tr_size_at(shapes->in[1], 0),
                         "the numbers of channels and of biases");
}

static tr_status *bias_add_run(tr_call *call) {
    const biasing *self = call->params;
    const tr_tensor *value = call->in[0], *bias = call->in[1];
    const int axis = channel_axis(self, &value->shape);
    tr_shape spread;
    if (value->shape.rank < 2 || bias->shape.rank != 1 || value->shape.dims[axis] != bias->count)
        return tr_call_shapes(call, &spread);
    TR_TRY(tr_make_output_in_place(call, &value->shape));
    spread.rank = value->shape.rank - axis;
    for (int i = 0; i < spread.rank; i++) spread.dims[i] = i == 0 ? bias->count : 1;
    tr_broadcast_binary_as(call->team, &self->add, call->out[0], value, bias, &spread);
    return NULL;
}

static tr_status *bias_gradient_shape(tr_shapes *shapes) {
    const tr_shape *in = shapes->in[0];
    TR_TRY(tr_expect_rank_at_least(in, 2, "out_backprop"));
    shapes->out[0] = TR_SHAPE(tr_size_at(in, channel_axis(shapes->params, in)));
    return NULL;
}

static tr_status *bias_gradient_run(tr_call *call) {
    const int axis = channel_axis(call->params, &call->in[0]->shape);
    return tr_reduce(call, &tr_by_sum, call->in[0], ~(1U << axis), call->out[0]);
}

#define WITH_FORMAT "T: numbertype; data_format: {'NHWC', 'NCHW'} = 'NHWC'"
#define BIAS_ADD(name, attrs)                                                                                \
    {                                                                                                        \
        name, "value: T; bias: T", "output: T", attrs,                                                       \
            .flags = TR_OP_CHECKS_ITSELF | TR_OP_TAKES_ANY_RANK, .params_size = sizeof(biasing),             \
            .prepare = bias_prepare, .shape = bias_add_shape, .run = bias_add_run, .role = TR_ROLE_BIAS      \
    }

static const tr_op ops[] = {
    BIAS_ADD("BiasAdd", WITH_FORMAT),
    BIAS_ADD("BiasAddV1", "T: numbertype"),
    {.name = "BiasAddGrad",
     .inputs = "out_backprop: T",
     .outputs = "output: T",
     .attrs = WITH_FORMAT,
     .flags = TR_OP_TAKES_ANY_RANK,
     .params_size = sizeof(biasing),
     .prepare = bias_prepare,
     .shape = bias_gradient_shape,
     .run = bias_gradient_run},
};
TR_REGISTER_OPS(ops);
