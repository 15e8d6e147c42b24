/* A TF_Session is a program's way to a session actor. All here runs on the program's threads. */
#pragma once

#include "actors/session/session.h"
#include "api/tf/graph.h"
#include "mailbox/link/access.h"
#include "proto/saved_model.h"
#include "troupe.h"

typedef struct {
    troupe_debug_callback *callback;
    void *context;
} tr_debugger;

typedef TR_VEC(tr_pool *) tr_pools;

struct TF_SessionOptions {
    tr_text config; /* a ConfigProto, known to be well formed */
    char *target;
    bool seeded; /* the session has a seeded scheduler of its own */
    uint64_t seed;
    bool steps_bring_graphs; /* for an eager context; see tr_planner_options */
    bool has_access;         /* otherwise the environment says */
    tr_access access;
    tr_op_override override;
    tr_debugger debugger;
    TR_VEC(tr_pin_request) pins; /* it owns their texts */
    const tr_split_wish *split;  /* borrowed; it asks for the automatic split */
};

struct TF_Session {
    tr_scheduler *scheduler;
    const tr_env *env;
    TF_Graph *graph;
    tr_session_config config;
    struct tr_local_workers *workers; /* those that it started, or NULL */
    tr_pools pools; /* for its steps; with none, they run on their callers and the shared pool */
    tr_debugger debugger;
};

/* session_options.c. `options` may be NULL. */
tr_status *tr_session_config_of(const TF_SessionOptions *options, tr_session_config *out);
tr_status *tr_open_pools(const TF_SessionOptions *options, tr_scheduler *scheduler, tr_pools *out);
TF_SessionOptions *tr_session_options_copy(const TF_SessionOptions *options);

/* session.c */
tr_status *tr_api_session_new(TF_Graph *graph, const TF_SessionOptions *options, TF_Session **out);

/* ---- ask.c ---- */

/* Fails in the child of a fork that the session did not survive: nobody would answer a message there. */
tr_status *tr_api_check_process(const TF_Session *session);
/* Takes a message, and waits for its answer. `asker` is NULL, or the member that tells where that goes. */
void *tr_api_exchange(const TF_Session *session, tr_addr to, void *message, tr_addr *asker);
/* Takes the request's `value`, and fills in the answer's. */
tr_status *tr_api_request(const TF_Session *session, tr_session_request *request);

/* Takes a request, waits for its answer and returns that. The fetches are the program's to write to. */
tr_run *tr_api_ask(const TF_Session *session, tr_run *run);

/* Either may be NULL. */
typedef struct {
    const TF_Buffer *options;
    TF_Buffer *metadata;
} tr_run_buffers;

/* The same, with a RunOptions and a RunMetadata. */
tr_run *tr_api_run(const TF_Session *session, tr_run *run, tr_run_buffers buffers);
/* The same without waiting, for a request that was made of `step`. */
void tr_api_start(const TF_Session *session, tr_run *run, const troupe_step *step, troupe_done *done,
                  void *context);
/* Takes an answer. On success its fetches go to `results`, which may be NULL, `stride` bytes apart. */
tr_status *tr_api_take_fetches(tr_run *answer, TF_Tensor **results, size_t stride);

/* Makes a tensor safe to give to the program. */
tr_status *tr_api_hand_over(tr_tensor **tensor);
void tr_api_call_done(troupe_done *done, void *context, tr_status *taken);

/* cluster.c */
/* The process's scheduler, unless that is seeded and has no simulated network: sockets need threads. The
 * caller releases it. */
tr_scheduler *tr_api_link_scheduler(void);
/* Sets *out to NULL for a session in this process. It may ask the target. `options` may be NULL. */
tr_status *tr_api_cluster_of(const TF_SessionOptions *options, const struct tr_cluster **out);

/* saved_model.c. Imports the files' graph into an empty one, restores it and initialises it. `how` may be
 * NULL. */
tr_status *tr_api_open_model(const tr_model_files *files, TF_Graph *graph, const TF_SessionOptions *options,
                             const troupe_options *how, const TF_Buffer *run_options, TF_Session **out);
