/* The journal: what a trace of level `values` holds beside its records, so that it can be run again. That is
 * the order in which actors took up the messages that may race, and all that came from outside. */
#pragma once

#include "mailbox/trace/recorder.h"

bool tr_keeps_journal(const tr_ctx *ctx);
/* Adds a serialized troupe.Input. Only while the journal is kept. */
void tr_journal_input(tr_ctx *ctx, tr_bytes input);
/* The same for all of a recorder's life, and unlike any other's. */
uint64_t tr_recorder_origin(const tr_ctx *ctx);

/* ---- Replay ---- */

/* Holds back the messages that a journal orders, so that they can be let in as they were taken up. */
typedef struct tr_gate tr_gate;

struct tr_gate {
    /* As one is sent. True if the gate takes it. `key` is as in its receipt. It is empty for a request to
     * stop, which must not pass the mail that is held. */
    bool (*holds)(tr_gate *self, tr_addr to, tr_msg *message, tr_bytes key);
    struct tr_input_log *input_log; /* for the turns of those messages */
};

/* A seeded scheduler whose recorder keeps every record of level `values`, in memory. Its clock stands still.
 */
tr_scheduler *tr_scheduler_new_gated(tr_gate *gate);
/* Takes a message that the gate has held, and puts it in its mailbox. */
void tr_let_in(tr_ctx *ctx, tr_addr to, tr_msg *message);
