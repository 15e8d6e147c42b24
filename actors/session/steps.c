/* Starting, timing and ending steps. */
#include "actors/device/device.h"
#include "actors/journal/inputs.h"
#include "actors/session/state.h"
#include "actors/tracing/names.h"
#include "graph/ops/control/kept_tensor.h"
#include "mailbox/trace/journal.h"

typedef struct {
    tr_msg header;
    int64_t time_ns;
} alarm_message;

const tr_msg_type tr_alarm_type = {"alarm", sizeof(alarm_message), NULL};

void tr_bind_step(tr_step *step, const tr_run *run, tr_ctx *ctx) {
    tr_pool *pool = run->pool ? run->pool : tr_shared_pool(tr_scheduler_of(ctx));
    for (int i = 0; i < step->cached->plan->part_count; i++) tr_bind(step->executors[i], pool);
}

/* One alarm serves all steps, so a run with a timeout seldom has to wake the timers' thread. */
void tr_set_alarm(tr_session *self, int64_t time_ns, tr_ctx *ctx) {
    if (!time_ns || (self->alarm_ns && self->alarm_ns <= time_ns)) return;
    alarm_message *alarm = tr_msg_new(&tr_alarm_type, 0, 0);
    alarm->time_ns = self->alarm_ns = time_ns;
    tr_cancel_timer(ctx, &self->alarm);
    self->alarm = tr_send_at(ctx, tr_self(ctx), alarm, time_ns);
}

void tr_set_deadline(tr_session *self, tr_step *step, const tr_run *run, tr_ctx *ctx) {
    step->deadline_ns = run->deadline_ns;
    step->timeout_ms = run->timeout_ms;
    tr_set_alarm(self, run->deadline_ns, ctx);
}

static void time_out(tr_step *step, tr_ctx *ctx) {
    tr_status *why =
        tr_error(TR_DEADLINE_EXCEEDED, "the step did not end within %" PRId64 " ms", step->timeout_ms);
    tr_abort_step(step, tr_explain_waits(ctx, step->id, NULL, why), ctx);
}

typedef struct {
    int64_t now, next;
} deadlines;

/* Notes one that is still to come. */
static bool has_passed(deadlines *self, int64_t deadline_ns) {
    if (deadline_ns > self->now && (!self->next || deadline_ns < self->next)) self->next = deadline_ns;
    return deadline_ns && deadline_ns <= self->now;
}

static tr_status *time_out_parked(const tr_run *run, void *context) {
    if (!has_passed(context, run->deadline_ns)) return NULL;
    return tr_error(TR_DEADLINE_EXCEEDED, "the step's plan was not compiled within %" PRId64 " ms",
                    run->timeout_ms);
}

void tr_on_alarm(tr_session *self, const void *alarm, tr_ctx *ctx) {
    deadlines seen = {((const alarm_message *)alarm)->time_ns};
    if (seen.now != self->alarm_ns) return;
    self->alarm_ns = 0;
    self->alarm = 0;
    for (int i = 0; i < self->steps.count; i++) {
        tr_step *step = self->steps.items[i];
        if (step->id && !step->status && has_passed(&seen, step->deadline_ns)) time_out(step, ctx);
    }
    tr_refuse_parked(self, time_out_parked, &seen, ctx);
    tr_set_alarm(self, seen.next, ctx);
}

static void open_on_devices(const tr_session *self, const tr_step *step, tr_ctx *ctx) {
    const tr_plan *plan = step->cached->plan;
    for (int i = 0; i < plan->part_count; i++) {
        if (!plan->parts[i].edge_count) continue;
        tr_open_step *request = tr_msg_new(&tr_open_step_type, step->id, 0);
        request->executor = step->executors[i];
        tr_send(ctx, self->env->device_actors[plan->parts[i].device].rendezvous, request);
    }
}

/* The handle of a kept tensor may be fed in the tensor's place. */
static tr_tensor *feed_value(tr_session *self, const tr_name_order *name_order, const tr_run *run, int feed) {
    tr_tensor *value = run->feeds[name_order->feed_order[feed]];
    if (!value || value->dtype != TR_RESOURCE) return value;
    tr_tensor *kept = tr_kept_tensor(&self->resources, value);
    return kept ? kept : value;
}

static void start_executors(tr_session *self, tr_step *step, const tr_name_order *name_order, tr_run *run,
                            tr_ctx *ctx) {
    const tr_plan *plan = step->cached->plan;
    const bool partial = step->partial != NULL, lone = plan->part_count == 1 && !partial && !run->observation;
    step->run = lone || partial ? NULL : run;
    for (int i = 0; i < plan->part_count; i++) {
        const tr_part *part = &plan->parts[i];
        tr_start *start = tr_start_new(step->id, part);
        start->token = step;
        start->partial = partial;
        start->run = lone ? run : NULL;
        start->fetch_order = name_order->fetch_order;
        if (step->run && run->observation)
            start->observation = tr_observation_new(run->observation->interest);
        for (int at = 0; !partial && at < part->body->entrance_count; at++) {
            tr_tensor *value = start->arguments[at] = feed_value(self, name_order, run, part->feeds[at]);
            if (value != run->feeds[name_order->feed_order[part->feeds[at]]])
                tr_vec_push(&step->held, tr_tensor_retain(value));
        }
        tr_send(ctx, step->executors[i], start);
    }
}

static tr_status *check_request(tr_session *self, const tr_name_order *name_order, const tr_run *run) {
    const tr_plan *plan = name_order->cached->plan;
    if (run->collective_key && run->collective_key != plan->collective_key)
        return tr_error(TR_INTERNAL,
                        "the run gives the collective graph key %" PRId64 ", but its plan has %" PRId64,
                        run->collective_key, plan->collective_key);
    if (run->must_not_write && plan->writer)
        return tr_error(TR_FAILED_PRECONDITION,
                        "the node '%s' (%s) writes state, so the replicas would drift apart",
                        plan->writer->name, plan->writer->op_name);
    for (int i = 0; run->key->kind != TR_PARTIAL_RUN && !run->types && i < plan->feed_count; i++)
        TR_TRY(tr_plan_check_feed(plan, i, feed_value(self, name_order, run, i)));
    return NULL;
}

static void describe_plan(const tr_name_order *name_order, tr_run *run) {
    const tr_plan *plan = name_order->cached->plan;
    run->collective_key = plan->collective_key;
    for (int i = 0; i < plan->feed_count; i++)
        run->types[name_order->feed_order[i]] = plan->feeds[i]->output_types[0];
    for (int i = 0; i < plan->fetch_count; i++)
        run->types[plan->feed_count + name_order->fetch_order[i]] = plan->fetches[i]->input_types[0];
}

static void prepare_observation(const tr_session *self, tr_step *step, tr_run *run) {
    const int64_t counted = ++step->cached->steps_run - self->config.cost_after,
                  every = self->config.cost_every;
    step->measured = every > 0 && counted > 0 && counted % every == 0;
    if (step->measured && !run->observation) run->observation = tr_observation_new((tr_interest){0});
    if (!run->observation) return;
    run->observation->interest.timing |= step->measured;
    if (!run->plan) run->plan = tr_object_retain(step->cached->plan);
    run->run_index = (int64_t)(step->id - self->first_step) - 1;
    run->plan_run_index = step->cached->steps_run - 1;
}

void tr_start_step(tr_session *self, const tr_name_order *name_order, tr_run *run, tr_ctx *ctx) {
    tr_cached_plan *cached = name_order->cached;
    const bool partial = run->key->kind == TR_PARTIAL_RUN;
    /* Another core may hold these lines. Asked for together, they come in the time of one. */
    __builtin_prefetch(&self->last_step, 1);
    __builtin_prefetch(&cached->last_used, 1);
    tr_status *status = check_request(self, name_order, run);
    if (status || run->types) {
        if (!status) describe_plan(name_order, run);
        tr_run_conclude(ctx, run, status);
        return;
    }
    tr_step *step = tr_take_step(self, cached, run->pool, ctx);
    step->id = run->header.step = cached->last_used = ++self->last_step;
    if (self->is_journaled) tr_journal_request(ctx, self->env, run, step->id);
    step->running = cached->plan->part_count;
    step->deadline_ns = 0;
    step->cancellation = run->cancellation;
    if (cached->plan->writer || run->wants_plan) run->plan = tr_object_retain(cached->plan);
    tr_wait_begin(ctx, step->wait, step->id);
    if (tr_trace_level_of(ctx) >= TR_TRACE_STEPS)
        tr_record_step(ctx, step->id, run->label, tr_trace_goals(ctx, run->key));
    if (partial) {
        tr_open_partial(self, step);
    } else {
        tr_set_deadline(self, step, run, ctx);
        prepare_observation(self, step, run);
    }
    tr_bind_step(step, run, ctx);
    open_on_devices(self, step, ctx);
    start_executors(self, step, name_order, run, ctx);
    if (!partial) return;
    tr_show_missing_feed(step, ctx);
    run->partial = step->id;
    tr_run_answer(ctx, run);
}

void tr_abort_step(tr_step *step, tr_status *why, tr_ctx *ctx) {
    if (!step->status && tr_keeps_journal(ctx)) tr_journal_failure(ctx, step->id, why);
    for (int i = 0; !step->status && step->running && i < step->cached->plan->part_count; i++)
        tr_executor_abort(ctx, step->executors[i], step->id, why);
    step->status = tr_status_first(step->status, why);
}

void tr_retire_step(tr_session *self, tr_step *step, tr_ctx *ctx) {
    step->id = 0;
    if (self->ending) self->steps_to_end--;
    tr_status_free(step->status);
    step->status = NULL;
    while (step->held.count) tr_tensor_release(step->held.items[--step->held.count]);
    tr_wait_close(step->wait);
    tr_put_step_back(self, step, ctx);
}

static void answer_step(tr_session *self, const tr_step *step, tr_ctx *ctx) {
    if (step->measured && !step->status) {
        tr_costs_add(self->costs, step->run->observation);
        step->run->costs = &tr_costs_copy(self->costs)->object;
    }
    tr_run_conclude(ctx, step->run, tr_status_copy(step->status));
}

void tr_on_done(tr_session *self, tr_start *done, tr_ctx *ctx) {
    tr_step *step = done->token;
    step->running--;
    if (done->status && step->status) tr_adopt_explanation(step->status, done->status);
    if (done->status) tr_abort_step(step, done->status, ctx);
    done->status = NULL;
    if (step->run) tr_start_give_results(done, step->run);
    if (done->observation) tr_observation_absorb(step->run->observation, done->observation);
    done->observation = NULL;
    if (step->partial) {
        tr_review_partial(self, step, ctx);
    } else if (!step->running) {
        if (step->run) answer_step(self, step, ctx);
        tr_retire_step(self, step, ctx);
    }
}
