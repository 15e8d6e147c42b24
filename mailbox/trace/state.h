/* The recorder's insides, and the part of it that is inlined where messages are sent. */
#pragma once

#include "base/arena.h"
#include "base/table.h"
#include "mailbox/trace/memory.h"
#include "mailbox/trace/recorder.h"
#include "mailbox/trace/repeats.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

enum {
    TR_RING_KINDS = 256, /* more than there are types of message */
};

typedef struct tr_recorder tr_recorder;

/* Only one thread writes to it. */
typedef struct {
    tr_recorder *recorder;
    _Atomic(tr_trace_level) level; /* the recorder's, which any thread may raise */
    tr_trace_block *block;
    tr_record *next, *end;
    uint64_t origin;
    int64_t recent_ns;
    int recent_uses;                     /* that are left */
    int64_t busy_until;                  /* the start of the turn, or the end of its latest node */
    int64_t off_cpu_ns, off_cpu_read_ns; /* the clock less the thread's CPU time, and when that was read */
    TR_VEC(struct tr_held_block *) unclaimed; /* see holdings.h */
    int64_t sampled_ns;
    struct {
        const tr_msg_type *type;
        tr_name name;
    } kinds[TR_RING_KINDS];
} tr_ring;

/* The cells of one width. */
typedef struct {
    tr_trace_block *block;
    TR_VEC(tr_wait_cell *) spare;
} tr_cells;

typedef struct {
    TR_VEC(tr_trace_block *) blocks;
    int filled;
    bool has_ended;
} tr_journal;

struct tr_recorder {
    tr_trace_level own_level;
    bool keeps_all; /* the records, though it has no file */
    char *folder;
    pthread_mutex_t lock; /* for the rest, and for the waits' texts. No block is taken or freed under it, as
                             holdings.c, which hears of that, takes it too */
    tr_trace_level level;
    int raises[TR_TRACE_VALUES + 1];
    tr_trace_memory memory;
    TR_VEC(tr_ring *) rings;
    /* Without a file, the blocks that a raised level has filled. The first `stale` ones may be reused. */
    TR_VEC(tr_trace_block *) full;
    int stale;
    tr_repeats repeats;
    tr_journal journal;
    tr_trace_block *peak; /* holdings.c's, or NULL */

    tr_table numbers; /* of the names */
    TR_VEC(tr_bytes) names;
    tr_trace_block *name_block;
    size_t name_bytes;

    TR_VEC(tr_model_cell *) spare_models;
    tr_cells narrow, wide;
    TR_VEC(tr_trace_block *) wait_blocks;
    TR_VEC(tr_wait_cell *) kept; /* copies from failed steps; the oldest is reused */
    int64_t kept_count;
};

tr_recorder *tr_recorder_new(void);
tr_recorder *tr_recorder_for_replay(void);
void tr_recorder_free(tr_recorder *self);
/* Lasts as long as the recorder. */
tr_ring *tr_recorder_add_ring(tr_recorder *self);
tr_name tr_recorder_intern(tr_recorder *self, tr_bytes text);
/* Under the lock. */
tr_bytes tr_recorder_text(const tr_recorder *self, tr_name name);
/* Takes the lock. TR_NO_NAME if no pipeline waits. */
tr_name tr_busiest_stage(tr_recorder *self, int64_t *taken);
void tr_journal_empty(tr_journal *self);

void tr_ring_turn_over(tr_ring *ring);
/* From level `steps` on. The first returns the turn's record, for the second. */
tr_record tr_ring_begin_turn(tr_ring *ring, uint64_t id, const tr_msg *message, tr_name actor);
void tr_ring_end_turn(tr_ring *ring, tr_record turn);
tr_name tr_ring_learn_kind(tr_ring *ring, const tr_msg_type *type);

static inline size_t tr_kind_place(const tr_msg_type *type) {
    return (uintptr_t)type / sizeof(void *) % TR_RING_KINDS;
}

static inline tr_name tr_ring_kind(tr_ring *ring, const tr_msg_type *type) {
    const size_t place = tr_kind_place(type);
    return ring->kinds[place].type == type ? ring->kinds[place].name : tr_ring_learn_kind(ring, type);
}

static inline tr_trace_level tr_ring_level(const tr_ring *ring) {
    return atomic_load_explicit(&ring->level, memory_order_relaxed);
}

/* The coarse clock is several times cheaper, and good to a few milliseconds. */
static inline int64_t tr_ring_now(const tr_ring *ring) {
    struct timespec now;
    clock_gettime(tr_ring_level(ring) >= TR_TRACE_STEPS ? CLOCK_MONOTONIC : CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* The same, but a reading of the coarse clock serves a few quick turns. */
static inline int64_t tr_ring_recently(tr_ring *ring) {
    enum {
        USES = 8
    };
    if (tr_ring_level(ring) >= TR_TRACE_STEPS) return tr_ring_now(ring);
    if (ring->recent_uses-- > 0) return ring->recent_ns;
    ring->recent_uses = USES;
    return ring->recent_ns = tr_ring_now(ring);
}

/* Where time may have passed, or is about to. */
static inline void tr_ring_forget_time(tr_ring *ring) {
    ring->recent_uses = 0;
}

/* Fill in the record, then commit it. */
static inline tr_record *tr_ring_next(tr_ring *ring) {
    if (ring->next == ring->end) tr_ring_turn_over(ring);
    return ring->next++;
}

static inline void tr_ring_commit(tr_ring *ring) {
    __atomic_store_n(&ring->block->used, ring->block->used + 1, __ATOMIC_RELEASE);
}
