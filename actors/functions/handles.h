/* The process-wide handles of a program's function runtime. This actor maps each to its device and local
 * handle, and sends the program's calls on through the router. */
#pragma once

#include "actors/functions/functions.h"

/* It holds the environment and the library. */
tr_addr tr_handles_spawn(tr_ctx *ctx, const tr_env *env, const tr_graph *library);

enum {
    TR_NO_DEVICE = -1
};

/* Each of the three returns to its asker as "handle". */
typedef struct {
    tr_request request;
    tr_arena arena;   /* for the callee */
    tr_callee callee; /* of "open handle" */
    int device;
    uint64_t handle, local;
} tr_handle_request;

extern const tr_msg_type tr_open_handle_type, tr_find_handle_type, tr_release_handle_type, tr_handle_type;

/* "call": runs a handle's function. `run` has its arguments, pool and asker, and returns there as "function
 * done". */
typedef struct {
    tr_msg header;
    uint64_t handle;
    tr_function_run *run;
} tr_handle_call;

extern const tr_msg_type tr_handle_call_type;

/* "end handles", a bare message, cancels the calls. It returns once they are answered; the actor stops. */
extern const tr_msg_type tr_end_handles_type;
