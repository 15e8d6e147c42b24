/* What the master and the tenant have in common. */
#pragma once

#include "actors/device/device.h"
#include "actors/device/group_messages.h"
#include "actors/executor/executor.h"
#include "actors/functions/functions.h"
#include "actors/remote/member.h"
#include "actors/remote/rpc.h"

/* A connection to another task's member. Two tasks that dial each other at once have two. */
typedef struct {
    uint64_t connection;
    int task;
    uint64_t latest_step; /* that we have started, or sent a transfer of, on it. A session's steps count up */
    int roll_calls;       /* that it has yet to answer */
    bool was_silent;      /* if that is why it is being dropped */
    tr_table sent_functions;     /* by key */
    tr_table received_functions; /* by id */
    tr_table seats;              /* of the collectives that use it */
} tr_peer;

typedef struct {
    tr_peer *peer; /* the one that we write to, or NULL */
    bool was_lost; /* so it is not waited for again */
} tr_contact;

typedef struct tr_member tr_member;

/* Each handles one kind of RPC. A failure is a breach of the protocol, and costs the connection. */
typedef tr_status *tr_rpc_fn(tr_member *self, tr_peer *from, tr_rpc *rpc);

/* Where the two differ. */
typedef struct {
    const tr_behaviour *behaviour;
    /* For the kinds that only this side takes; else NULL. */
    tr_rpc_fn *(*reader_of)(Troupe__Envelope__Kind kind);
    /* Optional. Takes a new connection. */
    tr_status *(*admit)(tr_member *self, uint64_t connection, const Troupe__Join *join);
    /* Takes one that has come from another process. */
    void (*pass_transfer)(tr_member *self, tr_transfer *transfer);
    /* Transfers may have gone with the connection. Then comes `fail_steps`, for those that need its task. */
    void (*note_loss)(tr_member *self, const tr_peer *lost, const tr_status *why);
    void (*fail_steps)(tr_member *self, int task, const tr_status *why);
    /* After whatever may have ended a step, a call or a connection. */
    void (*review)(tr_member *self);
} tr_member_side;

/* Begins the state of both. */
struct tr_member {
    const tr_member_side *side;
    const tr_env *env; /* NULL once it has left */
    const tr_cluster *cluster;
    int task;
    tr_addr link;
    tr_ctx *ctx;                /* the turn's */
    uint64_t last_id;           /* of parts, functions and calls */
    tr_trace_level trace_level; /* that the session wants its workers to record at */
    bool leaving;

    tr_table peers;       /* by connection */
    tr_contact *contacts; /* by task */
    tr_table calls_out;   /* by index */
    TR_VEC(struct tr_call_in *) calls_in;
};

static inline int tr_home_task(const tr_member *self) {
    return self->cluster->task_count - 1;
}

/* ---- member.c ---- */

/* Spawns the actor, whose state `self` begins, and makes the environment's host that task of the cluster. */
tr_addr tr_member_spawn(tr_ctx *ctx, tr_env *env, tr_member *self, const tr_host *shared);
/* Returns the state. */
void *tr_member_begin_turn(void *state, tr_ctx *ctx);
/* The handler of all the messages that both take. */
void tr_member_handle(void *state, void *message, tr_ctx *ctx);
/* Takes no more work, and drops every connection. */
void tr_member_hang_up(tr_member *self);
void tr_member_release_env(tr_member *self);
void tr_member_free(tr_member *self);

/* ---- peers.c ---- */

tr_peer *tr_add_peer(tr_member *self, uint64_t connection, int task);
/* Dials the task if need be. */
tr_status *tr_reach(tr_member *self, int task, tr_peer **out);
/* Fails all that needs its task. Takes `why`, which completes "the peer ...". */
void tr_drop_peer(tr_member *self, tr_peer *peer, tr_status *why);
/* Takes the tensors of a step that has failed out of the queues of all connections. */
void tr_drop_unsent(tr_member *self, uint64_t step);
/* Fails unless an RPC's device is one of the task's. */
tr_status *tr_check_device(const tr_member *self, const tr_rpc *rpc, int task);

static inline void tr_deliver(tr_member *self, const tr_peer *peer, tr_rpc *rpc) {
    tr_rpc_deliver(rpc, self->link, peer->connection, self->ctx);
}

static inline void tr_note_step(tr_peer *peer, uint64_t step) {
    if (step > peer->latest_step) peer->latest_step = step;
}

/* ---- transfers.c ---- */

void tr_send_transfer(tr_member *self, tr_transfer *transfer);
tr_rpc_fn tr_take_transfer;
/* Makes a transfer from another process fail unless it suits the part. */
void tr_vet_transfer(const tr_part *part, tr_transfer *transfer);

/* ---- seats.c ---- */

void tr_send_group_msg(tr_member *self, const tr_group_msg *message);
void tr_send_chunk(tr_member *self, tr_transfer *transfer);
tr_rpc_fn tr_take_group_msg, tr_take_chunk;
void tr_unseat(tr_member *self, uint64_t seat);
void tr_fail_seats(tr_member *self, tr_peer *peer, const tr_status *why);

/* ---- tracing.c ---- */

/* An open wait, which the caller frees. */
tr_wait_cell *tr_wait_for_task(tr_member *self, tr_wait_kind kind, uint64_t step, int task);
/* For a step that is about to fail for the loss of a task. Returns `why` with what the step waited for. */
tr_status *tr_explain_loss(tr_member *self, uint64_t step, int task, const tr_status *why);

/* ---- calls.c: functions, both ways ---- */

/* Takes a "run function" or an "instantiate". */
void tr_send_call(tr_member *self, tr_request *request);
void tr_withdraw_calls(tr_member *self, const tr_msg *withdrawal);
tr_rpc_fn tr_take_define, tr_take_call, tr_take_cancel, tr_take_return;
void tr_on_call_done(tr_member *self, tr_request *done);
/* Ends the calls on a connection, and forgets its functions. */
void tr_fail_calls(tr_member *self, tr_peer *peer, const tr_status *why);
