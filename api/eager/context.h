/* An eager context is a hidden session, whose devices hold the resources, and a cache of prepared ops. */
#pragma once

#include "api/tf/session.h"
#include "graph/ir/signature.h"
#include "tensorflow/c/eager/c_api_experimental.h"

struct TFE_Context {
    TF_Session *session;
    TFE_ContextDevicePlacementPolicy policy;

    /* The lock of the session's graph, which stays empty, guards the rest. */
    tr_graph *library;     /* the functions */
    int removed_functions; /* whose bytes are still in the library's arena */
    tr_arena arena;
    tr_table signatures;   /* of ops, in that arena */
    tr_table prepared_ops; /* by their keys; holds a reference to each */
    uint64_t clock;        /* counts the uses of prepared ops */
    uint64_t epoch;        /* counts the calls of TFE_ContextClearCaches */

    atomic_bool logs_placement; /* needs no lock */
};

bool tr_eager_has_context(const TFE_Context *ctx, TF_Status *status);

static inline void tr_eager_lock(const TFE_Context *ctx) {
    tr_api_graph_lock(ctx->session->graph);
}

static inline void tr_eager_unlock(const TFE_Context *ctx) {
    tr_api_graph_unlock(ctx->session->graph);
}

static inline const tr_device_set *tr_eager_devices(const TFE_Context *ctx) {
    return ctx->session->env->options.devices;
}

/* Of an op, which lasts as long as the context, or of a function, which is decoded into `arena`. */
tr_status *tr_eager_signature(TFE_Context *ctx, const char *name, tr_arena *arena, const tr_signature **out);
