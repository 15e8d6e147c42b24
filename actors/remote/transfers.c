/* Cut edges between processes. */
#include "actors/remote/state.h"

void tr_send_transfer(tr_member *self, tr_transfer *transfer) {
    const int task = self->cluster->task_of[transfer->device];
    tr_peer *peer = NULL;
    tr_status *status = tr_reach(self, task, &peer);
    if (status) {
        self->side->fail_steps(self, task, status);
        tr_status_free(status);
        return;
    }
    tr_note_step(peer, transfer->header.step);
    tr_rpc rpc = tr_rpc_new(TR_KIND(TRANSFER), transfer->header.step);
    rpc.envelope.device = transfer->device;
    rpc.envelope.index = transfer->edge;
    tr_rpc_add(&rpc, &transfer->tensor, transfer->tensor != NULL);
    tr_deliver(self, peer, &rpc);
}

tr_status *tr_take_transfer(tr_member *self, tr_peer *from, tr_rpc *rpc) {
    (void)from;
    TR_TRY(tr_check_device(self, rpc, self->task));
    const int64_t edge = rpc->envelope.index;
    if (edge < 0 || edge >= TR_MAX_CUT_EDGES) return tr_invalid("a tensor on edge %" PRId64, edge);
    tr_transfer *transfer = tr_msg_new(&tr_recv_type, rpc->step, 0);
    transfer->device = rpc->envelope.device;
    transfer->edge = (int)edge;
    transfer->status = tr_rpc_status(rpc);
    if (rpc->values.count) transfer->tensor = tr_rpc_take(rpc, 0);
    self->side->pass_transfer(self, transfer);
    return NULL;
}

/* The executor sees to edges that do not exist. */
void tr_vet_transfer(const tr_part *part, tr_transfer *transfer) {
    if (transfer->status || !transfer->tensor || transfer->edge >= part->edge_count) return;
    const tr_dtype wanted = part->edge_types[transfer->edge], given = transfer->tensor->dtype;
    if (wanted && given != wanted)
        transfer->status =
            tr_invalid("a %s tensor came on an edge for %s", tr_dtype_name(given), tr_dtype_name(wanted));
}
