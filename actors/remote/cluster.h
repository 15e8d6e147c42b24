/* The tasks that a session runs on. Immutable, and released as any object. */
#pragma once

#include "graph/passes/device_set.h"
#include "mailbox/link/access.h"
#include "mailbox/message.h"
#include "proto/schema/envelope.pb-c.h"

/* The session's own process, which is the last task and has one device. Nothing dials it. */
#define TR_HOME_TASK "/job:troupe_session/replica:0/task:0"

typedef struct {
    const char *name, *address;
    int first_device, cpu_count; /* none if the session's filters hide it: only collectives go there */
} tr_task;

typedef struct tr_cluster {
    tr_object object;
    int task_count;
    tr_task *tasks;
    const char **task_names;
    const tr_device_set *devices; /* task by task */
    int *task_of;                 /* by device */
    /* Its maker may set these before it shares it. */
    tr_access access;
    bool isolated;        /* the session shares no resources with others */
    int intra_op_threads; /* 0 for as many as each worker likes */
    const char *target;   /* where this process finds the first task, if not at its address */
    int group_leader;     /* the task where collectives meet, counted from 1; 0 for the first by name */
    tr_addr supervisor;   /* hears of lost tasks (supervision.h); may be nobody */
    tr_arena arena;
} tr_cluster;

/* Keeps nothing of the messages. */
tr_status *tr_cluster_new(Troupe__Task *const *tasks, size_t count, tr_cluster **out);
/* The message lives in the arena, and borrows the strings. */
Troupe__Task *tr_task_message(const char *name, const char *address, int cpu_count, tr_arena *arena);

static inline const char *tr_task_address(const tr_cluster *cluster, int task) {
    return !task && cluster->target ? cluster->target : cluster->tasks[task].address;
}

/* Takes a failure that completes "the peer ...", and names the peer in it. */
tr_status *tr_blame_peer(const char *name, const char *address, tr_status *status);
