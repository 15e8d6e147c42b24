/* What one member of a collective sends, and what it does with what it receives.
 *
 * The tensor is cut into a segment for each member, and segments into chunks, so that sending and arithmetic
 * overlap. In the first n - 1 hops round the ring a segment gathers every member's share, and ends at its
 * owner: that is a reduce-scatter. In the next n - 1 it is copied to the others: an all-gather. An all-reduce
 * is both, so a member sends less than twice its tensor. A broadcast goes down the ring from its sender, and
 * an all-to-all straight to each member. No result depends on the order in which chunks arrive. */
#pragma once

#include "graph/ops/collective/collective.h"

typedef struct tr_ring_pass tr_ring_pass;

struct tr_ring_pass {
    /* The caller sets these. */
    tr_call *call;
    int rank, source;    /* the sender's rank, in a broadcast */
    bool leaves_process; /* the next member is in another, so what it will read is made in shared memory */
    /* Takes the chunk. */
    void (*send)(tr_ring_pass *self, int to_rank, int index, tr_tensor *chunk);

    int64_t awaited; /* chunks. At 0 the collective has its result */
    int64_t elements, chunk_elements, chunks_a_segment;
};

/* A broadcast's receiver must know its whole shape by now. */
tr_status *tr_ring_pass_begin(tr_ring_pass *self);
/* Trusts neither the index nor the chunk. */
tr_status *tr_ring_pass_take(tr_ring_pass *self, int index, const tr_tensor *chunk);
