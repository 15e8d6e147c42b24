/* Threads that keep sessions busy, and check every answer. A wrong one ends the process. */
#pragma once

#include "tests/support/test_cluster.h"
#include "troupe.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    MORTAL_TASK = 2, /* steps that leave it out must never fail */
    CLIENT_PAUSE_US = 8000,
};

/* What the clients share with the main thread. Times are tr_monotonic_ns. */
typedef struct {
    test_cluster cluster; /* only its addresses */
    const char *model_path;
    atomic_llong trouble_until_ns; /* a step that begins earlier may find the mortal task gone */
    atomic_bool is_over;
    atomic_long sessions, whole_steps, partial_runs, timeouts, all_reduces, losses;
    atomic_long replicated_steps, sharded_steps, restarts;
} soak;

typedef struct {
    soak *shared;
    unsigned dice;
    troupe_options options; /* of a model's client */
    pthread_t thread;
    atomic_llong last_heard_ns;
} client;

static inline int roll(client *self, int count) {
    return rand_r(&self->dice) % count;
}

/* Ends the process. `status` may be NULL. */
void give_up(const char *why, const TF_Status *status);

/* Threads' functions, which take a client: of sessions on the cluster, or of a model. */
void *run_client(void *argument);
void *run_model_client(void *argument);
