/* A session's presence in the processes of a cluster. In its own process that is the master actor, which
 * sends parts out to be run. On each worker it is a tenant (tenant.h), which runs them. Either is a member:
 * it has the session's connections to the other tasks, and stands in for all their devices and function
 * runtimes. */
#pragma once

#include "actors/env.h"
#include "actors/remote/cluster.h"

/* An environment's part in a cluster. The member stops when the last reference goes. */
typedef struct tr_membership {
    tr_object object;
    tr_scheduler *scheduler;
    tr_addr member;
    const tr_cluster *cluster;
    int task;
    const tr_host *shared; /* a worker's devices. An isolated session uses them only for collectives */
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
