#include "graph/ops/kernel.h"

#include "base/shm_pool.h"

static tr_status *apply_shape_rule(tr_call *call) {
    enum {
        FEW_OUTPUTS = 8
    };
    tr_shape few[FEW_OUTPUTS], *shapes = few;
    if (call->output_count > FEW_OUTPUTS)
        TR_TRY(tr_scratch(call, call->output_count, sizeof *shapes, &shapes));
    TR_TRY(tr_call_shapes(call, shapes));
    if (call->node->op->flags & TR_OP_MAKES_OUTPUTS) return NULL;
    for (int i = 0; i < call->output_count; i++)
        if (tr_shape_is_known(&shapes[i])) TR_TRY(tr_make_output(call, i, &shapes[i]));
    return NULL;
}

static tr_status *go_to_site(tr_call *call) {
    const tr_op *op = call->node->op;
    return op->site == TR_IN_EXECUTOR ? op->run(call) : tr_continue(call, op->site, op->run);
}

static tr_status *check_and_go(tr_call *call) {
    TR_TRY(apply_shape_rule(call));
    return go_to_site(call);
}

/* An op such as Tile or Gather may copy one long string any number of times. */
static tr_status *run_making_strings(tr_call *call) {
    tr_strings_begin();
    return tr_strings_end(call->node->op->run(call));
}

static tr_status *go_making_strings(tr_call *call) {
    const tr_op *op = call->node->op;
    if (op->shape && !(op->flags & TR_OP_CHECKS_ITSELF)) TR_TRY(apply_shape_rule(call));
    return op->site == TR_IN_EXECUTOR ? run_making_strings(call)
                                      : tr_continue(call, op->site, run_making_strings);
}

static bool gives_strings(const tr_node *node) {
    for (int i = 0; i < node->output_count; i++)
        if (node->output_types[i] == TR_STRING) return true;
    return false;
}

static bool any_ref(const tr_dtype *types, int count) {
    for (int i = 0; i < count; i++)
        if (tr_dtype_is_ref(types[i])) return true;
    return false;
}

static tr_stage_fn *first_stage(const tr_node *node) {
    const tr_op *op = node->op;
    const bool has_refs =
        any_ref(node->input_types, node->input_count) || any_ref(node->output_types, node->output_count);
    if (!has_refs && gives_strings(node)) return go_making_strings;
    if (op->shape && !(op->flags & TR_OP_CHECKS_ITSELF) && !has_refs) return check_and_go;
    return op->site == TR_IN_EXECUTOR ? op->run : go_to_site;
}

/* An output that took an input's place would have to be copied to shared memory afterwards. */
static tr_status *start_crossing(tr_call *call) {
    if (tr_shm_pool_serves()) call->spare = 0;
    return first_stage(call->node)(call);
}

tr_status *tr_kernel_prepare(const tr_node *node, tr_arena *arena, tr_kernel *out) {
    const tr_op *op = node->op;
    void *params = op->params_size ? tr_arena_alloc(arena, op->params_size) : NULL;
    if (op->release) tr_arena_on_free(arena, op->release, params);
    if (op->prepare) TR_TRY(op->prepare(node, params));
    *out = (tr_kernel){node, params, op->run ? first_stage(node) : NULL};
    if (op->run && tr_attr_bool(node, TR_CROSSES)) out->start = start_crossing;
    return NULL;
}

tr_status *tr_kernel_evaluate(const tr_kernel *kernel, tr_team team, tr_tensor *const *in, tr_tensor **out) {
    const tr_node *node = kernel->node;
    tr_call call = {.node = node,
                    .params = kernel->params,
                    .input_count = node->input_count,
                    .output_count = node->output_count,
                    .in = in,
                    .out = out,
                    .team = team};
    for (int i = 0; i < node->output_count; i++) out[i] = NULL;
    tr_status *status = kernel->start(&call);
    tr_call_clear(&call);
    if (status) tr_tensors_release(out, node->output_count);
    return status;
}
