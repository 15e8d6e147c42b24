/* The member actor: one session's presence in one process of a cluster. It has the session's connections to
 * the other tasks, and stands in for all their devices and function runtimes. At home it sends parts out to
 * be run; on a worker it runs them. */
#pragma once

#include "actors/env.h"
#include "actors/remote/cluster.h"

/* An environment's part in a cluster. The member stops when the last reference goes. */
typedef struct tr_membership {
    tr_object object;
    tr_scheduler *scheduler;
    tr_addr member;
    const tr_cluster *cluster;
    const tr_host *shared; /* a worker's devices, if the session uses them */
    tr_device_actors *device_actors;
} tr_membership;

/* Widens an environment over TR_HOME_TASK, which is not shared yet, to the whole cluster. No task is
 * contacted before a step needs it. */
tr_status *tr_join_cluster(tr_ctx *ctx, tr_env *env, const tr_cluster *cluster);
/* Ends the session on every task. Whatever is asked of them later fails. */
void tr_leave_cluster(tr_ctx *ctx, const tr_env *env);

/* Adds the workers' records to this process's trace, if it writes one. Once, on a program's thread. */
void tr_collect_records(const tr_env *env);

/* Stands in for the executor of a remote part. */
tr_addr tr_proxy_spawn(tr_ctx *ctx, const tr_env *env, const tr_plan *plan, const tr_part *part);

/* ---- For a worker, which passes on the packets and losses of the connections that it has accepted ---- */

typedef struct {
    tr_addr link;
    const tr_access *access;
    const tr_host *shared;
    int intra_op_threads; /* 0 leaves it to each session */
} tr_member_config;

/* The sender is the member's worker. */
tr_status *tr_member_spawn(tr_ctx *ctx, const Troupe__Join *join, const tr_member_config *config,
                           tr_addr *out);
/* It leaves once it has no step left, or with `now` at once. */
void tr_member_dismiss(tr_ctx *ctx, tr_addr member, bool now);

/* Bare messages to the worker: "leaving" when it takes no more connections, and "left" when nothing of its
 * session runs any more. */
extern const tr_msg_type tr_leaving_type, tr_left_type;
