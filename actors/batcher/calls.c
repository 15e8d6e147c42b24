/* Batches of the calls that BatchFunction nodes make. */
#include "actors/batcher/state.h"

static tr_msg *request_for(tr_ctx *ctx, const tr_batch_member *first, tr_tensor *const *inputs,
                           int64_t deadline_ns, uint64_t serial) {
    (void)deadline_ns, (void)serial;
    const tr_function_run *like = (const tr_function_run *)first->request;
    tr_function_run *run = tr_function_run_new(first->request->step, first->input_count);
    run->request.asker = tr_self(ctx);
    run->request.header.node = first->request->node;
    run->function = like->function;
    run->depth = like->depth;
    for (int i = 0; i < first->input_count; i++) run->arguments[i] = tr_tensor_retain(inputs[i]);
    return &run->request.header;
}

static tr_msg *cancellation_of(tr_ctx *ctx, uint64_t step, uint64_t serial) {
    (void)serial;
    tr_cancel_functions *cancel = tr_msg_new(&tr_cancel_functions_type, step, 0);
    cancel->withdrawal = (tr_msg){.step = step, .from = tr_self(ctx)};
    cancel->is_past_batchers = true;
    return &cancel->header;
}

static bool cancels(const tr_msg *cancellation, const tr_msg *request) {
    return tr_is_withdrawn((const tr_request *)request,
                           &((const tr_cancel_functions *)cancellation)->withdrawal);
}

static void answer(tr_ctx *ctx, tr_msg *request, tr_status *status, tr_tensor **outputs, int count) {
    tr_function_run *run = (tr_function_run *)request;
    run->request.status = status;
    run->results = count ? tr_memdup(outputs, (size_t)count * sizeof(tr_tensor *)) : NULL;
    run->result_count = count;
    tr_send(ctx, run->request.asker, tr_msg_retype(run, &tr_function_done_type));
}

/* Without its node, the request runs as it is if it goes on to the runtime. */
static void on_run(void *state, void *message, tr_ctx *ctx) {
    tr_function_run *run = message;
    const int joined = tr_attr_list(run->batched_by, "Tin", TR_ATTR_TYPE)->count;
    run->batched_by = NULL;
    tr_batcher_admit(state, (tr_batch_member){message, {0}, run->arguments, run->argument_count, joined},
                     ctx);
}

static void on_done(void *state, void *message, tr_ctx *ctx) {
    const tr_function_run *run = message;
    tr_batcher_finish(state, message,
                      (tr_batch_outcome){run->request.status, run->results, run->result_count}, ctx);
}

static const tr_handler handlers[] = {
    {&tr_run_function_type, on_run, TR_ORDER_MATTERS},
    {&tr_function_done_type, on_done, TR_ORDER_MATTERS},
    {&tr_cancel_functions_type, tr_batcher_on_cancel, TR_ORDER_MATTERS},
    {&tr_batch_due_type, tr_batcher_on_due, TR_ORDER_MATTERS},
    {&tr_close_batcher_type, tr_batcher_on_close},
    {0},
};
static const tr_behaviour behaviour = {"batcher", handlers, tr_batcher_destroy};
static const tr_batch_kind calls = {&behaviour, request_for, cancellation_of, cancels, answer};

tr_status *tr_call_batcher_spawn(tr_ctx *ctx, const tr_node *node, const tr_plan *plan, tr_addr *out) {
    const tr_attr *sizes = tr_attr_list(node, "allowed_batch_sizes", TR_ATTR_INT);
    const int64_t wait_us = tr_min(tr_attr_int(node, "batch_timeout_micros"), INT64_MAX / 1000);
    const tr_batching batching = {.most_rows = tr_attr_int(node, "max_batch_size"),
                                  .timeout_ns = wait_us > 0 ? wait_us * 1000 : -1,
                                  .most_batches = tr_attr_int(node, "max_enqueued_batches"),
                                  .concurrency = tr_max(tr_attr_int(node, "num_batch_threads"), 0),
                                  .sizes = sizes->ints,
                                  .size_count = sizes->count};
    return tr_batcher_spawn(ctx, (tr_batcher){&calls, tr_self(ctx), batching, tr_plan_writes(plan)},
                            node->name, out);
}
