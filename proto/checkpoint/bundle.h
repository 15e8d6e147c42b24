/* The parts of the current format that reading and writing share: its index, and a tensor's bytes. */
#pragma once

#include "base/table.h"
#include "proto/checkpoint.h"
#include "proto/checkpoint/slice.h"
#include "proto/checkpoint/sorted_table.h"

enum {
    TR_BUNDLE_VERSION = 1
};

typedef Tensorflow__BundleEntryProto tr_bundle_entry;

const char *tr_bundle_index_path(const char *prefix, tr_arena *arena);
const char *tr_bundle_data_path(const char *prefix, int shard, int shard_count, tr_arena *arena);

typedef struct {
    int shard_count;
    tr_rows rows; /* the header, and then a packed entry for each key */
} tr_bundle_index;

tr_status *tr_bundle_read_index(const char *prefix, tr_arena *arena, tr_bundle_index *out);
/* Checks the entry's shard. */
tr_status *tr_bundle_entry_of(const tr_bundle_index *index, const tr_row *row, tr_arena *arena,
                              tr_bundle_entry **out);
/* `slice` is the one that it lists, or NULL. */
tr_bundle_entry *tr_bundle_entry_new(tr_dtype dtype, const tr_shape *shape,
                                     Tensorflow__TensorSliceProto *slice, tr_arena *arena);
/* Packs a message as the next of `rows`, which has room for it. */
tr_status *tr_bundle_add_row(tr_bytes key, const void *message, tr_arena *arena, tr_rows *rows);
/* Adds an entry to a table by key. Two that list slices of one tensor become one; any other clash fails. */
tr_status *tr_bundle_add_entry(tr_table *entries, tr_bytes key, tr_bundle_entry *entry, tr_arena *arena);

/* Reads the bytes that the entry points to, and checks them. `rows` is NULL for all; otherwise the entry is
 * of numbers, and has those rows. */
tr_status *tr_bundle_read_tensor(const char *data_path, const tr_bundle_entry *entry,
                                 tr_checkpoint_rows *rows, tr_tensor **out);
/* Whether the entry and its bytes are those of `value`. False for strings, and if anything fails. */
bool tr_bundle_holds(const char *data_path, const tr_bundle_entry *entry, const tr_tensor *value);
/* Appends a tensor's bytes, and notes their offset, size and checksum in the entry. */
tr_status *tr_bundle_write_tensor(tr_output_file *data, const tr_tensor *tensor, tr_bundle_entry *entry);
