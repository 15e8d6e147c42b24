/* What the session's files share. */
#pragma once

#include "actors/executor/pool.h"
#include "actors/request.h"
#include "actors/session/session.h"
#include "base/block.h"

typedef struct tr_step tr_step;

/* A step that serves one pool alone, so that its executors' memory stays in that thread's cache. */
typedef struct {
    const tr_pool *pool;
    tr_step *step;
} tr_regular;

/* A plan's steps, which are kept for the next. */
typedef struct {
    TR_VEC(tr_regular) regulars; /* live or idle */
    TR_VEC(tr_step *)
    spares; /* for a pool whose regular is live. Only the idle ones, which have no executors */
    tr_executor_pool *executors; /* by part */
    int live_spares;
} tr_step_stock;

/* A plan, for its feeds, fetches and targets in any order. */
typedef struct {
    /* Each step changes these two, often on another core than the last. */
    _Alignas(TR_BLOCK_ALIGNMENT) uint64_t last_used;
    int64_t steps_run;

    _Alignas(TR_BLOCK_ALIGNMENT) tr_run_key *key; /* sorted */
    const tr_plan *plan;                          /* NULL while it is being compiled */
    tr_step_stock stock;
    TR_VEC(tr_run *) parked;
} tr_cached_plan;

/* One order of them. */
typedef struct {
    tr_run_key *key;
    tr_cached_plan *cached;
    int *feed_order, *fetch_order; /* for each of the plan's, its place in the request */
} tr_name_order;

typedef struct {
    bool *used;         /* by the plan's endpoints: it has been fed, or asked for */
    tr_tensor **values; /* by the plan's fetches: made, and not yet taken */
    int names_left;
    int first_unfed;
    tr_name *feed_names; /* in traces */
    tr_wait_cell *wait;  /* for the first feed that is missing */
    bool abandoned;
    TR_VEC(tr_run *) waiting;
} tr_partial;

/* A live step; or, between steps, what is kept for the next. */
struct tr_step {
    tr_cached_plan *cached;
    uint64_t id;              /* 0 while it is idle */
    tr_run *run;              /* to be answered by the session; NULL if a lone executor will */
    tr_partial *partial;      /* NULL for a whole step. It is kept from step to step too */
    int running;              /* executors */
    bool measured;            /* for the cost model */
    TR_VEC(tr_tensor *) held; /* kept tensors that are fed by their handles */
    tr_status *status;
    int64_t deadline_ns, timeout_ms; /* 0 for none */
    uint64_t cancellation;
    int place; /* among the session's */
    bool is_regular;
    tr_wait_cell *wait;
    tr_addr executors[];
};

typedef struct {
    /* Each step changes this. The end of a regular one changes nothing here. */
    _Alignas(TR_BLOCK_ALIGNMENT) uint64_t last_step;

    _Alignas(TR_BLOCK_ALIGNMENT) const tr_env *env;
    tr_session_config config;

    tr_table name_orders, plans; /* by key */
    int compiling;
    TR_VEC(tr_step *) steps; /* live or idle */
    tr_table partials;       /* their steps, by id */
    uint64_t first_step;
    tr_table callables;
    uint64_t last_callable;
    tr_costs *costs;
    int64_t alarm_ns; /* when the next "alarm" is due, or 0 */
    tr_timer alarm;
    tr_resources resources; /* for effects at TR_ON_SESSION */
    bool is_journaled;
    bool closed;
    tr_msg *ending;   /* the "end" that waits for the last step */
    int steps_to_end; /* counted only from then on */
} tr_session;

/* plans.c */
/* NULL if the plan has to be compiled first: the request is then kept, and submitted again. */
const tr_name_order *tr_find_name_order(tr_session *self, tr_run *run, tr_ctx *ctx);
void tr_on_compiled(tr_session *self, tr_compile *answer, tr_ctx *ctx);
/* Answers each request that waits for its plan, if `verdict` gives a failure for it. */
void tr_refuse_parked(tr_session *self, tr_status *(*verdict)(const tr_run *run, void *context),
                      void *context, tr_ctx *ctx);
void tr_drop_plans(tr_session *self, tr_ctx *ctx);
/* The order of a plan's key. */
int tr_compare_endpoints(const void *a, const void *b);

/* session.c. Takes a "run" or a "set up". */
void tr_submit(tr_session *self, tr_run *run, tr_ctx *ctx);

/* requests.c */
void tr_on_request(tr_session *self, tr_session_request *request, tr_ctx *ctx);
void tr_drop_callables(tr_session *self);

/* stock.c */
/* An idle step, which is made if need be. */
tr_step *tr_take_step(tr_session *self, tr_cached_plan *cached, const tr_pool *pool, tr_ctx *ctx);
void tr_put_step_back(tr_session *self, tr_step *step, tr_ctx *ctx);
bool tr_has_live_steps(const tr_cached_plan *cached);
/* None may be live. */
void tr_free_steps(tr_session *self, tr_cached_plan *cached, tr_ctx *ctx);

/* steps.c */
void tr_start_step(tr_session *self, const tr_name_order *name_order, tr_run *run, tr_ctx *ctx);
void tr_bind_step(tr_step *step, const tr_run *run, tr_ctx *ctx);
/* Has an "alarm" come by then; 0 asks for none. */
void tr_set_alarm(tr_session *self, int64_t time_ns, tr_ctx *ctx);
void tr_set_deadline(tr_session *self, tr_step *step, const tr_run *run, tr_ctx *ctx);
/* Takes `why`. */
void tr_abort_step(tr_step *step, tr_status *why, tr_ctx *ctx);
void tr_on_done(tr_session *self, tr_start *done, tr_ctx *ctx);
void tr_on_alarm(tr_session *self, const void *alarm, tr_ctx *ctx);
/* For a step none of whose executors is running. */
void tr_retire_step(tr_session *self, tr_step *step, tr_ctx *ctx);

extern const tr_msg_type tr_alarm_type;

/* partial.c */
tr_partial *tr_partial_new(const tr_plan *plan, tr_ctx *ctx);
/* Accepts NULL. */
void tr_partial_free(tr_partial *partial, tr_ctx *ctx);
void tr_open_partial(tr_session *self, tr_step *step);
void tr_show_missing_feed(tr_step *step, tr_ctx *ctx);
void tr_continue_partial(tr_session *self, tr_run *run, tr_ctx *ctx);
void tr_on_fetched(tr_session *self, tr_piece *piece, tr_ctx *ctx);
/* Answers the requests that can be, and retires the step if nothing more can come of it. */
void tr_review_partial(tr_session *self, tr_step *step, tr_ctx *ctx);
void tr_abandon_partial(tr_session *self, tr_step *step, tr_status *why, tr_ctx *ctx);
