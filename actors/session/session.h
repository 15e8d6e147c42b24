/* The session actor. It owns the plan cache and the live steps, and takes the messages of run.h. */
#pragma once

#include "actors/planner/planner.h"
#include "actors/session/costs.h"

/* A step's id is its session's number and, in so many bits below that, a count. */
enum {
    TR_STEP_COUNT_BITS = 44
};

/* Takes the source, even on failure. The caller releases *out, whose `session` is the actor. */
tr_status *tr_session_spawn(tr_ctx *ctx, const tr_session_config *config, tr_graph_source source,
                            const tr_env **out);

typedef enum {
    TR_RESET,            /* `container` */
    TR_KEEP_CALLABLE,    /* `value`, which is opaque here, and gives its `handle` */
    TR_FIND_CALLABLE,    /* gives the `value` of `handle` */
    TR_RELEASE_CALLABLE, /* the same, for the last time */
    TR_COPY_COSTS,       /* gives a tr_costs as `value` */
} tr_session_question;

/* "request" returns to its asker, if it has one. */
typedef struct {
    tr_msg header;
    tr_addr asker;
    tr_session_question what;
    const char *container; /* borrowed */
    uint64_t handle;
    tr_object *value;
    tr_status *status;
} tr_session_request;

extern const tr_msg_type tr_session_request_type;

/* Clears a container in every session of this scheduler that has devices of its own only. */
void tr_reset_local_sessions(tr_ctx *ctx, const char *container);

/* These are bare messages. */

/* "close" cancels every step, and all later ones. It returns to its sender as "closed". */
extern const tr_msg_type tr_close_type, tr_closed_type;
/* "end" does the same, but returns only when no step is left. Then the session stops. */
extern const tr_msg_type tr_end_type;
/* An "abort" of executor.h gives up the step that it names. */
/* "abandon" ends the partial run that its `step` names. */
extern const tr_msg_type tr_abandon_type;
