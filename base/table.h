/* A hash table from bytes to non-NULL pointers. A zeroed one is empty.
 *
 * It borrows its keys, which usually live in the values. `entries` can be walked: they are in the order
 * of insertion, except that a removal moves the last entry into the gap. */
#pragma once

#include "base/text.h"

typedef struct {
    tr_bytes key;
    uint64_t hash;
    void *value;
} tr_table_entry;

typedef struct {
    tr_table_entry *entries;
    int count;
    uint32_t mask;     /* buckets - 1 */
    uint32_t *buckets; /* 0, or an entry's index + 1 below some bits of its hash */
} tr_table;

/* NULL if absent. */
void *tr_table_get(const tr_table *table, tr_bytes key);
/* For a caller that has kept tr_hash(key). */
void *tr_table_get_hashed(const tr_table *table, tr_bytes key, uint64_t hash);
/* Starts to load what a later look-up will miss in a large table. A small one is in the cache anyway. */
void tr_table_expect(const tr_table *table, tr_bytes key);
/* Returns the value that it replaced, or NULL. The new key replaces the old one too. */
void *tr_table_put(tr_table *table, tr_bytes key, void *value);
/* For a table whose user has a hash of its own, and so passes it to every call. */
void *tr_table_put_hashed(tr_table *table, tr_bytes key, uint64_t hash, void *value);
/* Returns the value that it removed, or NULL. */
void *tr_table_remove(tr_table *table, tr_bytes key);
/* Makes room for so many entries in all, which spares the table its growing by steps. */
void tr_table_reserve(tr_table *table, int count);
/* The same keys and values, in arrays of its own. */
tr_table tr_table_copy(const tr_table *table);
/* Frees neither keys nor values. Leaves the table empty and usable. */
void tr_table_free(tr_table *table);

static inline void *tr_table_find(const tr_table *table, const char *name) {
    return tr_table_get(table, tr_bytes_of(name));
}

/* A number as a key. */
static inline tr_bytes tr_id_key(const uint64_t *id) {
    return (tr_bytes){(const char *)id, sizeof *id};
}
