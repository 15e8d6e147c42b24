/* The flight recorder: each context's most recent messages, in a ring that only it writes. */
#pragma once

#include "mailbox/actor.h"

typedef struct {
    uint64_t sender, sequence;
} tr_msg_id;

typedef struct {
    tr_msg_id id, cause; /* the cause is the message that the sender was handling, or zeros */
    uint64_t to, step;
    int64_t time_ns; /* coarse */
    const tr_msg_type *type;
} tr_record;

enum {
    TR_RING_RECORDS = 1024
};

typedef struct {
    uint64_t written;
    tr_record records[TR_RING_RECORDS];
} tr_ring;

typedef struct tr_recorder tr_recorder;

tr_recorder *tr_recorder_new(void);
void tr_recorder_free(tr_recorder *recorder);
/* Lasts as long as the recorder. */
tr_ring *tr_recorder_add_ring(tr_recorder *recorder);

static inline void tr_ring_add(tr_ring *ring, tr_record record) {
    ring->records[ring->written++ % TR_RING_RECORDS] = record;
}

/* What the rings hold, ring by ring and oldest first, for the caller to free. Only while no actor runs. */
tr_record *tr_recent_messages(const tr_scheduler *scheduler, int *count);
