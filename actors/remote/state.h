/* What the member's files share. */
#pragma once

#include "actors/device/device.h"
#include "actors/executor/executor.h"
#include "actors/functions/functions.h"
#include "actors/remote/member.h"
#include "actors/remote/rpc.h"

enum {
    TR_ENDED_STEPS = 256
};

/* A connection to another task's member. Two tasks that dial each other at once have two. */
typedef struct {
    uint64_t connection;
    int task;
    uint64_t latest_step; /* that we have started, or sent a transfer of, on it. A session's steps count up */
    bool owes_records;
    tr_table sent_functions;     /* by key */
    tr_table received_functions; /* by id */
} tr_peer;

typedef struct {
    tr_peer *peer;           /* the one that we write to, or NULL */
    bool was_lost;           /* so it is not waited for again */
    uint64_t spoilt_through; /* at home: steps up to this one may have lost a transfer to or from it */
} tr_contact;

typedef struct {
    const tr_env *env; /* NULL once it has left */
    const tr_cluster *cluster;
    int task;
    tr_addr link, worker; /* at home the link is its own, and there is no worker */
    tr_ctx *ctx;          /* the turn's */
    uint64_t last_id;     /* of parts, functions and calls */

    tr_table peers;       /* by connection */
    tr_contact *contacts; /* by task */
    tr_peer *keeper;      /* on a worker, the session ends with this one */
    bool dismissed, leaving;

    tr_table parts, steps;          /* those sent out at home, and those run here on a worker */
    uint64_t ended[TR_ENDED_STEPS]; /* recent steps of a worker's, each in the place that its id picks */
    tr_table calls_out;             /* by index */
    TR_VEC(struct tr_call_in *) calls_in;

    struct tr_collection *collection; /* at home, while workers owe their records */
    tr_trace_level traced_at;         /* on a worker: what the session has asked of the recorder */
    int64_t traced_since_ns;
} tr_member;

static inline bool tr_is_home(const tr_member *self) {
    return !self->worker.actor;
}

/* ---- peers.c ---- */

/* Dials the task if need be. */
tr_status *tr_reach(tr_member *self, int task, tr_peer **out);
tr_status *tr_admit(tr_member *self, uint64_t connection, const Troupe__Join *join);
void tr_fail_steps_of_task(tr_member *self, int task, const tr_status *why);
/* Fails all that needs its task. Takes `why`, which completes "the peer ...". */
void tr_drop_peer(tr_member *self, tr_peer *peer, tr_status *why);
/* Fails unless an RPC's device is one of the task's. */
tr_status *tr_check_device(const tr_member *self, const tr_rpc *rpc, int task);

static inline void tr_deliver(tr_member *self, const tr_peer *peer, tr_rpc *rpc) {
    tr_rpc_deliver(rpc, self->link, peer->connection, self->ctx);
}

static inline void tr_note_step(tr_peer *peer, uint64_t step) {
    if (step > peer->latest_step) peer->latest_step = step;
}

/* Each handles one kind of RPC. A failure is a breach of the protocol, and costs the connection. */
typedef tr_status *tr_rpc_fn(tr_member *self, tr_peer *from, tr_rpc *rpc);

/* ---- transfers.c ---- */

void tr_send_transfer(tr_member *self, tr_transfer *transfer);
tr_rpc_fn tr_take_transfer;
/* Makes a transfer from another process fail unless it suits the part. */
void tr_vet_transfer(const tr_part *part, tr_transfer *transfer);

/* ---- delegation.c: parts that run elsewhere ---- */

/* "relay": what a proxy was sent. With no message, a proxy has begun if `plan` is set, and else ended. */
typedef struct {
    tr_msg header;
    const tr_part *part;
    const tr_plan *plan;
    tr_msg *message;
} tr_relay;

extern const tr_msg_type tr_relay_type, tr_give_up_type;

void tr_on_relay(tr_member *self, tr_relay *relay);
void tr_on_give_up(tr_member *self, const tr_msg *alarm);
tr_rpc_fn tr_take_done, tr_take_fetched, tr_take_lost;
/* Takes the transfer. */
void tr_pass_to_home(tr_member *self, tr_transfer *transfer);
/* Steps up to `latest` that need the task, and have parts yet to start, will fail. */
void tr_spoil_steps(tr_member *self, int task, uint64_t latest);
void tr_fail_delegated(tr_member *self, int task, const tr_status *why);
void tr_free_delegated(tr_member *self);

/* ---- hosting.c: parts that run here ---- */

tr_rpc_fn tr_take_register, tr_take_release, tr_take_start, tr_take_feed, tr_take_abort;
void tr_on_hosted_done(tr_member *self, tr_start *done);
void tr_on_hosted_fetched(tr_member *self, tr_piece *piece);
/* Takes the transfer. */
void tr_pass_to_hosted(tr_member *self, tr_transfer *transfer);
/* Those that need a task, as all do the session's own. */
void tr_fail_hosted(tr_member *self, int task, const tr_status *why);
bool tr_hosts_a_step(const tr_member *self);
void tr_free_hosted(tr_member *self);

/* ---- tracing.c ---- */

/* "collect" returns to its sender with a copy of each connected worker's recorder. */
typedef struct tr_collection {
    tr_msg header;
    TR_VEC(tr_tensor *) copies;
} tr_collection;

extern const tr_msg_type tr_collect_type;

/* An open wait, which the caller frees. */
tr_wait_cell *tr_wait_for_task(tr_member *self, tr_wait_kind kind, uint64_t step, int task);
/* For a step that is about to fail for the loss of a task. Returns `why` with what the step waited for. */
tr_status *tr_note_loss(tr_member *self, uint64_t step, int task, const tr_status *why);
/* Takes the request. */
void tr_on_collect(tr_member *self, tr_collection *request);
tr_rpc_fn tr_take_records;
/* Answers the request if no peer owes its records any more. */
void tr_review_collection(tr_member *self);

/* ---- calls.c: functions, both ways ---- */

/* Takes a "run function" or an "instantiate". */
void tr_send_call(tr_member *self, tr_request *request);
void tr_withdraw_calls(tr_member *self, const tr_msg *withdrawal);
tr_rpc_fn tr_take_define, tr_take_call, tr_take_cancel, tr_take_return;
void tr_on_call_done(tr_member *self, tr_request *done);
/* Ends the calls on a connection, and forgets its functions. */
void tr_fail_calls(tr_member *self, tr_peer *peer, const tr_status *why);
