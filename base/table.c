/* Linear probing over a dense array of entries. At most half of the buckets are in use. */
#include "base/table.h"

#include "base/memory.h"

/* The bucket that holds the key, or the empty one where it would go. */
static uint32_t probe(const tr_table *table, tr_bytes key, uint64_t hash) {
    for (uint32_t at = hash & table->mask;; at = (at + 1) & table->mask) {
        if (!table->buckets[at]) return at;
        const tr_table_entry *entry = &table->entries[table->buckets[at] - 1];
        if (entry->hash == hash && tr_bytes_equal(entry->key, key)) return at;
    }
}

void *tr_table_get_hashed(const tr_table *table, tr_bytes key, uint64_t hash) {
    if (!table->count) return NULL;
    const uint32_t found = table->buckets[probe(table, key, hash)];
    return found ? table->entries[found - 1].value : NULL;
}

void *tr_table_get(const tr_table *table, tr_bytes key) {
    return tr_table_get_hashed(table, key, tr_hash(key));
}

static void grow(tr_table *table) {
    const size_t buckets = table->buckets ? 2 * ((size_t)table->mask + 1) : 16;
    free(table->buckets);
    table->buckets = tr_alloc_array(buckets, sizeof *table->buckets);
    table->entries = tr_realloc(table->entries, buckets / 2 * sizeof *table->entries);
    table->mask = (uint32_t)(buckets - 1);
    for (int i = 0; i < table->count; i++)
        table->buckets[probe(table, table->entries[i].key, table->entries[i].hash)] = (uint32_t)i + 1;
}

void *tr_table_put(tr_table *table, tr_bytes key, void *value) {
    if (2 * (size_t)table->count >= table->mask) grow(table);
    const uint64_t hash = tr_hash(key);
    uint32_t *bucket = &table->buckets[probe(table, key, hash)];
    void *replaced = *bucket ? table->entries[*bucket - 1].value : NULL;
    if (!*bucket) *bucket = (uint32_t)++table->count;
    table->entries[*bucket - 1] = (tr_table_entry){key, hash, value};
    return replaced;
}

/* Moves back the later buckets of the run that would no longer be found. */
static void vacate(tr_table *table, uint32_t gap) {
    for (uint32_t at = (gap + 1) & table->mask; table->buckets[at]; at = (at + 1) & table->mask) {
        const uint32_t home = table->entries[table->buckets[at] - 1].hash & table->mask;
        if (((at - home) & table->mask) < ((at - gap) & table->mask)) continue;
        table->buckets[gap] = table->buckets[at];
        gap = at;
    }
    table->buckets[gap] = 0;
}

void *tr_table_remove(tr_table *table, tr_bytes key) {
    if (!table->count) return NULL;
    const uint32_t bucket = probe(table, key, tr_hash(key));
    const uint32_t found = table->buckets[bucket];
    if (!found) return NULL;
    void *value = table->entries[found - 1].value;
    vacate(table, bucket);
    const tr_table_entry last = table->entries[table->count - 1];
    if (found != (uint32_t)table->count) {
        table->buckets[probe(table, last.key, last.hash)] = found;
        table->entries[found - 1] = last;
    }
    table->count--;
    return value;
}

void tr_table_free(tr_table *table) {
    free(table->entries);
    free(table->buckets);
    *table = (tr_table){0};
}
