/* Keeps long loops from filling a trace. A full block of records that tells of nothing but what its step has
 * done before is a repeat. Of each step's repeats the first and the latest stay. Those between are counted in
 * tallies, and their blocks used again. All under the recorder's lock. */
#pragma once

#include "base/table.h"
#include "mailbox/trace/memory.h"

/* A zeroed one is ready. */
typedef struct {
    uint64_t *seen; /* a set of hashes, each of something that a step has done */
    int seen_count;
    uint64_t latest_step; /* stands in for the step of records that have none */
    tr_table loops;       /* by step */
    tr_trace_block *tally_block;
} tr_repeats;

/* Its step and its node. */
static inline tr_bytes tr_tally_key(const tr_tally *tally) {
    return (tr_bytes){(const char *)tally, offsetof(tr_tally, node) + sizeof tally->node};
}

/* Takes note of a block that has been filled. Returns an older one that may be written over, or NULL. */
tr_trace_block *tr_repeats_review(tr_repeats *self, tr_trace_memory *memory, tr_trace_block *full);
/* Whether the journal may take so many more bytes for the step. It cannot leave out a loop's middle, so it
 * has to end if the loop does not. */
bool tr_repeats_allow_entry(tr_repeats *self, uint64_t step, size_t size);
/* Forgets all blocks. */
void tr_repeats_clear(tr_repeats *self);
