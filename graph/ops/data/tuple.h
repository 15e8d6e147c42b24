/* A dataset's elements, and queues of them. */
#pragma once

#include "base/tensor.h"

/* It has one owner, and owns its tensors. */
typedef struct {
    int count;
    tr_tensor *items[];
} tr_tuple;

/* Its items are NULL. */
tr_tuple *tr_tuple_new(int count) __attribute__((returns_nonnull));
/* Takes the tensor. */
tr_tuple *tr_tuple_of(tr_tensor *only);
/* With references of its own. */
tr_tuple *tr_tuple_from(tr_tensor *const *items, int count);
/* Fills the items from `at` on with references of its own, and returns where they end. */
int tr_tuple_put(tr_tuple *tuple, int at, tr_tensor *const *items, int count);
/* Accepts NULL. */
void tr_tuple_free(tr_tuple *tuple);

/* Takes both: gives the tuple to the caller, or frees it after a failure. */
tr_status *tr_tuple_give(tr_status *status, tr_tuple *tuple, tr_tuple **out);

/* A zeroed one is empty. */
typedef struct {
    tr_tuple **ring;
    int64_t first, count, capacity; /* the capacity is a power of two */
} tr_tuples;

/* Takes the tuple, even if there is no memory for it. */
tr_status *tr_tuples_push(tr_tuples *tuples, tr_tuple *tuple);
/* The oldest of a queue that is not empty. The caller owns it. */
tr_tuple *tr_tuples_pop(tr_tuples *tuples);
/* Frees the oldest `count`, which must be there. */
void tr_tuples_drop(tr_tuples *tuples, int64_t count);
void tr_tuples_free(tr_tuples *tuples);

static inline tr_tuple **tr_tuples_at(const tr_tuples *tuples, int64_t index) {
    return &tuples->ring[(tuples->first + index) & (tuples->capacity - 1)];
}
