/* TF_SessionRun and partial runs. */
#include "api/tf/session.h"
#include "api/tf/status.h"
#include "api/tf/tensor.h"
#include "mailbox/scheduler.h"

#include <stdio.h>

typedef struct {
    const TF_Output *feeds;
    TF_Tensor *const *values; /* NULL when setting up */
    int feed_count;
    const TF_Output *fetches;
    TF_Tensor **results; /* the same */
    int fetch_count;
    const TF_Operation *const *targets;
    int target_count;
} arguments;

static tr_status *make_request(const TF_Session *session, const tr_msg_type *type, const arguments *given,
                               tr_run **out) {
    const bool has_values = type != &tr_set_up_type;
    for (int i = 0; given->results && i < given->fetch_count; i++) given->results[i] = NULL;
    if (!session) return tr_invalid("the session is NULL");
    if (given->feed_count < 0 || given->fetch_count < 0 || given->target_count < 0)
        return tr_invalid("a count of feeds, fetches or targets is negative");
    if ((given->feed_count && (!given->feeds || (has_values && !given->values))) ||
        (given->fetch_count && (!given->fetches || (has_values && !given->results))) ||
        (given->target_count && !given->targets))
        return tr_invalid("an array of feeds, fetches or targets is NULL");
    if (!has_values && !given->fetch_count && !given->target_count)
        return tr_invalid("a partial run needs something to fetch or run");
    tr_run *run = *out = tr_run_new(type, given->feed_count, given->fetch_count, given->target_count);
    tr_endpoint *next = run->key->endpoints;
    for (int i = 0; i < given->feed_count; i++) {
        *next++ = (tr_endpoint){tr_node_of(given->feeds[i].oper), NULL, given->feeds[i].index};
        if (has_values && given->values[i]) run->feeds[i] = tr_tensor_of(given->values[i]);
    }
    for (int i = 0; i < given->fetch_count; i++)
        *next++ = (tr_endpoint){tr_node_of(given->fetches[i].oper), NULL, given->fetches[i].index};
    for (int i = 0; i < given->target_count; i++)
        *next++ = (tr_endpoint){tr_node_of(given->targets[i]), NULL, 0};
    return NULL;
}

void TF_SessionRun(TF_Session *session, const TF_Buffer *run_options, const TF_Output *inputs,
                   TF_Tensor *const *input_values, int ninputs, const TF_Output *outputs,
                   TF_Tensor **output_values, int noutputs, const TF_Operation *const *target_opers,
                   int ntargets, TF_Buffer *run_metadata, TF_Status *status) {
    const arguments given = {inputs,        input_values, ninputs,      outputs,
                             output_values, noutputs,     target_opers, ntargets};
    tr_run *run = NULL;
    tr_status *failure = make_request(session, &tr_run_type, &given, &run);
    if (!failure) {
        run = tr_api_run(session, run, (tr_run_buffers){run_options, run_metadata});
        failure = tr_api_take_fetches(run, output_values, sizeof(TF_Tensor *));
    }
    tr_report(status, failure);
}

/* What a program sees of this is the text. It may outlive its session, so it holds the scheduler. */
typedef struct {
    tr_scheduler *scheduler;
    tr_addr session;
    uint64_t step;
    char text[24];
} partial_handle;

void TF_SessionPRunSetup(TF_Session *session, const TF_Output *inputs, int ninputs, const TF_Output *outputs,
                         int noutputs, const TF_Operation *const *target_opers, int ntargets,
                         const char **handle, TF_Status *status) {
    const arguments given = {inputs, NULL, ninputs, outputs, NULL, noutputs, target_opers, ntargets};
    tr_run *run = NULL;
    if (!tr_report(status, handle ? NULL : tr_invalid("the place for the handle is NULL"))) return;
    *handle = NULL;
    if (!tr_report(status, make_request(session, &tr_set_up_type, &given, &run))) return;
    run = tr_api_ask(session, run);
    const uint64_t step = run->partial;
    if (!tr_report(status, tr_api_take_fetches(run, NULL, 0))) return;
    partial_handle *made = tr_alloc(sizeof *made);
    *made = (partial_handle){tr_scheduler_retain(session->scheduler), session->actor, step};
    snprintf(made->text, sizeof made->text, "%" PRIu64, step);
    *handle = made->text;
}

/* The targets were named when it was set up, and run as soon as they can. */
void TF_SessionPRun(TF_Session *session, const char *handle, const TF_Output *inputs,
                    TF_Tensor *const *input_values, int ninputs, const TF_Output *outputs,
                    TF_Tensor **output_values, int noutputs, const TF_Operation *const *target_opers,
                    int ntargets, TF_Status *status) {
    const arguments given = {inputs,        input_values, ninputs,      outputs,
                             output_values, noutputs,     target_opers, ntargets};
    tr_run *run = NULL;
    if (!tr_report(status, make_request(session, &tr_continue_type, &given, &run))) return;
    run->partial = run->header.step = handle ? strtoull(handle, NULL, 10) : 0;
    tr_report(status, tr_api_take_fetches(tr_api_ask(session, run), output_values, sizeof(TF_Tensor *)));
}

void TF_DeletePRunHandle(const char *handle) {
    if (!handle) return;
    partial_handle *self = (partial_handle *)(handle - offsetof(partial_handle, text));
    if (!tr_scheduler_is_lost(self->scheduler)) {
        tr_ctx *ctx = tr_enter(self->scheduler);
        tr_send(ctx, self->session, tr_msg_new(&tr_abandon_type, self->step, 0));
        tr_leave(ctx);
    }
    tr_scheduler_release(self->scheduler);
    free(self);
}
