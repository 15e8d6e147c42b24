#include "graph/ops/tables/table.h"

#include "base/clones.h"
#include "base/headroom.h"
#include "graph/ops/lists/pieces.h"
#include "graph/ops/strings/fingerprint.h"

enum {
    UNUSED,
    FULL,
    REMOVED
};

enum {
    FEWEST_BUCKETS = 4,
    CYCLES_A_LOOKUP = 60
};

static void clear_table(tr_object *object) {
    tr_lookup_table *table = (tr_lookup_table *)object;
    tr_tensor *held[] = {table->empty_key, table->deleted_key, table->keys, table->values, table->states};
    tr_tensors_release(held, TR_COUNT(held));
}

const tr_class tr_lookup_table_class = {"lookup table", sizeof(tr_lookup_table), clear_table};

/* ---- Keys and values, each a row of some tensor ---- */

typedef struct {
    const tr_tensor *tensor;
    int64_t first, size;
} row;

static row row_of(const tr_tensor *tensor, const tr_shape *shape, int64_t index) {
    const int64_t size = shape->rank ? shape->dims[0] : 1;
    return (row){tensor, index * size, size};
}

static row key_of(const tr_lookup_table *table, const tr_tensor *keys, int64_t index) {
    return row_of(keys, &table->key_shape, index);
}

static row value_of(const tr_lookup_table *table, const tr_tensor *values, int64_t index) {
    return row_of(values, &table->value_shape, index);
}

static int64_t count_keys(const tr_lookup_table *table, const tr_tensor *keys) {
    return keys->count / key_of(table, keys, 0).size;
}

static void assign(row to, row from) {
    tr_copy_elements(to.tensor->dtype, tr_tensor_at(to.tensor, to.first),
                     tr_tensor_at(from.tensor, from.first), to.size);
}

static tr_bytes bytes_at(const tr_tensor *tensor, int64_t index) {
    if (tensor->dtype == TR_STRING) return tr_string_at(tensor, index);
    return (tr_bytes){tr_tensor_at(tensor, index), tr_dtype_size(tensor->dtype)};
}

static bool equal(row a, row b) {
    for (int64_t i = 0; i < a.size; i++)
        if (!tr_bytes_equal(bytes_at(a.tensor, a.first + i), bytes_at(b.tensor, b.first + i))) return false;
    return true;
}

static bool is_mark(const tr_lookup_table *table, row key) {
    return (table->empty_key && equal(key, key_of(table, table->empty_key, 0))) ||
           (table->deleted_key && equal(key, key_of(table, table->deleted_key, 0)));
}

static uint64_t dense_hash(const tr_tensor *keys, int64_t index) {
    return keys->dtype == TR_STRING ? tr_murmur_hash(tr_string_at(keys, index))
                                    : (uint64_t)tr_int_at(keys, index);
}

static uint64_t hash_of(const tr_lookup_table *table, row key) {
    if (table->kind != TR_TABLE_DENSE) return tr_hash(bytes_at(key.tensor, key.first));
    if (key.size == 1) return dense_hash(key.tensor, key.first);
    uint64_t hash = 0;
    for (int64_t i = 0; i < key.size; i++)
        hash ^=
            dense_hash(key.tensor, key.first + i) + UINT64_C(0x9e3779b97f4a7800) + (hash << 10) + (hash >> 4);
    return hash;
}

/* ---- Buckets ---- */

static uint8_t *state_of(const tr_lookup_table *table, int64_t bucket) {
    return (uint8_t *)table->states->data + bucket;
}

/* The full bucket that holds a key, or else the free one where it belongs. Strides of 1, 2, 3... visit every
 * bucket, and some bucket is always unused. */
static int64_t probe(const tr_lookup_table *table, row key) {
    const int64_t mask = table->states->count - 1;
    int64_t bucket = (int64_t)(hash_of(table, key) & (uint64_t)mask), vacant = -1;
    for (int64_t stride = 1; *state_of(table, bucket) != UNUSED; bucket = (bucket + stride++) & mask) {
        if (*state_of(table, bucket) == FULL && equal(key, key_of(table, table->keys, bucket))) return bucket;
        if (*state_of(table, bucket) == REMOVED && vacant < 0) vacant = bucket;
    }
    return vacant < 0 ? bucket : vacant;
}

static void put(tr_lookup_table *table, int64_t bucket, row key, row value) {
    if (*state_of(table, bucket) != FULL) {
        table->removed -= *state_of(table, bucket) == REMOVED;
        table->count++;
        *state_of(table, bucket) = FULL;
        assign(key_of(table, table->keys, bucket), key);
    }
    assign(value_of(table, table->values, bucket), value);
}

static tr_status *make_rows(tr_dtype dtype, int64_t count, const tr_shape *shape, tr_tensor **out) {
    return tr_tensor_zeros(dtype, &TR_SHAPE(count, tr_shape_count(shape)), out);
}

tr_status *tr_lookup_reset(tr_lookup_table *table, int64_t buckets) {
    tr_tensor *parts[3] = {0};
    tr_status *status = make_rows(table->key_type, buckets, &table->key_shape, &parts[0]);
    if (!status) status = make_rows(table->value_type, buckets, &table->value_shape, &parts[1]);
    if (!status) status = make_rows(TR_UINT8, buckets, &TR_SCALAR, &parts[2]);
    if (status) {
        tr_tensors_release(parts, TR_COUNT(parts));
        return status;
    }
    tr_tensor *old[] = {table->keys, table->values, table->states};
    tr_tensors_release(old, TR_COUNT(old));
    table->keys = parts[0];
    table->values = parts[1];
    table->states = parts[2];
    table->count = table->removed = 0;
    return NULL;
}

static size_t size_of_strings(const tr_tensor *tensor) {
    size_t size = 0;
    for (int64_t i = 0; tensor->dtype == TR_STRING && i < tensor->count; i++)
        size += tr_string_at(tensor, i).size;
    return size;
}

/* A table that lost a string half way would be wrong, so it asks first. */
static tr_status *need_room_for_strings(const tr_tensor *keys, const tr_tensor *values) {
    return tr_need_memory(2 * (size_of_strings(keys) + size_of_strings(values)), "a table's strings");
}

static tr_status *rehash(tr_lookup_table *table, int64_t buckets) {
    TR_TRY(need_room_for_strings(table->keys, table->values));
    tr_tensor *old[] = {tr_tensor_retain(table->keys), tr_tensor_retain(table->values),
                        tr_tensor_retain(table->states)};
    tr_status *status = tr_lookup_reset(table, buckets);
    for (int64_t i = 0; i < old[2]->count && !status; i++) {
        const row key = key_of(table, old[0], i);
        if (((const uint8_t *)old[2]->data)[i] == FULL)
            put(table, probe(table, key), key, value_of(table, old[1], i));
    }
    tr_tensors_release(old, TR_COUNT(old));
    return status;
}

/* Also sweeps out the removed keys, once they fill half of the room that must stay free. */
static tr_status *make_room(tr_lookup_table *table, int64_t more) {
    const double needed = (double)(table->count + more);
    int64_t buckets = table->states->count;
    while (needed > (double)buckets * table->most_load && buckets <= TR_MAX_TENSOR_BYTES) buckets *= 2;
    const bool cluttered = needed + (double)table->removed > (double)buckets * (1 + table->most_load) / 2;
    return buckets > table->states->count || cluttered ? rehash(table, buckets) : NULL;
}

/* ---- Operations ---- */

tr_status *tr_lookup_refuse_marks(const tr_lookup_table *table, const tr_tensor *keys) {
    for (int64_t i = 0; table->empty_key && i < count_keys(table, keys); i++)
        if (is_mark(table, key_of(table, keys, i)))
            return tr_invalid("key %" PRId64 " is the table's empty_key or deleted_key", i);
    return NULL;
}

typedef struct {
    const tr_lookup_table *table;
    const tr_tensor *keys, *defaults, *values;
} search;

/* The bucket of a key that is one element, or -1. Inlined, so that a number's size is a constant. */
TR_INLINED int64_t find_scalar(const tr_lookup_table *table, tr_bytes key, uint64_t hash, bool is_string) {
    const int64_t mask = table->states->count - 1;
    int64_t bucket = (int64_t)(hash & (uint64_t)mask);
    for (int64_t stride = 1; *state_of(table, bucket) != UNUSED; bucket = (bucket + stride++) & mask) {
        const tr_bytes held =
            is_string ? tr_string_at(table->keys, bucket)
                      : (tr_bytes){(const char *)table->keys->data + (size_t)bucket * key.size, key.size};
        if (tr_bytes_equal(key, held) && *state_of(table, bucket) == FULL) return bucket;
    }
    return -1;
}

static int64_t find_string(const tr_lookup_table *table, tr_bytes key) {
    return find_scalar(table, key, table->kind == TR_TABLE_DENSE ? tr_murmur_hash(key) : tr_hash(key), true);
}

/* The first loop starts the loads that the second needs. */
static void find_int64s(const tr_lookup_table *table, const int64_t *keys, int64_t count, int64_t *buckets) {
    for (int64_t i = 0; i < count; i++) {
        buckets[i] = table->kind == TR_TABLE_DENSE
                         ? keys[i]
                         : (int64_t)tr_hash((tr_bytes){(const char *)&keys[i], sizeof *keys});
        const int64_t first = buckets[i] & (table->states->count - 1);
        __builtin_prefetch(state_of(table, first));
        __builtin_prefetch(tr_tensor_at(table->keys, first));
        __builtin_prefetch(tr_tensor_at(table->values, value_of(table, table->values, first).first));
    }
    for (int64_t i = 0; i < count; i++)
        buckets[i] =
            find_scalar(table, (tr_bytes){(const char *)&keys[i], sizeof *keys}, (uint64_t)buckets[i], false);
}

/* Gives -1 for a key that is missing. */
static void find_buckets(const tr_lookup_table *table, const tr_tensor *keys, int64_t first, int64_t count,
                         int64_t *buckets) {
    if (table->key_shape.rank == 0 && keys->dtype == TR_INT64) {
        find_int64s(table, tr_tensor_at(keys, first), count, buckets);
    } else if (table->key_shape.rank == 0 && keys->dtype == TR_STRING) {
        for (int64_t i = 0; i < count; i++) buckets[i] = find_string(table, tr_string_at(keys, first + i));
    } else {
        for (int64_t i = 0; i < count; i++) {
            const int64_t bucket = probe(table, key_of(table, keys, first + i));
            buckets[i] = *state_of(table, bucket) == FULL ? bucket : -1;
        }
    }
}

static void find_range(void *context, int64_t begin, int64_t end) {
    const search *job = context;
    const tr_lookup_table *table = job->table;
    const bool default_for_each = job->defaults->count == job->values->count;
    const bool gives_ids = table->value_shape.rank == 0 && job->values->dtype == TR_INT64;
    int64_t buckets[64];
    for (int64_t first = begin; first < end; first += (int64_t)TR_COUNT(buckets)) {
        const int64_t count = tr_min(end - first, TR_COUNT(buckets));
        find_buckets(table, job->keys, first, count, buckets);
        for (int64_t i = first; i < first + count; i++) {
            const int64_t bucket = buckets[i - first], place = bucket >= 0        ? bucket
                                                               : default_for_each ? i
                                                                                  : 0;
            const tr_tensor *source = bucket >= 0 ? table->values : job->defaults;
            if (gives_ids)
                ((int64_t *)job->values->data)[i] = ((const int64_t *)source->data)[place];
            else
                assign(value_of(table, job->values, i), value_of(table, source, place));
        }
    }
}

void tr_lookup_find(const tr_lookup_table *table, tr_team team, const tr_tensor *keys,
                    const tr_tensor *defaults, tr_tensor *values) {
    tr_parallel_for(team, count_keys(table, keys), CYCLES_A_LOOKUP, find_range,
                    &(search){table, keys, defaults, values});
}

const void *tr_lookup_string(const tr_lookup_table *table, tr_bytes key) {
    const int64_t bucket = find_string(table, key);
    return bucket < 0 ? NULL : tr_tensor_at(table->values, bucket);
}

/* There is room for them. */
static tr_status *put_all(tr_lookup_table *table, const tr_tensor *keys, const tr_tensor *values) {
    TR_TRY(need_room_for_strings(keys, values));
    const int64_t count = count_keys(table, keys);
    for (int64_t i = 0; i < count; i++) {
        const row key = key_of(table, keys, i), value = value_of(table, values, i);
        if (is_mark(table, key)) continue;
        const int64_t bucket = probe(table, key);
        if (table->kind == TR_TABLE_FIXED && *state_of(table, bucket) == FULL &&
            !equal(value, value_of(table, table->values, bucket)))
            return tr_error(TR_FAILED_PRECONDITION, "entry %" PRId64 " gives an earlier key another value",
                            i);
        put(table, bucket, key, value);
    }
    return NULL;
}

tr_status *tr_lookup_insert(tr_lookup_table *table, const tr_tensor *keys, const tr_tensor *values) {
    TR_TRY(make_room(table, count_keys(table, keys)));
    return put_all(table, keys, values);
}

void tr_lookup_remove(tr_lookup_table *table, const tr_tensor *keys) {
    for (int64_t i = 0; i < count_keys(table, keys); i++) {
        const int64_t bucket = probe(table, key_of(table, keys, i));
        if (*state_of(table, bucket) != FULL) continue;
        *state_of(table, bucket) = REMOVED;
        table->count--;
        table->removed++;
    }
}

tr_status *tr_lookup_import(tr_lookup_table *table, const tr_tensor *keys, const tr_tensor *values) {
    const int64_t rows = count_keys(table, keys);
    if (table->kind == TR_TABLE_FIXED && rows == 0)
        return tr_invalid("a table cannot be filled with no keys");
    if (table->filled)
        return rows == table->count
                   ? NULL
                   : tr_error(TR_FAILED_PRECONDITION, "the table was already filled, with %" PRId64 " keys",
                              table->count);
    int64_t buckets = FEWEST_BUCKETS, entries = 0;
    while (buckets < rows) buckets *= 2;
    for (int64_t i = 0; i < rows; i++) entries += !is_mark(table, key_of(table, keys, i));
    TR_TRY(tr_lookup_reset(table, buckets));
    TR_TRY(make_room(table, entries));
    TR_TRY(put_all(table, keys, values));
    table->filled = table->kind == TR_TABLE_FIXED;
    return NULL;
}

static tr_status *export_buckets(const tr_lookup_table *table, tr_tensor **keys, tr_tensor **values) {
    TR_TRY(tr_tensor_copy(table->keys, keys));
    const tr_tensor *deleted = table->deleted_key ? table->deleted_key : table->empty_key;
    for (int64_t i = 0; i < table->states->count; i++)
        if (*state_of(table, i) != FULL)
            assign(key_of(table, *keys, i),
                   key_of(table, *state_of(table, i) == UNUSED ? table->empty_key : deleted, 0));
    return tr_tensor_copy(table->values, values);
}

tr_status *tr_lookup_export(const tr_lookup_table *table, tr_tensor **keys, tr_tensor **values) {
    if (table->kind == TR_TABLE_DENSE) return export_buckets(table, keys, values);
    tr_shape shape;
    TR_TRY(tr_stacked_shape(table->count, &table->value_shape, &shape));
    TR_TRY(tr_tensor_new(table->key_type, &TR_SHAPE(table->count), keys));
    TR_TRY(tr_tensor_new(table->value_type, &shape, values));
    for (int64_t i = 0, done = 0; done < table->count; i++) {
        if (*state_of(table, i) != FULL) continue;
        assign(key_of(table, *keys, done), key_of(table, table->keys, i));
        assign(value_of(table, *values, done++), value_of(table, table->values, i));
    }
    return NULL;
}

tr_status *tr_input_fixed_table(tr_call *call, tr_lookup_table **out) {
    TR_TRY(tr_resource_get(call, call->in[0], &tr_lookup_table_class, out));
    return (*out)->kind == TR_TABLE_FIXED ? NULL : tr_invalid("a mutable table takes no initialiser");
}
