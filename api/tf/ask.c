/* Sending a request to a session, and what follows its answer. */
#include "actors/notifier/notifier.h"
#include "api/tf/buffer.h"
#include "api/tf/cancellation.h"
#include "api/tf/run_options.h"
#include "api/tf/status.h"
#include "api/tf/tensor.h"
#include "base/shm.h"
#include "mailbox/scheduler.h"

void *tr_api_exchange(const TF_Session *session, tr_addr to, void *message, tr_addr *asker) {
    tr_ctx *ctx = tr_enter(session->scheduler);
    if (asker) *asker = tr_self(ctx);
    tr_send(ctx, to, message);
    void *answer = tr_await(ctx);
    tr_leave(ctx);
    return answer;
}

tr_status *tr_api_check_process(const TF_Session *session) {
    if (!tr_scheduler_is_lost(session->scheduler)) return NULL;
    return tr_error(
        TR_FAILED_PRECONDITION,
        "the session's threads and sockets did not survive a fork: open a new one in this process");
}

tr_status *tr_api_request(const TF_Session *session, tr_session_request *request) {
    if ((request->status = tr_api_check_process(session))) return request->status;
    tr_session_request *message = tr_msg_new(&tr_session_request_type, 0, 0);
    request->header = message->header;
    *message = *request;
    message = tr_api_exchange(session, session->env->session, message, &message->asker);
    *request = *message;
    message->value = NULL;
    message->status = NULL;
    tr_msg_free(message);
    return request->status;
}

static void submit(const TF_Session *session, tr_run *run, tr_addr caller, troupe_cancellation *cancellation,
                   tr_subscription *subscription, tr_ctx *ctx) {
    enum {
        NS_A_MS = 1000000
    };
    run->caller = caller;
    run->hash = tr_hash(tr_run_key_bytes(run->key));
    if (run->timeout_ms <= 0) run->timeout_ms = session->config.timeout_ms;
    if (run->timeout_ms > 0)
        run->deadline_ns = tr_now(ctx) + tr_min(run->timeout_ms, INT64_MAX / 2 / NS_A_MS) * NS_A_MS;
    if (!run->pool && !run->caller_runs_all && session->pools.count) run->pool = session->pools.items[0];
    if (!run->pool && caller.id == tr_self(ctx).id)
        run->pool = tr_caller_pool(ctx, run->caller_runs_all || session->config.caller_runs_all);
    tr_await_idle(session->actor);
    tr_send_cancellable(ctx, session->actor, run, cancellation, subscription);
}

/* A program may write to what it fetches, so that must not be a constant, a variable's value or shared
 * memory. */
tr_status *tr_api_hand_over(tr_tensor **tensor) {
    if ((*tensor)->lent && !tr_shm_of(*tensor)) return NULL;
    TR_TRY(tr_tensor_make_unique(tensor));
    (*tensor)->lent = true;
    return NULL;
}

static void hand_over_fetches(tr_run *run) {
    for (int i = 0; !run->status && i < run->key->fetch_count; i++)
        if (run->fetches[i]) run->status = tr_api_hand_over(&run->fetches[i]);
}

static tr_run *ask(const TF_Session *session, tr_run *run, troupe_cancellation *cancellation) {
    if ((run->status = tr_api_check_process(session))) return run;
    tr_ctx *ctx = tr_enter(session->scheduler);
    tr_subscription subscription;
    submit(session, run, tr_self(ctx), cancellation, &subscription, ctx);
    run = tr_await_cancellable(ctx, cancellation);
    tr_leave(ctx);
    tr_unsubscribe(&subscription);
    hand_over_fetches(run);
    return run;
}

tr_run *tr_api_ask(const TF_Session *session, tr_run *run) {
    return ask(session, run, NULL);
}

static tr_status *read_options(const TF_Session *session, tr_run *run, tr_run_buffers buffers,
                               tr_run_extras *extras) {
    if (buffers.metadata && buffers.metadata->data) return tr_invalid("run_metadata must be empty");
    return buffers.options ? tr_apply_run_options(session, tr_buffer_bytes(buffers.options), run, extras)
                           : NULL;
}

static void report(const TF_Session *session, tr_run *run, tr_run_extras *extras, TF_Buffer *metadata) {
    if (extras->options)
        run->status =
            tr_status_first(run->status, tr_publish_watches(session, run, extras->options->debug_options));
    if (!run->status && metadata) run->status = tr_write_run_metadata(run, extras, metadata);
    tr_arena_free(&extras->arena);
}

tr_run *tr_api_run(const TF_Session *session, tr_run *run, tr_run_buffers buffers) {
    if (!buffers.options && !buffers.metadata) return ask(session, run, buffers.cancellation);
    tr_run_extras extras = {0};
    run->status = read_options(session, run, buffers, &extras);
    if (!run->status) run = ask(session, run, buffers.cancellation);
    report(session, run, &extras, buffers.metadata);
    return run;
}

tr_status *tr_api_take_fetches(tr_run *answer, TF_Tensor **results, size_t stride) {
    tr_status *status = answer->status;
    answer->status = NULL;
    for (int i = 0; results && !status && i < answer->key->fetch_count; i++) {
        *(TF_Tensor **)((char *)results + (size_t)i * stride) = tr_api_tensor(answer->fetches[i]);
        answer->fetches[i] = NULL;
    }
    tr_msg_free(answer);
    return status;
}

void tr_api_call_done(troupe_done *done, void *context, tr_status *taken) {
    TF_Status *status = TF_NewStatus();
    tr_report(status, taken);
    if (done) done(context, status);
    TF_DeleteStatus(status);
}

/* A step that nobody waits for. The session may be deleted as soon as it has answered, so this has a copy. */
typedef struct {
    TF_Session session;
    tr_run_extras extras;
    TF_Buffer *metadata;
    troupe_value *fetches;
    troupe_done *done;
    void *context;
    tr_subscription subscription;
} started;

static void finish_started(void *context, void *answer, tr_ctx *ctx) {
    (void)ctx;
    started *self = context;
    tr_run *run = answer;
    tr_unsubscribe(&self->subscription);
    tr_tensors_release(run->feeds, run->key->feed_count);
    hand_over_fetches(run);
    report(&self->session, run, &self->extras, self->metadata);
    tr_api_call_done(
        self->done, self->context,
        tr_api_take_fetches(run, self->fetches ? &self->fetches->tensor : NULL, sizeof(troupe_value)));
    free(self);
}

void tr_api_start(const TF_Session *session, tr_run *run, const troupe_step *step, troupe_done *done,
                  void *context) {
    started *self = tr_alloc(sizeof *self);
    *self = (started){*session, .metadata = step->run_metadata, step->fetches, done, context};
    for (int i = 0; i < run->key->feed_count; i++)
        if (run->feeds[i]) tr_tensor_retain(run->feeds[i]);
    run->status =
        read_options(session, run, (tr_run_buffers){step->run_options, step->run_metadata}, &self->extras);
    if (!run->status) run->status = tr_api_check_process(session);
    if (run->status) {
        finish_started(self, run, NULL);
        return;
    }
    tr_ctx *ctx = tr_enter(session->scheduler);
    submit(session, run, tr_notifier_spawn(ctx, finish_started, self), step->cancel, &self->subscription,
           ctx);
    tr_leave(ctx);
}
