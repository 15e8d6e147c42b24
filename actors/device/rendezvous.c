#include "actors/device/rendezvous.h"

#include "mailbox/inproc.h"

/* The sockets from one device to another. The sender holds it, and so does each ring on its way. */
typedef struct tr_channel {
    tr_object object;
    uint64_t peer;
    tr_inproc *sending, *receiving;
} channel;

/* A frame owns a reference to its tensor. */
typedef struct {
    uint64_t step, seat;
    int64_t edge;
    tr_tensor *tensor;
} frame;

typedef struct tr_opened_step {
    uint64_t step; /* or a seat, which is random and so none of the steps */
    tr_addr executor;
} open_step;

static void clear_channel(tr_object *object) {
    tr_inproc_close(((channel *)object)->sending);
    tr_inproc_close(((channel *)object)->receiving);
}

static const tr_class channel_class = {"channel", sizeof(channel), clear_channel};

static void read_frame(tr_transfer *transfer) {
    if (!transfer->channel) return;
    frame read = {transfer->header.step, transfer->seat};
    transfer->status = tr_inproc_receive(transfer->channel->receiving, &read, sizeof read);
    transfer->header.step = read.step;
    transfer->seat = read.seat;
    transfer->edge = (int)read.edge;
    transfer->tensor = read.tensor;
    tr_object_release(transfer->channel);
    transfer->channel = NULL;
}

/* Even a ring for a device that has stopped must take its frame, which holds a tensor. */
static void clear_transfer(void *message) {
    tr_transfer *transfer = message;
    read_frame(transfer);
    tr_tensor_release(transfer->tensor);
    tr_status_free(transfer->status);
}

static int edge_of(const void *message) {
    return ((const tr_transfer *)message)->edge;
}

const tr_msg_type tr_send_type = {"send", sizeof(tr_transfer), clear_transfer};
const tr_msg_type tr_ring_type = {"ring", sizeof(tr_transfer), clear_transfer};
const tr_msg_type tr_recv_type = {"recv", sizeof(tr_transfer), clear_transfer, edge_of};
const tr_msg_type tr_open_step_type = {"open step", sizeof(tr_open_step), NULL};
const tr_msg_type tr_close_step_type = {"close step", sizeof(tr_msg), NULL};
const tr_msg_type tr_close_seat_type = {"close seat", sizeof(tr_open_step), NULL};

void tr_rendezvous_open(tr_rendezvous *self, const tr_open_step *request) {
    const uint64_t id = request->seat ? request->seat : request->header.step;
    open_step *opened = tr_memdup(&(open_step){id, request->executor}, sizeof *opened);
    free(tr_table_put(&self->steps, tr_id_key(&opened->step), opened));
    self->latest_step = opened;
}

void tr_rendezvous_close(tr_rendezvous *self, uint64_t step) {
    free(tr_table_remove(&self->steps, tr_id_key(&step)));
    self->latest_step = NULL;
}

static tr_status *channel_to(tr_rendezvous *self, uint64_t peer, tr_ctx *ctx, channel **out) {
    if (!self->latest_channel || self->latest_channel->peer != peer)
        self->latest_channel = tr_table_get(&self->channels, tr_id_key(&peer));
    if ((*out = self->latest_channel)) return NULL;
    tr_inproc *sending = NULL, *receiving = NULL;
    TR_TRY(tr_inproc_open(ctx, &sending, &receiving));
    channel *opened = *out = tr_object_new(&channel_class);
    opened->peer = peer;
    opened->sending = sending;
    opened->receiving = receiving;
    tr_table_put(&self->channels, tr_id_key(&opened->peer), opened);
    return NULL;
}

static tr_status *write_frame(tr_rendezvous *self, tr_transfer *transfer, tr_ctx *ctx) {
    channel *way = NULL;
    TR_TRY(channel_to(self, transfer->peer.id, ctx, &way));
    const frame written = {transfer->header.step, transfer->seat, transfer->edge, transfer->tensor};
    TR_TRY(tr_inproc_send(way->sending, &written, sizeof written));
    transfer->tensor = NULL;
    transfer->channel = tr_object_retain(way);
    return NULL;
}

void tr_rendezvous_send(tr_rendezvous *self, tr_transfer *transfer, tr_ctx *ctx) {
    transfer->status = write_frame(self, transfer, ctx);
    tr_send(ctx, transfer->peer, tr_msg_retype(transfer, &tr_ring_type));
}

void tr_rendezvous_ring(tr_rendezvous *self, tr_transfer *transfer, tr_ctx *ctx) {
    read_frame(transfer);
    const uint64_t id = transfer->seat ? transfer->seat : transfer->header.step;
    if (!self->latest_step || self->latest_step->step != id)
        self->latest_step = tr_table_get(&self->steps, tr_id_key(&id));
    const open_step *step = self->latest_step;
    tr_send(ctx, step ? step->executor : (tr_addr){0}, tr_msg_retype(transfer, &tr_recv_type));
}

void tr_rendezvous_free(tr_rendezvous *self) {
    for (int i = 0; i < self->channels.count; i++) tr_object_release(self->channels.entries[i].value);
    for (int i = 0; i < self->steps.count; i++) free(self->steps.entries[i].value);
    tr_table_free(&self->channels);
    tr_table_free(&self->steps);
}
