/* A replay's sessions and workers, which are made and driven as the journal's inputs say. All of them live in
 * one scheduler, on a network in memory. */
#pragma once

#include "base/table.h"
#include "cli/trace/trace.h"
#include "mailbox/actor.h"

/* A zeroed one with its `ctx` is ready. */
typedef struct {
    tr_ctx *ctx;
    TR_VEC(struct tr_cast_session *) sessions;
    tr_table workers;        /* those that listen, by address */
    TR_VEC(tr_addr) engaged; /* every worker that has been */
    const char *release; /* that made the trace: "" if it does not say, and NULL before the first session */
    tr_arena arena;
} tr_cast;

/* Performs a serialized troupe.Input of `process`. A failure says what cannot be replayed; that session then
 * ignores its requests, and the others go on. */
tr_status *tr_cast_perform(tr_cast *self, const tr_process *process, tr_bytes input);
/* The process has come to its end, and its sessions with it. */
void tr_cast_leave(tr_cast *self, const tr_process *process);
/* The worker at that address dies, and another takes its place. */
tr_status *tr_cast_restart(tr_cast *self, const char *address);
/* Ends everything, once the gate is open. */
void tr_cast_dismiss(tr_cast *self);
/* Once the scheduler is gone. */
void tr_cast_free(tr_cast *self);
