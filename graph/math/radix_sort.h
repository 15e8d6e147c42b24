/* A stable sort by unsigned keys, in linear time. */
#pragma once

#include "base/parallel.h"

typedef struct {
    uint64_t key;
    int64_t index;
} tr_keyed;

/* From the least key up. `spare` has room for as many items, and is spoiled. */
void tr_radix_sort(tr_team team, tr_keyed *items, tr_keyed *spare, int64_t count);
