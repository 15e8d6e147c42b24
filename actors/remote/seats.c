/* Collectives across processes. A member carries their messages and chunks, and tells each when a connection
 * that it has used is lost. */
#include "actors/remote/state.h"

/* A collective's use of one connection. */
typedef struct {
    uint64_t id, step;
    tr_addr collective; /* nobody if it is at the other end, and its leader here */
    bool leads_to_leader;
} seat_use;

static const struct {
    const tr_msg_type *type;
    Troupe__Envelope__Kind kind;
} kinds[] = {{&tr_join_group_type, TR_KIND(JOIN_GROUP)},
             {&tr_roster_type, TR_KIND(ROSTER)},
             {&tr_finish_type, TR_KIND(FINISH)},
             {&tr_verdict_type, TR_KIND(VERDICT)}};

static seat_use *note_use(tr_peer *peer, uint64_t id, uint64_t step, tr_addr collective) {
    seat_use *use = tr_table_get(&peer->seats, tr_id_key(&id));
    if (use) return use;
    use = tr_memdup(&(seat_use){id, step, collective}, sizeof *use);
    tr_table_put(&peer->seats, tr_id_key(&use->id), use);
    return use;
}

/* The connection that the seat's "join group" took, or NULL. */
static tr_peer *way_of(const tr_member *self, uint64_t seat) {
    for (int i = 0; i < self->peers.count; i++) {
        tr_peer *peer = self->peers.entries[i].value;
        const seat_use *use = tr_table_get(&peer->seats, tr_id_key(&seat));
        if (use && (use->leads_to_leader || !use->collective.actor)) return peer;
    }
    return NULL;
}

/* False, with the collective told so in a message of that type, if the task cannot be dialled. */
static bool reach(tr_member *self, int task, const tr_msg *for_message, const tr_msg_type *type,
                  tr_peer **out) {
    tr_status *status = tr_reach(self, task, out);
    if (!status) return true;
    tr_send(self->ctx, for_message->from, tr_group_msg_new(type, for_message->step, 0, status));
    tr_status_free(status);
    return false;
}

void tr_send_group_msg(tr_member *self, const tr_group_msg *message) {
    const tr_msg *header = &message->header;
    tr_peer *peer = NULL;
    if (header->type != &tr_join_group_type)
        peer = way_of(self, message->seat);
    else if (reach(self, message->task, header, &tr_verdict_type, &peer))
        note_use(peer, message->seat, header->step, header->from)->leads_to_leader = true;
    if (!peer) return;
    size_t at = 0;
    while (kinds[at].type != header->type) at++;
    tr_rpc rpc = tr_rpc_new(kinds[at].kind, header->step);
    rpc.envelope.id = message->seat;
    tr_rpc_add(&rpc, &message->body, message->body != NULL);
    tr_rpc_set_status(&rpc, message->status);
    tr_deliver(self, peer, &rpc);
    if (header->type == &tr_verdict_type) free(tr_table_remove(&peer->seats, tr_id_key(&message->seat)));
}

tr_status *tr_take_group_msg(tr_member *self, tr_peer *from, tr_rpc *rpc) {
    const Troupe__Envelope__Kind kind = rpc->envelope.kind;
    const uint64_t seat = rpc->envelope.id;
    const bool is_for_leader = kind == TR_KIND(JOIN_GROUP) || kind == TR_KIND(FINISH);
    const seat_use *use = kind == TR_KIND(JOIN_GROUP) ? note_use(from, seat, rpc->step, (tr_addr){0})
                                                      : tr_table_get(&from->seats, tr_id_key(&seat));
    if (!use) return NULL;
    size_t at = 0;
    while (kinds[at].kind != kind) at++;
    tr_group_msg *message = tr_group_msg_new(kinds[at].type, rpc->step, seat, NULL);
    message->status = tr_rpc_status(rpc);
    if (rpc->values.count) message->body = tr_rpc_take(rpc, 0);
    tr_send(self->ctx, is_for_leader ? self->env->collectives.device : use->collective, message);
    return NULL;
}

void tr_send_chunk(tr_member *self, tr_transfer *transfer) {
    const tr_msg *header = &transfer->header;
    tr_peer *peer = NULL;
    if (!reach(self, transfer->device, header, &tr_chunks_lost_type, &peer)) return;
    tr_note_step(peer, header->step);
    note_use(peer, transfer->from_seat, header->step, header->from);
    tr_rpc rpc = tr_rpc_new(TR_KIND(CHUNK), header->step);
    rpc.envelope.id = transfer->seat;
    rpc.envelope.index = transfer->edge;
    tr_rpc_add(&rpc, &transfer->tensor, 1);
    tr_deliver(self, peer, &rpc);
}

tr_status *tr_take_chunk(tr_member *self, tr_peer *from, tr_rpc *rpc) {
    (void)from;
    const int64_t index = rpc->envelope.index;
    if (!rpc->envelope.id || index < 0 || index > INT32_MAX) return tr_invalid("a chunk for no seat");
    tr_transfer *transfer = tr_msg_new(&tr_ring_type, rpc->step, 0);
    transfer->seat = rpc->envelope.id;
    transfer->edge = (int)index;
    transfer->status = tr_rpc_status(rpc);
    if (rpc->values.count) transfer->tensor = tr_rpc_take(rpc, 0);
    transfer->header.bytes = transfer->tensor ? tr_tensor_bytes(transfer->tensor) : 0;
    tr_send(self->ctx, self->env->collectives.device, transfer);
    return NULL;
}

void tr_unseat(tr_member *self, uint64_t seat) {
    for (int i = 0; i < self->peers.count; i++)
        free(tr_table_remove(&((tr_peer *)self->peers.entries[i].value)->seats, tr_id_key(&seat)));
}

void tr_fail_seats(tr_member *self, tr_peer *peer, const tr_status *why) {
    for (int i = 0; i < peer->seats.count; i++) {
        seat_use *use = peer->seats.entries[i].value;
        const bool is_here = use->collective.actor;
        const tr_msg_type *type = !is_here               ? &tr_finish_type
                                  : use->leads_to_leader ? &tr_verdict_type
                                                         : &tr_chunks_lost_type;
        tr_send(self->ctx, is_here ? use->collective : self->env->collectives.device,
                tr_group_msg_new(type, use->step, use->id, why));
        free(use);
    }
    tr_table_free(&peer->seats);
}
