/* How a session is set up. */
#pragma once

#include "graph/passes/split/split.h"

typedef struct {
    const char *node, *device;
} tr_pin_request;

typedef struct {
    const tr_pin_request *pins; /* devices that the program has chosen; copied */
    int pin_count;
    bool place_pruned_graph;
    bool log_placement;
    /* Each step's first target belongs to a graph that never changes, and that takes the source's place. */
    bool steps_bring_graphs;
    const tr_split_wish *split; /* asks for the automatic split. The planner retains it */
} tr_planner_options;

typedef struct {
    int cpu_count;
    int intra_op_threads;           /* 0 for every core */
    bool caller_runs_all;           /* no part of a step goes to another thread */
    int64_t timeout_ms;             /* for a run without one of its own; 0 for none */
    int64_t cost_every, cost_after; /* each plan's steps that the cost model measures; 0 for none */
    tr_pass_options passes;         /* but for the devices, session and team */
    tr_planner_options planner;
    uint64_t identity, last_step; /* for a replay, those of the recorded session; otherwise 0 */
    /* Where its steps run, or NULL for here. Borrowed while it is spawned. */
    const struct tr_cluster *cluster;
} tr_session_config;
