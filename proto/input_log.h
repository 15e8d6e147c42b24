/* What a handler learns from outside the actors: files, the clock and seeds. A trace for replay notes each
 * answer. A replay recalls them in the same order, and leaves the world alone:
 *
 *     if (tr_is_replay()) return tr_recall_bytes(&answer);
 *     return tr_note_bytes(ask_the_world(&answer), answer);
 */
#pragma once

#include "base/tensor.h"
#include "base/text.h"

typedef struct tr_input_log tr_input_log;

/* It has one of the two. An answer is a serialized troupe.Answer. */
struct tr_input_log {
    void (*note)(tr_input_log *self, tr_bytes answer);
    bool (*recall)(tr_input_log *self, tr_bytes *answer); /* false if there is no more */
};

/* For the turn that this thread is running. NULL, unless it is traced for replay or is being replayed. */
extern _Thread_local tr_input_log *tr_turn_input_log;

static inline bool tr_is_replay(void) {
    return tr_turn_input_log && tr_turn_input_log->recall;
}

/* These return `outcome`, and do nothing more without an input log. A tensor may be NULL. */
tr_status *tr_note_bytes(tr_status *outcome, tr_bytes bytes);
tr_status *tr_note_tensors(tr_status *outcome, tr_tensor *const *tensors, int count);

/* These return the outcome that was noted. The first appends to `out`; the second replaces the tensors. */
tr_status *tr_recall_bytes(tr_text *out);
tr_status *tr_recall_tensors(tr_tensor **tensors, int count);
/* For an answer of at most `room` bytes. */
tr_status *tr_recall_into(void *to, size_t room, size_t *size);

/* For what yields nothing else. */
static inline tr_status *tr_note_outcome(tr_status *outcome) {
    return tr_note_tensors(outcome, NULL, 0);
}

static inline tr_status *tr_recall_outcome(void) {
    return tr_recall_tensors(NULL, 0);
}
