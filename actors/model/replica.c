/* Supervision: bringing a replica up, and up again after it has lost a worker. */
#include "actors/model/state.h"
#include "actors/remote/member.h"
#include "actors/session/session.h"
#include "base/tuning.h"

const tr_msg_type tr_back_off_over_type = {"back-off over", sizeof(tr_roll_call), NULL};

static int worker_count(const tr_replica *replica) {
    return replica->env->membership->cluster->task_count - 1;
}

static void tell(const tr_model *self, const tr_replica *replica, const char *what, const tr_status *why) {
    if (!self->listener.tell) return;
    tr_text event = {0};
    if (self->replica_count > 1)
        tr_text_printf(&event, "replica %d %s", (int)(replica - self->replicas), what);
    else
        tr_text_printf(&event, "the model %s", what);
    if (why) tr_text_printf(&event, ": %s", why->message);
    self->listener.tell(self->listener.context, event.data);
    tr_text_free(&event);
}

/* ---- Chores: what blocks is done by a short-lived actor on the file pool ---- */

typedef struct {
    tr_msg header;
    tr_replica *replica;
    const tr_setup *setup;     /* whose files are to be checked; or else */
    tr_local_workers *workers; /* of which these are to be replaced */
    int count;
    tr_status *status;
    int indices[];
} chore;

static void clear_chore(void *message) {
    tr_status_free(((chore *)message)->status);
}

static const tr_msg_type chore_type = {"chore", sizeof(chore), clear_chore};
const tr_msg_type tr_chore_done_type = {"chore done", sizeof(chore), clear_chore};

static void do_chore(void *state, void *message, tr_ctx *ctx) {
    (void)state;
    chore *self = message;
    tr_share_work(ctx);
    if (self->setup) self->status = tr_setup_check_files(self->setup);
    for (int i = 0; i < self->count; i++)
        self->status =
            tr_status_first(self->status, tr_local_workers_replace(self->workers, self->indices[i]));
    tr_send(ctx, self->header.from, tr_msg_retype(self, &tr_chore_done_type));
    tr_stop(ctx, tr_self(ctx));
}

static void give_chore(tr_model *self, tr_replica *replica, chore *what) {
    static const tr_handler handlers[] = {{&chore_type, do_chore}, {0}};
    static const tr_behaviour behaviour = {"launcher", handlers, NULL};
    what->replica = replica;
    tr_send(self->ctx, tr_spawn(self->ctx, &behaviour, NULL, tr_file_pool(tr_scheduler_of(self->ctx)), ""),
            what);
}

/* ---- The stages. Each asks for one thing, or returns false if it has nothing to do. ---- */

static bool launch(tr_model *self, tr_replica *replica) {
    const int count = worker_count(replica);
    if (!self->workers || !replica->has_tried) return false;
    chore *what = tr_msg_new(&chore_type, 0, (size_t)count * sizeof(int));
    what->workers = self->workers;
    for (int task = 0; task < count; task++) {
        if (replica->lost[task])
            what->indices[what->count++] = (int)(replica - self->replicas) * count + task;
        replica->lost[task] = false;
    }
    give_chore(self, replica, what);
    return true;
}

/* With nothing to set up on a cluster, the first step can wait for the workers itself, under its deadline. */
static bool call_roll(tr_model *self, tr_replica *replica) {
    const bool waits =
        replica->has_tried || self->workers || self->setup->steps.count || self->replica_count > 1;
    tr_roll_call *request = tr_msg_new(&tr_roll_call_type, 0, 0);
    request->token = waits ? replica : NULL;
    tr_send(self->ctx, replica->env->membership->member, request);
    return waits;
}

/* A table cannot be filled twice. What a cluster shares among sessions is not ours to drop. */
static bool reset(tr_model *self, tr_replica *replica) {
    if (!replica->has_tried || !(self->workers || replica->env->membership->cluster->isolated)) return false;
    tr_session_request *request = tr_msg_new(&tr_session_request_type, 0, 0);
    request->asker = tr_self(self->ctx);
    request->what = TR_RESET;
    request->container = "";
    tr_send(self->ctx, replica->env->session, request);
    return true;
}

static bool set_up(tr_model *self, tr_replica *replica) {
    if (replica->setup_step == self->setup->steps.count) return false;
    tr_run *run = tr_setup_request(&self->setup->steps.items[replica->setup_step]);
    run->caller = tr_self(self->ctx);
    run->dispatch.replica = (int)(replica - self->replicas);
    tr_send(self->ctx, replica->env->session, run);
    return true;
}

static bool check_files(tr_model *self, tr_replica *replica) {
    if (!self->setup->files.count) return false;
    chore *what = tr_msg_new(&chore_type, 0, 0);
    what->setup = self->setup;
    give_chore(self, replica, what);
    return true;
}

static void become_ready(tr_model *self, tr_replica *replica) {
    if (replica->has_tried) {
        self->restarts++;
        tell(self, replica, "is ready again", NULL);
    }
    tr_status_free(replica->why);
    replica->why = NULL;
    replica->has_tried = true;
    replica->has_crashed = replica->is_hopeless = false;
    replica->ready_since_ns = tr_now(self->ctx);
}

static void go_on(tr_model *self, tr_replica *replica) {
    static bool (*const stages[])(tr_model *, tr_replica *) = {
        [TR_LAUNCHING] = launch,  [TR_CALLING] = call_roll,    [TR_RESETTING] = reset,
        [TR_SETTING_UP] = set_up, [TR_CHECKING] = check_files,
    };
    while (replica->stage < TR_READY && !stages[replica->stage](self, replica)) replica->stage++;
    if (replica->stage == TR_READY) become_ready(self, replica);
}

void tr_replica_begin(tr_model *self, tr_replica *replica) {
    if (!replica->lost) replica->lost = tr_alloc_array((size_t)worker_count(replica), sizeof(bool));
    replica->stage = TR_LAUNCHING;
    replica->setup_step = 0;
    go_on(self, replica);
}

/* ---- Failures ---- */

/* Takes the status. A first failure is met at once, and each further one after twice as long. */
static void rest(tr_model *self, tr_replica *replica, tr_status *why) {
    if (!self->closed && !self->loading && (!replica->why || !tr_streq(replica->why->message, why->message)))
        tell(self, replica, replica->stage == TR_READY ? "is down" : "could not be started", why);
    tr_status_free(replica->why);
    replica->why = why;
    replica->stage = TR_RESTING;
    replica->has_tried = true;
    if (!replica->failures++ || self->closed) return;
    const int64_t delay_ns =
        tr_min((int64_t)TR_FIRST_BACK_OFF_NS << tr_min(replica->failures - 2, 16), TR_LONGEST_BACK_OFF_NS);
    tr_roll_call *alarm = tr_msg_new(&tr_back_off_over_type, 0, 0);
    alarm->token = replica;
    replica->back_off = tr_send_at(self->ctx, tr_self(self->ctx), alarm, tr_now(self->ctx) + delay_ns);
}

void tr_replica_review(tr_model *self, tr_replica *replica) {
    if (replica->stage != TR_RESTING || replica->steps || self->closed || self->loading) return;
    if (replica->writer) {
        replica->stage = TR_SPOILT;
        replica->why =
            tr_status_wrap(replica->why, "what '%s' and other nodes have written is lost, so load it again",
                           replica->writer);
        tell(self, replica, "has failed", replica->why);
    } else if (!replica->back_off) {
        tr_replica_begin(self, replica);
    }
}

void tr_replica_lose_task(tr_model *self, const tr_task_lost *notice) {
    for (tr_replica *each = self->replicas; each < self->replicas + self->replica_count; each++) {
        if (each->env->options.session != notice->session) continue;
        each->lost[notice->task] = true;
        each->has_crashed |= !notice->was_silent;
        if (each->stage == TR_READY) {
            if (tr_now(self->ctx) - each->ready_since_ns >= TR_STEADY_NS) each->failures = 0;
            rest(self, each, tr_status_copy(notice->why));
        } else if (each->stage > TR_RESTING && each->stage < TR_READY && !each->upset_by) {
            each->upset_by = tr_status_copy(notice->why);
        }
    }
}

static tr_replica *replica_of_session(const tr_model *self, tr_addr session) {
    tr_replica *replica = self->replicas;
    while (replica->env->session.id != session.id) replica++;
    return replica;
}

void tr_replica_take_answer(tr_model *self, tr_msg *answer) {
    tr_replica *replica;
    tr_status *status = NULL;
    if (answer->type == &tr_chore_done_type) {
        replica = ((chore *)answer)->replica;
        status = tr_status_copy(((chore *)answer)->status);
        /* A worker that did not start is still to be replaced. */
        for (int i = 0; status && i < ((chore *)answer)->count; i++)
            replica->lost[((chore *)answer)->indices[i] % worker_count(replica)] = true;
    } else if (answer->type == &tr_ran_type) {
        replica = &self->replicas[((tr_run *)answer)->dispatch.replica];
        const tr_setup_step *step = &self->setup->steps.items[replica->setup_step++];
        if (step->key->kind != TR_PACKING_RUN)
            status = tr_status_wrap(tr_status_copy(((tr_run *)answer)->status), "%s", step->what);
    } else if (answer->type == &tr_session_request_type) {
        replica = replica_of_session(self, answer->from);
    } else {
        replica = ((tr_roll_call *)answer)->token;
    }
    status = tr_status_first(replica->upset_by, status);
    replica->upset_by = NULL;
    if (!status && self->closed) status = tr_closed_failure();
    if (status) {
        replica->is_hopeless = replica->stage >= TR_SETTING_UP && status->code != TR_UNAVAILABLE &&
                               status->code != TR_RESOURCE_EXHAUSTED;
        rest(self, replica, status);
        return;
    }
    if (replica->stage != TR_SETTING_UP) replica->stage++;
    go_on(self, replica);
}

void tr_replica_free(tr_model *self, tr_replica *replica) {
    tr_cancel_timer(self->ctx, &replica->back_off);
    tr_status_free(replica->why);
    tr_status_free(replica->upset_by);
    free(replica->writer);
    free(replica->lost);
}
