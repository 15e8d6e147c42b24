/* What the sharding's files share: how each node of a draft is spread over the workers. */
#pragma once

#include "graph/ir/infer.h"
#include "graph/passes/shard/shard.h"

enum {
    TR_MOST_CUT_INPUTS = 5
};

/* Worker w has the places from bounds[w] up to bounds[w + 1] of an axis. Axes count from the end, as they do
 * in broadcasting, so 0 is free to mean that nothing is cut. */
typedef struct {
    int axis;
    const int64_t *bounds;
} tr_cut;

/* How an axis of one input runs through a node. */
typedef struct {
    int inputs[TR_MOST_CUT_INPUTS]; /* the same axis in each input that has it, or may be broadcast along it
                                     */
    int output;                     /* 0 if the node sums over it */
    bool broadcasts;
} tr_axis_path;

typedef enum {
    TR_ALONE,    /* the node stays as it is, and its inputs are brought to it whole */
    TR_ON_EACH,  /* each worker runs a copy on its pieces, or on the whole */
    TR_SUMMED,   /* the same, and the copies' outputs are terms of a sum */
    TR_BY_ROWS,  /* a gather, for which each worker looks up the rows that it has */
    TR_RESHAPED, /* as TR_ON_EACH, but the copies need other shapes */
    TR_MEASURED, /* a Shape, to which each copy adds what its piece lacks */
} tr_spread_kind;

typedef struct {
    tr_spread_kind kind;
    tr_axis_path path;
    const int64_t *bounds;  /* of the inputs that are cut */
    tr_cut cut;             /* of its output, as its consumers take it */
    bool is_weight;         /* it follows from one sharded weight alone */
    tr_weight_layout *open; /* while layouts are chosen: that of the weight that it only passes on */
} tr_spread_node;

typedef struct {
    tr_draft *draft;
    const tr_sharding *sharding;
    tr_sharding *choosing; /* the same while layouts are chosen, and otherwise NULL */
    int workers;
    int count;
    tr_inference *shapes;
    tr_spread_node *nodes; /* by id, in the draft's scratch memory */
} tr_spread;

/* spread.c. Free the inference even after a failure. */
tr_status *tr_spread_draft(tr_draft *draft, const tr_sharding *sharding, tr_sharding *choosing,
                           tr_spread *out);
/* For a variable or a constant, or what passes a variable's handle on, that of the weight. */
const tr_shape *tr_spread_shape(const tr_spread *self, tr_port port);

static inline bool tr_same_cut(const tr_spread *self, tr_cut a, tr_cut b) {
    return a.axis == b.axis &&
           (!a.axis || memcmp(a.bounds, b.bounds, (size_t)(self->workers + 1) * sizeof *a.bounds) == 0);
}

/* axes.c. False if the node cannot work on pieces of that axis. */
bool tr_follow_axis(const tr_spread *self, const tr_node *node, int input, int axis, tr_axis_path *out);
/* The same for a reshape, whose output is cut at other bounds. */
bool tr_follow_reshape(const tr_spread *self, const tr_node *node, tr_cut cut, tr_cut *out);
/* Whether its output is its first input, element by element, in the same or another type. */
bool tr_keeps_elements(const tr_spread *self, const tr_node *node);

/* restore.c. Fills the pieces of a variable that is cut, a few rows at a time, if `assign` takes it from a
 * checkpoint and it is large. `writers` has each worker's copy of the assignment, whose handle and controls
 * are in place; they are replaced by the last writes. */
void tr_restore_by_rows(const tr_spread *self, const tr_node *assign, tr_node **writers);

/* rewrite.c */
tr_port tr_add_integers(tr_draft *draft, const tr_node *like, tr_dtype dtype, const tr_shape *shape,
                        const int64_t *values);
/* One worker's piece of a whole tensor, taken on the device of `like`. */
tr_port tr_add_cut(const tr_spread *self, const tr_node *like, tr_port whole, tr_cut cut, int worker,
                   bool broadcasts);
