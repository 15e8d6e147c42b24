/* Ops that run functions. Passes lower all but the calls to dataflow control. */
#include "graph/ops/roles.h"

#define CALL_ATTRS                                                                                           \
    "Tin: list(type) >= 0; Tout: list(type) >= 0; f: func; config: string = ''; config_proto: string = ''; " \
    "executor_type: string = ''"
#define IF_ATTRS                                                                                             \
    "Tcond: type; Tin: list(type) >= 0; Tout: list(type) >= 0; then_branch: func; else_branch: func; "       \
    "output_shapes: list(shape) = []"
#define CASE_ATTRS                                                                                           \
    "Tin: list(type) >= 0; Tout: list(type) >= 0; branches: list(func) >= 1; output_shapes: list(shape) = "  \
    "[]"
#define WHILE_ATTRS                                                                                          \
    "T: list(type) >= 0; cond: func; body: func; output_shapes: list(shape) = []; "                          \
    "parallel_iterations: int = 10"

static tr_status *declared_shapes(tr_shapes *shapes) {
    const tr_attr *declared = tr_attr_list(shapes->node, "output_shapes", TR_ATTR_SHAPE);
    if (declared->count != shapes->output_count) return NULL;
    for (int i = 0; i < declared->count; i++) shapes->out[i] = declared->shapes[i];
    return NULL;
}

/* A scalar is true unless it is zero or ""; any other tensor unless it is empty. */
static tr_status *to_bool_run(tr_call *call) {
    const tr_tensor *input = call->in[0];
    bool *truth = call->out[0]->data;
    if (input->shape.rank > 0)
        *truth = input->count > 0;
    else if (input->dtype == TR_STRING)
        *truth = tr_string_at(input, 0).size > 0;
    else if (tr_dtype_is_plain(input->dtype))
        *truth = tr_double_at(input, 0) != 0;
    else
        return tr_unsupported_type(input->dtype);
    return NULL;
}

static tr_status *device_index_run(tr_call *call) {
    const tr_attr *names = tr_attr_list(call->node, "device_names", TR_ATTR_STRING);
    int32_t index = 0;
    while (index < names->count && !tr_streq(names->strings[index].data, "CPU")) index++;
    *(int32_t *)call->out[0]->data = index;
    return NULL;
}

/* The condition of a For. */
static tr_status *in_range_run(tr_call *call) {
    for (int i = 0; i < call->input_count; i++) TR_TRY(tr_expect_rank(&call->in[i]->shape, 0, "each bound"));
    const int64_t at = tr_int_at(call->in[0], 0), limit = tr_int_at(call->in[1], 0);
    const int64_t delta = tr_int_at(call->in[2], 0);
    const int64_t start = tr_int_at(call->in[3], 0);
    if (start != limit && (delta == 0 || (delta > 0) != (start < limit)))
        return tr_invalid("steps of %" PRId64 " never lead from %" PRId64 " to %" PRId64, delta, start,
                          limit);
    *(bool *)call->out[0]->data = delta > 0 ? at < limit : at > limit;
    return NULL;
}

/* Stands in, in one branch, for a value that only the other makes. Nothing reads it. */
static tr_status *fake_param_run(tr_call *call) {
    tr_shape shape = *tr_attr_shape(call->node, "shape");
    shape.rank = (int)tr_max(shape.rank, 0);
    for (int i = 0; i < shape.rank; i++) shape.dims[i] = tr_max(shape.dims[i], 0);
    return tr_tensor_zeros(tr_output_type(call, 0), &shape, &call->out[0]);
}

enum {
    STATELESS = TR_OP_TAKES_ANY_RANK,
    STATEFUL = TR_OP_TAKES_ANY_RANK | TR_OP_HAS_EFFECTS
};

static const tr_op ops[] = {
    {.name = "PartitionedCall",
     .inputs = "args: Tin",
     .outputs = "output: Tout",
     .attrs = CALL_ATTRS,
     .flow = TR_FLOW_CALL},
    {.name = "StatefulPartitionedCall",
     .inputs = "args: Tin",
     .outputs = "output: Tout",
     .attrs = CALL_ATTRS,
     .flags = STATEFUL,
     .flow = TR_FLOW_CALL},
    {.name = "BatchFunction",
     .inputs = "in_tensors: Tin; captured_tensors: Tcaptured",
     .outputs = "out_tensors: Tout",
     .attrs = "f: func; num_batch_threads: int; max_batch_size: int; batch_timeout_micros: int; "
              "max_enqueued_batches: int = 10; allowed_batch_sizes: list(int) = []; container: string = ''; "
              "shared_name: string = ''; batching_queue: string = ''; low_priority_max_batch_size: int = 0; "
              "low_priority_batch_timeout_micros: int = 0; low_priority_allowed_batch_sizes: list(int) = []; "
              "low_priority_max_enqueued_batches: int = 0; "
              "mixed_priority_policy: string = 'low_priority_padding_with_max_batch_size'; "
              "batch_padding_policy: string = 'PAD_UP'; Tin: list(type) >= 1; Tcaptured: list(type) >= 0; "
              "Tout: list(type) >= 1; enable_large_batch_splitting: bool = false",
     .flags = TR_OP_STATEFUL,
     .flow = TR_FLOW_CALL,
     .role = TR_ROLE_BATCHED_CALL},
    {.name = "SymbolicGradient",
     .role = TR_ROLE_GRADIENT_CALL,
     .inputs = "input: Tin",
     .outputs = "output: Tout",
     .attrs = "Tin: list(type) >= 1; Tout: list(type) >= 1; f: func",
     .flow = TR_FLOW_CALL},
    {.name = "RemoteCall",
     .inputs = "target: string; args: Tin",
     .outputs = "output: Tout",
     .attrs = "Tin: list(type) >= 1; Tout: list(type) >= 1; f: func",
     .flags = STATEFUL,
     .flow = TR_FLOW_REMOTE_CALL},
    {.name = "If",
     .inputs = "cond: Tcond; input: Tin",
     .outputs = "output: Tout",
     .attrs = IF_ATTRS,
     .flags = STATEFUL,
     .flow = TR_FLOW_IF,
     .shape = declared_shapes},
    {.name = "StatelessIf",
     .inputs = "cond: Tcond; input: Tin",
     .outputs = "output: Tout",
     .attrs = IF_ATTRS,
     .flags = STATELESS,
     .flow = TR_FLOW_IF,
     .shape = declared_shapes},
    {.name = "Case",
     .inputs = "branch_index: int32; input: Tin",
     .outputs = "output: Tout",
     .attrs = CASE_ATTRS,
     .flags = STATEFUL,
     .flow = TR_FLOW_CASE,
     .shape = declared_shapes},
    {.name = "StatelessCase",
     .inputs = "branch_index: int32; input: Tin",
     .outputs = "output: Tout",
     .attrs = CASE_ATTRS,
     .flags = STATELESS,
     .flow = TR_FLOW_CASE,
     .shape = declared_shapes},
    {.name = "While",
     .inputs = "input: T",
     .outputs = "output: T",
     .attrs = WHILE_ATTRS,
     .flags = STATEFUL,
     .flow = TR_FLOW_WHILE,
     .shape = declared_shapes},
    {.name = "StatelessWhile",
     .inputs = "input: T",
     .outputs = "output: T",
     .attrs = WHILE_ATTRS,
     .flags = STATELESS,
     .flow = TR_FLOW_WHILE,
     .shape = declared_shapes},
    {.name = "For",
     .inputs = "start: int32; limit: int32; delta: int32; input: T",
     .outputs = "output: T",
     .attrs = "T: list(type) >= 0; body: func",
     .flow = TR_FLOW_FOR},
    {.name = "ToBool",
     .inputs = "input: T",
     .outputs = "output: bool",
     .attrs = "T: type",
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = tr_shape_of_scalars,
     .run = to_bool_run},
    {.name = "_InRange",
     .flags = TR_OP_CHECKS_ALL,
     .inputs = "at: int32; limit: int32; delta: int32; start: int32",
     .outputs = "inside: bool",
     .shape = tr_shape_of_scalars,
     .run = in_range_run},
    {.name = "DeviceIndex",
     .outputs = "index: int32",
     .attrs = "device_names: list(string)",
     .shape = tr_shape_of_scalars,
     .run = device_index_run},
    {.name = "FakeParam",
     .outputs = "output: dtype",
     .attrs = "dtype: type; shape: shape",
     .run = fake_param_run},
};
TR_REGISTER_OPS(ops);
