/* A TF_Session is a program's way to a session actor. All here runs on the program's threads. */
#pragma once

#include "actors/session/session.h"
#include "api/graph.h"
#include "mailbox/link/access.h"
#include "proto/saved_model.h"
#include "troupe.h"

struct TF_SessionOptions {
    tr_text config; /* a ConfigProto, known to be well formed */
    char *target;
    bool seeded; /* the session has a seeded scheduler of its own */
    uint64_t seed;
    bool has_access; /* otherwise the environment says */
    tr_access access;
    tr_op_override override;
};

struct TF_Session {
    tr_scheduler *scheduler;
    const tr_env *env;
    TF_Graph *graph;
    tr_session_config config;
    struct tr_crew *crew; /* the workers that it started, or NULL */
};

/* session_options.c. `options` may be NULL. */
tr_status *tr_session_config_of(const TF_SessionOptions *options, tr_session_config *out);
/* Applies a RunOptions, which may be NULL. */
tr_status *tr_apply_run_options(const TF_Buffer *run_options, tr_run *run);

/* session.c */
tr_status *tr_api_session_new(TF_Graph *graph, const TF_SessionOptions *options, TF_Session **out);
/* Takes a request, waits for its answer and returns that. The fetches are the program's to write to. */
tr_run *tr_api_ask(const TF_Session *session, tr_run *run);

/* cluster.c */
/* The process's scheduler, unless that is seeded: sockets need threads. The caller releases it. */
tr_scheduler *tr_api_link_scheduler(void);
/* Sets *out to NULL for a session in this process. It may ask the target. `options` may be NULL. */
tr_status *tr_api_cluster_of(const TF_SessionOptions *options, const struct tr_cluster **out);
/* TF_Reset, for a cluster. */
tr_status *tr_api_reset_cluster(const struct tr_cluster *cluster, const char **containers, int count);

/* saved_model.c. Imports the files' graph into an empty one, restores it and initialises it. */
tr_status *tr_api_open_model(const tr_model_files *files, TF_Graph *graph, const TF_SessionOptions *options,
                             const TF_Buffer *run_options, TF_Session **out);
