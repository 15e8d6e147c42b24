/* The session's messages, and its beginning and end. */
#include "actors/device/device.h"
#include "actors/functions/functions.h"
#include "actors/host/host.h"
#include "actors/journal/inputs.h"
#include "actors/remote/member.h"
#include "actors/session/state.h"
#include "mailbox/loop.h"
#include "mailbox/scheduler.h"
#include "mailbox/trace/journal.h"

enum {
    SESSION_NUMBERS = 1 << 18,
};

const tr_msg_type tr_close_type = {"close", sizeof(tr_msg), NULL};
const tr_msg_type tr_closed_type = {"closed", sizeof(tr_msg), NULL};
const tr_msg_type tr_end_type = {"end", sizeof(tr_msg), NULL};
const tr_msg_type tr_abandon_type = {"abandon", sizeof(tr_msg), NULL};

void tr_submit(tr_session *self, tr_run *run, tr_ctx *ctx) {
    const tr_name_order *name_order = tr_find_name_order(self, run, ctx);
    if (name_order) tr_start_step(self, name_order, run, ctx);
}

static void end_if_idle(tr_session *self, tr_ctx *ctx) {
    if (!self->ending || self->steps_to_end || self->compiling) return;
    tr_stop(ctx, tr_self(ctx));
    tr_send(ctx, self->ending->from, tr_msg_retype(self->ending, &tr_closed_type));
    self->ending = NULL;
}

static tr_status *admit(const tr_session *self, const tr_run *run, tr_ctx *ctx) {
    if (self->closed) return tr_closed_failure();
    return run->deadline_ns ? tr_loop_start(tr_scheduler_of(ctx)) : NULL;
}

static void on_run(void *state, void *message, tr_ctx *ctx) {
    tr_session *self = state;
    tr_keep(ctx);
    tr_status *refusal = admit(self, message, ctx);
    if (refusal)
        tr_run_conclude(ctx, message, refusal);
    else
        tr_submit(self, message, ctx);
}

static void on_continue(void *state, void *message, tr_ctx *ctx) {
    tr_session *self = state;
    tr_status *refusal = admit(self, message, ctx);
    if (refusal)
        tr_run_conclude(ctx, message, refusal);
    else
        tr_continue_partial(self, message, ctx);
}

static void on_done(void *state, void *message, tr_ctx *ctx) {
    tr_on_done(state, message, ctx);
    end_if_idle(state, ctx);
}

static void on_compiled(void *state, void *message, tr_ctx *ctx) {
    tr_on_compiled(state, message, ctx);
    end_if_idle(state, ctx);
}

static void on_fetched(void *state, void *message, tr_ctx *ctx) {
    tr_on_fetched(state, message, ctx);
}

static void on_alarm(void *state, void *message, tr_ctx *ctx) {
    tr_on_alarm(state, message, ctx);
}

static void on_abandon(void *state, void *message, tr_ctx *ctx) {
    tr_session *self = state;
    tr_step *step = tr_table_get(&self->partials, tr_id_key(&((const tr_msg *)message)->step));
    if (step)
        tr_abandon_partial(self, step, tr_error(TR_CANCELLED, "the partial run's handle was deleted"), ctx);
}

static void on_abort(void *state, void *message, tr_ctx *ctx) {
    const tr_session *self = state;
    const tr_abort *request = message;
    for (int i = 0; request->header.step && i < self->steps.count; i++)
        if (self->steps.items[i]->id == request->header.step)
            tr_abort_step(self->steps.items[i], tr_status_copy(request->why), ctx);
}

static tr_status *cancel_parked(const tr_run *run, void *request) {
    return run->cancellation == ((tr_cancel *)request)->cancellation ? tr_cancelled_failure() : NULL;
}

static void on_cancel(void *state, void *message, tr_ctx *ctx) {
    tr_session *self = state;
    tr_refuse_parked(self, cancel_parked, message, ctx);
    for (int i = 0; i < self->steps.count; i++) {
        tr_step *step = self->steps.items[i];
        if (step->id && step->cancellation == ((tr_cancel *)message)->cancellation)
            tr_abort_step(step, tr_cancelled_failure(), ctx);
    }
}

static void on_effect(void *state, void *message, tr_ctx *ctx) {
    tr_effect_perform(ctx, message, TR_ON_SESSION, &((tr_session *)state)->resources);
    tr_effect_answer(ctx, message);
}

static void on_request(void *state, void *message, tr_ctx *ctx) {
    tr_on_request(state, message, ctx);
}

static tr_status *close_parked(const tr_run *run, void *why) {
    (void)run;
    return tr_status_copy(why);
}

static void cancel_all(tr_session *self, tr_ctx *ctx) {
    self->closed = true;
    tr_status *why = tr_closed_failure();
    tr_refuse_parked(self, close_parked, why, ctx);
    /* Backwards, because freeing one moves the last. */
    for (int i = self->steps.count - 1; i >= 0; i--) {
        tr_step *step = self->steps.items[i];
        if (!step->id) continue;
        if (step->partial)
            tr_abandon_partial(self, step, tr_status_copy(why), ctx);
        else
            tr_abort_step(step, tr_status_copy(why), ctx);
    }
    tr_status_free(why);
}

static void on_close(void *state, void *message, tr_ctx *ctx) {
    cancel_all(state, ctx);
    tr_send(ctx, ((tr_msg *)message)->from, tr_msg_retype(message, &tr_closed_type));
}

static void on_end(void *state, void *message, tr_ctx *ctx) {
    tr_session *self = state;
    tr_keep(ctx);
    self->ending = message;
    for (int i = 0; i < self->steps.count; i++) self->steps_to_end += self->steps.items[i]->id != 0;
    if (self->is_journaled) tr_journal_end(ctx, self->env);
    cancel_all(self, ctx);
    end_if_idle(self, ctx);
}

/* Resources and functions may hold the environment, and through it their own devices, so they go first. */
static void leave_devices(const tr_env *env, tr_ctx *ctx) {
    for (int i = 0; i < env->host->devices->count; i++) {
        tr_clear_all(ctx, env->host->device_actors[i].device);
        tr_forget_session(ctx, env->host->device_actors[i].functions, env->options.session);
    }
}

static void destroy(void *state, tr_ctx *ctx) {
    tr_session *self = state;
    tr_cancel_timer(ctx, &self->alarm);
    tr_drop_plans(self, ctx);
    tr_stop(ctx, self->env->planner);
    leave_devices(self->env, ctx);
    if (self->env->membership) tr_leave_cluster(ctx, self->env);
    tr_resources_clear(&self->resources);
    tr_drop_callables(self);
    tr_object_release(self->costs);
    tr_vec_free(&self->steps);
    tr_table_free(&self->partials);
    tr_object_release(self->env);
    free(self);
}

static const tr_handler handlers[] = {
    {&tr_run_type, on_run},
    {&tr_done_type, on_done},
    {&tr_set_up_type, on_run},
    {&tr_continue_type, on_continue},
    {&tr_fetched_type, on_fetched},
    {&tr_abandon_type, on_abandon},
    {&tr_abort_type, on_abort},
    {&tr_cancel_type, on_cancel},
    {&tr_compiled_type, on_compiled},
    {&tr_alarm_type, on_alarm},
    {&tr_effect_type, on_effect, TR_ORDER_MATTERS},
    {&tr_session_request_type, on_request},
    {&tr_close_type, on_close},
    {&tr_end_type, on_end},
    {0},
};
static const tr_behaviour behaviour = {"session", handlers, destroy};

void tr_reset_local_sessions(tr_ctx *ctx, const char *container) {
    int count = 0;
    tr_addr *sessions = tr_find_actors(ctx, &behaviour, &count);
    for (int i = 0; i < count; i++) {
        const size_t size = strlen(container) + 1;
        tr_session_request *request = tr_msg_new(&tr_session_request_type, 0, size);
        request->container = memcpy(request + 1, container, size);
        tr_send(ctx, sessions[i], request);
    }
    free(sessions);
}

/* A replay, and a worker, bring the sessions of several processes together, so there their numbers must
 * differ too. */
static uint64_t number_session(tr_ctx *ctx, const tr_session_config *config) {
    const uint64_t first =
        tr_keeps_journal(ctx) || config->cluster ? tr_recorder_origin(ctx) % SESSION_NUMBERS : 0;
    return first + tr_scheduler_next_number(tr_scheduler_of(ctx)) - 1;
}

tr_status *tr_session_spawn(tr_ctx *ctx, const tr_session_config *config, tr_graph_source source,
                            const tr_env **out) {
    tr_host *host = NULL;
    tr_status *status = config->cluster
                            ? tr_host_new(ctx, TR_HOME_TASK, 1, &host)
                            : tr_host_new(ctx, "/job:localhost/replica:0/task:0", config->cpu_count, &host);
    if (status) {
        source.release(source.graph);
        return status;
    }
    tr_pass_options options = config->passes;
    options.session = config->identity ? config->identity : tr_entropy(ctx);
    if (tr_trace_level_of(ctx) == TR_TRACE_VALUES) options.fuse = false; /* so that every output is seen */
    options.team = tr_team_of(ctx, config->intra_op_threads);
    tr_env *env = tr_env_new(host, options);
    tr_object_release(host);
    if (config->cluster && (status = tr_join_cluster(ctx, env, config->cluster))) {
        tr_object_release(env);
        source.release(source.graph);
        return status;
    }

    tr_session *self = tr_alloc_lines(sizeof *self);
    self->env = env;
    self->config = *config;
    self->costs = tr_costs_new();
    self->is_journaled = tr_keeps_journal(ctx);
    self->first_step = self->last_step =
        config->identity ? config->last_step : number_session(ctx, config) << TR_STEP_COUNT_BITS;
    if (self->is_journaled) tr_journal_opening(ctx, env, config, self->last_step);
    env->planner = tr_planner_spawn(ctx, env, source, config->planner);
    env->session = tr_spawn(ctx, &behaviour, self, NULL, "");
    *out = tr_object_retain(env);
    return NULL;
}
