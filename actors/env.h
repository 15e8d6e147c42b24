/* Who is where. Both structs are immutable, and released as any object. */
#pragma once

#include "graph/plan/plan.h"
#include "mailbox/pool.h"

struct tr_effect;
struct tr_env;

/* The actors of one device. */
typedef struct {
    tr_addr device, functions;
    uint64_t incarnation;
    /* Takes the transfers. It is `device`, unless sessions share that, as their steps' ids may be equal. */
    tr_addr rendezvous;
    bool is_remote; /* all three are then the session's member of the cluster */
} tr_device_actors;

/* Some devices of this process, and their actors, which stop when the last reference goes. */
typedef struct {
    tr_object object;
    tr_scheduler *scheduler;
    const tr_device_set *devices;
    tr_device_actors *device_actors;
    tr_addr router; /* the process function runtime */
    /* As in iterator.h. Iterators start executors, so executors reach them only through this. */
    tr_addr (*iterator_for)(tr_ctx *ctx, const struct tr_env *env, int device, int depth,
                            struct tr_effect *effect);
} tr_host;

enum {
    TR_OWN_TASK = -1
};

/* How collectives reach each other. */
typedef struct {
    /* Where those of this task receive, and where all meet if it leads. A worker's sessions have the same
     * one. */
    tr_addr device;
    int leader; /* a task, or TR_OWN_TASK */
    /* In a cluster. The member takes what is for other tasks. */
    tr_addr member;
    int task_count, own_task;
    const char *const *task_names;
} tr_collective_routes;

/* What a session's steps and functions run in. */
typedef struct tr_env {
    tr_object object;
    const tr_host *host;
    tr_pass_options options;               /* it holds their devices */
    const tr_device_actors *device_actors; /* by index in options.devices */
    tr_addr session, planner;
    const struct tr_membership *membership; /* NULL outside a cluster */
    tr_collective_routes collectives;
} tr_env;

/* Over the host's own devices. The caller sets the two actors before it shares the result. */
tr_env *tr_env_new(const tr_host *host, tr_pass_options options);
