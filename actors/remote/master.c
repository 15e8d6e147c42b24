/* The master actor: a session's member in its own process. Its link is its own. */
#include "actors/remote/delegation.h"
#include "actors/remote/supervision.h"
#include "mailbox/scheduler.h"
#include "mailbox/trace/collect.h"

/* "collect" returns to its sender with a copy of each connected worker's recorder. */
typedef struct tr_collection {
    tr_msg header;
    TR_VEC(uint64_t) owing; /* connections */
    TR_VEC(tr_tensor *) copies;
} collection;

static void clear_collection(void *message) {
    collection *cleared = message;
    tr_tensors_release(cleared->copies.items, cleared->copies.count);
    tr_vec_free(&cleared->copies);
    tr_vec_free(&cleared->owing);
}

static const tr_msg_type collect_type = {"collect", sizeof(collection), clear_collection};
static const tr_msg_type collected_type = {"collected", sizeof(collection), clear_collection};
static const tr_msg_type leave_type = {"leave", sizeof(tr_msg), NULL};

/* ---- The workers' records ---- */

/* False if the connection owed none. */
static bool settle_records(tr_master *self, uint64_t connection) {
    collection *open = self->collection;
    for (int i = 0; open && i < open->owing.count; i++) {
        if (open->owing.items[i] != connection) continue;
        open->owing.items[i] = open->owing.items[--open->owing.count];
        return true;
    }
    return false;
}

static tr_status *take_records(tr_member *member, tr_peer *from, tr_rpc *rpc) {
    tr_master *self = (tr_master *)member;
    if (!settle_records(self, from->connection)) return tr_invalid("records that were not asked for");
    tr_tensor *copy = rpc->values.count ? tr_rpc_take(rpc, 0) : NULL;
    if (copy) tr_vec_push(&self->collection->copies, copy);
    return NULL;
}

static bool is_all_present(const tr_member *member) {
    for (int i = 0; i < member->peers.count; i++)
        if (((const tr_peer *)member->peers.entries[i].value)->roll_calls) return false;
    return true;
}

static void review(tr_member *member) {
    tr_master *self = (tr_master *)member;
    if (self->collection && !self->collection->owing.count) {
        tr_send(member->ctx, self->collection->header.from, tr_msg_retype(self->collection, &collected_type));
        self->collection = NULL;
    }
    while (self->roll_calls.count && is_all_present(member)) {
        tr_msg *call = self->roll_calls.items[--self->roll_calls.count];
        tr_send(member->ctx, call->from, tr_msg_retype(call, &tr_roll_called_type));
    }
    if (member->leaving && !member->calls_in.count) tr_member_release_env(member);
}

static void on_collect(void *state, void *message, tr_ctx *ctx) {
    tr_master *self = tr_member_begin_turn(state, ctx);
    tr_keep(ctx);
    self->collection = message;
    for (int i = 0; i < self->member.peers.count; i++) {
        const tr_peer *peer = self->member.peers.entries[i].value;
        tr_rpc rpc = tr_rpc_new(TR_KIND(RECORDS), 0);
        rpc.envelope.message = (char *)tr_trace_folder(tr_scheduler_of(ctx));
        tr_deliver(&self->member, peer, &rpc);
        tr_vec_push(&self->collection->owing, peer->connection);
    }
    review(&self->member);
}

void tr_collect_records(const tr_env *env) {
    tr_scheduler *scheduler = env->host->scheduler;
    if (!env->membership || !tr_trace_folder(scheduler)) return;
    tr_ctx *ctx = tr_enter(scheduler);
    tr_send(ctx, env->membership->member, tr_msg_new(&collect_type, 0, 0));
    collection *answer = tr_await(ctx);
    tr_leave(ctx);
    for (int i = 0; i < answer->copies.count; i++) tr_save_copy(scheduler, answer->copies.items[i]);
    tr_msg_free(answer);
}

/* ---- Roll calls ---- */

static void on_roll_call(void *state, void *message, tr_ctx *ctx) {
    tr_master *self = tr_member_begin_turn(state, ctx);
    const bool waits = ((const tr_roll_call *)message)->token;
    if (waits) {
        tr_keep(ctx);
        tr_vec_push(&self->roll_calls, message);
    }
    for (int task = 0; task < self->member.task; task++) {
        tr_peer *peer = NULL;
        if (self->member.cluster->tasks[task].cpu_count) tr_status_free(tr_reach(&self->member, task, &peer));
        if (!peer) continue;
        tr_rpc rpc = tr_rpc_new(TR_KIND(ROLL_CALL), 0);
        rpc.envelope.index = waits;
        tr_deliver(&self->member, peer, &rpc);
        peer->roll_calls++;
    }
    review(&self->member);
}

static tr_status *take_roll_call(tr_member *member, tr_peer *from, tr_rpc *rpc) {
    (void)member, (void)rpc;
    if (!from->roll_calls) return tr_invalid("an answer to no roll call");
    from->roll_calls--;
    return NULL;
}

/* ---- Messages ---- */

static tr_rpc_fn *reader_of(Troupe__Envelope__Kind kind) {
    switch (kind) {
    case TR_KIND(DONE): return tr_take_done;
    case TR_KIND(FETCHED): return tr_take_fetched;
    case TR_KIND(LOST): return tr_take_lost;
    case TR_KIND(PARKED): return tr_take_parked;
    case TR_KIND(ROLL_CALL): return take_roll_call;
    case TR_KIND(RECORDS): return take_records;
    default: return NULL;
    }
}

static void note_loss(tr_member *member, const tr_peer *lost, const tr_status *why) {
    tr_master *self = (tr_master *)member;
    settle_records(self, lost->connection);
    tr_spoil_steps(self, lost->task, lost->latest_step);
    if (member->leaving || !member->cluster->supervisor.actor) return;
    tr_task_lost *notice = tr_msg_new(&tr_task_lost_type, 0, 0);
    notice->task = lost->task;
    notice->session = member->env->options.session;
    notice->was_silent = lost->was_silent;
    notice->why = tr_status_copy(why);
    tr_send(member->ctx, member->cluster->supervisor, notice);
}

static void on_relay(void *state, void *message, tr_ctx *ctx) {
    tr_on_relay(tr_member_begin_turn(state, ctx), message);
}

static void on_give_up(void *state, void *message, tr_ctx *ctx) {
    tr_on_give_up(tr_member_begin_turn(state, ctx), message);
}

/* A task that cannot be reached fails the next step that needs it. */
static void on_clear(void *state, void *message, tr_ctx *ctx) {
    tr_member *self = tr_member_begin_turn(state, ctx);
    char *container = ((tr_clear *)message)->container;
    for (int task = 0; task < self->task; task++) {
        tr_peer *peer = NULL;
        if (self->cluster->tasks[task].cpu_count) tr_status_free(tr_reach(self, task, &peer));
        tr_rpc rpc = tr_rpc_new(TR_KIND(RESET), 0);
        rpc.envelope.containers = &container;
        rpc.envelope.n_containers = 1;
        if (peer) tr_deliver(self, peer, &rpc);
    }
}

static void on_leave(void *state, void *message, tr_ctx *ctx) {
    (void)message;
    tr_member *self = tr_member_begin_turn(state, ctx);
    if (self->leaving) return;
    tr_member_hang_up(self);
    tr_stop(ctx, self->link);
    review(self);
}

static void destroy(void *state, tr_ctx *ctx) {
    tr_master *self = tr_member_begin_turn(state, ctx);
    tr_free_delegated(self);
    free(self->spoilt_through);
    tr_vec_free(&self->roll_calls);
    tr_member_free(&self->member);
}

static const tr_handler handlers[] = {
    {&tr_relay_type, on_relay},   {&tr_give_up_type, on_give_up}, {&tr_clear_type, on_clear},
    {&collect_type, on_collect},  {&leave_type, on_leave},        {&tr_roll_call_type, on_roll_call},
    {.handle = tr_member_handle},
};
static const tr_behaviour behaviour = {"master", handlers, destroy};
static const tr_member_side side = {&behaviour, reader_of,         NULL,  tr_pass_to_home,
                                    note_loss,  tr_fail_delegated, review};

tr_status *tr_join_cluster(tr_ctx *ctx, tr_env *env, const tr_cluster *cluster) {
    tr_addr link;
    TR_TRY(tr_link_spawn(ctx, &cluster->access, NULL, &link, NULL));
    tr_master *self = tr_alloc(sizeof *self);
    self->member = (tr_member){&side, .cluster = cluster, .task = cluster->task_count - 1, .link = link};
    if (tr_trace_folder(tr_scheduler_of(ctx))) self->member.trace_level = tr_trace_level_of(ctx);
    self->spoilt_through = tr_alloc_array((size_t)cluster->task_count, sizeof(uint64_t));
    tr_member_spawn(ctx, env, &self->member, NULL);
    return NULL;
}

void tr_leave_cluster(tr_ctx *ctx, const tr_env *env) {
    tr_send(ctx, env->membership->member, tr_msg_new(&leave_type, 0, 0));
}
