/* Batches of a session's steps. */
#include "actors/batcher/state.h"

#include "actors/run.h"

/* Programs' cancellations count up from 1. */
static uint64_t cancellation_for(uint64_t serial) {
    return ~serial;
}

static tr_msg *request_for(tr_ctx *ctx, const tr_batch_member *first, tr_tensor *const *inputs,
                           int64_t deadline_ns, uint64_t serial) {
    const tr_run *like = (const tr_run *)first->request;
    tr_run *run = tr_run_with_key(&tr_run_type, like->key);
    memcpy(run->key, first->key.data, first->key.size);
    memcpy(run->feeds, inputs, (size_t)first->input_count * sizeof(tr_tensor *));
    run->caller = tr_self(ctx);
    run->wants_plan = true;
    run->hash = like->hash;
    run->pool = like->pool;
    run->label = like->label;
    run->timeout_ms = deadline_ns ? like->timeout_ms : 0;
    run->deadline_ns = deadline_ns;
    run->cancellation = cancellation_for(serial);
    return &run->header;
}

static tr_msg *cancellation_of(tr_ctx *ctx, uint64_t step, uint64_t serial) {
    (void)ctx, (void)step;
    return &tr_cancel_new(cancellation_for(serial))->header;
}

static bool cancels(const tr_msg *cancellation, const tr_msg *request) {
    return ((const tr_cancel *)cancellation)->cancellation == ((const tr_run *)request)->cancellation;
}

static void answer(tr_ctx *ctx, tr_msg *request, tr_status *status, tr_tensor **outputs, int count) {
    tr_run *run = (tr_run *)request;
    for (int i = 0; i < count; i++) run->fetches[i] = outputs[i];
    tr_run_conclude(ctx, run, status);
}

/* A step with targets is run for its effects, and one that is observed for its own sake. */
static void on_run(void *state, void *message, tr_ctx *ctx) {
    tr_run *run = message;
    const int count = run->key->feed_count;
    const bool goes_alone = run->key->target_count > 0 || run->observation || run->caller_runs_all;
    tr_batcher_admit(state,
                     (tr_batch_member){message, tr_run_key_bytes(run->key), run->feeds, count,
                                       goes_alone ? 0 : count, run->deadline_ns},
                     ctx);
}

static void on_ran(void *state, void *message, tr_ctx *ctx) {
    const tr_run *run = message;
    tr_batcher_finish(state, message,
                      (tr_batch_outcome){run->status, run->fetches, run->key->fetch_count, run->plan}, ctx);
}

static const tr_handler handlers[] = {
    {&tr_run_type, on_run, TR_ORDER_MATTERS},
    {&tr_ran_type, on_ran, TR_ORDER_MATTERS},
    {&tr_cancel_type, tr_batcher_on_cancel, TR_ORDER_MATTERS},
    {&tr_batch_due_type, tr_batcher_on_due, TR_ORDER_MATTERS},
    {&tr_close_batcher_type, tr_batcher_on_close},
    {0},
};
static const tr_behaviour behaviour = {"batcher", handlers, tr_batcher_destroy};
static const tr_batch_kind steps = {&behaviour, request_for, cancellation_of,
                                    cancels,    answer,      .returns_close = true};

tr_status *tr_step_batcher_spawn(tr_ctx *ctx, tr_addr session, const tr_batching *batching, tr_addr *out) {
    return tr_batcher_spawn(ctx, (tr_batcher){&steps, session, *batching}, "", out);
}
