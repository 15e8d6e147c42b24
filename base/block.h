/* Blocks for tensors, messages and scratch: 64-byte aligned, not zeroed, and recycled through capped
 * size classes that each thread keeps for itself. Any thread may free any block. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    TR_BLOCK_ALIGNMENT = 64,
    TR_BLOCK_CLASSES = 80,
};

/* NULL if the machine cannot hold it. */
void *tr_block_alloc(size_t size) __attribute__((malloc, warn_unused_result));
/* `size` is what was asked for. Accepts NULL. */
void tr_block_free(void *block, size_t size);

/* Where blocks go that another thread is likelier to want. Set before any thread starts. */
typedef struct {
    void *(*take)(size_t class, size_t size);             /* NULL if it has none */
    bool (*give)(size_t class, size_t size, void *block); /* false if it is full */
} tr_depot;

extern tr_depot tr_block_depot;

/* Added to the size of a block that is freed: it goes to the depot. */
#define TR_BLOCK_FOR_OTHERS ((size_t)1 << 63)

/* For a thread that only frees: its large idle blocks go to the depot, and the rest to the system. */
void tr_block_pass_on(void);
/* Gives this thread's idle blocks back to the system, and the depot's. A thread's exit does so with its own.
 */
void tr_block_trim(void);
