/* The sequencer keeps a replay's gate. It knows each message that may race by its receipt, and holds it until
 * it is told that its turn has come. One that has no receipt was never taken up, and stays. */
#pragma once

#include "base/table.h"
#include "cli/trace/replay/script.h"
#include "mailbox/trace/journal.h"
#include "proto/input_log.h"

#include <sys/queue.h>

typedef struct tr_held {
    tr_addr to;
    tr_msg *message;
    const tr_receipt *receipt; /* or NULL */
    TAILQ_ENTRY(tr_held) link;
} tr_held;

typedef struct {
    tr_gate gate;
    tr_input_log input_log;
    TAILQ_HEAD(, tr_held) held; /* oldest first */
    bool is_open;

    /* Of receipts that are alike, in the order of the script; and of each sender's among them. */
    tr_table lines;
    tr_table actors; /* the replay's, by id */
    tr_arena arena;

    const tr_receipt *turn;
    int answers_given;
} tr_sequencer;

/* It must not move, and the script must outlast it. */
void tr_sequencer_init(tr_sequencer *self, tr_script *script);
void tr_sequencer_free(tr_sequencer *self);

/* For a receipt whose message is held. The message is then in its mailbox. */
void tr_sequencer_admit(tr_sequencer *self, tr_receipt *receipt, tr_ctx *ctx);
/* For one whose message has not come. If it does, it stays. */
void tr_sequencer_pass_over(tr_receipt *receipt);
/* Lets in all that is held and all that follows, with nothing to recall. */
void tr_sequencer_open(tr_sequencer *self, tr_ctx *ctx);
