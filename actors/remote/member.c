/* The member's messages, and its beginning and end. */
#include "actors/remote/state.h"
#include "actors/remote/supervision.h"
#include "mailbox/scheduler.h"
#include "mailbox/trace/collect.h"

const tr_msg_type tr_leaving_type = {"leaving", sizeof(tr_msg), NULL};
const tr_msg_type tr_left_type = {"left", sizeof(tr_msg), NULL};
static const tr_msg_type leave_type = {"leave", sizeof(tr_msg), NULL};
static const tr_msg_type dismiss_type = {"dismiss", sizeof(tr_msg), NULL};

static tr_member *begin_turn(void *state, tr_ctx *ctx) {
    tr_member *self = state;
    self->ctx = ctx;
    return self;
}

/* ---- Leaving ---- */

static void begin_leaving(tr_member *self) {
    if (self->leaving) return;
    self->leaving = true;
    tr_send(self->ctx, self->worker, tr_msg_new(&tr_leaving_type, 0, 0));
    while (self->peers.count)
        tr_drop_peer(self, self->peers.entries[0].value, tr_error(TR_CANCELLED, "is no longer wanted"));
    if (tr_is_home(self)) {
        tr_stop(self->ctx, self->link);
        return;
    }
    tr_status *why = tr_error(TR_CANCELLED, "the session has ended");
    tr_fail_hosted(self, self->cluster->task_count - 1, why);
    tr_status_free(why);
}

/* Resources and functions may hold the environment. At home the session clears its own. */
static void vacate(tr_member *self) {
    const tr_task *task = &self->cluster->tasks[self->task];
    tr_free_hosted(self);
    tr_recorder_lower(self->ctx, self->traced_at);
    for (int i = 0; i < task->cpu_count; i++) {
        const tr_device_actors *actors = &self->env->device_actors[task->first_device + i];
        if (actors->device.id != actors->rendezvous.id)
            tr_clear_private(self->ctx, actors->device, self->env->options.session);
        tr_clear_all(self->ctx, actors->rendezvous);
        tr_forget_session(self->ctx, actors->functions, self->env->options.session);
    }
    tr_send(self->ctx, self->worker, tr_msg_new(&tr_left_type, 0, 0));
}

/* After whatever may have ended a step, a call or a connection. */
static void review(tr_member *self) {
    const bool is_home = tr_is_home(self);
    if (self->collection) tr_review_collection(self);
    if (!self->env || (!self->leaving && !self->dismissed && (is_home || self->keeper))) return;
    if (!is_home && !self->keeper) begin_leaving(self);
    if (self->calls_in.count || (!is_home && tr_hosts_a_step(self))) return;
    begin_leaving(self);
    if (!is_home) vacate(self);
    const tr_env *env = self->env;
    self->env = NULL;
    tr_object_release(env);
}

static void on_leave(void *state, void *message, tr_ctx *ctx) {
    (void)message;
    begin_leaving(begin_turn(state, ctx));
    review(state);
}

static void on_dismiss(void *state, void *message, tr_ctx *ctx) {
    (void)message;
    begin_turn(state, ctx)->dismissed = true;
    review(state);
}

/* ---- From the link ---- */

static tr_status *take_reset(tr_member *self, tr_peer *from, tr_rpc *rpc) {
    (void)from;
    const tr_task *task = &self->cluster->tasks[self->task];
    for (size_t i = 0; i < rpc->envelope.n_containers; i++)
        for (int device = task->first_device; device < task->first_device + task->cpu_count; device++)
            tr_clear_container(self->ctx, self->env->device_actors[device].device,
                               rpc->envelope.containers[i]);
    return NULL;
}

static tr_rpc_fn *reader_of(const tr_member *self, Troupe__Envelope__Kind kind) {
    const bool is_home = tr_is_home(self);
    switch (kind) {
    case TR_KIND(TRANSFER): return tr_take_transfer;
    case TR_KIND(DEFINE): return tr_take_define;
    case TR_KIND(INSTANTIATE):
    case TR_KIND(CALL): return tr_take_call;
    case TR_KIND(CANCEL): return tr_take_cancel;
    case TR_KIND(RETURN): return tr_take_return;
    case TR_KIND(RECORDS): return tr_take_records;
    case TR_KIND(DONE): return is_home ? tr_take_done : NULL;
    case TR_KIND(FETCHED): return is_home ? tr_take_fetched : NULL;
    case TR_KIND(LOST): return is_home ? tr_take_lost : NULL;
    case TR_KIND(REGISTER): return is_home ? NULL : tr_take_register;
    case TR_KIND(RELEASE): return is_home ? NULL : tr_take_release;
    case TR_KIND(START): return is_home ? NULL : tr_take_start;
    case TR_KIND(FEED): return is_home ? NULL : tr_take_feed;
    case TR_KIND(ABORT): return is_home ? NULL : tr_take_abort;
    case TR_KIND(RESET): return is_home ? NULL : take_reset;
    default: return NULL;
    }
}

static void on_packet(void *state, void *message, tr_ctx *ctx) {
    tr_member *self = begin_turn(state, ctx);
    tr_packet *packet = message;
    tr_peer *peer = tr_table_get(&self->peers, tr_id_key(&packet->connection));
    tr_rpc rpc;
    tr_status *status = tr_rpc_open(packet, &rpc);
    const Troupe__Envelope__Kind kind = rpc.envelope.kind;
    if (!peer) {
        if (!status && kind == TR_KIND(JOIN) && !tr_is_home(self) && !self->leaving)
            status = tr_admit(self, packet->connection, rpc.envelope.join);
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
    review(self);
}

static void on_lost(void *state, void *message, tr_ctx *ctx) {
    tr_member *self = begin_turn(state, ctx);
    const tr_lost *notice = message;
    tr_peer *peer = tr_table_get(&self->peers, tr_id_key(&notice->connection));
    if (peer) tr_drop_peer(self, peer, tr_status_copy(notice->status));
    review(self);
}

/* ---- From this process ---- */

static void on_send(void *state, void *message, tr_ctx *ctx) {
    tr_send_transfer(begin_turn(state, ctx), message);
}

static void on_relay(void *state, void *message, tr_ctx *ctx) {
    tr_on_relay(begin_turn(state, ctx), message);
}

static void on_collect(void *state, void *message, tr_ctx *ctx) {
    tr_keep(ctx);
    tr_on_collect(begin_turn(state, ctx), message);
    review(state);
}

static void on_give_up(void *state, void *message, tr_ctx *ctx) {
    tr_on_give_up(begin_turn(state, ctx), message);
}

static void on_done(void *state, void *message, tr_ctx *ctx) {
    tr_on_hosted_done(begin_turn(state, ctx), message);
    review(state);
}

static void on_fetched(void *state, void *message, tr_ctx *ctx) {
    tr_on_hosted_fetched(begin_turn(state, ctx), message);
}

/* A task that cannot be reached fails the next step that needs it. */
static void on_clear(void *state, void *message, tr_ctx *ctx) {
    tr_member *self = begin_turn(state, ctx);
    char *container = ((tr_clear *)message)->container;
    for (int task = 0; tr_is_home(self) && task < self->task; task++) {
        tr_peer *peer = NULL;
        tr_status_free(tr_reach(self, task, &peer));
        tr_rpc rpc = tr_rpc_new(TR_KIND(RESET), 0);
        rpc.envelope.containers = &container;
        rpc.envelope.n_containers = 1;
        if (peer) tr_deliver(self, peer, &rpc);
    }
}

static void on_roll_call(void *state, void *message, tr_ctx *ctx) {
    tr_member *self = begin_turn(state, ctx);
    for (int task = 0; task < self->task; task++) tr_status_free(tr_reach(self, task, &(tr_peer *){NULL}));
    tr_send(ctx, ((tr_msg *)message)->from, tr_msg_retype(message, &tr_roll_called_type));
}

static void on_run_function(void *state, void *message, tr_ctx *ctx) {
    tr_keep(ctx);
    tr_send_call(begin_turn(state, ctx), message);
}

static void on_function_done(void *state, void *message, tr_ctx *ctx) {
    tr_on_call_done(begin_turn(state, ctx), message);
    review(state);
}

static void on_withdraw(void *state, void *message, tr_ctx *ctx) {
    tr_withdraw_calls(begin_turn(state, ctx), message);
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

static void destroy(void *state, tr_ctx *ctx) {
    tr_member *self = begin_turn(state, ctx);
    if (tr_is_home(self)) tr_free_delegated(self);
    tr_table_free(&self->peers);
    tr_table_free(&self->parts);
    tr_table_free(&self->steps);
    tr_table_free(&self->calls_out);
    tr_vec_free(&self->calls_in);
    tr_object_release(self->cluster);
    free(self->contacts);
    free(self);
}

static const tr_handler handlers[] = {
    {&tr_packet_type, on_packet},
    {&tr_send_type, on_send},
    {&tr_relay_type, on_relay},
    {&tr_done_type, on_done},
    {&tr_fetched_type, on_fetched},
    {&tr_run_function_type, on_run_function},
    {&tr_function_done_type, on_function_done},
    {&tr_instantiate_type, on_run_function},
    {&tr_instantiated_type, on_function_done},
    {&tr_clear_type, on_clear},
    {&tr_roll_call_type, on_roll_call},
    {&tr_withdraw_type, on_withdraw},
    {&tr_cancel_functions_type, on_cancel_functions},
    {&tr_effect_type, on_effect},
    {&tr_give_up_type, on_give_up},
    {&tr_collect_type, on_collect},
    {&tr_lost_type, on_lost},
    {&leave_type, on_leave},
    {&dismiss_type, on_dismiss},
    {0},
};
static const tr_behaviour behaviour = {"member", handlers, destroy};

/* ---- Beginning ---- */

static void clear_membership(tr_object *object) {
    tr_membership *membership = (tr_membership *)object;
    tr_post_stop(membership->scheduler, membership->member);
    tr_object_release(membership->cluster);
    tr_object_release(membership->shared);
    free(membership->device_actors);
}

static const tr_class membership_class = {"membership", sizeof(tr_membership), clear_membership};

/* `self` says which task the environment's host is. */
static tr_addr enrol(tr_ctx *ctx, tr_env *env, tr_member self, const tr_host *shared) {
    const tr_cluster *cluster = self.cluster;
    const tr_task *task = &cluster->tasks[self.task];
    self.env = tr_object_retain(env);
    self.cluster = tr_object_retain(cluster);
    self.contacts = tr_alloc_array((size_t)cluster->task_count, sizeof(tr_contact));
    const tr_addr member = tr_spawn(ctx, &behaviour, tr_memdup(&self, sizeof self), NULL, task->name);

    tr_membership *membership = tr_object_new(&membership_class);
    membership->scheduler = tr_scheduler_of(ctx);
    membership->member = member;
    membership->cluster = tr_object_retain(cluster);
    membership->shared = tr_object_retain(shared);
    tr_device_actors *device_actors = membership->device_actors =
        tr_alloc_array((size_t)cluster->devices->count, sizeof *device_actors);
    for (int i = 0; i < cluster->devices->count; i++)
        device_actors[i] = (tr_device_actors){
            .device = member, .functions = member, .rendezvous = member, .is_remote = true};
    for (int i = 0; i < task->cpu_count; i++) {
        device_actors[task->first_device + i] = env->host->device_actors[i];
        if (shared && i < shared->devices->count)
            device_actors[task->first_device + i].device = shared->device_actors[i].device;
    }
    tr_object_release(env->options.devices);
    env->options.devices = tr_object_retain(cluster->devices);
    env->options.remote_count = cluster->devices->count - 1;
    env->device_actors = device_actors;
    env->membership = membership;
    return member;
}

tr_status *tr_join_cluster(tr_ctx *ctx, tr_env *env, const tr_cluster *cluster) {
    tr_member self = {.cluster = cluster, .task = cluster->task_count - 1};
    TR_TRY(tr_link_spawn(ctx, &cluster->access, NULL, &self.link, NULL));
    enrol(ctx, env, self, NULL);
    return NULL;
}

void tr_leave_cluster(tr_ctx *ctx, const tr_env *env) {
    tr_member_dismiss(ctx, env->membership->member, true);
}

static tr_status *settle(tr_ctx *ctx, const Troupe__Join *join, const tr_member_config *config,
                         tr_cluster *cluster, tr_addr *out) {
    if (join->to_task < 0 || join->to_task >= cluster->task_count - 1)
        return tr_invalid("there is no task %d", join->to_task);
    cluster->access = *config->access;
    cluster->isolated = join->isolated;
    cluster->intra_op_threads = join->intra_op_threads;
    tr_host *host = NULL;
    TR_TRY(
        tr_host_new(ctx, cluster->tasks[join->to_task].name, cluster->tasks[join->to_task].cpu_count, &host));
    const int threads = config->intra_op_threads > 0 ? config->intra_op_threads : join->intra_op_threads;
    tr_env *env = tr_env_new(host, (tr_pass_options){.session = join->session,
                                                     .soft_placement = join->soft_placement,
                                                     .fold_constants = join->fold_constants,
                                                     .cse = join->cse,
                                                     .fuse = join->fuse,
                                                     .keep_calls = join->keep_calls,
                                                     .team = tr_team_of(ctx, threads)});
    tr_member self = {
        .cluster = cluster, .task = join->to_task, .link = config->link, .worker = tr_self(ctx)};
    self.traced_at = (tr_trace_level)tr_min(join->trace_level, TR_TRACE_VALUES);
    self.traced_since_ns = tr_recorder_raise(ctx, self.traced_at);
    tr_recorder_introduce(ctx, cluster->tasks[self.task].name, NULL);
    *out = env->session = enrol(ctx, env, self, join->isolated ? NULL : config->shared);
    tr_object_release(env);
    tr_object_release(host);
    return NULL;
}

tr_status *tr_member_spawn(tr_ctx *ctx, const Troupe__Join *join, const tr_member_config *config,
                           tr_addr *out) {
    tr_cluster *cluster = NULL;
    TR_TRY(tr_cluster_new(join->tasks, join->n_tasks, &cluster));
    tr_status *status = settle(ctx, join, config, cluster, out);
    tr_object_release(cluster);
    return status;
}

void tr_member_dismiss(tr_ctx *ctx, tr_addr member, bool now) {
    tr_send(ctx, member, tr_msg_new(now ? &leave_type : &dismiss_type, 0, 0));
}
