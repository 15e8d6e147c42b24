/* Open waits: what each step is held up by, kept where a reader outside the process can see it. An actor
 * takes a cell once, and then opens and closes it with a few stores. */
#pragma once

#include "mailbox/trace/recorder.h"

/* A closed one, of the actor whose turn it is. */
tr_wait_cell *tr_wait_new(tr_ctx *ctx, tr_wait_kind kind, tr_name node, tr_name other);
/* Accepts NULL. */
void tr_wait_free(tr_ctx *ctx, tr_wait_cell *cell);

/* Notes the time and the cause too. */
void tr_wait_begin(tr_ctx *ctx, tr_wait_cell *cell, uint64_t step);
/* For TR_WAIT_QUEUE and TR_WAIT_LOST. A long text is cut. */
void tr_wait_say(tr_ctx *ctx, tr_wait_cell *cell, const char *text);

static inline void tr_wait_open(tr_wait_cell *cell, uint64_t step) {
    __atomic_store_n(&cell->step, step, __ATOMIC_RELEASE);
}

/* Accepts NULL. */
static inline void tr_wait_close(tr_wait_cell *cell) {
    if (cell) tr_wait_open(cell, 0);
}

static inline void tr_wait_change(tr_wait_cell *cell, tr_name node, tr_name other, int64_t count) {
    __atomic_store_n(&cell->node, node, __ATOMIC_RELAXED);
    __atomic_store_n(&cell->other, other, __ATOMIC_RELAXED);
    __atomic_store_n(&cell->count, count, __ATOMIC_RELAXED);
}

/* For a step that is about to be failed from outside. Adds what it waits for in this process to the status,
 * which it returns, and keeps those waits in the trace. `task` is NULL in the process of the step's session.
 */
tr_status *tr_explain_waits(tr_ctx *ctx, uint64_t step, const char *task, tr_status *status);
/* Appends what a worker has added in that way to its copy of a failure. */
void tr_adopt_explanation(tr_status *ours, const tr_status *theirs);

/* Completes "the step waits ...". `node` may go on after a NUL. */
void tr_wait_phrase(const tr_wait_cell *cell, tr_bytes node, tr_bytes other, const char *said, tr_text *out);
