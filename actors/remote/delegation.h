/* The master's state, and its parts that run on workers. */
#pragma once

#include "actors/remote/state.h"

typedef struct {
    tr_member member;
    tr_table parts, steps;
    uint64_t *spoilt_through; /* by task: steps up to this one may have lost a transfer to or from it */
    struct tr_collection *collection; /* while workers owe their records */
    TR_VEC(tr_msg *) roll_calls;
} tr_master;

/* "relay": what a proxy was sent. With no message, a proxy has begun if `plan` is set, and else ended. */
typedef struct {
    tr_msg header;
    const tr_part *part;
    const tr_plan *plan;
    tr_msg *message;
} tr_relay;

extern const tr_msg_type tr_relay_type, tr_give_up_type;

void tr_on_relay(tr_master *self, tr_relay *relay);
void tr_on_give_up(tr_master *self, const tr_msg *alarm);
tr_rpc_fn tr_take_done, tr_take_fetched, tr_take_lost, tr_take_parked;
void tr_pass_to_home(tr_member *member, tr_transfer *transfer);
/* Steps up to `latest` that need the task, and have parts yet to start, will fail. */
void tr_spoil_steps(tr_master *self, int task, uint64_t latest);
void tr_fail_delegated(tr_member *member, int task, const tr_status *why);
void tr_free_delegated(tr_master *self);
