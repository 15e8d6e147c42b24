/* The model actor's messages, and its beginning and end. */
#include "actors/model/state.h"
#include "actors/session/session.h"

static void clear_load(void *message) {
    tr_status_free(((tr_model_load *)message)->status);
}

static void clear_health(void *message) {
    tr_status_free(((tr_model_health *)message)->why);
}

const tr_msg_type tr_model_load_type = {"load", sizeof(tr_model_load), clear_load};
const tr_msg_type tr_model_health_type = {"health", sizeof(tr_model_health), clear_health};

static tr_model *begin_turn(void *state, tr_ctx *ctx) {
    tr_model *self = state;
    self->ctx = ctx;
    return self;
}

static void answer_load_if_tried(tr_model *self) {
    for (int i = 0; i < self->replica_count; i++)
        if (!self->replicas[i].has_tried) return;
    tr_model_load *load = self->loading;
    self->loading = NULL;
    self->closed = tr_state_of(self) != TR_MODEL_READY;
    if (self->closed) load->status = tr_status_copy(self->replicas->why);
    tr_send(self->ctx, load->header.from, load);
}

/* A launcher cannot be called back, and uses the workers and the setup, so the end waits for it. */
static void end_if_idle(tr_model *self) {
    for (int i = 0; i < self->replica_count; i++)
        if (self->replicas[i].stage == TR_LAUNCHING || self->replicas[i].stage == TR_CHECKING ||
            self->replicas[i].steps)
            return;
    if (self->sessions_to_end) return;
    tr_stop(self->ctx, tr_self(self->ctx));
    tr_send(self->ctx, self->ending->from, tr_msg_retype(self->ending, &tr_closed_type));
    self->ending = NULL;
}

static int ready_replicas(const tr_model *self) {
    int count = 0;
    for (int i = 0; i < self->replica_count; i++) count += self->replicas[i].stage == TR_READY;
    return count;
}

/* Its folder, as far as its files tell. */
static tr_bytes name_of(const tr_setup *setup) {
    const char *file = setup->files.count ? setup->files.items[0] : "", *end = strrchr(file, '/');
    if (end) end = memrchr(file, '/', (size_t)(end - file));
    return (tr_bytes){file, end ? (size_t)(end - file) : 0};
}

/* After every message that may have changed a replica's stage. */
static void review(tr_model *self) {
    if (self->loading) answer_load_if_tried(self);
    for (int i = 0; i < self->replica_count; i++) tr_replica_review(self, &self->replicas[i]);
    tr_review_waiting(self, 0);
    if (self->shown) {
        self->shown->ready = (uint32_t)ready_replicas(self);
        self->shown->restarts = (uint32_t)self->restarts;
    }
    if (self->ending) end_if_idle(self);
}

static void on_load(void *state, void *message, tr_ctx *ctx) {
    tr_model *self = begin_turn(state, ctx);
    tr_model_load *load = self->loading = message;
    tr_keep(ctx);
    self->workers = load->workers;
    self->setup = load->setup;
    self->replica_count = load->replica_count;
    self->shown = tr_model_cell_new(ctx, name_of(load->setup), load->replica_count);
    self->replicas = tr_alloc_array((size_t)load->replica_count, sizeof(tr_replica));
    for (int i = 0; i < self->replica_count; i++) {
        self->replicas[i].env = load->replicas[i];
        tr_replica_begin(self, &self->replicas[i]);
    }
    review(self);
}

static void on_run(void *state, void *message, tr_ctx *ctx) {
    tr_keep(ctx);
    tr_dispatch(begin_turn(state, ctx), message);
    tr_review_waiting(state, 0);
}

static void on_continue(void *state, void *message, tr_ctx *ctx) {
    tr_dispatch_continue(begin_turn(state, ctx), message);
}

static void on_answer(void *state, void *message, tr_ctx *ctx) {
    tr_replica_take_answer(begin_turn(state, ctx), message);
    review(state);
}

static void on_ran(void *state, void *message, tr_ctx *ctx) {
    if (!((tr_run *)message)->dispatch.caller.actor) {
        on_answer(state, message, ctx);
        return;
    }
    tr_keep(ctx);
    tr_dispatch_answer(begin_turn(state, ctx), message);
    review(state);
}

static void on_task_lost(void *state, void *message, tr_ctx *ctx) {
    tr_replica_lose_task(begin_turn(state, ctx), message);
    review(state);
}

static void on_back_off_over(void *state, void *message, tr_ctx *ctx) {
    ((tr_replica *)((tr_roll_call *)message)->token)->back_off = 0;
    review(begin_turn(state, ctx));
}

static void on_wait_over(void *state, void *message, tr_ctx *ctx) {
    (void)message;
    review(begin_turn(state, ctx));
}

static void on_health(void *state, void *message, tr_ctx *ctx) {
    const tr_model *self = begin_turn(state, ctx);
    tr_model_health *health = message;
    health->state = tr_state_of(self);
    health->restarts = self->restarts;
    health->ready_replicas = ready_replicas(self);
    if (health->state != TR_MODEL_READY) health->why = tr_not_ready(self);
    tr_send(ctx, health->header.from, health);
}

/* ---- What goes on to every session ---- */

static void tell_sessions(tr_model *self, const tr_msg_type *type, uint64_t step) {
    for (int i = 0; i < self->replica_count; i++)
        tr_send(self->ctx, self->replicas[i].env->session, tr_msg_new(type, step, 0));
}

static void on_abandon(void *state, void *message, tr_ctx *ctx) {
    tell_sessions(begin_turn(state, ctx), &tr_abandon_type, ((tr_msg *)message)->step);
}

static void on_cancel(void *state, void *message, tr_ctx *ctx) {
    tr_model *self = begin_turn(state, ctx);
    const uint64_t cancellation = ((tr_cancel *)message)->cancellation;
    tr_review_waiting(self, cancellation);
    for (int i = 0; i < self->replica_count; i++)
        tr_send(ctx, self->replicas[i].env->session, tr_cancel_new(cancellation));
}

/* Each session answers "close" and "end" alike, with "closed". */
static void close_sessions(tr_model *self, const tr_msg_type *type) {
    self->closed = true;
    self->sessions_to_end += self->replica_count;
    tell_sessions(self, type, 0);
}

static void on_close(void *state, void *message, tr_ctx *ctx) {
    close_sessions(begin_turn(state, ctx), &tr_close_type);
    review(state);
    tr_send(ctx, ((tr_msg *)message)->from, tr_msg_retype(message, &tr_closed_type));
}

static void on_end(void *state, void *message, tr_ctx *ctx) {
    tr_model *self = begin_turn(state, ctx);
    tr_keep(ctx);
    self->ending = message;
    close_sessions(self, &tr_end_type);
    review(self);
}

static void on_closed(void *state, void *message, tr_ctx *ctx) {
    (void)message;
    begin_turn(state, ctx)->sessions_to_end--;
    review(state);
}

static void destroy(void *state, tr_ctx *ctx) {
    tr_model *self = begin_turn(state, ctx);
    for (int i = 0; i < self->replica_count; i++) tr_replica_free(self, &self->replicas[i]);
    tr_model_cell_free(ctx, self->shown);
    tr_vec_free(&self->waiting);
    free(self->replicas);
    free(self);
}

static const tr_handler handlers[] = {
    {&tr_run_type, on_run},
    {&tr_ran_type, on_ran},
    {&tr_set_up_type, on_run},
    {&tr_continue_type, on_continue},
    {&tr_abandon_type, on_abandon},
    {&tr_cancel_type, on_cancel},
    {&tr_model_health_type, on_health},
    {&tr_task_lost_type, on_task_lost},
    {&tr_chore_done_type, on_answer},
    {&tr_roll_called_type, on_answer},
    {&tr_session_request_type, on_answer},
    {&tr_back_off_over_type, on_back_off_over},
    {&tr_wait_over_type, on_wait_over},
    {&tr_model_load_type, on_load},
    {&tr_close_type, on_close},
    {&tr_end_type, on_end},
    {&tr_closed_type, on_closed},
    {0},
};
static const tr_behaviour behaviour = {"model", handlers, destroy};

tr_addr tr_model_spawn(tr_ctx *ctx, tr_model_listener listener) {
    return tr_spawn(ctx, &behaviour, tr_memdup(&(tr_model){.listener = listener}, sizeof(tr_model)), NULL,
                    "");
}
