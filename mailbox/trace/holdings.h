/* Who holds the process's memory. From level `steps` on, each large block goes to the node, variable or actor
 * that took it, and the recorder keeps a list of the holders at the moment when most was needed. Memory is
 * the process's, so only one recorder at a time does this. Any thread, but not under the recorder's lock. */
#pragma once

#include "mailbox/trace/state.h"

enum {
    TR_SAMPLE_NS = 1000000 /* small blocks come unannounced, so a busy thread looks this often */
};

/* Whenever the recorder's level has been set. */
void tr_holdings_follow_level(tr_recorder *recorder);
/* Before it is freed. */
void tr_holdings_leave(tr_recorder *recorder);
void tr_holdings_rename(tr_ring *ring, const void *block, tr_holder_kind kind, tr_name name);

void tr_holdings_settle(tr_ring *ring, tr_holding owner, int64_t now_ns);

/* After a node or a turn: what the thread has taken since the last one is `owner`'s. */
static inline void tr_holdings_claim(tr_ring *ring, tr_holding owner, int64_t now_ns) {
    if (ring->unclaimed.count || now_ns - ring->sampled_ns > TR_SAMPLE_NS)
        tr_holdings_settle(ring, owner, now_ns);
}

typedef struct {
    int64_t resident, shared; /* the second is part of the first: code, and mapped files */
} tr_residence;

tr_residence tr_resident_bytes(void);
