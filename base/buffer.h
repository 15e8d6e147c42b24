/* The memory behind blocks, and the process's one budget for what is kept idle. Large blocks are mappings.
 * Idle ones wait in a cache that all threads share, which shrinks when it is not used. Any thread. */
#pragma once

#include <stdlib.h>

enum {
    TR_SIZE_CLASSES = 144
};

/* Idle memory begins with this. */
typedef struct tr_idle_block {
    struct tr_idle_block *next;
    size_t depth; /* blocks in the list, from this one on */
} tr_idle_block;

/* For blocks that are not mappings. */
static inline void tr_free_idle_list(tr_idle_block *list) {
    for (tr_idle_block *block = list, *next; block; block = next) {
        next = block->next;
        free(block);
    }
}

/* A list of idle blocks of `size` bytes, which are all of one class; or NULL. A mapping's list is itself. */
tr_idle_block *tr_take_idle(size_t class);
void tr_keep_idle(size_t class, size_t size, tr_idle_block *list);

/* From the system, 64-byte aligned; NULL if it has none. Only `used` bytes are likely to be touched. */
void *tr_fresh_block(size_t size, size_t used) __attribute__((malloc));
/* A zeroed mapping outside the cache and the budget, for munmap; or NULL. `size` is whole pages. */
void *tr_map_pages(size_t size, size_t used);
/* Gives the shared cache back to the system. */
void tr_release_idle(void);

typedef struct {
    size_t live; /* in mappings, which hold every tensor and scratch area but the small ones */
    size_t idle; /* in the shared cache */
} tr_memory_use;

tr_memory_use tr_memory_in_use(void);
