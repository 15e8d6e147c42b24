/* Reads many tensors of a checkpoint at once. */
#pragma once

#include "base/parallel.h"
#include "proto/checkpoint.h"

typedef struct {
    tr_bytes name, slice;
    tr_dtype dtype;
    bool spills; /* if it is a large matrix or more; see proto/spill.h */
} tr_wanted_tensor;

/* As tr_checkpoint_read for each, on all of the team. Large tensors that are equal come out as one. The
 * failure is that of the first that fails, and leaves `out` NULL. */
tr_status *tr_checkpoint_restore(const tr_checkpoint *checkpoint, tr_team team,
                                 const tr_wanted_tensor *wanted, int count, tr_tensor **out);
