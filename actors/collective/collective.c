#include "actors/collective/collective.h"

#include "actors/device/device.h"
#include "actors/device/group_messages.h"
#include "graph/ops/collective/ring.h"
#include "mailbox/loop.h"

/* A member that has timed out waits so long for the leader to say who had come. */
static const int64_t last_word_ns = 100000000;

static const tr_msg_type timeout_type = {"timeout", sizeof(tr_msg), NULL};

typedef struct {
    tr_ring_pass ring; /* first, as it is what `send_chunk` is given */
    const tr_env *env;
    int device;
    tr_ctx *ctx;
    tr_effect *effect; /* NULL once it is answered */
    uint64_t seat, step;
    uint32_t node;
    bool is_within_step;
    tr_timer timeout;
    tr_status *failure; /* that the leader has been told */

    tr_arena arena;
    Troupe__Roster *roster; /* NULL until all have come */
    int *tasks;             /* by rank */
    TR_VEC(tr_transfer *) early;
} collective;

static tr_status *find_task(const tr_collective_routes *routes, const char *device, int *out) {
    *out = TR_OWN_TASK;
    for (int task = 0; task < routes->task_count; task++) {
        const char *name = routes->task_names[task];
        if (!tr_starts_with(device, name) || device[strlen(name)] != '/') continue;
        if (task != routes->own_task) *out = task;
        return NULL;
    }
    return routes->task_count ? tr_invalid("the member on %s is not in this session's cluster", device)
                              : NULL;
}

/* ---- Sending ---- */

static void tell_leader(collective *self, const tr_msg_type *type, tr_tensor *body) {
    tr_group_msg *message = tr_group_msg_new(type, self->step, self->seat, self->failure);
    message->header.node = self->node;
    message->task = self->env->collectives.leader;
    message->body = body;
    tr_send(self->ctx,
            self->env->collectives.leader == TR_OWN_TASK ? self->env->collectives.device
                                                         : self->env->collectives.member,
            message);
}

static void send_chunk(tr_ring_pass *ring, int to_rank, int index, tr_tensor *chunk) {
    collective *self = (collective *)ring;
    tr_transfer *transfer = tr_msg_new(&tr_send_type, self->step, 0);
    transfer->header.node = self->node;
    transfer->header.bytes = tr_tensor_bytes(chunk);
    transfer->seat = self->roster->seats[to_rank];
    transfer->from_seat = self->seat;
    transfer->edge = index;
    transfer->tensor = chunk;
    transfer->device = self->tasks[to_rank];
    transfer->peer = self->env->collectives.device;
    tr_send(self->ctx,
            transfer->device == TR_OWN_TASK ? self->env->device_actors[self->device].rendezvous
                                            : self->env->collectives.member,
            transfer);
}

/* ---- Ending ---- */

/* Takes the status. */
static void answer(collective *self, tr_status *status) {
    tr_ctx *ctx = self->ctx;
    tr_effect *effect = self->effect;
    tr_cancel_timer(ctx, &self->timeout);
    tr_wait_free(ctx, effect->wait);
    effect->request.status = status;
    tr_effect_perform(ctx, effect, TR_ON_GROUP, NULL);
    tr_effect_answer(ctx, effect);
    self->effect = NULL;
    tr_open_step *closing = tr_msg_new(&tr_close_seat_type, self->step, 0);
    closing->seat = self->seat;
    tr_send(ctx, self->env->collectives.device, closing);
    if (self->env->collectives.task_count)
        tr_send(ctx, self->env->collectives.member,
                tr_group_msg_new(&tr_unseat_type, self->step, self->seat, NULL));
    tr_stop(ctx, tr_self(ctx));
}

/* Takes the status. Only the leader knows whether all have finished meanwhile, so its verdict stands. */
static void fail(collective *self, tr_status *status) {
    const bool is_first = status && !self->failure;
    self->failure = tr_status_first(self->failure, status);
    if (is_first && self->is_within_step && self->roster)
        answer(self, tr_status_copy(self->failure));
    else if (is_first)
        tell_leader(self, &tr_finish_type, NULL);
}

static void finish_if_done(collective *self) {
    if (self->failure || self->ring.awaited) return;
    if (self->is_within_step)
        answer(self, NULL);
    else
        tell_leader(self, &tr_finish_type, NULL);
}

/* NULL once it has answered. */
static collective *begin_turn(void *state, tr_ctx *ctx) {
    collective *self = state;
    self->ctx = ctx;
    return self->effect ? self : NULL;
}

static void on_verdict(void *state, void *message, tr_ctx *ctx) {
    collective *self = begin_turn(state, ctx);
    if (!self) return;
    tr_status *status = tr_status_copy(((const tr_group_msg *)message)->status);
    if (!status && self->is_within_step) {
        if (self->failure) answer(self, tr_status_copy(self->failure));
        return;
    }
    if (!status && (!self->roster || self->ring.awaited))
        status = tr_invalid("the leader ended the collective too soon");
    answer(self, status);
}

static void on_chunks_lost(void *state, void *message, tr_ctx *ctx) {
    collective *self = begin_turn(state, ctx);
    if (self) fail(self, tr_status_copy(((const tr_group_msg *)message)->status));
}

static void on_withdraw(void *state, void *message, tr_ctx *ctx) {
    (void)message;
    collective *self = begin_turn(state, ctx);
    if (!self) return;
    fail(self, tr_error(TR_CANCELLED, "its step was cancelled"));
    if (self->effect) answer(self, tr_error(TR_CANCELLED, "its step was cancelled"));
}

static void set_timeout(collective *self, int64_t after_ns) {
    self->timeout = tr_send_at(self->ctx, tr_self(self->ctx), tr_msg_new(&timeout_type, self->step, 0),
                               tr_now(self->ctx) + after_ns);
}

static void on_timeout(void *state, void *message, tr_ctx *ctx) {
    (void)message;
    collective *self = begin_turn(state, ctx);
    if (!self) return;
    self->timeout = 0;
    if (self->failure) {
        answer(self, tr_status_copy(self->failure));
        return;
    }
    fail(self, tr_error(TR_DEADLINE_EXCEEDED, "its timeout_seconds ran out"));
    if (self->effect) set_timeout(self, last_word_ns);
}

/* ---- Chunks ---- */

static void say_what_it_awaits(collective *self, const char *what) {
    const tr_collective *wish = (const tr_collective *)self->effect->call.carry;
    char *text = tr_format("%s of a collective of %" PRId64 " (group %" PRId64 ", instance %" PRId64 ")",
                           what, wish->group_size, wish->group_key, wish->instance_key);
    tr_wait_say(self->ctx, self->effect->wait, text);
    free(text);
}

static void take_chunk(collective *self, const tr_transfer *transfer) {
    if (self->failure || !self->effect) return;
    fail(self, transfer->status ? tr_status_copy(transfer->status)
                                : tr_ring_pass_take(&self->ring, transfer->edge, transfer->tensor));
    finish_if_done(self);
}

/* A neighbour may have its roster before this member does. */
static void on_chunk(void *state, void *message, tr_ctx *ctx) {
    collective *self = begin_turn(state, ctx);
    if (self && self->roster) {
        take_chunk(self, message);
    } else if (self) {
        tr_keep(ctx);
        tr_vec_push(&self->early, message);
    }
}

static tr_status *read_roster(collective *self, const tr_group_msg *message) {
    tr_collective *wish = (tr_collective *)self->effect->call.carry;
    Troupe__Roster *roster = NULL;
    TR_TRY(tr_unpack_body(message, &troupe__roster__descriptor, &self->arena, &roster));
    const int count = (int)roster->n_seats;
    while (self->ring.rank < count && roster->seats[self->ring.rank] != self->seat) self->ring.rank++;
    if (count != wish->group_size || roster->n_devices != roster->n_seats || self->ring.rank == count)
        return tr_invalid("the leader's roster does not fit");
    if (wish->kind == TR_BROADCAST_RECV)
        TR_TRY(tr_shape_from(roster->dims, (int64_t)roster->n_dims, &wish->shape));
    self->tasks = tr_arena_array(&self->arena, roster->n_seats, sizeof(int));
    for (int rank = 0; rank < count; rank++)
        TR_TRY(find_task(&self->env->collectives, roster->devices[rank], &self->tasks[rank]));
    self->roster = roster;
    self->ring.source = roster->source;
    self->ring.leaves_process = self->tasks[(self->ring.rank + 1) % count] != TR_OWN_TASK;
    return NULL;
}

static void on_roster(void *state, void *message, tr_ctx *ctx) {
    collective *self = begin_turn(state, ctx);
    if (!self || self->failure || self->roster) return;
    tr_status *status = read_roster(self, message);
    fail(self, status ? status : tr_ring_pass_begin(&self->ring));
    if (self->failure) return;
    say_what_it_awaits(self, "the chunks");
    finish_if_done(self);
    for (int i = 0; i < self->early.count; i++) {
        take_chunk(self, self->early.items[i]);
        tr_msg_free(self->early.items[i]);
    }
    self->early.count = 0;
}

/* ---- Beginning ---- */

static tr_status *write_seat(const collective *self, tr_tensor **out) {
    const tr_node *node = self->effect->call.node;
    tr_collective *wish = (tr_collective *)self->effect->call.carry;
    Troupe__Seat seat = TROUPE__SEAT__INIT;
    seat.group_size = wish->group_size;
    seat.group_key = wish->group_key;
    seat.instance_key = wish->instance_key;
    seat.session = self->env->options.session;
    seat.within_step = self->is_within_step;
    seat.rank = wish->rank;
    seat.device = (char *)self->env->options.devices->entries[self->device].name;
    seat.member = (char *)tr_attr_string(node, TR_MEMBER);
    seat.kind = (int32_t)wish->kind;
    seat.dtype = (int32_t)wish->dtype;
    seat.any_rank = wish->shape.rank < 0;
    seat.n_dims = seat.any_rank ? 0 : (size_t)wish->shape.rank;
    seat.dims = wish->shape.dims;
    seat.merge = (char *)wish->merge;
    seat.divides = wish->divides;
    return tr_pack_body(&seat, out);
}

static tr_status *join(collective *self) {
    const double seconds = tr_attr_float(self->effect->call.node, "timeout_seconds");
    if (seconds > 0 && seconds < INT32_MAX) {
        TR_TRY(tr_loop_start(tr_scheduler_of(self->ctx)));
        set_timeout(self, (int64_t)(seconds * 1e9));
    }
    tr_tensor *body = NULL;
    TR_TRY(write_seat(self, &body));
    tr_open_step *opening = tr_msg_new(&tr_open_step_type, self->step, 0);
    opening->executor = tr_self(self->ctx);
    opening->seat = self->seat;
    tr_send(self->ctx, self->env->collectives.device, opening);
    tell_leader(self, &tr_join_group_type, body);
    return NULL;
}

static void on_effect(void *state, void *message, tr_ctx *ctx) {
    collective *self = state;
    tr_effect *effect = self->effect = message;
    tr_keep(ctx);
    self->ctx = ctx;
    self->step = effect->request.header.step;
    self->node = effect->request.header.node;
    self->is_within_step = tr_attr_bool(effect->call.node, TR_WITHIN_STEP);
    self->seat = tr_entropy(ctx) | 1;
    self->ring = (tr_ring_pass){&effect->call, .send = send_chunk};
    effect->is_timed = false;
    effect->wait = tr_wait_new(ctx, TR_WAIT_QUEUE, self->node, TR_NO_NAME);
    say_what_it_awaits(self, "the other members");
    tr_wait_begin(ctx, effect->wait, self->step);
    tr_status *status = join(self);
    if (status) answer(self, status);
}

static void destroy(void *state, tr_ctx *ctx) {
    (void)ctx;
    collective *self = state;
    for (int i = 0; i < self->early.count; i++) tr_msg_free(self->early.items[i]);
    tr_vec_free(&self->early);
    tr_status_free(self->failure);
    tr_arena_free(&self->arena);
    tr_object_release(self->env);
    free(self);
}

static const tr_handler handlers[] = {
    {&tr_recv_type, on_chunk},
    {&tr_effect_type, on_effect},
    {&tr_roster_type, on_roster},
    {&tr_verdict_type, on_verdict},
    {&tr_chunks_lost_type, on_chunks_lost},
    {&tr_withdraw_type, on_withdraw, TR_ORDER_MATTERS},
    {&timeout_type, on_timeout, TR_ORDER_MATTERS},
    {0},
};
static const tr_behaviour behaviour = {"collective", handlers, destroy};

tr_addr tr_collective_spawn(tr_ctx *ctx, const tr_env *env, int device) {
    collective *self = tr_memdup(&(collective){.env = tr_object_retain(env), .device = device}, sizeof *self);
    return tr_spawn(ctx, &behaviour, self, tr_shared_pool(tr_scheduler_of(ctx)),
                    env->options.devices->entries[device].name);
}
