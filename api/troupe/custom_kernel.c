/* A program's kernels, as ops of ours. */
#include "api/tf/session.h"
#include "api/tf/status.h"
#include "api/tf/tensor.h"
#include "graph/ir/signature.h"

typedef struct {
    const troupe_kernel *kernel;
    void *state;
    bool created;
} custom;

static tr_status *custom_prepare(const tr_node *node, void *params) {
    const troupe_kernel *kernel = node->op->detail;
    custom *self = params;
    *self = (custom){kernel, kernel->context};
    if (!kernel->create || !node->placed) return NULL;
    TF_Status *outcome = TF_NewStatus();
    self->state = kernel->create(kernel->context, tr_api_operation(node), outcome);
    self->created = TF_GetCode(outcome) == TF_OK;
    return tr_outcome_of(outcome);
}

static void custom_release(void *params) {
    const custom *self = params;
    if (self->created && self->kernel->destroy) self->kernel->destroy(self->state);
}

static tr_status *take_output(tr_call *call, int index, const TF_Tensor *made) {
    if (!made) return tr_error(TR_INTERNAL, "the kernel did not set output %d", index);
    if (tr_tensor_of(made)->dtype != tr_output_type(call, index))
        return tr_error(TR_INTERNAL, "the kernel made output %d %s, but it must be %s", index,
                        tr_dtype_name(tr_tensor_of(made)->dtype), tr_dtype_name(tr_output_type(call, index)));
    call->out[index] = tr_tensor_retain(tr_tensor_of(made));
    return NULL;
}

static tr_status *custom_run(tr_call *call) {
    const custom *self = call->params;
    const int inputs = call->input_count, count = inputs + call->output_count;
    TF_Tensor **tensors = NULL;
    TR_TRY(tr_scratch_zeros(call, count, sizeof(TF_Tensor *), &tensors));
    for (int i = 0; i < inputs; i++) tensors[i] = tr_api_tensor(tr_tensor_retain(call->in[i]));
    TF_Status *outcome = TF_NewStatus();
    const troupe_invocation invocation = {(const TF_Tensor *const *)tensors, inputs, tensors + inputs,
                                          call->output_count, (int)tr_max(call->team.threads, 1)};
    self->kernel->run(self->state, &invocation, outcome);
    tr_status *status = tr_outcome_of(outcome);
    for (int i = 0; !status && i < call->output_count; i++)
        status = take_output(call, i, tensors[inputs + i]);
    for (int i = 0; i < count; i++) TF_DeleteTensor(tensors[i]);
    return status;
}

/* `declared` gives the name and signature. */
static tr_op *custom_op(tr_op declared, const troupe_kernel *kernel, tr_arena *arena) {
    const tr_op op = {.name = declared.name,
                      .inputs = declared.inputs,
                      .outputs = declared.outputs,
                      .attrs = declared.attrs,
                      .flags = (declared.flags & TR_OP_HAS_EFFECTS) | TR_OP_MAY_BLOCK,
                      .params_size = sizeof(custom),
                      .prepare = custom_prepare,
                      .release = custom_release,
                      .run = custom_run,
                      .detail = tr_arena_copy(arena, kernel, sizeof *kernel)};
    return tr_arena_copy(arena, &op, sizeof op);
}

static const char *copy_text(tr_arena *arena, const char *text) {
    return text && *text ? tr_arena_strdup(arena, text) : NULL;
}

static tr_status *register_op(const troupe_op *given, tr_arena *arena) {
    if (!given || !given->name || !given->kernel.run)
        return tr_invalid("an op needs a name, and a kernel that runs");
    if (*given->name < 'A' || *given->name > 'Z')
        return tr_invalid("the op's name '%s' must start with a capital", given->name);
    const tr_op declared = {copy_text(arena, given->name), copy_text(arena, given->inputs),
                            copy_text(arena, given->outputs), copy_text(arena, given->attrs),
                            given->stateful ? TR_OP_HAS_EFFECTS : 0};
    const tr_op *op = custom_op(declared, &given->kernel, arena);
    const tr_signature *signature = NULL;
    TR_TRY(tr_signature_parse(op, arena, &signature));
    return tr_op_register(op, arena);
}

void troupe_register_op(const troupe_op *op, TF_Status *status) {
    tr_arena arena = {0};
    tr_report(status, register_op(op, &arena));
    tr_arena_free(&arena);
}

static const tr_op *ask_creator(const tr_op_override *self, const tr_node *node, tr_arena *arena) {
    const troupe_kernel *kernel =
        ((troupe_kernel_creator *)self->function)(self->context, tr_api_operation(node));
    if (!kernel || !kernel->run) return NULL;
    /* Under another name, so that no pass takes it for the op that it replaces. */
    tr_op declared = *node->op;
    declared.name = "(custom)";
    declared.flags |= tr_op_is_stateful(node->op) ? TR_OP_STATEFUL : 0;
    return custom_op(declared, kernel, arena);
}

void troupe_set_kernel_creator(TF_SessionOptions *options, troupe_kernel_creator *creator, void *context) {
    if (options)
        options->override = (tr_op_override){creator ? ask_creator : NULL, (void (*)(void))creator, context};
}
