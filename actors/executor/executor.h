/* The executor actor. It runs one part of a plan, a step at a time, and is kept from step to step. */
#pragma once

#include "actors/run.h"
#include "mailbox/trace/format.h"

/* It holds the plan and the environment. Bind it to a pool before each start. */
tr_addr tr_executor_spawn(tr_ctx *ctx, const tr_env *env, const tr_plan *plan, const tr_part *part);

/* "start" returns to its sender as "done", once nothing of the step is left anywhere. */
typedef struct {
    tr_msg header;
    const tr_part *part;
    void *token;                  /* the sender's own */
    int depth;                    /* of calls, if this is one */
    bool partial;                 /* arguments come as "feed", and results leave as "fetched" */
    bool gets_transfers_directly; /* so the step is not open on its device */
    /* For a plan of one part: the executor completes this request itself, and answers its caller. */
    tr_run *run;
    const int *fetch_order;      /* for each of the plan's fetches, its place in the request */
    tr_observation *observation; /* owned; NULL unless the step is observed */
    tr_wait_cell *wait;          /* for its task, while it runs on a worker */
    tr_status *status;
    int result_count;
    tr_tensor **results;    /* owned */
    tr_tensor *arguments[]; /* borrowed until "done" */
} tr_start;

extern const tr_msg_type tr_start_type, tr_done_type;

tr_start *tr_start_new(uint64_t step, const tr_part *part);
/* Moves the results to their places in a request. */
void tr_start_give_results(tr_start *done, tr_run *run);

/* Answers a start whose results are in place. Takes `failure`. */
void tr_start_finish(tr_ctx *ctx, tr_start *start, tr_status *failure);

/* "feed" and "fetched": an argument or a result of a partial run. */
typedef struct {
    tr_msg header;
    int index; /* "feed": of the part's arguments; "fetched": of the plan's fetches */
    tr_tensor *tensor;
} tr_piece;

extern const tr_msg_type tr_feed_type, tr_fetched_type;

typedef struct {
    tr_msg header;
    tr_status *why;
} tr_abort;

extern const tr_msg_type tr_abort_type;

/* Ends a step with a copy of `why`, unless it has ended already. */
void tr_executor_abort(tr_ctx *ctx, tr_addr executor, uint64_t step, const tr_status *why);
