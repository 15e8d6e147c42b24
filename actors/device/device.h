/* The device actor. It owns the resources placed on it, performs effects on them, and is where tensors
 * leave for other devices and arrive from them. It also takes the messages of request.h. */
#pragma once

#include "actors/request.h"

tr_addr tr_device_spawn(tr_ctx *ctx, const char *name);

/* One value of a cut edge on its way: "send" to the executor's device, "ring" to the other device, whose
 * socket has the frame, and "recv" to the executor there. */
typedef struct {
    tr_msg header;
    int edge;
    tr_tensor *tensor; /* NULL for a dead value */
    int device;        /* the receiving one */
    tr_addr peer;      /* its rendezvous */
    struct tr_channel *channel;
    tr_status *status; /* the transfer failed; it goes on to the receiving executor */
    /* A collective's chunk goes to a seat, whatever the step. Then `edge` is its index, and `device` a task.
     */
    uint64_t seat, from_seat;
} tr_transfer;

extern const tr_msg_type tr_send_type, tr_ring_type, tr_recv_type;

/* "open step": the step's transfers go to this executor, until "close step", a bare tr_msg. Whoever starts
 * a step opens it on all devices first, so a transfer for an unknown step is a late one. */
typedef struct {
    tr_msg header;
    tr_addr executor;
    uint64_t seat; /* if it is set, this opens a collective's seat instead, until "close seat" */
} tr_open_step;

extern const tr_msg_type tr_open_step_type, tr_close_step_type, tr_close_seat_type;

/* "unlocked", a bare tr_msg: a step that may have held a mutex here has ended. */
extern const tr_msg_type tr_unlocked_type;

/* "clear": drops resources. */
typedef struct {
    tr_msg header;
    enum {
        TR_CLEAR_CONTAINER,
        TR_CLEAR_PRIVATE, /* those of one session's nodes */
        TR_CLEAR_ALL,
    } what;
    uint64_t session;
    char container[];
} tr_clear;

extern const tr_msg_type tr_clear_type;

void tr_clear_container(tr_ctx *ctx, tr_addr to, const char *container);
void tr_clear_private(tr_ctx *ctx, tr_addr to, uint64_t session);
void tr_clear_all(tr_ctx *ctx, tr_addr to);
