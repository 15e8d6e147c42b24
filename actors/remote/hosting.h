/* A tenant's state, and the parts that it runs. */
#pragma once

#include "actors/remote/state.h"

enum {
    TR_ENDED_STEPS = 256
};

typedef struct {
    tr_member member;
    tr_addr worker;
    tr_peer *keeper; /* the session ends here with this connection */
    bool dismissed;
    int64_t traced_since_ns;

    tr_table parts, steps;
    uint64_t ended[TR_ENDED_STEPS]; /* recent steps, each in the place that its id picks */
    uint64_t latest_ended;
} tr_tenant;

tr_rpc_fn tr_take_register, tr_take_release, tr_take_start, tr_take_feed, tr_take_abort;
void tr_on_hosted_done(tr_tenant *self, tr_start *done);
void tr_on_hosted_fetched(tr_tenant *self, tr_piece *piece);
void tr_pass_to_hosted(tr_member *member, tr_transfer *transfer);
/* Those that need a task, as all do the session's own. */
void tr_fail_hosted(tr_member *member, int task, const tr_status *why);
bool tr_hosts_a_step(const tr_tenant *self);
void tr_free_hosted(tr_tenant *self);
