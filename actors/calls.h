/* What function runtimes are asked. They also take "withdraw". */
#pragma once

#include "actors/request.h"

/* A function on a device. All is borrowed from the asker until the answer. */
typedef struct {
    const tr_env *env;
    const tr_graph *library;
    const tr_callee *callee;
    int device; /* in the environment's set */
} tr_function_ref;

/* "instantiate", answered by "instantiated". Equal functions of a session get the same counted handle. */
typedef struct {
    tr_request request;
    tr_function_ref function;
    bool pins; /* it stays until its session is forgotten, even with no handle out */
    uint64_t handle;
    const tr_plan *plan; /* owned by the answer; callers on the device run its body themselves */
} tr_instantiate;

extern const tr_msg_type tr_instantiate_type, tr_instantiated_type;

/* The two messages that follow are these. */
typedef struct {
    tr_msg header;
    uint64_t id; /* a handle, or a session */
} tr_function_notice;

extern const tr_msg_type tr_release_function_type, tr_forget_session_type;

/* Gives back one count of a handle. */
void tr_release_function(tr_ctx *ctx, tr_addr functions, uint64_t handle);
/* Drops all that a session has instantiated. Runs in progress go on. */
void tr_forget_session(tr_ctx *ctx, tr_addr functions, uint64_t session);

/* "run function", answered by "function done". */
typedef struct {
    tr_request request;
    tr_function_ref function;
    tr_pool *pool;             /* where it runs, held by the asker; NULL for the shared pool */
    const tr_node *batched_by; /* a BatchFunction, whose attributes say how; or NULL */
    int depth;
    int argument_count, result_count;
    tr_tensor **results;    /* owned */
    tr_tensor *arguments[]; /* owned */
} tr_function_run;

extern const tr_msg_type tr_run_function_type, tr_function_done_type;

tr_function_run *tr_function_run_new(uint64_t step, int argument_count);
/* Fails unless a function's plan may be started on these arguments, so many calls deep. */
tr_status *tr_check_function_run(const tr_plan *plan, int depth, tr_tensor *const *arguments, int count);

/* What a router passes on in place of "withdraw", as the sender is no longer the asker. */
typedef struct {
    tr_msg header;
    tr_msg withdrawal;
    bool is_past_batchers; /* they have seen it */
} tr_cancel_functions;

extern const tr_msg_type tr_cancel_functions_type;
