/* A pipeline: one pass through a dataset, with an actor to run it.
 *
 * A call that carries one may go on TR_ON_ITERATOR; the first to do so starts the actor. Calls are served in
 * order of arrival. A stage there that goes on at the same site waits, and is run again when something has
 * happened. */
#pragma once

#include "graph/ops/data/cursor.h"

typedef struct {
    tr_object object;
    const tr_dataset *dataset; /* it holds a reference */
    /* It outlasts its step, and the stateful nodes in its functions start afresh for it. */
    bool lasts;
    tr_object *actor; /* which stops when this is released */
    tr_cursor *root;  /* the actor's own */
} tr_pipeline;

/* Makes the call carry a new pipeline. */
void tr_carry_pipeline(tr_call *call, const tr_dataset *dataset, bool lasts);

/* The `variant` of an op that gives an element. */
enum {
    TR_AS_COMPONENTS,
    TR_AS_OPTIONAL
};

/* A stage at the iterator. It makes the next element the call's outputs. */
tr_status *tr_give_next(tr_call *call);
/* The `run` of ops that output the first element of a dataset, whose kind is their `detail`. */
tr_status *tr_run_first_element(tr_call *call);

/* The components that a node declares. */
typedef struct {
    int width;
    const tr_dtype *types;
    const tr_shape *shapes;
} tr_components;

tr_status *tr_prepare_components(const tr_node *node, void *params);
tr_status *tr_shape_of_components(tr_shapes *shapes);

/* Parts of declarations. */
#define TR_DECLARES_COMPONENTS .params_size = sizeof(tr_components), .prepare = tr_prepare_components
#define TR_GIVES_ELEMENT                                                                                     \
    .outputs = "components: output_types",                                                                   \
    .flags = TR_OP_HAS_EFFECTS | TR_OP_CHECKS_ITSELF | TR_OP_TAKES_ANY_RANK, TR_DECLARES_COMPONENTS,         \
    .shape = tr_shape_of_components
