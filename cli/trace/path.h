/* A step's critical path. From its answer back to its request, each turn leads to the one that it had to wait
 * for, and every nanosecond between goes to computing, to transfer or to waiting. */
#pragma once

#include "cli/trace/findings.h"

typedef enum {
    TR_USE_COMPUTE,
    TR_USE_TRANSFER,
    TR_USE_WAIT,
    TR_USES,
} tr_use;

extern const char *const tr_use_names[TR_USES];

/* What took some of the time. Each is about a node, an actor or neither. */
typedef enum {
    TR_FOR_NODE,
    TR_FOR_FREEING,   /* what the node had read */
    TR_FOR_DISPATCH,  /* an executor's work between nodes */
    TR_FOR_RECORDING, /* values */
    TR_FOR_OMITTED,   /* what the nodes leave of a long loop's middle */
    TR_FOR_MOVING,    /* the node's output */
    TR_FOR_PARKED,    /* the node, at a queue or a pipeline */
    TR_FOR_ACTOR,     /* its own work */
    TR_FOR_THREAD,    /* the actor had mail, but no thread */
    TR_FOR_OTHERS,    /* the actor served other steps */
    TR_FOR_CPU,       /* a thread was not running */
    TR_FOR_UNKNOWN,
} tr_reason;

/* All the time on a path that has one reason and place. */
typedef struct {
    struct {
        tr_reason reason;
        int label, process;
    } key;
    int64_t ns;
    uint64_t bytes;
    int event; /* where the longest stretch of it is, or TR_NONE */
    int64_t longest_ns;
} tr_share;

/* A stretch of the path that stays with one actor. */
typedef struct {
    int actor;
    tr_use use;
    int64_t from_ns, to_ns;
} tr_leg;

typedef struct {
    const tr_traced_step *step;
    int64_t totals[TR_USES];
    int crossings;
    TR_VEC(tr_share) shares; /* largest first */
    TR_VEC(tr_leg) legs;     /* latest first */
    TR_VEC(int) chain;       /* events, latest first */
} tr_critical_path;

/* What the paths of all steps need. Each array is by event. */
typedef struct {
    const tr_trace *trace;
    int *previous; /* the message that its receiver handled before it */
    int *earlier;  /* the same, among those of its step */
    int *source;   /* the latest of its step that had reached its sender */
    int *children; /* the latest node that ran in a message's turn; for a node, the one before it */
} tr_pathfinder;

tr_pathfinder tr_pathfinder_of(const tr_trace *trace);
void tr_pathfinder_free(tr_pathfinder *self);

static inline bool tr_has_path(const tr_trace *trace, const tr_traced_step *step) {
    return step->answer != TR_NONE &&
           trace->processes.items[trace->events.items[step->answer].process].source.head.level >=
               TR_TRACE_STEPS;
}

/* For a step that has its answer. */
tr_critical_path tr_walk_path(const tr_pathfinder *finder, const tr_traced_step *step);
void tr_critical_path_free(tr_critical_path *path);
void tr_sort_shares(tr_critical_path *path);

tr_use tr_use_of(tr_reason reason);
/* "moving wide (16 MB) at worker:1". */
void tr_say_share(const tr_trace *trace, const tr_share *share, tr_text *out);
/* The largest share that is about a node, or NULL. */
const tr_share *tr_costliest_node(const tr_trace *trace, const tr_critical_path *path);
