/* For ops whose parameters are one handle tensor, which their `prepare` makes. */
#pragma once

#include "graph/ops/resource.h"

static inline void tr_release_prepared_handle(void *params) {
    tr_tensor_release(*(tr_tensor **)params);
}

static inline const tr_tensor *tr_prepared_handle(const tr_call *call) {
    return *(tr_tensor *const *)call->params;
}

/* Part of such an op's declaration. */
#define TR_PREPARES_HANDLE(prepare_fn)                                                                       \
    .params_size = sizeof(tr_tensor *), .prepare = prepare_fn, .release = tr_release_prepared_handle
