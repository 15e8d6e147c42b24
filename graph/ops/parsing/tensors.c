/* A tensor to and from a string that holds a TensorProto. */
#include "graph/ops/strings/elements.h"
#include "proto/tensor_proto.h"

static tr_status *serialize_run(tr_call *call) {
    return tr_string_from_tensor(tr_strings(call->out[0]), call->in[0]);
}

static tr_status *parse_run(tr_call *call) {
    TR_TRY(tr_expect_rank(&call->in[0]->shape, 0, "serialized"));
    TR_TRY(tr_tensor_unpack(tr_string_at(call->in[0], 0), &call->out[0]));
    if (call->out[0]->dtype == tr_output_type(call, 0)) return NULL;
    return tr_invalid("the tensor holds %s, but out_type is %s", tr_dtype_name(call->out[0]->dtype),
                      tr_dtype_name(tr_output_type(call, 0)));
}

static const tr_op ops[] = {
    {.name = "SerializeTensor",
     .inputs = "tensor: T",
     .outputs = "serialized: string",
     .attrs = "T: type",
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = tr_shape_of_scalars,
     .run = serialize_run},
    {.name = "ParseTensor",
     .inputs = "serialized: string",
     .outputs = "output: out_type",
     .attrs = "out_type: type",
     .run = parse_run},
};
TR_REGISTER_OPS(ops);
