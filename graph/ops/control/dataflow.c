/* Dataflow control: dead values and loops. The executor runs those without a `run` itself. */
#include "graph/ops/op.h"
#include "graph/ops/roles.h"

static tr_status *no_op_run(tr_call *call) {
    (void)call;
    return NULL;
}

/* All that holds for whichever input arrives. */
static tr_status *merge_shape(tr_shapes *shapes) {
    tr_shape *common = &shapes->out[0];
    *common = *shapes->in[0];
    for (int i = 1; i < shapes->input_count; i++) {
        if (shapes->in[i]->rank != common->rank) common->rank = TR_UNKNOWN_SIZE;
        for (int axis = 0; axis < common->rank; axis++)
            if (shapes->in[i]->dims[axis] != common->dims[axis]) common->dims[axis] = TR_UNKNOWN_SIZE;
    }
    shapes->out[1] = TR_SCALAR;
    return NULL;
}

#define ENTER_ATTRS "T: type; frame_name: string; is_constant: bool = false; parallel_iterations: int = 10"

enum {
    FLOW = TR_OP_CHECKS_ITSELF | TR_OP_TAKES_ANY_RANK
};

static const tr_op ops[] = {
    {.name = "NoOp", .run = no_op_run, .role = TR_ROLE_NO_OP},
    {.name = "SyncDevice", .flags = TR_OP_STATEFUL, .run = no_op_run}, /* a CPU has nothing in flight */
    {.name = "ControlTrigger", .flow = TR_FLOW_TRIGGER},
    {.name = "Switch",
     .inputs = "data: T; pred: bool",
     .outputs = "output_false: T; output_true: T",
     .attrs = "T: type",
     .flags = FLOW,
     .shape = tr_shape_of_first_input,
     .flow = TR_FLOW_SWITCH},
    {.name = "RefSwitch",
     .inputs = "data: Ref(T); pred: bool",
     .outputs = "output_false: Ref(T); output_true: Ref(T)",
     .attrs = "T: type",
     .flags = FLOW,
     .shape = tr_shape_of_first_input,
     .flow = TR_FLOW_SWITCH},
    {.name = "_SwitchN",
     .inputs = "data: T; output_index: int32",
     .outputs = "outputs: num_outs * T",
     .attrs = "num_outs: int >= 1; T: type",
     .flags = FLOW,
     .shape = tr_shape_of_first_input,
     .flow = TR_FLOW_SWITCH},
    {.name = "Merge",
     .inputs = "inputs: N * T",
     .outputs = "output: T; value_index: int32",
     .attrs = "T: type; N: int >= 1",
     .flags = FLOW,
     .shape = merge_shape,
     .flow = TR_FLOW_MERGE},
    {.name = "RefMerge",
     .inputs = "inputs: Ref(N * T)",
     .outputs = "output: Ref(T); value_index: int32",
     .attrs = "T: type; N: int >= 1",
     .flags = FLOW,
     .shape = merge_shape,
     .flow = TR_FLOW_MERGE},
    {.name = "Enter",
     .inputs = "data: T",
     .outputs = "output: T",
     .attrs = ENTER_ATTRS,
     .flags = FLOW,
     .shape = tr_shape_of_first_input,
     .flow = TR_FLOW_ENTER},
    {.name = "RefEnter",
     .inputs = "data: Ref(T)",
     .outputs = "output: Ref(T)",
     .attrs = ENTER_ATTRS,
     .flags = FLOW,
     .shape = tr_shape_of_first_input,
     .flow = TR_FLOW_ENTER},
    {.name = "Exit",
     .inputs = "data: T",
     .outputs = "output: T",
     .attrs = "T: type",
     .flags = FLOW,
     .shape = tr_shape_of_first_input,
     .flow = TR_FLOW_EXIT},
    {.name = "RefExit",
     .inputs = "data: Ref(T)",
     .outputs = "output: Ref(T)",
     .attrs = "T: type",
     .flags = FLOW,
     .shape = tr_shape_of_first_input,
     .flow = TR_FLOW_EXIT},
    {.name = "NextIteration",
     .inputs = "data: T",
     .outputs = "output: T",
     .attrs = "T: type",
     .flags = FLOW,
     .shape = tr_shape_of_first_input,
     .flow = TR_FLOW_NEXT},
    {.name = "RefNextIteration",
     .inputs = "data: Ref(T)",
     .outputs = "output: Ref(T)",
     .attrs = "T: type",
     .flags = FLOW,
     .shape = tr_shape_of_first_input,
     .flow = TR_FLOW_NEXT},
    {.name = "LoopCond",
     .inputs = "input: bool",
     .outputs = "output: bool",
     .flags = FLOW,
     .shape = tr_shape_of_scalars,
     .run = tr_run_identity,
     .shortcut = tr_identity_shortcut,
     .flow = TR_FLOW_PREDICATE},
    {.name = "_Arg", .outputs = "output: T", .attrs = "T: type; index: int >= 0", .flow = TR_FLOW_ARGUMENT},
    {.name = "_Retval", .inputs = "input: T", .attrs = "T: type; index: int >= 0", .flow = TR_FLOW_RESULT},
    {.name = "_Send",
     .inputs = "tensor: T",
     .attrs = "T: type; edge: int >= 0; recv_device: string",
     .flow = TR_FLOW_SEND},
    {.name = "_Recv",
     .outputs = "tensor: T",
     .attrs = "T: type; edge: int >= 0; send_device: string; credit: int = 0",
     .flow = TR_FLOW_RECV},
};
TR_REGISTER_OPS(ops);
