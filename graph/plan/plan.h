/* A plan: all that is needed to run one request, or one function. Immutable, and released as any object. */
#pragma once

#include "graph/passes/passes.h"
#include "graph/plan/body.h"

/* One device's share. */
typedef struct {
    int device;     /* in the plan's set */
    tr_draft draft; /* the nodes, as the passes left them. Its arguments and results are the body's */
    const tr_body *body;
    const int *feeds, *fetches; /* for each argument and result, its place in the request */
    int edge_count;             /* that it receives on */
    const int *credits;         /* for each edge, how many values it may take before any has come */
    const tr_dtype *edge_types;
    bool is_remote; /* another process runs it, so the body has only its counts of entrances and results */
} tr_part;

typedef struct {
    tr_object object;
    const tr_device_set *devices;
    int part_count;
    tr_part *parts;
    int feed_count, fetch_count;
    const tr_node **feeds, **fetches; /* their _Arg and _Retval nodes, which have the names and types */
    /* For a partial run: row f has, for each feed, whether fetch f needs it. */
    const bool *needs;
    int64_t collective_key;
    const tr_node *writer; /* in a cluster: a node that changes state (writers.h), or NULL */
    tr_arena arena;
} tr_plan;

/* `graph` is a snapshot, which the plan keeps. `placement` is as tr_place_graph gave it. */
tr_status *tr_plan_compile(const tr_graph *graph, const tr_plan_request *request, const int *placement,
                           const tr_pass_options *options, tr_plan **out);

/* Its first two stages: the placed draft of a request, and that draft ready to be partitioned. */
tr_status *tr_draft_request(tr_draft *draft, const tr_plan_request *request, const int *placement);
tr_status *tr_optimise(tr_draft *draft);

/* A plan of one part, which runs the whole function on one device of the options' set. */
tr_status *tr_plan_compile_function(const tr_graph *library, const tr_func *func, bool gradient, int device,
                                    const tr_pass_options *options, tr_plan **out);

/* A plan of one part, which another process has cut out. Takes the draft. */
tr_status *tr_plan_of_part(tr_draft *draft, int device, tr_plan **out);

/* The name that tells function instantiations apart, in the arena. */
tr_callee tr_callee_new(tr_arena *arena, const tr_func *func, bool gradient);

/* Fails unless a tensor is there, and of the type that a feed must have. */
tr_status *tr_plan_check_feed(const tr_plan *plan, int feed, const tr_tensor *value);
