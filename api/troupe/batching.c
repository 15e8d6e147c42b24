#include "troupe_batching.h"

#include "actors/batcher/batcher.h"
#include "api/tf/status.h"
#include "api/troupe/model.h"
#include "mailbox/scheduler.h"

struct troupe_batcher {
    const troupe_model *model;
    TF_Session session; /* the model's, but its steps go to the batcher */
};

static tr_batching batching_of(const troupe_batching *options) {
    if (!options) return (tr_batching){0};
    return (tr_batching){.most_rows = options->max_batch_size,
                         .timeout_ns = tr_min(tr_max(options->timeout_us, -1), INT64_MAX / 1000) * 1000,
                         .most_batches = options->max_enqueued_batches,
                         .concurrency = options->concurrency,
                         .sizes = options->allowed_batch_sizes,
                         .size_count = options->allowed_batch_size_count,
                         .pads = options->pad_variable_length_inputs,
                         .observe = options->on_batch,
                         .context = options->batch_context};
}

void troupe_check_batching(const troupe_batching *options, TF_Status *status) {
    const tr_batching batching = batching_of(options);
    tr_report(status, tr_batching_check(&batching));
}

troupe_batcher *troupe_batcher_new(troupe_model *model, const troupe_batching *options, TF_Status *status) {
    if (!tr_report(status, tr_api_check_model(model)) ||
        !tr_report(status, tr_api_check_process(model->session)))
        return NULL;
    troupe_batcher self = {model, *model->session};
    const tr_batching batching = batching_of(options);
    tr_ctx *ctx = tr_enter(self.session.scheduler);
    tr_status *err = tr_step_batcher_spawn(ctx, model->session->actor, &batching, &self.session.actor);
    tr_leave(ctx);
    return tr_report(status, err) ? tr_memdup(&self, sizeof self) : NULL;
}

void troupe_batcher_delete(troupe_batcher *batcher) {
    if (batcher && tr_report(NULL, tr_api_check_process(&batcher->session)))
        tr_msg_free(tr_api_exchange(&batcher->session, batcher->session.actor,
                                    tr_msg_new(&tr_close_batcher_type, 0, 0), NULL));
    free(batcher);
}

void troupe_start_batched(troupe_batcher *batcher, const troupe_step *step, troupe_done *done,
                          void *context) {
    tr_run *run = NULL;
    tr_status *status =
        batcher ? tr_api_request_of(batcher->model, step, &run) : tr_invalid("the batcher is NULL");
    if (status)
        tr_api_call_done(done, context, status);
    else
        tr_api_start(&batcher->session, run, step, done, context);
}
