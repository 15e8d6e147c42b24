/* The planner: a session's graph state. It owns the snapshot of the graph and the nodes' devices, and
 * compiles plans on the shared pool, so that the session's own turns stay short. */
#pragma once

#include "actors/config.h"
#include "actors/run.h"

/* A graph that may grow. Both functions run on any thread. */
typedef struct {
    void *graph;
    tr_graph *(*snapshot)(void *graph);
    void (*release)(void *graph);
} tr_graph_source;

/* Takes the source. */
tr_addr tr_planner_spawn(tr_ctx *ctx, const tr_env *env, tr_graph_source source, tr_planner_options options);

/* "compile" returns to its sender as "compiled". */
typedef struct {
    tr_msg header;
    const tr_run_key *key; /* borrowed */
    tr_plan *plan;
    tr_status *status;
} tr_compile;

extern const tr_msg_type tr_compile_type, tr_compiled_type;

/* "placement" returns to its sender with the graph as it is now, placed. */
typedef struct {
    tr_msg header;
    const tr_graph *graph;
    int *devices; /* by node id; -1 where a graph is placed only as far as steps need it */
    tr_status *status;
} tr_placed_graph;

extern const tr_msg_type tr_placement_type;
