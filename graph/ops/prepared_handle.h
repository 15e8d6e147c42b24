/* For ops whose parameters are one handle tensor, which their `prepare` makes. */
#pragma once

#include "graph/ops/resource.h"

static inline void tr_release_prepared_handle(void *params) {
    tr_tensor_release(*(tr_tensor **)params);
}

static inline const tr_tensor *tr_prepared_handle(const tr_call *call) {
    return *(tr_tensor *const *)call->params;
}

/* A `prepare` for a resource that is named after its node, unless it has a shared name. */
static inline tr_status *tr_prepare_named_handle(const tr_node *node, void *params) {
    *(tr_tensor **)params = tr_handle_for_node(node, true);
    return NULL;
}

/* A `run` that outputs the handle. */
static inline tr_status *tr_run_prepared_handle(tr_call *call) {
    call->out[0] = tr_tensor_retain(tr_prepared_handle(call));
    return NULL;
}

/* Part of such an op's declaration. */
#define TR_PREPARES_HANDLE(prepare_fn)                                                                       \
    .params_size = sizeof(tr_tensor *), .prepare = prepare_fn, .release = tr_release_prepared_handle
