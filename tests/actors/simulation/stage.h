/* A cluster on a simulated network, and the troubles that a seed brings upon it. */
#pragma once

#include "mailbox/link/network.h"
#include "tests/actors/simulation/program.h"
#include "tests/support/test_cluster.h"

typedef struct {
    uint64_t *dice;
    tr_scheduler *scheduler;
    tr_network *network;
    test_cluster cluster;
    int64_t most_delay_ns;
    int idle_actors;
    int mishaps_outlived;
    bool has_session_devices; /* beyond the workers' own. Their state goes with a connection */
    bool lost_state;          /* a worker has been restarted since the last calm */
} stage;

/* Sessions of the C API now live in it. */
stage open_stage(uint64_t seed, uint64_t *dice);
/* Its sessions have been deleted, and must leave no actor behind. */
void close_stage(stage *self);

/* From now on links may stall or break. */
void stir_up(stage *self);
void restart_a_worker(stage *self, tr_ctx *ctx);
/* Whether something has happened since the last calm that may fail a step. */
bool is_troubled(const stage *self);
bool may_fail_with(const stage *self, const tr_status *status);
/* Stops the faults, and waits until all have been noticed. Steps must then succeed again. */
void calm_down(stage *self);

/* Returns how many answers came meanwhile, which it leaves to their owners. */
int pass_time(tr_ctx *ctx, int64_t duration_ns);
