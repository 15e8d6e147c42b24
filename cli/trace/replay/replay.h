/* Runs a trace of level `values` again, in one thread. */
#pragma once

#include "cli/trace/findings.h"
#include "mailbox/message.h"

typedef struct {
    int64_t step; /* whose outputs are compared, or 0 for all */
    int stop_at;  /* an event, or TR_NONE */
} tr_replay_options;

/* Finds the first output that differs or, with `stop_at`, the state of the actors there. What cannot be
 * replayed is added to the trace's gaps. *compared is the count of outputs. */
tr_status *tr_replay(tr_trace *trace, tr_replay_options options, tr_findings *out, int *compared);

/* For a debugger to break at. The next message to be handled is the one to stop at. */
void tr_replay_stop(tr_addr to, const tr_msg *message);
