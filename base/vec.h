/* A growing array of any type: `TR_VEC(int) ids = {0};`. */
#pragma once

#include "base/memory.h"

#define TR_VEC(type)                                                                                         \
    struct {                                                                                                 \
        type *items;                                                                                         \
        int count, capacity;                                                                                 \
    }

/* Evaluates `vec` more than once. The item must not be read from, or push to, the same array. */
#define tr_vec_push(vec, ...)                                                                                \
    ((vec)->items = tr_vec_make_room((vec)->items, (vec)->count, &(vec)->capacity, sizeof *(vec)->items),    \
     (void)((vec)->items[(vec)->count] = (__VA_ARGS__)), (void)(vec)->count++)

#define tr_vec_free(vec) (free((vec)->items), (vec)->items = NULL, (void)((vec)->count = (vec)->capacity = 0))

static inline void *tr_vec_make_room(void *items, int count, int *capacity, size_t item_size) {
    if (count < *capacity) return items;
    if (count == INT32_MAX) return tr_allocated(NULL);
    *capacity = (int)tr_min(tr_max(8, 2 * (int64_t)count), INT32_MAX);
    return tr_realloc(items, (size_t)*capacity * item_size);
}
