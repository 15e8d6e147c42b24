/* Schedulers run actors. The threaded one borrows its callers' threads and has pools of its own, which
 * start when first needed. The seeded one runs everything on its callers, a message at a time, in an
 * order that follows from the seed, under a virtual clock. */
#pragma once

#include "mailbox/actor.h"

tr_scheduler *tr_scheduler_new(void);
tr_scheduler *tr_scheduler_new_seeded(uint64_t seed);
/* The one that the process shares: seeded if TROUPE_SEED is set. The caller releases it. */
tr_scheduler *tr_scheduler_of_process(void);
/* Makes it that one, until its last release. */
void tr_scheduler_share(tr_scheduler *scheduler);
tr_scheduler *tr_scheduler_retain(tr_scheduler *scheduler);
/* The last release waits for every actor to stop, then for every thread. */
void tr_scheduler_release(tr_scheduler *scheduler);

/* True in the child of a fork, if it was busy or had sockets or timers then. It must be left alone. */
bool tr_scheduler_is_lost(const tr_scheduler *scheduler);
bool tr_scheduler_is_seeded(const tr_scheduler *scheduler);
/* 1, 2, 3 and so on, from any thread. */
uint64_t tr_scheduler_next_number(tr_scheduler *scheduler);
/* The cores that this process may use, by its affinity and its CPU quota. */
int tr_core_count(void);
/* For a session that asks for no number: TF_NUM_INTRAOP_THREADS, else every core; and TF_NUM_INTEROP_THREADS,
 * else 0. */
int tr_default_intra_op_threads(void);
int tr_default_inter_op_threads(void);

/* ---- Callers: threads of the program ----
 *
 * Between these two the thread acts as an actor of its own: tr_self is where it gets answers. */
tr_ctx *tr_enter(tr_scheduler *scheduler);
void tr_leave(tr_ctx *ctx);

/* Returns the caller's next message, which it must free. Meanwhile the thread runs the actors that have no
 * pool and those bound to tr_caller_pool, and nobody else's. */
void *tr_await(tr_ctx *ctx);
/* The same, but calls the program's `poll` between turns, about every 50 ms. */
void *tr_await_polling(tr_ctx *ctx, void (*poll)(void *context), void *context);
/* Waits a moment while another thread runs the actor, so that its next turn is this thread's. Having that
 * thread do the turn would move the message, and all that comes of it, between their cores and back. */
void tr_await_idle(tr_addr actor);
/* This thread as a pool. Its actors go to the shared pool once it has left, or earlier if it has other long
 * work and is not `exclusive`. */
tr_pool *tr_caller_pool(tr_ctx *ctx, bool exclusive);

/* Sends from anywhere, such as a destructor, without running anything. */
void tr_post(tr_scheduler *scheduler, tr_addr to, void *message);
void tr_post_stop(tr_scheduler *scheduler, tr_addr actor);

/* Seeded only. Delivers until no actor has mail, without moving on to the next timer. */
void tr_settle(tr_ctx *ctx);
/* A message that has reached the caller, or NULL. */
void *tr_take(tr_ctx *ctx);
