/* Gathering from plain tensors, for the ops that do so from variables too. Indices are of any integer type.
 */
#pragma once

#include "graph/ops/call.h"

/* The shapes may be partial. `axis` and `batch_dims` may count from the end. */
tr_status *tr_gather_shape(const tr_shape *params, const tr_shape *indices, int64_t axis, int64_t batch_dims,
                           tr_shape *out);
tr_status *tr_gather_nd_shape(const tr_shape *params, const tr_shape *indices, tr_shape *out);

/* These check everything, and make call->out[0], which never shares memory with `params`. */
tr_status *tr_gather(tr_call *call, const tr_tensor *params, const tr_tensor *indices, int64_t axis,
                     int64_t batch_dims);
/* With `skip_bad`, an index out of range gathers zeros. */
tr_status *tr_gather_nd(tr_call *call, const tr_tensor *params, const tr_tensor *indices, bool skip_bad);

/* A `prepare` whose parameters are one bool: whether the node's bad_indices_policy is to skip them. */
tr_status *tr_skip_bad_indices_prepare(const tr_node *node, void *params);

/* Reads `count` tuples of `depth` indices into axes of these `sizes`, and numbers the slices that they
 * name. *out is scratch memory. A tuple out of range fails, or with `skip_bad` gives -1. */
tr_status *tr_locate_slices(tr_call *call, const tr_tensor *indices, int64_t count, int depth,
                            const int64_t *sizes, bool skip_bad, int64_t **out);
