/* What executors saw of a step's nodes, for step statistics, cost models and debug watches. */
#pragma once

#include "graph/plan/plan.h"

typedef struct {
    const char *node;
    int output; /* -1 for all */
} tr_watch;

static inline bool tr_watch_covers(tr_watch watch, const char *node, int output) {
    return (watch.output < 0 || watch.output == output) &&
           (tr_streq(watch.node, node) || tr_streq(watch.node, "*"));
}

typedef struct {
    tr_dtype dtype; /* TR_NO_DTYPE for a dead output */
    tr_shape shape;
    int64_t bytes;
    tr_tensor *value; /* only if it is watched */
} tr_seen_output;

typedef struct {
    const char *name, *op_name;
} tr_seen_member;

typedef struct {
    int64_t start_ns, end_ns;
} tr_span;

/* One run of a node. It copies its texts, as a function's plan may go before the record does. */
typedef struct {
    const char *name, *op_name, *device;
    int64_t start_ns, end_ns;
    int output_count;
    tr_seen_output *outputs;
    int member_count;
    tr_seen_member *members; /* the user's nodes that were fused into it, in their order */
    tr_span recording;       /* when this record was made, which is no node's time */
} tr_seen_node;

/* What to look at. Immutable once it is handed to a step. */
typedef struct {
    bool timing;
    const tr_watch *watches;
    int watch_count;
} tr_interest;

/* Owned by one actor or caller at a time. */
typedef struct {
    tr_interest interest; /* borrowed from the caller */
    tr_arena arena;
    TR_VEC(tr_seen_node) nodes; /* at most TR_MAX_OBSERVED_NODES from each executor */
} tr_observation;

tr_observation *tr_observation_new(tr_interest interest);
/* Accepts NULL. */
void tr_observation_free(tr_observation *self);
/* An output may be NULL, for dead. Returns the record, until the next, or NULL if none is wanted. */
tr_seen_node *tr_observation_add(tr_observation *self, const tr_node *node, tr_span span,
                                 tr_tensor *const *outputs, int output_count);
/* Takes `other`, and appends its records. */
void tr_observation_absorb(tr_observation *self, tr_observation *other);
