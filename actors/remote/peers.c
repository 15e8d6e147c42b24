/* A member's connections. */
#include "actors/remote/state.h"
#include "proto/message.h"

tr_peer *tr_add_peer(tr_member *self, uint64_t connection, int task) {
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
    join->group_leader = self->cluster->group_leader;
    join->isolated = self->cluster->isolated;
    join->intra_op_threads = self->cluster->intra_op_threads;
    join->soft_placement = options->soft_placement;
    join->fold_constants = options->fold_constants;
    join->cse = options->cse;
    join->fuse = options->fuse;
    join->precision = (int32_t)options->precision;
    join->trace_level = self->trace_level;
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
        const uint64_t connection = tr_link_dial(self->ctx, self->link, address, !contact->was_lost);
        send_join(self, tr_add_peer(self, connection, task));
    }
    *out = contact->peer;
    return NULL;
}

void tr_drop_unsent(tr_member *self, uint64_t step) {
    for (int i = 0; i < self->peers.count; i++)
        tr_link_drop_step(self->ctx, self->link, ((const tr_peer *)self->peers.entries[i].value)->connection,
                          step);
}

void tr_drop_peer(tr_member *self, tr_peer *peer, tr_status *why) {
    const int task = peer->task;
    why = tr_blame_peer(self->cluster->tasks[task].name, tr_task_address(self->cluster, task), why);
    tr_link_hang_up(self->ctx, self->link, peer->connection);
    tr_table_remove(&self->peers, tr_id_key(&peer->connection));
    if (self->contacts[task].peer == peer) {
        self->contacts[task].peer = NULL;
        self->contacts[task].was_lost = true;
    }
    self->side->note_loss(self, peer, why);
    tr_fail_calls(self, peer, why);
    tr_fail_seats(self, peer, why);
    self->side->fail_steps(self, task, why);
    tr_status_free(why);
    free(peer);
}

tr_status *tr_check_device(const tr_member *self, const tr_rpc *rpc, int task) {
    const int device = rpc->envelope.device;
    if (device >= 0 && device < self->cluster->devices->count && self->cluster->task_of[device] == task)
        return NULL;
    return tr_invalid("device %d is not one of %s", device, self->cluster->tasks[task].name);
}
