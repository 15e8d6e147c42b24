/* Blocks for tensors, messages and scratch: 64-byte aligned, not zeroed, and recycled by size class. Each
 * thread keeps a few small ones for itself; the rest are buffer.h's. Any thread may free any block. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    TR_BLOCK_ALIGNMENT = 64
};

#if defined(TR_SANITIZE_ADDRESS)
#define TR_RECYCLES_BLOCKS false /* recycling would hide stale and overrunning accesses */
#else
#define TR_RECYCLES_BLOCKS true
#endif

/* NULL if the machine cannot hold it. */
void *tr_block_alloc(size_t size) __attribute__((malloc, warn_unused_result));
/* `size` is what was asked for. Accepts NULL. */
void tr_block_free(void *block, size_t size);

/* For traces. The watcher, unless it is NULL, hears of each large block after it is taken, and with a size of
 * 0 before it is freed. It may still be called a moment after it has been replaced. */
void tr_watch_blocks(void (*watcher)(const void *block, size_t size));

/* Gives this thread's idle blocks back to the system, and those that threads share. A thread's exit does so
 * with its own. */
void tr_block_trim(void);
