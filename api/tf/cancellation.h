/* A troupe_cancellation knows where its live steps were sent, so that it can send "cancel" after them. */
#pragma once

#include "actors/run.h"
#include "troupe.h"

#include <sys/queue.h>

/* One live step's. It must not move. A zeroed one is of a step that has no cancellation. */
typedef struct tr_subscription {
    troupe_cancellation *cancellation;
    tr_scheduler *scheduler;
    tr_addr actor;
    LIST_ENTRY(tr_subscription) link;
} tr_subscription;

/* Sends the request to `actor`, or answers it as cancelled if it is too late. `cancellation` may be NULL. */
void tr_send_cancellable(tr_ctx *ctx, tr_addr actor, tr_run *run, troupe_cancellation *cancellation,
                         tr_subscription *out);
/* Waits for the answer, and meanwhile calls the poll of the cancellation, which may be NULL. */
void *tr_await_cancellable(tr_ctx *ctx, const troupe_cancellation *self);
/* Once the step has been answered. */
void tr_unsubscribe(tr_subscription *self);
