/* What a session in a cluster tells the actor that supervises its workers. */
#pragma once

#include "base/status.h"
#include "mailbox/message.h"

/* "task lost" goes to the cluster's `supervisor` before any step fails for the loss. */
typedef struct {
    tr_msg header;
    uint64_t session; /* as in its pass options */
    int task;
    bool was_silent; /* rather than hanging up, as a process that dies does */
    tr_status *why;
} tr_task_lost;

extern const tr_msg_type tr_task_lost_type;

/* "roll call", to the session's master, dials every task. It returns to its sender as "roll called" once each
 * has answered or has been lost. */
typedef struct {
    tr_msg header;
    void *token; /* the sender's own. Without one it does not return */
} tr_roll_call;

extern const tr_msg_type tr_roll_call_type, tr_roll_called_type;
