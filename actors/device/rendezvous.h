/* A device's part in Send and Recv. */
#pragma once

#include "actors/device/device.h"

/* A zeroed one is ready. */
typedef struct {
    tr_table channels; /* by the receiving device's id */
    tr_table steps;    /* the open ones, by id */
    /* Those that were used last, which mostly spares a look in the tables; or NULL. */
    struct tr_channel *latest_channel;
    const struct tr_opened_step *latest_step;
} tr_rendezvous;

void tr_rendezvous_open(tr_rendezvous *self, const tr_open_step *request);
void tr_rendezvous_close(tr_rendezvous *self, uint64_t step);
/* These send the message on. */
void tr_rendezvous_send(tr_rendezvous *self, tr_transfer *transfer, tr_ctx *ctx);
void tr_rendezvous_ring(tr_rendezvous *self, tr_transfer *transfer, tr_ctx *ctx);
void tr_rendezvous_free(tr_rendezvous *self);
