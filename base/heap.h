/* Binary heaps in the caller's array. The functions are always inlined, so that the items' size and order are
 * constants there. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    void *items;
    size_t item_size;
    bool (*is_above)(const void *a, const void *b); /* false for equals */
} tr_heap;

static inline void *tr_heap_at(tr_heap heap, int64_t index) {
    return (char *)heap.items + (size_t)index * heap.item_size;
}

/* Puts the item in the hole or below it, among the first `count` places. It must not be in one of those. */
static inline __attribute__((always_inline)) void tr_heap_sink(tr_heap heap, int64_t count, int64_t hole,
                                                               const void *item) {
    for (int64_t child = 2 * hole + 1; child < count; hole = child, child = 2 * hole + 1) {
        child += child + 1 < count && heap.is_above(tr_heap_at(heap, child + 1), tr_heap_at(heap, child));
        if (!heap.is_above(tr_heap_at(heap, child), item)) break;
        memcpy(tr_heap_at(heap, hole), tr_heap_at(heap, child), heap.item_size);
    }
    memmove(tr_heap_at(heap, hole), item, heap.item_size);
}

/* Puts the item in the hole or above it. It must not be in the heap's array. */
static inline __attribute__((always_inline)) void tr_heap_rise(tr_heap heap, int64_t hole, const void *item) {
    for (; hole > 0 && heap.is_above(item, tr_heap_at(heap, (hole - 1) / 2)); hole = (hole - 1) / 2)
        memcpy(tr_heap_at(heap, hole), tr_heap_at(heap, (hole - 1) / 2), heap.item_size);
    memcpy(tr_heap_at(heap, hole), item, heap.item_size);
}
