/* Scattering into a plain tensor that the caller may write. Everything is checked before anything is
 * written, and updates are applied in order. Indices are of any integer type. */
#pragma once

#include "graph/ops/call.h"

typedef enum {
    TR_SCATTER_UPDATE,
    TR_SCATTER_ADD,
    TR_SCATTER_SUB,
    TR_SCATTER_MUL,
    TR_SCATTER_DIV,
    TR_SCATTER_MIN,
    TR_SCATTER_MAX,
} tr_scatter_op;

/* The last axis of `indices` holds tuples that name slices of `target`; a vector holds tuples of one.
 * With `skip_bad` (see gather.h), a tuple out of range is passed over. */
tr_status *tr_scatter_nd(tr_call *call, tr_scatter_op op, tr_tensor *target, const tr_tensor *indices,
                         const tr_tensor *updates, bool skip_bad);

/* Each element of `indices` names a row of `target`. `updates` has a row for each, or is a scalar. */
tr_status *tr_scatter_rows(tr_call *call, tr_scatter_op op, tr_tensor *target, const tr_tensor *indices,
                           const tr_tensor *updates);
