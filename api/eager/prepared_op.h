/* A prepared op is how one op runs with given attributes, input types and device: a graph of that node and
 * its inputs, and if the op is pure, its prepared kernel. It is immutable, and lives in that graph's arena.
 */
#pragma once

#include "api/eager/op.h"
#include "graph/ops/kernel.h"

typedef struct {
    tr_graph *graph; /* counts the prepared op's owners */
    const tr_node *node;
    int device;
    tr_kernel kernel; /* zeroed if it takes a step of the session */
    bool uses_functions;
    tr_bytes key;
    uint64_t last_used; /* the one member that changes, under the context's lock */
} tr_prepared_op;

/* Finds it in the cache, or makes it. The caller releases its graph. */
tr_status *tr_prepared_op_for(const TFE_Op *op, const tr_prepared_op **out);
/* With the context's lock held. */
void tr_forget_prepared_ops(TFE_Context *ctx, bool only_with_functions);
