/* An actor is state and handlers. One thread at a time runs it, a message at a time, in order of arrival.
 * A handler never waits; all that it does to the world goes through its context. */
#pragma once

#include "base/parallel.h"
#include "mailbox/message.h"

typedef struct tr_ctx tr_ctx; /* a thread's part in a scheduler */
typedef struct tr_pool tr_pool;
typedef struct tr_scheduler tr_scheduler;

typedef struct {
    const tr_msg_type *type;
    /* The message is freed afterwards, unless the handler sends it on or calls tr_keep. */
    void (*handle)(void *state, void *message, tr_ctx *ctx);
    /* Whether results can depend on when such a message comes. A replay keeps the order of those only. */
    enum {
        TR_ANY_ORDER,
        TR_ORDER_MATTERS
    } order;
} tr_handler;

typedef struct {
    const char *name;
    const tr_handler *handlers; /* ends with a zeroed one, which may have a `handle` for all other types */
    /* Optional. Runs as the actor's last turn, and frees the state. */
    void (*destroy)(void *state, tr_ctx *ctx);
    /* Optional, for an actor of the libev loop. Whether a message is worth less than waking the loop's
     * thread. */
    bool (*is_light)(const tr_msg *message);
} tr_behaviour;

/* An actor with a pool runs only there, and holds it. One without runs on whichever thread writes to it,
 * so its turns must be short. `label` tells it from others of its kind, and is copied. */
tr_addr tr_spawn(tr_ctx *ctx, const tr_behaviour *behaviour, void *state, tr_pool *pool, const char *label);
/* Moves an actor that was spawned without a pool, from its next message on. It does not hold the pool. */
void tr_bind(tr_addr actor, tr_pool *pool);

/* The one way that a message travels. Takes it, and only enqueues. */
void tr_send(tr_ctx *ctx, tr_addr to, void *message);

typedef uint64_t tr_timer; /* 0 is none */

/* Sends it once tr_now has reached `time_ns`. Until then the scheduler holds it. It needs
 * tr_loop_start. */
tr_timer tr_send_at(tr_ctx *ctx, tr_addr to, void *message, int64_t time_ns);
/* For the actor that set it. Frees the message, unless that is on its way already, and zeroes *timer. */
void tr_cancel_timer(tr_ctx *ctx, tr_timer *timer);
/* Nanoseconds on the scheduler's monotonic clock, which is virtual under a seed. */
int64_t tr_now(const tr_ctx *ctx);

/* The actor stops when it gets to this request, after its earlier mail. */
void tr_stop(tr_ctx *ctx, tr_addr actor);

/* The live actors of a behaviour, for the caller to free. */
tr_addr *tr_find_actors(const tr_ctx *ctx, const tr_behaviour *behaviour, int *count);

/* For handlers. */
tr_addr tr_self(const tr_ctx *ctx);
/* Where this actor is bound now, or NULL. */
tr_pool *tr_own_pool(const tr_ctx *ctx);
/* Takes ownership of the message being handled. */
void tr_keep(tr_ctx *ctx);
/* Call before anything long. It hands the actors that wait for this thread to others. */
void tr_share_work(tr_ctx *ctx);

tr_scheduler *tr_scheduler_of(const tr_ctx *ctx);
/* For parallel loops on at most `threads`; 0 is the default. */
tr_team tr_team_of(const tr_ctx *ctx, int threads);
/* A random number, or under a seed one that follows from it and from the actor. */
uint64_t tr_entropy(tr_ctx *ctx);
