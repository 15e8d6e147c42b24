/* TFE_Execute. A pure op runs on the caller's thread, with no message; any other is a step of the session. */
#include "api/eager/prepared_op.h"
#include "api/tf/status.h"
#include "mailbox/scheduler.h"

#include <stdio.h>

static tr_status *evaluate(const TF_Session *session, const tr_kernel *kernel, tr_tensor *const *in,
                           tr_tensor **out) {
    tr_ctx *ctx = tr_enter(session->scheduler);
    tr_status *status =
        tr_kernel_evaluate(kernel, tr_team_of(ctx, session->config.intra_op_threads), in, out);
    tr_leave(ctx);
    for (int i = 0; i < kernel->node->output_count && !status; i++) status = tr_api_hand_over(&out[i]);
    return tr_node_blame(kernel->node, status);
}

static tr_status *run_step(const TF_Session *session, const tr_node *node, tr_tensor *const *in,
                           tr_tensor **out) {
    tr_run *run = tr_run_new(&tr_run_type, node->input_count, node->output_count, 1);
    tr_endpoint *next = run->key->endpoints;
    for (int i = 0; i < node->input_count; i++) {
        *next++ = (tr_endpoint){node->inputs[i].node};
        run->feeds[i] = in[i];
    }
    for (int i = 0; i < node->output_count; i++) *next++ = (tr_endpoint){node, NULL, i};
    *next = (tr_endpoint){node};
    run = tr_api_ask(session, run);
    for (int i = 0; i < node->output_count && !run->status; i++) out[i] = tr_tensor_retain(run->fetches[i]);
    return tr_api_take_fetches(run, NULL, 0);
}

/* Some programs free a handle's strings themselves before they delete it, so results share none. */
static tr_status *separate_strings(tr_tensor **results, int count) {
    for (int i = 0; i < count; i++) {
        if (results[i]->dtype != TR_STRING || tr_tensor_is_unique(results[i])) continue;
        TR_TRY(tr_tensor_make_unique(&results[i]));
        TR_TRY(tr_api_hand_over(&results[i]));
    }
    return NULL;
}

static tr_status *follow(const tr_prepared_op *prepared, const TFE_Op *op, TFE_TensorHandle **results,
                         int room) {
    const tr_node *node = prepared->node;
    if (node->output_count > (results ? room : 0))
        return tr_invalid("%s has %d outputs, but there is room for %d", node->op_name, node->output_count,
                          results ? room : 0);
    tr_tensor **in =
        tr_alloc_array((size_t)node->input_count + (size_t)node->output_count, sizeof(tr_tensor *));
    tr_tensor **out = in + node->input_count;
    for (int i = 0; i < node->input_count; i++) in[i] = op->inputs.items[i]->tensor;
    const TF_Session *session = op->context->session;
    tr_status *status = prepared->kernel.node ? evaluate(session, &prepared->kernel, in, out)
                                              : run_step(session, node, in, out);
    if (!status) status = separate_strings(out, node->output_count);
    if (status) tr_tensors_release(out, node->output_count);
    for (int i = 0; i < node->output_count && !status; i++)
        results[i] = tr_eager_handle(out[i], tr_eager_devices(op->context), prepared->device);
    free(in);
    return status;
}

static tr_status *execute(const TFE_Op *op, TFE_TensorHandle **results, int *count) {
    if (!count) return tr_invalid("the count of results is NULL");
    TR_TRY(tr_status_wrap(tr_status_copy(op->builder.failure), "%s", op->signature->name));
    const tr_prepared_op *prepared;
    TR_TRY(tr_prepared_op_for(op, &prepared));
    if (op->context->logs_placement)
        fprintf(stderr, "%s: %s\n", op->signature->name,
                tr_eager_devices(op->context)->entries[prepared->device].name);
    tr_status *status = follow(prepared, op, results, *count);
    if (!status) *count = prepared->node->output_count;
    tr_graph_release(prepared->graph);
    return status;
}

/* Once it has run, an op keeps its attributes and takes new inputs. */
void TFE_Execute(TFE_Op *op, TFE_TensorHandle **retvals, int *num_retvals, TF_Status *status) {
    if (tr_eager_has_op(op, status) && tr_report(status, execute(op, retvals, num_retvals)))
        tr_eager_drop_inputs(op);
}
