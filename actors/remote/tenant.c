#include "actors/remote/tenant.h"

#include "actors/host/host.h"
#include "actors/remote/hosting.h"
#include "mailbox/trace/collect.h"

const tr_msg_type tr_leaving_type = {"leaving", sizeof(tr_msg), NULL};
const tr_msg_type tr_left_type = {"left", sizeof(tr_msg), NULL};
static const tr_msg_type evict_type = {"evict", sizeof(tr_msg), NULL};
static const tr_msg_type dismiss_type = {"dismiss", sizeof(tr_msg), NULL};

/* ---- Leaving ---- */

static void begin_leaving(tr_tenant *self) {
    tr_member *member = &self->member;
    if (member->leaving) return;
    tr_send(member->ctx, self->worker, tr_msg_new(&tr_leaving_type, 0, 0));
    tr_member_hang_up(member);
    tr_status *why = tr_error(TR_CANCELLED, "the session has ended");
    tr_fail_hosted(member, tr_home_task(member), why);
    tr_status_free(why);
}

/* Resources and functions may hold the environment. */
static void vacate(tr_tenant *self) {
    tr_ctx *ctx = self->member.ctx;
    const tr_env *env = self->member.env;
    const tr_task *task = &self->member.cluster->tasks[self->member.task];
    tr_free_hosted(self);
    tr_recorder_lower(ctx, self->member.trace_level);
    for (int i = 0; i < task->cpu_count; i++) {
        const tr_device_actors *actors = &env->device_actors[task->first_device + i];
        if (actors->device.id != actors->rendezvous.id)
            tr_clear_private(ctx, actors->device, env->options.session);
        tr_clear_all(ctx, actors->rendezvous);
        tr_forget_session(ctx, actors->functions, env->options.session);
    }
    tr_send(ctx, self->worker, tr_msg_new(&tr_left_type, 0, 0));
    tr_member_release_env(&self->member);
}

static void review(tr_member *member) {
    tr_tenant *self = (tr_tenant *)member;
    if (!member->env || (!member->leaving && !self->dismissed && self->keeper)) return;
    if (!self->keeper) begin_leaving(self);
    if (member->calls_in.count || tr_hosts_a_step(self)) return;
    begin_leaving(self);
    vacate(self);
}

static void on_evict(void *state, void *message, tr_ctx *ctx) {
    (void)message;
    begin_leaving(tr_member_begin_turn(state, ctx));
    review(state);
}

static void on_dismiss(void *state, void *message, tr_ctx *ctx) {
    (void)message;
    tr_tenant *self = tr_member_begin_turn(state, ctx);
    self->dismissed = true;
    review(state);
}

/* ---- Connections ---- */

static tr_status *admit(tr_member *member, uint64_t connection, const Troupe__Join *join) {
    tr_tenant *self = (tr_tenant *)member;
    const int home = tr_home_task(member);
    if (!join || join->to_task != member->task || join->from_task < 0 || join->from_task > home)
        return tr_invalid("two of the cluster's tasks have the address of %s",
                          member->cluster->tasks[member->task].name);
    /* A session dials again only when it has given up its former connection. */
    tr_peer *former = join->from_task == home ? member->contacts[home].peer : NULL;
    tr_peer *peer = tr_add_peer(member, connection, join->from_task);
    if (!self->keeper || peer->task == home) self->keeper = peer;
    if (former) {
        tr_drop_peer(member, former, tr_error(TR_UNAVAILABLE, "has dialled again"));
        member->contacts[home].peer = peer;
    }
    return NULL;
}

/* A lost transfer's sender may be done, and its receiver may know nothing of the connection or of the step,
 * so the session must be told. */
static void note_loss(tr_member *member, const tr_peer *lost, const tr_status *why) {
    tr_tenant *self = (tr_tenant *)member;
    if (self->keeper == lost) self->keeper = NULL;
    const tr_peer *session = member->contacts[tr_home_task(member)].peer;
    if (!session || lost->task == session->task || !lost->latest_step || member->leaving) return;
    tr_rpc rpc = tr_rpc_new(TR_KIND(LOST), 0);
    rpc.envelope.index = lost->task;
    rpc.envelope.id = lost->latest_step;
    tr_rpc_set_status(&rpc, why);
    tr_deliver(member, session, &rpc);
}

static tr_status *take_reset(tr_member *self, tr_peer *from, tr_rpc *rpc) {
    (void)from;
    const tr_task *task = &self->cluster->tasks[self->task];
    for (size_t i = 0; i < rpc->envelope.n_containers; i++)
        for (int device = task->first_device; device < task->first_device + task->cpu_count; device++)
            tr_clear_container(self->ctx, self->env->device_actors[device].device,
                               rpc->envelope.containers[i]);
    return NULL;
}

static tr_status *give_records(tr_member *member, tr_peer *from, tr_rpc *rpc) {
    tr_rpc answer = tr_rpc_new(TR_KIND(RECORDS), 0);
    tr_tensor *copy =
        tr_recorder_copy(member->ctx, ((tr_tenant *)member)->traced_since_ns, rpc->envelope.message);
    tr_rpc_add(&answer, &copy, copy != NULL);
    tr_tensor_release(copy);
    tr_deliver(member, from, &answer);
    return NULL;
}

/* If the session waits for the answers, no step is running. Another worker may have been replaced, and a
 * connection that it had dialled would be found closed only by the next heartbeat, or by the step that it
 * fails. */
static tr_status *answer_roll_call(tr_member *member, tr_peer *from, tr_rpc *rpc) {
    for (int i = member->peers.count - 1; rpc->envelope.index && i >= 0; i--) {
        tr_peer *peer = member->peers.entries[i].value;
        if (peer->task != from->task)
            tr_drop_peer(member, peer, tr_error(TR_CANCELLED, "is no longer wanted"));
    }
    tr_rpc answer = tr_rpc_new(rpc->envelope.kind, 0);
    tr_deliver(member, from, &answer);
    return NULL;
}

static tr_rpc_fn *reader_of(Troupe__Envelope__Kind kind) {
    switch (kind) {
    case TR_KIND(REGISTER): return tr_take_register;
    case TR_KIND(RELEASE): return tr_take_release;
    case TR_KIND(START): return tr_take_start;
    case TR_KIND(FEED): return tr_take_feed;
    case TR_KIND(ABORT): return tr_take_abort;
    case TR_KIND(RESET): return take_reset;
    case TR_KIND(ROLL_CALL): return answer_roll_call;
    case TR_KIND(RECORDS): return give_records;
    default: return NULL;
    }
}

/* ---- Executors ---- */

static void on_done(void *state, void *message, tr_ctx *ctx) {
    tr_on_hosted_done(tr_member_begin_turn(state, ctx), message);
    review(state);
}

static void on_fetched(void *state, void *message, tr_ctx *ctx) {
    tr_on_hosted_fetched(tr_member_begin_turn(state, ctx), message);
}

/* ---- Beginning and end ---- */

static void destroy(void *state, tr_ctx *ctx) {
    tr_tenant *self = tr_member_begin_turn(state, ctx);
    tr_table_free(&self->parts);
    tr_table_free(&self->steps);
    tr_member_free(&self->member);
}

static const tr_handler handlers[] = {
    {&tr_done_type, on_done},    {&tr_fetched_type, on_fetched}, {&evict_type, on_evict},
    {&dismiss_type, on_dismiss}, {.handle = tr_member_handle},
};
static const tr_behaviour behaviour = {"tenant", handlers, destroy};
static const tr_member_side side = {&behaviour, reader_of,      admit, tr_pass_to_hosted,
                                    note_loss,  tr_fail_hosted, review};

static tr_status *settle(tr_ctx *ctx, const Troupe__Join *join, const tr_tenant_config *config,
                         tr_cluster *cluster, tr_addr *out) {
    if (join->to_task < 0 || join->to_task >= cluster->task_count - 1)
        return tr_invalid("there is no task %d", join->to_task);
    const tr_task *task = &cluster->tasks[join->to_task];
    cluster->access = *config->access;
    if (join->group_leader < 0 || join->group_leader >= cluster->task_count)
        return tr_invalid("the leader of collectives is no task");
    cluster->group_leader = join->group_leader;
    cluster->isolated = join->isolated;
    cluster->intra_op_threads = join->intra_op_threads;
    tr_host *host = NULL;
    TR_TRY(tr_host_new(ctx, task->name, (int)tr_max(task->cpu_count, 1), &host));
    const int threads = config->intra_op_threads > 0 ? config->intra_op_threads : join->intra_op_threads;
    tr_env *env = tr_env_new(host, (tr_pass_options){.session = join->session,
                                                     .soft_placement = join->soft_placement,
                                                     .fold_constants = join->fold_constants,
                                                     .cse = join->cse,
                                                     .fuse = join->fuse,
                                                     .keep_calls = join->keep_calls,
                                                     .precision = (tr_dtype)join->precision,
                                                     .team = tr_team_of(ctx, threads)});
    tr_tenant *self = tr_alloc(sizeof *self);
    self->member = (tr_member){&side, .cluster = cluster, .task = join->to_task, .link = config->link,
                               .trace_level = (tr_trace_level)tr_min(join->trace_level, TR_TRACE_VALUES)};
    self->worker = tr_self(ctx);
    self->traced_since_ns = tr_recorder_raise(ctx, self->member.trace_level);
    tr_recorder_introduce(ctx, task->name, NULL);
    *out = env->session = tr_member_spawn(ctx, env, &self->member, config->shared);
    tr_object_release(env);
    tr_object_release(host);
    return NULL;
}

tr_status *tr_tenant_spawn(tr_ctx *ctx, const Troupe__Join *join, const tr_tenant_config *config,
                           tr_addr *out) {
    tr_cluster *cluster = NULL;
    TR_TRY(tr_cluster_new(join->tasks, join->n_tasks, &cluster));
    tr_status *status = settle(ctx, join, config, cluster, out);
    tr_object_release(cluster);
    return status;
}

void tr_tenant_dismiss(tr_ctx *ctx, tr_addr tenant, bool now) {
    tr_send(ctx, tenant, tr_msg_new(now ? &evict_type : &dismiss_type, 0, 0));
}
