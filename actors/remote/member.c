/* The messages that the master and a tenant take alike. */
#include "actors/remote/state.h"
#include "mailbox/scheduler.h"

/* ---- From the link ---- */

static tr_rpc_fn *reader_of(const tr_member *self, Troupe__Envelope__Kind kind) {
    switch (kind) {
    case TR_KIND(TRANSFER): return tr_take_transfer;
    case TR_KIND(DEFINE): return tr_take_define;
    case TR_KIND(INSTANTIATE):
    case TR_KIND(CALL): return tr_take_call;
    case TR_KIND(CANCEL): return tr_take_cancel;
    case TR_KIND(RETURN): return tr_take_return;
    case TR_KIND(CHUNK): return tr_take_chunk;
    case TR_KIND(JOIN_GROUP):
    case TR_KIND(ROSTER):
    case TR_KIND(FINISH):
    case TR_KIND(VERDICT): return tr_take_group_msg;
    default: return self->side->reader_of(kind);
    }
}

static void on_packet(void *state, void *message, tr_ctx *ctx) {
    tr_member *self = state;
    tr_packet *packet = message;
    tr_peer *peer = tr_table_get(&self->peers, tr_id_key(&packet->connection));
    tr_rpc rpc;
    tr_status *status = tr_rpc_open(packet, &rpc);
    const Troupe__Envelope__Kind kind = rpc.envelope.kind;
    if (!peer) {
        if (!status && kind == TR_KIND(JOIN) && self->side->admit && !self->leaving)
            status = self->side->admit(self, packet->connection, rpc.envelope.join);
        else if (!status)
            status = tr_error(TR_UNAVAILABLE, "the session has ended here");
        if (status) tr_refuse(ctx, self->link, packet->connection, status);
    } else if (!status && kind == TR_KIND(REFUSAL)) {
        status = tr_rpc_status(&rpc);
        tr_drop_peer(self, peer,
                     tr_status_wrap(status ? status : tr_invalid("no reason"), "refuses the session"));
    } else {
        tr_rpc_fn *read = reader_of(self, kind);
        if (!status) status = read ? read(self, peer, &rpc) : tr_invalid("an envelope of kind %d", (int)kind);
        if (status) {
            tr_refuse(ctx, self->link, packet->connection, tr_status_copy(status));
            tr_drop_peer(self, peer, tr_status_wrap(status, "sent what cannot be taken"));
        }
    }
    tr_rpc_free(&rpc);
}

static void on_lost(void *state, void *message, tr_ctx *ctx) {
    (void)ctx;
    tr_member *self = state;
    const tr_lost *notice = message;
    tr_peer *peer = tr_table_get(&self->peers, tr_id_key(&notice->connection));
    if (!peer) return;
    peer->was_silent = notice->was_silent;
    tr_drop_peer(self, peer, tr_status_copy(notice->status));
}

/* ---- From this process ---- */

static void on_send(void *state, void *message, tr_ctx *ctx) {
    (void)ctx;
    (((const tr_transfer *)message)->seat ? tr_send_chunk : tr_send_transfer)(state, message);
}

static void on_group_msg(void *state, void *message, tr_ctx *ctx) {
    (void)ctx;
    tr_send_group_msg(state, message);
}

static void on_unseat(void *state, void *message, tr_ctx *ctx) {
    (void)ctx;
    tr_unseat(state, ((const tr_group_msg *)message)->seat);
}

static void on_run_function(void *state, void *message, tr_ctx *ctx) {
    tr_keep(ctx);
    tr_send_call(state, message);
}

static void on_function_done(void *state, void *message, tr_ctx *ctx) {
    (void)ctx;
    tr_on_call_done(state, message);
}

static void on_withdraw(void *state, void *message, tr_ctx *ctx) {
    (void)ctx;
    tr_withdraw_calls(state, message);
}

static void on_cancel_functions(void *state, void *message, tr_ctx *ctx) {
    on_withdraw(state, &((tr_cancel_functions *)message)->withdrawal, ctx);
}

/* Only a function that was not inlined can come to this: the placer keeps all else beside its resources. */
static void on_effect(void *state, void *message, tr_ctx *ctx) {
    (void)state;
    tr_effect *effect = message;
    effect->request.status = tr_invalid("it needs a resource or a tensor handle that is in another process");
    tr_effect_answer(ctx, effect);
}

static const tr_handler handlers[] = {
    {&tr_packet_type, on_packet},
    {&tr_send_type, on_send},
    {&tr_run_function_type, on_run_function},
    {&tr_function_done_type, on_function_done},
    {&tr_instantiate_type, on_run_function},
    {&tr_instantiated_type, on_function_done},
    {&tr_withdraw_type, on_withdraw},
    {&tr_cancel_functions_type, on_cancel_functions},
    {&tr_effect_type, on_effect},
    {&tr_join_group_type, on_group_msg},
    {&tr_roster_type, on_group_msg},
    {&tr_finish_type, on_group_msg},
    {&tr_verdict_type, on_group_msg},
    {&tr_unseat_type, on_unseat},
    {&tr_lost_type, on_lost},
};

void *tr_member_begin_turn(void *state, tr_ctx *ctx) {
    ((tr_member *)state)->ctx = ctx;
    return state;
}

void tr_member_handle(void *state, void *message, tr_ctx *ctx) {
    tr_member *self = tr_member_begin_turn(state, ctx);
    const tr_handler *handler = handlers, *end = handlers + TR_COUNT(handlers);
    while (handler < end && handler->type != ((const tr_msg *)message)->type) handler++;
    if (handler < end) handler->handle(self, message, ctx);
    self->side->review(self);
}

/* ---- Beginning and end ---- */

static void clear_membership(tr_object *object) {
    tr_membership *membership = (tr_membership *)object;
    tr_post_stop(membership->scheduler, membership->member);
    tr_object_release(membership->cluster);
    tr_object_release(membership->shared);
    free(membership->device_actors);
}

static const tr_class membership_class = {"membership", sizeof(tr_membership), clear_membership};

/* Unless one is named it is the first by name, so that all the sessions of a cluster agree. */
static int find_leader(const tr_cluster *cluster) {
    int first = 0;
    for (int task = 1; task < cluster->task_count - 1; task++)
        if (strverscmp(cluster->tasks[task].name, cluster->tasks[first].name) < 0) first = task;
    return cluster->group_leader ? cluster->group_leader - 1 : first;
}

tr_addr tr_member_spawn(tr_ctx *ctx, tr_env *env, tr_member *self, const tr_host *shared) {
    const tr_cluster *cluster = tr_object_retain(self->cluster);
    const tr_task *task = &cluster->tasks[self->task];
    self->env = tr_object_retain(env);
    self->contacts = tr_alloc_array((size_t)cluster->task_count, sizeof(tr_contact));
    const tr_addr member = tr_spawn(ctx, self->side->behaviour, self, NULL, task->name);

    tr_membership *membership = tr_object_new(&membership_class);
    membership->scheduler = tr_scheduler_of(ctx);
    membership->member = member;
    membership->cluster = tr_object_retain(cluster);
    membership->task = self->task;
    membership->shared = tr_object_retain(shared);
    tr_device_actors *device_actors = membership->device_actors =
        tr_alloc_array((size_t)cluster->devices->count, sizeof *device_actors);
    for (int i = 0; i < cluster->devices->count; i++)
        device_actors[i] = (tr_device_actors){
            .device = member, .functions = member, .rendezvous = member, .is_remote = true};
    for (int i = 0; i < task->cpu_count; i++) {
        device_actors[task->first_device + i] = env->host->device_actors[i];
        if (shared && !cluster->isolated && i < shared->devices->count)
            device_actors[task->first_device + i].device = shared->device_actors[i].device;
    }
    tr_object_release(env->options.devices);
    env->options.devices = tr_object_retain(cluster->devices);
    env->options.remote_count = cluster->devices->count - 1;
    env->device_actors = device_actors;
    env->membership = membership;
    const int leader = find_leader(cluster);
    env->collectives = (tr_collective_routes){(shared ? shared : env->host)->device_actors[0].device,
                                              leader == self->task ? TR_OWN_TASK : leader,
                                              member,
                                              cluster->task_count,
                                              self->task,
                                              cluster->task_names};
    return member;
}

void tr_member_hang_up(tr_member *self) {
    self->leaving = true;
    while (self->peers.count)
        tr_drop_peer(self, self->peers.entries[0].value, tr_error(TR_CANCELLED, "is no longer wanted"));
}

void tr_member_release_env(tr_member *self) {
    const tr_env *env = self->env;
    self->env = NULL;
    tr_object_release(env);
}

void tr_member_free(tr_member *self) {
    tr_table_free(&self->peers);
    tr_table_free(&self->calls_out);
    tr_vec_free(&self->calls_in);
    tr_object_release(self->cluster);
    free(self->contacts);
    free(self);
}
