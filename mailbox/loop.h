/* The libev loop: a pool of one thread, for timers and tcp sockets. Keep kernels off it.
 *
 * While that thread sleeps, a sender borrows the loop to handle a light message itself. A handler that then
 * starts a watcher must call tr_loop_wake. */
#pragma once

#include "base/status.h"
#include "mailbox/actor.h"

/* Before the first timer, and before tr_loop_pool. */
tr_status *tr_loop_start(tr_scheduler *scheduler);
/* The scheduler holds it. */
tr_pool *tr_loop_pool(tr_scheduler *scheduler);

/* For the handlers of actors in that pool. */
struct ev_loop *tr_loop_of(const tr_ctx *ctx);
void tr_loop_wake(struct ev_loop *events);
/* What a watcher's callback sends with. */
tr_ctx *tr_loop_ctx(struct ev_loop *events);
