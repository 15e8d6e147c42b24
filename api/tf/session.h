/* A TF_Session is a program's way to a session actor. All here runs on the program's threads. */
#pragma once

#include "actors/model/model.h"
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
    char *precision; /* NULL if the environment says */
    tr_op_override override;
    tr_debugger debugger;
    TR_VEC(tr_pin_request) pins; /* it owns their texts */
    const tr_split_wish *split;  /* borrowed; it asks for the automatic split */
    int replicas;                /* of its cluster. With any, a model actor supervises them */
    tr_model_listener listener;
};

struct TF_Session {
    tr_scheduler *scheduler;
    tr_addr actor;     /* takes its steps: the session, or the model actor in front of several */
    const tr_env *env; /* the first replica's */
    TR_VEC(const tr_env *) replicas; /* it holds these */
    const tr_setup *setup;
    TF_Graph *graph;
    tr_session_config config;
    tr_local_workers *workers; /* those that it started, or NULL */
    tr_pools pools;            /* for its steps; with none, they run on their callers and the shared pool */
    tr_debugger debugger;
};

/* session_options.c. `options` may be NULL. */
tr_status *tr_session_config_of(const TF_SessionOptions *options, tr_session_config *out);
tr_status *tr_open_pools(const TF_SessionOptions *options, tr_scheduler *scheduler, tr_pools *out);
TF_SessionOptions *tr_session_options_copy(const TF_SessionOptions *options);

/* session.c */
tr_status *tr_api_session_new(TF_Graph *graph, const TF_SessionOptions *options, TF_Session **out);

static inline bool tr_api_is_supervised(const TF_Session *session) {
    return session->actor.id != session->env->session.id;
}

/* workers.c. As tr_api_session_new, but on the workers that `how` or TROUPE_PROCESSES asks for, if any.
 * `files` may be NULL. */
tr_status *tr_api_spread_session_new(TF_Graph *graph, const TF_SessionOptions *options,
                                     const troupe_options *how, const tr_model_files *files,
                                     TF_Session **out);

/* devices.c. Clears containers in this session alone; with none, the default one. */
tr_status *tr_api_reset(const TF_Session *session, const char *const *containers, int count);

/* endpoints.c. Resolves "node", "node:N" or "call/node:N". Takes the graph's lock. */
tr_status *tr_api_find_endpoint(TF_Graph *graph, const char *name, tr_endpoint *out);

/* ---- ask.c ---- */

/* Fails in the child of a fork that the session did not survive: nobody would answer a message there. */
tr_status *tr_api_check_process(const TF_Session *session);
/* Takes a message, and waits for its answer. `asker` is NULL, or the member that tells where that goes. */
void *tr_api_exchange(const TF_Session *session, tr_addr to, void *message, tr_addr *asker);
/* Takes the request's `value`, and fills in the answer's. */
tr_status *tr_api_request(const TF_Session *session, tr_session_request *request);

/* Takes a request, waits for its answer and returns that. The fetches are the program's to write to. */
tr_run *tr_api_ask(const TF_Session *session, tr_run *run);

/* Any may be NULL. */
typedef struct {
    const TF_Buffer *options;
    TF_Buffer *metadata;
    troupe_cancellation *cancellation;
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

/* saved_model.c. Opens a session and sets it up. With `files`, their graph is first imported into an empty
 * one. `files`, `how` and `run_options` may be NULL. */
tr_status *tr_api_open_model(const tr_model_files *files, TF_Graph *graph, const TF_SessionOptions *options,
                             const troupe_options *how, const TF_Buffer *run_options, TF_Session **out);
