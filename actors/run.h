/* A caller's request for a step. It travels to the session, and comes back as "ran". */
#pragma once

#include "actors/env.h"
#include "actors/observation.h"

typedef enum {
    TR_WHOLE_RUN,
    TR_PARTIAL_RUN,
    TR_PACKING_RUN, /* only packs the weights that a whole run would use. Its fetches are empty */
} tr_run_kind;

/* With the endpoints after it, this is the key of a plan. */
typedef struct {
    int32_t feed_count, fetch_count, target_count;
    int16_t connection_count;
    uint8_t kind; /* a tr_run_kind */
    bool exact;   /* every node runs as it is written, so that it can be watched */
    tr_endpoint endpoints[];
} tr_run_key;

typedef struct tr_run {
    tr_msg header;
    tr_addr caller;
    tr_pool *pool;      /* where the step runs; held by the caller. NULL for the shared pool */
    int64_t timeout_ms; /* 0 for none */
    int64_t deadline_ns;
    const char *label; /* names the step in traces: "load", or a signature's key. NULL for none; borrowed */
    uint64_t partial;  /* the partial run that "set up" made, or that "continue" is for */

    bool caller_runs_all;   /* on the caller's thread alone, whatever pools the session has */
    int64_t collective_key; /* if not 0, the plan's must be the same */
    /* If set, nothing runs: the feeds' and fetches' types are written here, and the plan's collective key
     * above. */
    tr_dtype *types;
    /* Set by a caller that wants to know more of the step than its results. The session fills it in, and the
     * rest. For its cost model it may set this itself. */
    tr_observation *observation;
    const tr_plan *plan;               /* also set for a step whose plan has a writer */
    int64_t run_index, plan_run_index; /* how many steps the session, and the plan, have run before */
    tr_object *costs;                  /* the cost model, if this step has updated it */

    uint64_t cancellation; /* what a "cancel" knows it by, or 0 */
    bool wants_plan;       /* in the answer, if the step began */
    bool must_not_write;   /* refuse it if its plan has a writer */
    /* The model actor's, while a replica has the request. */
    struct {
        tr_addr caller;
        int replica, tries, crashes;
        bool is_retriable;
        int64_t waiting_since_ns;
    } dispatch;

    tr_run_key *key;
    uint64_t hash;
    tr_tensor **feeds;   /* borrowed until the answer */
    tr_tensor **fetches; /* owned */
    /* The session's, for "continue": where the feeds and fetches are among its plan's endpoints. */
    int *places;
    tr_status *status;
} tr_run;

/* "run" is a whole step. "set up" starts a partial run, whose feeds are not given; "continue" feeds and
 * fetches some of it. */
extern const tr_msg_type tr_run_type, tr_set_up_type, tr_continue_type, tr_ran_type;

/* The caller fills in the endpoints and the feeds. */
tr_run *tr_run_new(const tr_msg_type *type, int feed_count, int fetch_count, int target_count);
/* Room for `connection_count` pairs of endpoints more. */
tr_run *tr_run_with_key(const tr_msg_type *type, const tr_run_key *key);
void tr_run_answer(tr_ctx *ctx, tr_run *run);
/* The same with an outcome, which it takes. */
void tr_run_conclude(tr_ctx *ctx, tr_run *run, tr_status *status);

static inline tr_bytes tr_run_key_bytes(const tr_run_key *key) {
    const size_t count = (size_t)key->feed_count + (size_t)key->fetch_count + (size_t)key->target_count +
                         2 * (size_t)key->connection_count;
    return (tr_bytes){(const char *)key, sizeof *key + count * sizeof(tr_endpoint)};
}

tr_status *tr_closed_failure(void);
tr_status *tr_cancelled_failure(void);

/* "cancel" ends the steps whose requests have that `cancellation`. */
typedef struct {
    tr_msg header;
    uint64_t cancellation;
} tr_cancel;

extern const tr_msg_type tr_cancel_type;

tr_cancel *tr_cancel_new(uint64_t cancellation);
