/* Ops that pass their inputs on. */
#include "graph/ops/roles.h"

static tr_status *identity_n_shape(tr_shapes *shapes) {
    for (int i = 0; i < shapes->input_count; i++) shapes->out[i] = *shapes->in[i];
    return NULL;
}

static tr_status *identity_n_run(tr_call *call) {
    for (int i = 0; i < call->input_count; i++) call->out[i] = tr_tensor_retain(call->in[i]);
    return NULL;
}

static tr_status *guarantee_const_run(tr_call *call) {
    if (call->in[0]->dtype == TR_RESOURCE) return tr_invalid("a resource cannot be promised to be constant");
    return tr_run_identity(call);
}

enum {
    PASSES_ON = TR_OP_CHECKS_ITSELF | TR_OP_TAKES_ANY_RANK | TR_OP_IS_IDENTITY
};

/* Shared tensors are immutable, so even the ops that promise a copy need make none. */
static const tr_op ops[] = {
    {.name = "Identity",
     .inputs = "input: T",
     .outputs = "output: T",
     .attrs = "T: type",
     .flags = PASSES_ON,
     .shape = tr_shape_of_first_input,
     .run = tr_run_identity,
     .shortcut = tr_identity_shortcut,
     .role = TR_ROLE_IDENTITY},
    {.name = "RefIdentity",
     .inputs = "input: Ref(T)",
     .outputs = "output: Ref(T)",
     .attrs = "T: type",
     .flags = PASSES_ON,
     .shape = tr_shape_of_first_input,
     .run = tr_run_identity},
    {.name = "StopGradient",
     .inputs = "input: T",
     .outputs = "output: T",
     .attrs = "T: type",
     .flags = PASSES_ON,
     .shape = tr_shape_of_first_input,
     .run = tr_run_identity},
    {.name = "PreventGradient",
     .inputs = "input: T",
     .outputs = "output: T",
     .attrs = "T: type; message: string = ''",
     .flags = PASSES_ON,
     .shape = tr_shape_of_first_input,
     .run = tr_run_identity},
    {.name = "GuaranteeConst",
     .inputs = "input: T",
     .outputs = "output: T",
     .attrs = "T: type",
     .flags = TR_OP_CHECKS_ITSELF | TR_OP_TAKES_ANY_RANK,
     .shape = tr_shape_of_first_input,
     .run = guarantee_const_run},
    {.name = "Snapshot",
     .inputs = "input: T",
     .outputs = "output: T",
     .attrs = "T: type",
     .flags = PASSES_ON,
     .shape = tr_shape_of_first_input,
     .run = tr_run_identity},
    {.name = "DeepCopy",
     .inputs = "x: T",
     .outputs = "y: T",
     .attrs = "T: type",
     .flags = PASSES_ON,
     .shape = tr_shape_of_first_input,
     .run = tr_run_identity},
    {.name = "IdentityN",
     .inputs = "input: T",
     .outputs = "output: T",
     .attrs = "T: list(type) >= 1",
     .flags = TR_OP_IS_IDENTITY_N | TR_OP_CHECKS_ITSELF | TR_OP_TAKES_ANY_RANK,
     .shape = identity_n_shape,
     .run = identity_n_run,
     .role = TR_ROLE_PASS_ON},
    {.name = "XlaOptimizationBarrier",
     .inputs = "input: T",
     .outputs = "output: T",
     .attrs = "T: list(type) >= 0",
     .flags = TR_OP_CHECKS_ITSELF | TR_OP_TAKES_ANY_RANK,
     .shape = identity_n_shape,
     .run = identity_n_run,
     .role = TR_ROLE_PASS_ON},
    {.name = "XlaSharding",
     .inputs = "input: T",
     .outputs = "output: T",
     .attrs = "T: type; sharding: string = ''; unspecified_dims: list(int) = []",
     .flags = PASSES_ON,
     .shape = tr_shape_of_first_input,
     .run = tr_run_identity},
};
TR_REGISTER_OPS(ops);
