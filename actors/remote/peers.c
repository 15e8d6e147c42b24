/* A member's connections. */
#include "actors/remote/state.h"
#include "actors/remote/supervision.h"
#include "mailbox/trace/collect.h"
#include "proto/message.h"

static tr_peer *add_peer(tr_member *self, uint64_t connection, int task) {
    tr_peer *peer = tr_memdup(&(tr_peer){connection, task}, sizeof *peer);
    tr_table_put(&self->peers, tr_id_key(&peer->connection), peer);
    if (!self->contacts[task].peer) self->contacts[task].peer = peer;
    return peer;
}

static void send_join(tr_member *self, const tr_peer *peer) {
    const tr_pass_options *options = &self->env->options;
    tr_rpc rpc = tr_rpc_new(TR_KIND(JOIN), 0);
    Troupe__Join *join = rpc.envelope.join = tr_message_new(&troupe__join__descriptor, &rpc.arena);
    join->session = options->session;
    join->from_task = self->task;
    join->to_task = peer->task;
    join->isolated = self->cluster->isolated;
    join->intra_op_threads = self->cluster->intra_op_threads;
    join->soft_placement = options->soft_placement;
    join->fold_constants = options->fold_constants;
    join->cse = options->cse;
    join->fuse = options->fuse;
    const bool writes_trace = tr_is_home(self) && tr_trace_folder(tr_scheduler_of(self->ctx));
    join->trace_level = writes_trace ? tr_trace_level_of(self->ctx) : self->traced_at;
    join->keep_calls = options->keep_calls;
    join->tasks =
        tr_arena_array(&rpc.arena, join->n_tasks = (size_t)self->cluster->task_count, sizeof(void *));
    for (size_t i = 0; i < join->n_tasks; i++) {
        const tr_task *task = &self->cluster->tasks[i];
        join->tasks[i] = tr_task_message(task->name, task->address, task->cpu_count, &rpc.arena);
    }
    tr_deliver(self, peer, &rpc);
}

tr_status *tr_reach(tr_member *self, int task, tr_peer **out) {
    const tr_contact *contact = &self->contacts[task];
    if (self->leaving) return tr_error(TR_CANCELLED, "the session has ended");
    if (!contact->peer) {
        const char *name = self->cluster->tasks[task].name, *address = tr_task_address(self->cluster, task);
        if (!*address) return tr_error(TR_UNAVAILABLE, "%s cannot be dialled", name);
        tr_tcp_address resolved;
        TR_TRY(tr_status_wrap(tr_link_resolve(self->ctx, address, &self->cluster->access, &resolved), "%s",
                              name));
        send_join(self,
                  add_peer(self, tr_link_dial(self->ctx, self->link, &resolved, !contact->was_lost), task));
    }
    *out = contact->peer;
    return NULL;
}

tr_status *tr_admit(tr_member *self, uint64_t connection, const Troupe__Join *join) {
    const int home = self->cluster->task_count - 1;
    if (!join || join->to_task != self->task || join->from_task < 0 || join->from_task > home)
        return tr_invalid("two of the cluster's tasks have the address of %s",
                          self->cluster->tasks[self->task].name);
    /* A session dials again only when it has given up its former connection. */
    tr_peer *former = join->from_task == home ? self->contacts[home].peer : NULL;
    tr_peer *peer = add_peer(self, connection, join->from_task);
    if (!self->keeper || peer->task == home) self->keeper = peer;
    if (former) {
        tr_drop_peer(self, former, tr_error(TR_UNAVAILABLE, "has dialled again"));
        self->contacts[home].peer = peer;
    }
    return NULL;
}

/* Transfers may have gone with the connection. Their sender may be done, and their receiver may know nothing
 * of the connection or of the step, so the session must be told. */
static void report_loss(tr_member *self, const tr_peer *lost, const tr_status *why) {
    if (tr_is_home(self)) {
        tr_spoil_steps(self, lost->task, lost->latest_step);
        return;
    }
    const tr_peer *session = self->contacts[self->cluster->task_count - 1].peer;
    if (!session || !lost->latest_step || self->leaving) return;
    tr_rpc rpc = tr_rpc_new(TR_KIND(LOST), 0);
    rpc.envelope.index = lost->task;
    rpc.envelope.id = lost->latest_step;
    tr_rpc_set_status(&rpc, why);
    tr_deliver(self, session, &rpc);
}

void tr_fail_steps_of_task(tr_member *self, int task, const tr_status *why) {
    if (tr_is_home(self))
        tr_fail_delegated(self, task, why);
    else
        tr_fail_hosted(self, task, why);
}

static void tell_supervisor(const tr_member *self, int task, const tr_status *why) {
    tr_task_lost *notice = tr_msg_new(&tr_task_lost_type, 0, 0);
    notice->session = self->env->options.session;
    notice->task = task;
    notice->why = tr_status_copy(why);
    tr_send(self->ctx, self->cluster->supervisor, notice);
}

void tr_drop_peer(tr_member *self, tr_peer *peer, tr_status *why) {
    const int task = peer->task;
    why = tr_blame_peer(self->cluster->tasks[task].name, tr_task_address(self->cluster, task), why);
    if (tr_is_home(self) && !self->leaving) tell_supervisor(self, task, why);
    tr_link_hang_up(self->ctx, self->link, peer->connection);
    tr_table_remove(&self->peers, tr_id_key(&peer->connection));
    if (self->contacts[task].peer == peer) {
        self->contacts[task].peer = NULL;
        self->contacts[task].was_lost = true;
    }
    if (self->keeper == peer) self->keeper = NULL;
    if (task != self->cluster->task_count - 1) report_loss(self, peer, why);
    tr_fail_calls(self, peer, why);
    tr_fail_steps_of_task(self, task, why);
    tr_status_free(why);
    free(peer);
}

tr_status *tr_check_device(const tr_member *self, const tr_rpc *rpc, int task) {
    const int device = rpc->envelope.device;
    if (device >= 0 && device < self->cluster->devices->count && self->cluster->task_of[device] == task)
        return NULL;
    return tr_invalid("device %d is not one of %s", device, self->cluster->tasks[task].name);
}
