/* A growing row of tensors, some of which may be missing: what variants, tensor arrays and stacks hold. */
#pragma once

#include "base/tensor.h"

/* A zeroed one is empty. */
typedef struct {
    tr_tensor **items; /* owned; NULL where one is missing */
    int64_t count, capacity;
    int nesting; /* at least how deep the variants among the items go */
} tr_slots;

/* New slots are missing. Fails for a count that is negative, or too large for an int32. */
tr_status *tr_slots_resize(tr_slots *slots, int64_t count);
/* Stores a reference that may outlive the step, growing the row to reach `index`, which is not negative. */
tr_status *tr_slots_set(tr_slots *slots, int64_t index, const tr_tensor *item);
/* Appends those of `from`. */
tr_status *tr_slots_extend(tr_slots *slots, const tr_slots *from);
void tr_slots_free(tr_slots *slots);

static inline tr_status *tr_slots_push(tr_slots *slots, const tr_tensor *item) {
    return tr_slots_set(slots, slots->count, item);
}

/* Of a row that is not empty. The caller owns the result. */
static inline tr_tensor *tr_slots_pop(tr_slots *slots) {
    return slots->items[--slots->count];
}
