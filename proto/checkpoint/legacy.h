/* The older format. Each shard is one table: a list of its tensors' slices, and then each slice's values. */
#pragma once

#include "base/table.h"
#include "proto/checkpoint/bundle.h"

/* A zeroed one is empty. What its tables point to lives in the arena that it was read into. */
typedef struct {
    tr_table entries; /* name to a tr_bundle_entry that lists the tensor's slices */
    tr_table rows;    /* a slice's key to its tr_row */
} tr_legacy_checkpoint;

tr_status *tr_legacy_add_shard(tr_legacy_checkpoint *self, const char *path, tr_arena *arena);
tr_status *tr_legacy_read_slice(const tr_legacy_checkpoint *self, tr_bytes key, tr_dtype dtype,
                                const tr_shape *shape, tr_tensor **out);
void tr_legacy_free(tr_legacy_checkpoint *self);
