/* Pools: where an actor may run. Any thread may call these. */
#pragma once

#include "base/status.h"
#include "mailbox/actor.h"

/* The scheduler's own: a thread for each core, and one for work that blocks on files. */
tr_pool *tr_shared_pool(const tr_scheduler *scheduler);
tr_pool *tr_file_pool(const tr_scheduler *scheduler);

/* Up to `threads` threads, which take `name`. */
tr_pool *tr_pool_new(tr_scheduler *scheduler, const char *name, int threads);

/* The same, shared by all who give that name. They must agree on the threads. */
tr_status *tr_pool_named(tr_scheduler *scheduler, const char *name, int threads, tr_pool **out);

/* A program's own way to run work: it must call work(argument) once, on any thread. */
typedef void tr_runner_fn(void *context, void (*work)(void *), void *argument);
tr_pool *tr_pool_of_runner(tr_scheduler *scheduler, tr_runner_fn *runner, void *context);

/* Both accept NULL. The last release never waits: the threads end by themselves. */
tr_pool *tr_pool_retain(tr_pool *pool);
void tr_pool_release(tr_pool *pool);
