/* Bookkeeping memory, freed with free(). These never return NULL: when malloc fails they draw on a reserve,
 * and steps fail with a status until that is whole again. Memory whose size an input dictates comes from
 * tr_tensor_new, which can fail, or is asked for first (base/headroom.h). */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define TR_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Zeroed. */
void *tr_alloc(size_t size) __attribute__((malloc, returns_nonnull));
void *tr_alloc_array(size_t count, size_t size) __attribute__((malloc, returns_nonnull));
/* Whole cache lines, which nothing else shares. */
void *tr_alloc_lines(size_t size) __attribute__((returns_nonnull));
void *tr_realloc(void *memory, size_t size) __attribute__((returns_nonnull));
void *tr_memdup(const void *memory, size_t size) __attribute__((returns_nonnull));
char *tr_strdup(const char *text) __attribute__((returns_nonnull));

/* For bookkeeping from another allocator: evaluates `allocation` until it is not NULL. */
#define tr_allocated(allocation)                                                                             \
    ({                                                                                                       \
        void *allocated_;                                                                                    \
        for (int failures_ = 0; !(allocated_ = (allocation));) tr_make_memory(++failures_);                  \
        allocated_;                                                                                          \
    })

/* Frees more with each failure. It ends the process only when nothing has helped for some seconds. */
void tr_make_memory(int failures) __attribute__((cold));

static inline int64_t tr_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t tr_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* For a >= 0 and b > 0. */
static inline int64_t tr_ceil_div(int64_t a, int64_t b) {
    return a / b + (a % b != 0);
}
