#pragma once

#include <stdint.h>

/* Asks the second-level cache for what lies some bytes on, which may be outside any array. */
static inline __attribute__((always_inline)) void tr_prefetch(const void *base, int64_t bytes) {
    __builtin_prefetch((const void *)((uintptr_t)base + (uintptr_t)bytes), 0, 2);
}

/* The same for the first-level cache. */
static inline __attribute__((always_inline)) void tr_prefetch_near(const void *base, int64_t bytes) {
    __builtin_prefetch((const void *)((uintptr_t)base + (uintptr_t)bytes));
}
