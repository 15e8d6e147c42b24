/* Resources on which calls wait until they can go on, such as accumulators, staging areas and mutexes. All of
 * this runs on the resource's device. */
#pragma once

#include "graph/ops/op.h"
#include "graph/ops/resource.h"

#include <sys/queue.h>

/* Begins the resource's struct. A zeroed one has nobody waiting. */
typedef struct {
    tr_object object;
    TAILQ_HEAD(, tr_waiter) waiters; /* in order of arrival */
} tr_line;

/* What a call has come for. */
typedef struct {
    /* Optional. Whether it can be done now. It changes nothing. */
    bool (*is_ready)(const void *resource, const tr_call *call);
    /* Does it. It may go on at another site. */
    tr_status *(*perform)(void *resource, tr_call *call);
    const char *awaited; /* completes "the node waits for ..." */
    bool keeps_order;    /* it never passes an earlier call with the same errand */
} tr_errand;

/* Performs the errand, or parks the call until it is ready. It takes up the call's `carry`. */
tr_status *tr_line_join(tr_line *line, tr_call *call, const tr_errand *errand);
/* Performs the errands that have become ready. tr_line_join does so by itself. */
void tr_line_serve(tr_line *line);
/* The same for the line that a parked call is in, if it is in one. */
void tr_line_serve_with(const tr_call *parked);
/* For the resource's `clear`: fails the calls that wait. */
void tr_line_close(tr_line *line);
