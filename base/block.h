/* Blocks for tensors, messages and scratch: 64-byte aligned, not zeroed, and recycled through capped
 * size classes that each thread keeps for itself. Any thread may free any block. */
#pragma once

#include <stddef.h>

enum {
    TR_BLOCK_ALIGNMENT = 64
};

/* In place of a block's size: it goes straight back to the system. */
#define TR_BLOCK_NOT_RECYCLED ((size_t)-1)

/* NULL if the machine cannot hold it. */
void *tr_block_alloc(size_t size) __attribute__((malloc, warn_unused_result));
/* `size` is what was asked for. Accepts NULL. */
void tr_block_free(void *block, size_t size);

/* Gives this thread's idle blocks back to the system. A thread's exit does so too. */
void tr_block_trim(void);
