/* The model actor. It stands in front of the sessions of a model that runs on workers, one for each replica,
 * and takes their messages: those of run.h, "cancel", "abandon", "close" and "end". It sets each replica up,
 * gives a step to the least busy, restarts lost workers, and alone says whether the model is ready. */
#pragma once

#include "actors/model/local_workers.h"
#include "actors/model/setup.h"

/* Told of each loss and recovery, in a sentence, on whichever thread runs the actor. */
typedef struct {
    void (*tell)(void *context, const char *event);
    void *context;
} tr_model_listener;

/* Its address goes into each replica's cluster, as the `supervisor`. It does nothing before "load". */
tr_addr tr_model_spawn(tr_ctx *ctx, tr_model_listener listener);

/* "load" returns to its sender once every replica has had its first try. It succeeds if one is ready. All is
 * borrowed until "end" has been answered. */
typedef struct {
    tr_msg header;
    const tr_env *const *replicas;
    int replica_count;
    tr_local_workers *workers; /* replica by replica; NULL if others start them */
    const tr_setup *setup;
    tr_status *status;
} tr_model_load;

extern const tr_msg_type tr_model_load_type;

typedef enum {
    TR_MODEL_READY,
    TR_MODEL_RECOVERING, /* no replica is ready, but one may be soon */
    TR_MODEL_FAILED,     /* it must be loaded again */
} tr_model_state;

/* "health" returns to its sender, filled in. */
typedef struct {
    tr_msg header;
    tr_model_state state;
    int ready_replicas;
    int64_t restarts;
    tr_status *why; /* unless it is ready */
} tr_model_health;

extern const tr_msg_type tr_model_health_type;
