/* Sharding: weights are cut into a piece for each worker, and the nodes that use them run on every worker.
 * Each weight's layout is decided once, on the main step, so that every plan finds the same pieces. */
#pragma once

#include "graph/passes/passes.h"

typedef enum {
    TR_KEPT_WHOLE, /* on the device that the split gives it */
    TR_UNDECIDED,  /* counts as whole, once the main step has been looked at */
    TR_COPIED,
    TR_CUT,
} tr_layout_kind;

typedef struct {
    tr_layout_kind kind;
    int axis; /* counted from the end: -1 is the last */
} tr_weight_layout;

/* Released as any object, and immutable once its layouts are chosen. */
typedef struct tr_sharding {
    tr_object object;
    tr_arena arena;
    /* Every layer is sharded, and what lies between layers runs on all workers. Otherwise only the largest
     * weights are, and what comes of them is joined at once. */
    bool by_layers;
    int64_t least_bytes; /* of a weight that is cut */
    TR_VEC(int) workers; /* their devices */
    tr_table layouts;    /* by name: of the variables that may be sharded, and of the constants that are */
    tr_table pinned;     /* the names of nodes that must stay where they are */
} tr_sharding;

tr_sharding *tr_sharding_new(void);
/* The name is copied. */
tr_weight_layout *tr_sharding_add(tr_sharding *self, const char *name);
/* Whether a variable or a constant has a piece or a copy on each worker. `self` may be NULL. */
bool tr_is_sharded(const tr_sharding *self, const tr_node *weight);

/* Decides the layouts by how a placed and simplified draft uses the weights. */
void tr_choose_layouts(tr_draft *draft, tr_sharding *sharding);
/* Rewrites such a draft. */
tr_status *tr_shard(tr_draft *draft, const tr_sharding *sharding);

/* Parts a large restore into several, each of which waits until the one before last has been assigned, so
 * that a checkpoint streams through the session's process. It goes before tr_shard. */
tr_status *tr_stream_restores(tr_draft *draft);
