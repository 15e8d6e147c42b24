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

/* The first `bytes` of each of some rows, which are `stride` bytes apart. */
static inline __attribute__((always_inline)) void
tr_prefetch_rows(const void *base, int64_t first, int64_t end, int64_t stride, int64_t bytes) {
    for (int64_t row = first; row < end; row++)
        for (int64_t at = 0; at < bytes; at += 64) tr_prefetch(base, row * stride + at);
}
