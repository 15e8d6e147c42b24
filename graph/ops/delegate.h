/* For an op that is a sequence of others. Each is stateless, has one output, and sees the node's own
 * attributes, so it finds those that the two ops share. */
#pragma once

#include "graph/ops/op.h"

typedef struct {
    const char *op;
    int input_count; /* at most 2 */
    tr_dtype dtype;  /* of input 0 and of the output */
    tr_attr extra;   /* optional: one more attribute */
} tr_delegate;

/* `second` is the place of input 1 among the node's own inputs. */
tr_status *tr_delegate_shape(const tr_shapes *shapes, const tr_delegate *step, int second, tr_shape *in_out);
/* The call holds the result. */
tr_status *tr_delegate_run(tr_call *call, const tr_delegate *step, int second, const tr_tensor **in_out);
