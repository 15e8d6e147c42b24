/* Linear probing over a dense array of entries. At most half of the buckets are in use.
 *
 * A bucket's bits under the mask count its entry from 1. The others are some of the entry's hash, so that a
 * probe seldom looks at an entry that it does not want, which in a large table is a miss of the cache. */
#include "base/table.h"

#include "base/memory.h"

#include <string.h>

static uint32_t tag_of(const tr_table *table, uint64_t hash) {
    return (uint32_t)hash & ~table->mask;
}

static uint32_t bucket_for(const tr_table *table, const tr_table_entry *entry) {
    return tag_of(table, entry->hash) | (uint32_t)(entry - table->entries + 1);
}

static tr_table_entry *entry_in(const tr_table *table, uint32_t bucket) {
    return bucket ? &table->entries[(bucket & table->mask) - 1] : NULL;
}

/* The bucket that holds the key, or the empty one where it would go. */
static uint32_t probe(const tr_table *table, tr_bytes key, uint64_t hash) {
    for (uint32_t at = hash & table->mask;; at = (at + 1) & table->mask) {
        const uint32_t bucket = table->buckets[at];
        if (!bucket) return at;
        if (tag_of(table, bucket) != tag_of(table, hash)) continue;
        const tr_table_entry *entry = entry_in(table, bucket);
        if (entry->hash == hash && tr_bytes_equal(entry->key, key)) return at;
    }
}

void *tr_table_get_hashed(const tr_table *table, tr_bytes key, uint64_t hash) {
    if (!table->count) return NULL;
    const tr_table_entry *found = entry_in(table, table->buckets[probe(table, key, hash)]);
    return found ? found->value : NULL;
}

void *tr_table_get(const tr_table *table, tr_bytes key) {
    return tr_table_get_hashed(table, key, tr_hash(key));
}

void tr_table_expect(const tr_table *table, tr_bytes key) {
    enum {
        CACHED_BUCKETS = 4096
    };
    if (table->mask >= CACHED_BUCKETS) __builtin_prefetch(&table->buckets[tr_hash(key) & table->mask]);
}

void tr_table_reserve(tr_table *table, int count) {
    if (2 * (size_t)count <= (size_t)table->mask + 1) return;
    size_t buckets = 16;
    while (buckets < 2 * (size_t)count) buckets *= 2;
    free(table->buckets);
    table->buckets = tr_alloc_array(buckets, sizeof *table->buckets);
    table->entries = tr_realloc(table->entries, buckets / 2 * sizeof *table->entries);
    table->mask = (uint32_t)(buckets - 1);
    for (const tr_table_entry *entry = table->entries; entry < table->entries + table->count; entry++) {
        uint32_t at = entry->hash & table->mask;
        while (table->buckets[at]) at = (at + 1) & table->mask;
        table->buckets[at] = bucket_for(table, entry);
    }
}

tr_table tr_table_copy(const tr_table *table) {
    if (!table->count) return (tr_table){0};
    const size_t buckets = (size_t)table->mask + 1;
    tr_table copy = *table;
    copy.buckets = tr_memdup(table->buckets, buckets * sizeof *table->buckets);
    copy.entries = tr_realloc(NULL, buckets / 2 * sizeof *table->entries);
    memcpy(copy.entries, table->entries, (size_t)table->count * sizeof *table->entries);
    return copy;
}

void *tr_table_put_hashed(tr_table *table, tr_bytes key, uint64_t hash, void *value) {
    tr_table_reserve(table, table->count + 1);
    uint32_t *bucket = &table->buckets[probe(table, key, hash)];
    tr_table_entry *entry = *bucket ? entry_in(table, *bucket) : &table->entries[table->count++];
    void *replaced = *bucket ? entry->value : NULL;
    *entry = (tr_table_entry){key, hash, value};
    *bucket = bucket_for(table, entry);
    return replaced;
}

void *tr_table_put(tr_table *table, tr_bytes key, void *value) {
    return tr_table_put_hashed(table, key, tr_hash(key), value);
}

/* Moves back the later buckets of the run that would no longer be found. */
static void vacate(tr_table *table, uint32_t gap) {
    for (uint32_t at = (gap + 1) & table->mask; table->buckets[at]; at = (at + 1) & table->mask) {
        const uint32_t home = entry_in(table, table->buckets[at])->hash & table->mask;
        if (((at - home) & table->mask) < ((at - gap) & table->mask)) continue;
        table->buckets[gap] = table->buckets[at];
        gap = at;
    }
    table->buckets[gap] = 0;
}

void *tr_table_remove(tr_table *table, tr_bytes key) {
    if (!table->count) return NULL;
    const uint32_t bucket = probe(table, key, tr_hash(key));
    tr_table_entry *found = entry_in(table, table->buckets[bucket]);
    if (!found) return NULL;
    void *value = found->value;
    vacate(table, bucket);
    const tr_table_entry *last = &table->entries[table->count - 1];
    if (found != last) {
        const uint32_t moved = probe(table, last->key, last->hash);
        *found = *last;
        table->buckets[moved] = bucket_for(table, found);
    }
    table->count--;
    return value;
}

void tr_table_free(tr_table *table) {
    free(table->entries);
    free(table->buckets);
    *table = (tr_table){0};
}
