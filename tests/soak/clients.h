/* Threads that keep sessions busy, and check every answer. A wrong one ends the process. */
#pragma once

#include "tests/support/test_cluster.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    MORTAL_TASK = 2 /* steps that leave it out must never fail */
};

/* What the clients share with the main thread. Times are tr_monotonic_ns. */
typedef struct {
    test_cluster cluster;          /* only its addresses */
    atomic_llong trouble_until_ns; /* a step that begins earlier may find the mortal task gone */
    atomic_bool is_over;
    atomic_long sessions, whole_steps, partial_runs, timeouts, losses;
} soak;

typedef struct {
    soak *shared;
    unsigned dice;
    pthread_t thread;
    atomic_llong last_heard_ns;
} client;

/* A thread's function. It takes a client. */
void *run_client(void *argument);
