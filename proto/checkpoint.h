/* Checkpoints: tensors by name. PREFIX.index tells where in the files PREFIX.data-* they lie. The older
 * format is one table for each shard. All of it may block.
 *
 * A `slice` is empty for a whole tensor. Otherwise it is the whole tensor's sizes and then, for each
 * dimension, "start,length" or "-" for all of it: "10 4 5,5:-" is the last five rows. */
#pragma once

#include "base/arena.h"
#include "base/table.h"
#include "base/tensor.h"

typedef struct tr_checkpoint tr_checkpoint;

/* Without an index, `prefix` is taken as a pattern for files of the older format. NOT_FOUND if there are
 * none. */
tr_status *tr_checkpoint_open(const char *prefix, tr_checkpoint **out);
/* Any slice can be read, however the tensor was cut when it was saved. An absent name is NOT_FOUND, another
 * dtype or shape INVALID_ARGUMENT, and damage DATA_LOSS. Several threads may read at once. */
tr_status *tr_checkpoint_read(const tr_checkpoint *checkpoint, tr_bytes name, tr_bytes slice, tr_dtype dtype,
                              tr_tensor **out);

typedef struct {
    const tr_shape *whole;
    int64_t begin, end;
    uint32_t checksum; /* of all the rows before these, or 0; reading adds these */
} tr_checkpoint_rows;

/* For a tensor that is read in stretches, in order. Damage may show only when the last is read. */
tr_status *tr_checkpoint_read_rows(const tr_checkpoint *checkpoint, tr_bytes name, tr_dtype dtype,
                                   tr_checkpoint_rows *rows, tr_tensor **out);

typedef struct {
    tr_dtype dtype;
    tr_shape shape;
} tr_listed_tensor;

/* Adds a tr_listed_tensor under each tensor's name, which ends in a NUL. Both live in `arena`. */
tr_status *tr_checkpoint_list(const tr_checkpoint *checkpoint, tr_arena *arena, tr_table *out);

typedef struct {
    int64_t size, checksum;
} tr_stored_bytes;

/* What the index says of a tensor that was saved whole. Zero for any other name. */
tr_stored_bytes tr_checkpoint_stored_bytes(const tr_checkpoint *checkpoint, tr_bytes name);
/* Whether a tensor that was saved whole has the dtype, shape and bytes of `value`. False if it cannot be
 * read. */
bool tr_checkpoint_holds(const tr_checkpoint *checkpoint, tr_bytes name, const tr_tensor *value);
void tr_checkpoint_close(tr_checkpoint *self);

typedef struct {
    tr_bytes name, slice;
    const tr_tensor *value;
} tr_saved_tensor;

/* Makes the folder if need be. A write that fails, or is killed, leaves an earlier checkpoint of that prefix
 * as it was. */
tr_status *tr_checkpoint_write(const char *prefix, const tr_saved_tensor *tensors, int count);
/* The same in the older format, as the one file `path`. */
tr_status *tr_checkpoint_write_legacy(const char *path, const tr_saved_tensor *tensors, int count);

/* Makes one checkpoint of several, whose files it moves. With `allow_missing`, one that exists is enough. */
tr_status *tr_checkpoint_merge(const char *const *parts, int count, bool allow_missing, const char *prefix);

/* The shape of what a slice, which must not be empty, selects. */
tr_status *tr_checkpoint_slice_shape(tr_bytes slice, tr_shape *out);
