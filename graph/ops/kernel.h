/* An op made ready for one node. Immutable once prepared, so any number of steps share it. */
#pragma once

#include "graph/ops/op.h"

/* A node with this attribute makes its outputs in shared memory, as another process will read them. */
#define TR_CROSSES "_crosses"

typedef struct {
    const tr_node *node;
    const void *params;
    /* The op's own `run`, or a stage that first applies the shape rule and goes to the op's site. */
    tr_stage_fn *start;
} tr_kernel;

/* The parameters live in the arena, which must not outlive the node. A failure does not name the node. */
tr_status *tr_kernel_prepare(const tr_node *node, tr_arena *arena, tr_kernel *out);

/* Runs a kernel that is not stateful, here and now. On success `out` holds its outputs. */
tr_status *tr_kernel_evaluate(const tr_kernel *kernel, tr_team team, tr_tensor *const *in, tr_tensor **out);
