#include "graph/ops/data/tuple.h"

#include "base/block.h"
#include "base/headroom.h"
#include "base/memory.h"

static size_t tuple_bytes(int count) {
    return sizeof(tr_tuple) + (size_t)count * sizeof(tr_tensor *);
}

tr_tuple *tr_tuple_new(int count) {
    tr_tuple *tuple = tr_allocated(tr_block_alloc(tuple_bytes(count)));
    tuple->count = count;
    for (int i = 0; i < count; i++) tuple->items[i] = NULL;
    return tuple;
}

tr_tuple *tr_tuple_of(tr_tensor *only) {
    tr_tuple *tuple = tr_tuple_new(1);
    tuple->items[0] = only;
    return tuple;
}

int tr_tuple_put(tr_tuple *tuple, int at, tr_tensor *const *items, int count) {
    for (int i = 0; i < count; i++) tuple->items[at + i] = tr_tensor_retain(items[i]);
    return at + count;
}

tr_tuple *tr_tuple_from(tr_tensor *const *items, int count) {
    tr_tuple *tuple = tr_tuple_new(count);
    tr_tuple_put(tuple, 0, items, count);
    return tuple;
}

void tr_tuple_free(tr_tuple *tuple) {
    if (!tuple) return;
    tr_tensors_release(tuple->items, tuple->count);
    tr_block_free(tuple, tuple_bytes(tuple->count));
}

tr_status *tr_tuple_give(tr_status *status, tr_tuple *tuple, tr_tuple **out) {
    if (status)
        tr_tuple_free(tuple);
    else
        *out = tuple;
    return status;
}

static size_t ring_bytes(int64_t capacity) {
    return (size_t)capacity * sizeof(tr_tuple *);
}

static bool grow(tr_tuples *tuples) {
    const int64_t capacity = tr_max(8, 2 * tuples->capacity);
    tr_tuple **ring = tr_block_alloc(ring_bytes(capacity));
    if (!ring) return false;
    for (int64_t i = 0; i < tuples->count; i++) ring[i] = *tr_tuples_at(tuples, i);
    tr_block_free(tuples->ring, ring_bytes(tuples->capacity));
    *tuples = (tr_tuples){ring, 0, tuples->count, capacity};
    return true;
}

tr_status *tr_tuples_push(tr_tuples *tuples, tr_tuple *tuple) {
    if ((tuples->count == tuples->capacity && !grow(tuples)) || !tr_has_headroom()) {
        tr_tuple_free(tuple);
        return tr_error(TR_RESOURCE_EXHAUSTED, "no memory to hold more of a dataset's elements");
    }
    *tr_tuples_at(tuples, tuples->count++) = tuple;
    return NULL;
}

tr_tuple *tr_tuples_pop(tr_tuples *tuples) {
    tr_tuple *oldest = *tr_tuples_at(tuples, 0);
    tuples->first++;
    tuples->count--;
    return oldest;
}

void tr_tuples_drop(tr_tuples *tuples, int64_t count) {
    for (int64_t i = 0; i < count; i++) tr_tuple_free(tr_tuples_pop(tuples));
}

void tr_tuples_free(tr_tuples *tuples) {
    tr_tuples_drop(tuples, tuples->count);
    tr_block_free(tuples->ring, ring_bytes(tuples->capacity));
    *tuples = (tr_tuples){0};
}
