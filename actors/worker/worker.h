/* The worker actor: a task behind a tcp endpoint. It has the devices that sessions share, answers questions
 * about itself, and gives each session a tenant, to which it passes that session's connections. */
#pragma once

#include "actors/remote/cluster.h"
#include "mailbox/actor.h"

typedef struct {
    const char *task;             /* its name, or "" if sessions give it one */
    const char *address;          /* "HOST:PORT" to listen at; the port may be 0 */
    Troupe__Task *const *cluster; /* what it tells a session that knows no other task */
    size_t task_count;
    int cpu_count, intra_op_threads;
    tr_access access;
    /* Defaults for the sessions that learn their cluster from it. */
    char *const *device_filters;
    size_t filter_count;
    const char *group_leader; /* may be NULL */
} tr_worker_config;

/* Binds the port, and gives the address with the real one for the caller to free. Keeps nothing of `config`.
 * Send "stop worker", and wait for its answer, before tr_stop. */
tr_status *tr_worker_spawn(tr_ctx *ctx, const tr_worker_config *config, tr_addr *out, char **address);

/* Each returns to its sender as "worker answer". "start worker" begins to serve. "stop worker" is answered
 * once the port is free and no step is left, and so is "join worker", which only waits. */
typedef struct {
    tr_msg header;
    int64_t grace_ms; /* for "stop worker": how long live steps may go on */
    tr_status *status;
} tr_worker_request;

extern const tr_msg_type tr_start_worker_type, tr_stop_worker_type, tr_join_worker_type,
    tr_worker_answer_type;
