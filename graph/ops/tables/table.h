/* Lookup tables. Every kind is one open-addressed array of buckets, whose keys and values are rows of two
 * tensors. A dense table shows its buckets in checkpoints, so its hash and its probing are TensorFlow's. */
#pragma once

#include "graph/ops/op.h"
#include "graph/ops/resource.h"

typedef enum {
    TR_TABLE_FIXED, /* filled once */
    TR_TABLE_MUTABLE,
    TR_TABLE_DENSE,
} tr_table_kind;

typedef struct {
    tr_object object;
    tr_table_kind kind;
    tr_dtype key_type, value_type;
    tr_shape key_shape, value_shape; /* scalars or vectors */
    double most_load;
    tr_tensor *empty_key, *deleted_key; /* a dense table's marks, which cannot be keys; else NULL */
    bool filled;                        /* a fixed one */

    tr_tensor *keys, *values, *states; /* a row for each bucket */
    int64_t count, removed;
} tr_lookup_table;

extern const tr_class tr_lookup_table_class;

/* In these, `keys` is any array of keys and `values` has a value for each: their shapes were checked. */

/* Empties the table. `buckets` is a power of two. */
tr_status *tr_lookup_reset(tr_lookup_table *table, int64_t buckets);
/* Fails if one of `keys` is a dense table's mark. */
tr_status *tr_lookup_refuse_marks(const tr_lookup_table *table, const tr_tensor *keys);
/* `defaults` is one value, or one for each key. */
void tr_lookup_find(const tr_lookup_table *table, tr_team team, const tr_tensor *keys,
                    const tr_tensor *defaults, tr_tensor *values);
/* For a table with scalar string keys: where the value is, or NULL. */
const void *tr_lookup_string(const tr_lookup_table *table, tr_bytes key);
tr_status *tr_lookup_insert(tr_lookup_table *table, const tr_tensor *keys, const tr_tensor *values);
void tr_lookup_remove(tr_lookup_table *table, const tr_tensor *keys);
/* Replaces the contents, passing over marks. A fixed table takes no second filling of another size, and no
 * key with two values. */
tr_status *tr_lookup_import(tr_lookup_table *table, const tr_tensor *keys, const tr_tensor *values);
/* The caller owns both results, even after a failure. */
tr_status *tr_lookup_export(const tr_lookup_table *table, tr_tensor **keys, tr_tensor **values);

/* The table that input 0 names, which must be a fixed one. */
tr_status *tr_input_fixed_table(tr_call *call, tr_lookup_table **out);
