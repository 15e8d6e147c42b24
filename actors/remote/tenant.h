/* The tenant actor: one session's member on a worker. The worker passes on to it the packets and losses of
 * that session's connections. */
#pragma once

#include "actors/remote/member.h"

typedef struct {
    tr_addr link;
    const tr_access *access;
    const tr_host *shared;
    int intra_op_threads; /* 0 leaves it to each session */
} tr_tenant_config;

/* The sender is the tenant's worker. */
tr_status *tr_tenant_spawn(tr_ctx *ctx, const Troupe__Join *join, const tr_tenant_config *config,
                           tr_addr *out);
/* It leaves once it has no step left, or with `now` at once. */
void tr_tenant_dismiss(tr_ctx *ctx, tr_addr tenant, bool now);

/* Bare messages to the worker: "leaving" when it takes no more connections, and "left" when nothing of its
 * session runs any more. */
extern const tr_msg_type tr_leaving_type, tr_left_type;
