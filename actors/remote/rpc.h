/* An RPC is an envelope with its tensors: what a packet means. The envelope is the packet's first blob, and
 * the tensors' bytes are the others. */
#pragma once

#include "base/arena.h"
#include "mailbox/link/link.h"
#include "proto/schema/envelope.pb-c.h"

#define TR_KIND(name) TROUPE__ENVELOPE__KIND__##name

typedef struct {
    Troupe__Envelope envelope; /* it may point into the arena */
    uint64_t step;
    TR_VEC(tr_tensor *) values; /* owned; NULL for a missing one */
    tr_arena arena;
} tr_rpc;

tr_rpc tr_rpc_new(Troupe__Envelope__Kind kind, uint64_t step);
void tr_rpc_free(tr_rpc *rpc);

/* Retains them. */
void tr_rpc_add(tr_rpc *rpc, tr_tensor *const *values, int count);
/* The caller owns the result. */
tr_tensor *tr_rpc_take(tr_rpc *rpc, int value);
/* Copies a status, which may be NULL. A failure displaces the values. */
void tr_rpc_set_status(tr_rpc *rpc, const tr_status *status);
tr_status *tr_rpc_status(const tr_rpc *rpc);

/* Sends nothing if a value cannot travel. */
tr_status *tr_rpc_post(tr_rpc *rpc, tr_addr link, uint64_t connection, tr_ctx *ctx);
/* For an awaited RPC: if a value cannot travel, that failure goes in its place. Frees the RPC. */
void tr_rpc_deliver(tr_rpc *rpc, tr_addr link, uint64_t connection, tr_ctx *ctx);
/* Trusts nothing, and takes the packet's tensors. The caller frees *out even after a failure. */
tr_status *tr_rpc_open(tr_packet *packet, tr_rpc *out);

/* Tells a peer why, and hangs up. Takes the status. */
void tr_refuse(tr_ctx *ctx, tr_addr link, uint64_t connection, tr_status *why);
