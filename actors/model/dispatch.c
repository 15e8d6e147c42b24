/* Giving steps to replicas, and to others when those are lost. */
#include "actors/model/state.h"
#include "actors/session/session.h"

const tr_msg_type tr_wait_over_type = {"wait over", sizeof(tr_msg), NULL};

tr_model_state tr_state_of(const tr_model *self) {
    tr_model_state state = TR_MODEL_FAILED;
    for (const tr_replica *each = self->replicas; each < self->replicas + self->replica_count; each++) {
        if (each->stage == TR_READY) return TR_MODEL_READY;
        if (!each->writer && !each->is_hopeless) state = TR_MODEL_RECOVERING;
    }
    return state;
}

tr_status *tr_not_ready(const tr_model *self) {
    const tr_status *why = self->replicas->why;
    const char *state = tr_state_of(self) == TR_MODEL_FAILED ? "has failed" : "is recovering";
    return tr_error(TR_UNAVAILABLE, "the model %s: %s", state, why ? why->message : "it is being loaded");
}

/* The least busy; of equals, the one that has waited longest. A step that comes back goes elsewhere if it
 * can.
 */
static tr_replica *choose(const tr_model *self, const tr_run *run) {
    const tr_replica *last = run->dispatch.tries ? &self->replicas[run->dispatch.replica] : NULL;
    tr_replica *best = NULL;
    for (tr_replica *each = self->replicas; each < self->replicas + self->replica_count; each++) {
        if (each->stage != TR_READY || (best && each == last)) continue;
        if (!best || best == last || each->steps < best->steps ||
            (each->steps == best->steps && each->last_step < best->last_step))
            best = each;
    }
    return best;
}

static void give(tr_model *self, tr_replica *replica, tr_run *run) {
    replica->steps++;
    replica->last_step = ++self->step_count;
    run->dispatch.caller = run->caller;
    run->dispatch.replica = (int)(replica - self->replicas);
    run->dispatch.is_retriable = self->replica_count > 1 && run->header.type == &tr_run_type;
    run->dispatch.tries++;
    run->must_not_write = self->replica_count > 1;
    run->caller = tr_self(self->ctx);
    tr_send(self->ctx, replica->env->session, run);
}

/* ---- Steps that wait. A lone replica has none: it says at once that it is not ready. ---- */

static int64_t end_of_wait(const tr_run *run) {
    const int64_t end = run->dispatch.waiting_since_ns + (int64_t)TR_MAX_REPLICA_WAIT_MS * 1000000;
    return run->deadline_ns ? tr_min(end, run->deadline_ns) : end;
}

/* Why a step may wait no longer, or NULL. */
static tr_status *check_wait(const tr_model *self, const tr_run *run, uint64_t cancellation) {
    if (self->closed) return tr_closed_failure();
    if (cancellation && run->cancellation == cancellation) return tr_cancelled_failure();
    const bool may_wait = self->replica_count > 1 && tr_state_of(self) != TR_MODEL_FAILED;
    return may_wait && tr_now(self->ctx) < end_of_wait(run) ? NULL : tr_not_ready(self);
}

void tr_review_waiting(tr_model *self, uint64_t cancellation) {
    if (!self->waiting.count) return;
    int kept = 0;
    int64_t soonest = INT64_MAX;
    for (int i = 0; i < self->waiting.count; i++) {
        tr_run *run = self->waiting.items[i];
        tr_replica *replica = self->closed ? NULL : choose(self, run);
        tr_status *refusal = replica ? NULL : check_wait(self, run, cancellation);
        if (replica) {
            give(self, replica, run);
        } else if (refusal) {
            tr_run_conclude(self->ctx, run, refusal);
        } else {
            self->waiting.items[kept++] = run;
            soonest = tr_min(soonest, end_of_wait(run));
        }
    }
    self->waiting.count = kept;
    tr_cancel_timer(self->ctx, &self->alarm);
    if (kept)
        self->alarm =
            tr_send_at(self->ctx, tr_self(self->ctx), tr_msg_new(&tr_wait_over_type, 0, 0), soonest);
}

void tr_dispatch(tr_model *self, tr_run *run) {
    tr_replica *replica = choose(self, run);
    if (replica) {
        give(self, replica, run);
        return;
    }
    run->dispatch.waiting_since_ns = tr_now(self->ctx);
    tr_vec_push(&self->waiting, run);
}

/* A step's id tells its session. Any session refuses one that is not its own. */
void tr_dispatch_continue(tr_model *self, tr_run *run) {
    tr_replica *owner = self->replicas;
    for (tr_replica *each = self->replicas; each < self->replicas + self->replica_count; each++)
        if (each->last_partial &&
            each->last_partial >> TR_STEP_COUNT_BITS == run->partial >> TR_STEP_COUNT_BITS)
            owner = each;
    if (owner->stage == TR_READY)
        give(self, owner, run);
    else
        tr_run_conclude(self->ctx, run, tr_error(TR_UNAVAILABLE, "%s", owner->why->message));
}

/* ---- Answers ---- */

static void set_failure(tr_run *run, tr_status *status) {
    tr_tensors_release(run->fetches, run->key->fetch_count);
    tr_status_free(run->status);
    run->status = status;
}

static void try_again(tr_model *self, tr_run *run) {
    set_failure(run, NULL);
    tr_object_release(run->plan);
    run->plan = NULL;
    run->header.step = 0;
    if (run->observation) {
        tr_observation *spoilt = run->observation;
        run->observation = tr_observation_new(spoilt->interest);
        tr_observation_free(spoilt);
    }
    tr_dispatch(self, tr_msg_retype(run, &tr_run_type));
}

void tr_dispatch_answer(tr_model *self, tr_run *run) {
    tr_replica *replica = &self->replicas[run->dispatch.replica];
    replica->steps--;
    run->caller = run->dispatch.caller;
    run->dispatch.caller = (tr_addr){0};
    if (run->partial && run->key->kind == TR_PARTIAL_RUN) replica->last_partial = run->partial;
    const tr_code code = run->status ? run->status->code : TR_OK;
    /* After a loss, a step may have reached a worker that lacks its tables, so even a success is suspect. */
    const bool was_given_up = code == TR_CANCELLED || code == TR_DEADLINE_EXCEEDED;
    const bool is_lost = replica->stage != TR_READY && !was_given_up;
    if (is_lost) set_failure(run, tr_error(TR_UNAVAILABLE, "%s", replica->why->message));
    /* One that is reported as lost is undone by the restore. */
    if (run->plan && run->plan->writer && !is_lost && !replica->writer)
        replica->writer = tr_strdup(run->plan->writer->name);
    run->dispatch.crashes += is_lost && replica->has_crashed;
    if (!run->dispatch.is_retriable || self->closed || !(is_lost || code == TR_UNAVAILABLE)) {
        tr_run_answer(self->ctx, run);
    } else if (run->dispatch.crashes < TR_MAX_CRASHES_OF_STEP && run->dispatch.tries < TR_MAX_TRIES_OF_STEP) {
        try_again(self, run);
    } else {
        run->status =
            tr_status_wrap(run->status, "the step was tried %d times, and %d replicas died running it",
                           run->dispatch.tries, run->dispatch.crashes);
        tr_run_answer(self->ctx, run);
    }
}
