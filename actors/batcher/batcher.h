/* The batcher joins requests along the first axis of their inputs, has them run as one, and parts the
 * results. It stands in front of a session, for steps, or of a function runtime, for BatchFunction nodes.
 *
 * A batch goes as soon as none is running, unless more requests are expected: as many as were there when the
 * last one ended. So a lone caller never waits. If a batch fails, each of its requests is run alone. */
#pragma once

#include "actors/calls.h"

/* Zeroed members are defaults. */
typedef struct {
    int64_t most_rows;
    int64_t timeout_ns;   /* for requests that are expected; negative for none */
    int64_t most_batches; /* worth of rows may wait */
    int64_t concurrency;  /* batches at once */
    const int64_t *sizes; /* that a batch is filled up to, rising */
    int size_count;
    bool pads; /* the other axes to the longest; otherwise only equal shapes are joined */
    /* Optional. Told of each batch as it goes, on any thread. */
    void (*observe)(void *context, int64_t rows, const int64_t *waits_ns, int count);
    void *context;
} tr_batching;

tr_status *tr_batching_check(const tr_batching *batching);

/* It takes "run" and "cancel", as the session does. It copies `batching`. */
tr_status *tr_step_batcher_spawn(tr_ctx *ctx, tr_addr session, const tr_batching *batching, tr_addr *out);
/* For a function runtime, which it then stands in front of. It takes "run function" and "cancel functions".
 * `plan` is the function's. */
tr_status *tr_call_batcher_spawn(tr_ctx *ctx, const tr_node *node, const tr_plan *plan, tr_addr *out);

/* A bare message. The batcher cancels what it has, and then stops. A batcher of steps first sends it back. */
extern const tr_msg_type tr_close_batcher_type;
