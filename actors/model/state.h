/* What the model actor's files share. */
#pragma once

#include "actors/model/model.h"
#include "actors/remote/supervision.h"
#include "mailbox/trace/models.h"

/* A replica gets to READY through these in order. A failure leads back to RESTING. */
typedef enum {
    TR_RESTING,   /* until its steps have come back, and its back-off has passed */
    TR_LAUNCHING, /* its lost workers */
    TR_CALLING,   /* the roll */
    TR_RESETTING, /* what the other workers still hold */
    TR_SETTING_UP,
    TR_CHECKING, /* that the files were the same */
    TR_READY,
    TR_SPOILT, /* for good: state that steps wrote has been lost */
} tr_replica_stage;

typedef struct {
    const tr_env *env;
    tr_replica_stage stage;
    int setup_step;
    int steps;          /* of callers, that it has now */
    uint64_t last_step; /* the model's count when it was last given one */
    uint64_t last_partial;
    char *writer; /* the node of a step that has written state, or NULL */

    bool *lost;          /* by task: it has to be replaced */
    tr_status *why;      /* it is not ready; NULL before its first failure, and while it is */
    tr_status *upset_by; /* the loss of a task during this try */
    bool has_crashed;    /* a worker hung up, for which a step may be to blame */
    bool is_hopeless;    /* the last try failed though its workers were there */
    bool has_tried;
    int failures; /* in a row, for the back-off */
    int64_t ready_since_ns;
    tr_timer back_off;
} tr_replica;

typedef struct {
    tr_ctx *ctx; /* the turn's */
    tr_model_listener listener;
    tr_local_workers *workers;
    const tr_setup *setup;
    tr_replica *replicas;
    int replica_count;
    int64_t restarts;
    tr_model_cell *shown; /* NULL before "load" */
    uint64_t step_count;
    TR_VEC(tr_run *) waiting; /* for a replica to be ready, oldest first */
    tr_timer alarm;           /* for the first of those to give up */
    tr_model_load *loading;
    bool closed;
    tr_msg *ending;
    int sessions_to_end; /* answers to "close" and "end" that are still due */
} tr_model;

/* replica.c */
extern const tr_msg_type tr_back_off_over_type, tr_chore_done_type;

void tr_replica_begin(tr_model *self, tr_replica *replica);
/* After anything that may let a resting replica try again. */
void tr_replica_review(tr_model *self, tr_replica *replica);
void tr_replica_lose_task(tr_model *self, const tr_task_lost *notice);
/* Takes up the answer to what a replica that is getting ready has asked for. */
void tr_replica_take_answer(tr_model *self, tr_msg *answer);
void tr_replica_free(tr_model *self, tr_replica *replica);

/* dispatch.c. The first three take the request. */
void tr_dispatch(tr_model *self, tr_run *run);
void tr_dispatch_continue(tr_model *self, tr_run *run);
void tr_dispatch_answer(tr_model *self, tr_run *run);
/* Starts the waiting steps that can be, and fails those that can wait no longer or have that cancellation. */
void tr_review_waiting(tr_model *self, uint64_t cancellation);
tr_model_state tr_state_of(const tr_model *self);
/* UNAVAILABLE, with the cause. */
tr_status *tr_not_ready(const tr_model *self);

extern const tr_msg_type tr_wait_over_type;
