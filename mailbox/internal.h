/* What the files of this folder share. */
#pragma once

#include "base/table.h"
#include "base/tuning.h"
#include "base/vec.h"
#include "mailbox/pool.h"
#include "mailbox/scheduler.h"
#include "mailbox/trace/journal.h"
#include "mailbox/trace/state.h"
#include "proto/input_log.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    TR_CACHE_LINE = 64,
};

/* An actor's memory is reused but never freed before its scheduler, so a stale address is safe. */
typedef struct tr_actor {
    /* NULL: idle. Otherwise some thread has taken on to run the actor, and owns all below `pool`: this is
     * then a mark, or the newest of the messages that have come since. */
    _Alignas(TR_CACHE_LINE) _Atomic(tr_msg *) mailbox;
    _Atomic(tr_pool *) pool;
    _Atomic(tr_name) name; /* in traces. Any sender reads it */
    int place;             /* among the scheduler's */
    tr_msg *queue;         /* taken from the mailbox, oldest first */
    struct tr_actor *next; /* in a line of runnable actors */
    uint64_t id;           /* 0 once stopped; it and `behaviour` change under the scheduler's lock */
    uint64_t sent;
    const tr_behaviour *behaviour;
    void *state;
    uint64_t children;
    bool is_root;
    tr_pool *held_pool;
} tr_actor;

typedef struct {
    tr_actor *first, *last;
} tr_line;

static inline void tr_line_push(tr_line *line, tr_actor *actor) {
    actor->next = NULL;
    *(line->first ? &line->last->next : &line->first) = actor;
    line->last = actor;
}

static inline tr_actor *tr_line_pop(tr_line *line) {
    tr_actor *actor = line->first;
    if (actor) line->first = actor->next;
    return actor;
}

typedef struct {
    /* Takes a runnable actor. False if the pool has closed. */
    bool (*push)(tr_pool *self, tr_actor *actor);
    void (*close)(tr_pool *self); /* at the last release; NULL for a kind that is not counted */
    void (*join)(tr_pool *self);  /* ends its threads, if it has any */
    void (*destroy)(tr_pool *self);
    bool (*is_busy)(tr_pool *self); /* NULL if it has no threads that a fork could wait for */
    /* In a child process: forgets its threads. False, or NULL, if it cannot go on without them.
     * For a kind without `is_busy` it changes nothing. */
    bool (*after_fork)(tr_pool *self);
} tr_pool_kind;

/* A pool's memory too is reused, but lasts as long as its scheduler. */
struct tr_pool {
    const tr_pool_kind *kind;
    tr_scheduler *scheduler;
    atomic_int refs;
};

typedef struct {
    tr_actor *to;            /* whom the running handler has written to last, or NULL */
    tr_name name;            /* its name, whose own cache line may be busy on another core */
    bool is_ours;            /* it waits for this thread */
    tr_msg *oldest, *newest; /* the messages that it has not got yet, linked oldest first */
    int count;
} tr_burst;

struct tr_ctx {
    tr_scheduler *scheduler;
    tr_pool *pool;          /* the one that this thread works for */
    bool runs_unbound;      /* it also runs the actors that have no pool */
    bool shares_bound;      /* tr_share_work may move its pool's actors to the shared pool */
    bool may_borrow_loop;   /* it is a thread of ours, whose system calls no signal interrupts */
    bool has_woken_loop;    /* since it last waited. The kernel often puts that thread on this core */
    tr_line unbound, bound; /* runnable, and waiting for this thread */
    tr_actor *self;
    tr_msg *handled; /* NULL once the handler has kept it */
    uint64_t cause;  /* the message being handled */
    tr_ring *ring;
    tr_burst burst;
};

struct tr_scheduler {
    uint64_t serial; /* unique in the process */
    struct tr_seeded *seeded;
    struct tr_network *network; /* a seeded one's, or NULL */
    tr_gate *gate;              /* in a replay */
    int holders;                /* under the lock in process.c */
    atomic_ullong numbers, timers;
    int cores, default_threads;
    bool is_lost;
    tr_crew *crew;
    tr_pool *shared, *files;
    _Atomic(struct tr_loop *) loop;
    tr_recorder *recorder;
    tr_table named_pools; /* under the lock in named_pools.c */

    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t all_stopped;
    void *zmq;
    int live_actors;
    uint64_t roots; /* actors without a parent so far */
    TR_VEC(tr_actor *) unused;
    TR_VEC(tr_actor *) actors;
    TR_VEC(tr_pool *) pools;
};

/* The context that this thread is running under, or NULL. */
extern _Thread_local tr_ctx *tr_current;

/* actor.c */
extern const tr_msg_type tr_stop_type;
/* Stands for a thread as the sender of messages. The scheduler does not wait for it to stop. */
tr_actor *tr_root_actor(tr_scheduler *scheduler, const tr_behaviour *behaviour, void *state, tr_pool *pool);
/* Handles up to `most` messages of a runnable actor, and passes it on if it has more. */
void tr_run_turn(tr_ctx *ctx, tr_actor *actor, int most);
/* Gives a runnable actor to its pool, or to the shared one. */
void tr_hand_over(tr_scheduler *scheduler, tr_actor *actor);
void tr_actor_free(tr_actor *actor);

static inline const tr_handler *tr_handler_for(const tr_actor *actor, const tr_msg *message) {
    const tr_handler *handler = actor->behaviour->handlers;
    while (handler->type && handler->type != message->type) handler++;
    return handler;
}

static inline tr_actor *tr_next_runnable(tr_ctx *ctx) {
    return tr_line_pop(ctx->unbound.first ? &ctx->unbound : &ctx->bound);
}

/* scheduler.c */
void tr_scheduler_free(tr_scheduler *scheduler);
void tr_scheduler_before_fork(tr_scheduler *scheduler);
void tr_scheduler_after_fork(tr_scheduler *scheduler);
void tr_scheduler_own_pool(tr_scheduler *scheduler, tr_pool *pool, const tr_pool_kind *kind);
/* The first pool of a kind that `claim` accepts, or NULL. `claim` runs under the scheduler's lock. */
tr_pool *tr_scheduler_reuse_pool(tr_scheduler *scheduler, const tr_pool_kind *kind, bool (*claim)(tr_pool *));

/* caller.c. Runs an actor on this thread, as `pool`. */
void tr_run_as_pool(tr_pool *pool, tr_actor *actor);

/* trace/journal.c. Both are for level `values`. */
typedef struct {
    tr_input_log input_log;
    tr_ring *ring;
    tr_journal_entry receipt;
} tr_turn_notes;

/* Before a turn. Returns its input log, which may live in `notes`, or NULL. */
tr_input_log *tr_journal_receipt(tr_ctx *ctx, tr_actor *actor, const tr_msg *message, tr_turn_notes *notes);
bool tr_gate_takes(const tr_scheduler *scheduler, tr_addr to, tr_msg *message);

/* named_pools.c */
void tr_forget_named_pools(tr_scheduler *scheduler);

/* inproc.c */
void tr_zmq_end(tr_scheduler *scheduler);

/* link/network.c. Accepts NULL. */
void tr_network_free(struct tr_network *network);

/* loop.c */
void tr_loop_add_timer(tr_ctx *ctx, tr_timer id, tr_addr to, tr_msg *message, int64_t time_ns);
void tr_loop_cancel_timer(tr_ctx *ctx, tr_timer id);

/* seeded.c */
struct tr_seeded *tr_seeded_new(uint64_t seed);
void tr_seeded_free(struct tr_seeded *self);
void tr_seeded_push(struct tr_seeded *self, tr_actor *actor);
void tr_seeded_add_timer(struct tr_seeded *self, tr_timer id, tr_addr to, tr_msg *message, int64_t time_ns);
void tr_seeded_cancel_timer(struct tr_seeded *self, tr_timer id);
int64_t tr_seeded_now(struct tr_seeded *self);
uint64_t tr_seeded_seed(const struct tr_seeded *self);
/* Delivers messages until `done` (which runs while nothing else does), waiting for other threads' and
 * moving on to timers as needed. */
void tr_seeded_run_until(tr_ctx *ctx, bool (*done)(void *context), void *context);
/* Delivers at most `most`, and stops when no actor has mail. */
void tr_seeded_settle(tr_ctx *ctx, int64_t most);

/* crew.c */
tr_crew *tr_crew_new(int helpers);
void tr_crew_after_fork(tr_crew *interface);
void tr_crew_free(tr_crew *interface);
