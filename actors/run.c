#include "actors/run.h"

#include "mailbox/trace/recorder.h"

static void clear_run(void *message) {
    tr_run *run = message;
    tr_tensors_release(run->fetches, run->key->fetch_count);
    tr_status_free(run->status);
    if (!run->observation && !run->plan) return;
    tr_observation_free(run->observation);
    tr_object_release(run->plan);
    tr_object_release(run->costs);
}

const tr_msg_type tr_run_type = {"run", sizeof(tr_run), clear_run};
const tr_msg_type tr_set_up_type = {"set up", sizeof(tr_run), clear_run};
const tr_msg_type tr_continue_type = {"continue", sizeof(tr_run), clear_run};
const tr_msg_type tr_ran_type = {"ran", sizeof(tr_run), clear_run};

tr_run *tr_run_new(const tr_msg_type *type, int feed_count, int fetch_count, int target_count) {
    return tr_run_with_key(type,
                           &(tr_run_key){feed_count, fetch_count, target_count,
                                         .kind = type == &tr_set_up_type ? TR_PARTIAL_RUN : TR_WHOLE_RUN});
}

tr_run *tr_run_with_key(const tr_msg_type *type, const tr_run_key *key) {
    const int feed_count = key->feed_count, fetch_count = key->fetch_count;
    const size_t tensors = ((size_t)feed_count + (size_t)fetch_count) * sizeof(tr_tensor *);
    const size_t key_size = tr_run_key_bytes(key).size;
    const size_t places =
        type == &tr_continue_type ? ((size_t)feed_count + (size_t)fetch_count) * sizeof(int) : 0;
    tr_run *run = tr_msg_new(type, 0, tensors + key_size + places);
    run->feeds = (tr_tensor **)(run + 1);
    run->fetches = run->feeds + feed_count;
    run->key = (tr_run_key *)(run->fetches + fetch_count);
    *run->key = *key;
    run->places = (int *)((char *)run->key + key_size);
    return run;
}

void tr_run_answer(tr_ctx *ctx, tr_run *run) {
    if (run->status) tr_record_failure(ctx, run->header.step, run->status->code);
    tr_send(ctx, run->caller, tr_msg_retype(run, &tr_ran_type));
}

void tr_run_conclude(tr_ctx *ctx, tr_run *run, tr_status *status) {
    run->status = status;
    tr_run_answer(ctx, run);
}

const tr_msg_type tr_cancel_type = {"cancel", sizeof(tr_cancel), NULL};

tr_cancel *tr_cancel_new(uint64_t cancellation) {
    tr_cancel *request = tr_msg_new(&tr_cancel_type, 0, 0);
    request->cancellation = cancellation;
    return request;
}

tr_status *tr_cancelled_failure(void) {
    return tr_error(TR_CANCELLED, "the step was cancelled");
}

tr_status *tr_closed_failure(void) {
    return tr_error(TR_CANCELLED, "the session has been closed");
}
