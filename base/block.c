#include "base/block.h"

#include "base/buffer.h"
#include "base/limits.h"
#include "base/memory.h"
#include "base/tuning.h"

#include <pthread.h>
#include <stdatomic.h>

/* Classes step by 64 bytes up to SMALL_BYTES, and then four times a doubling. */
enum {
    SMALL_BYTES = 1024,
    SMALL_CLASSES = SMALL_BYTES / TR_BLOCK_ALIGNMENT,
    OWN_CLASSES = SMALL_CLASSES + 4 * 7, /* that a thread keeps for itself */
};

#define LARGEST_BYTES ((size_t)SMALL_BYTES << (TR_SIZE_CLASSES - SMALL_CLASSES) / 4)

_Static_assert(SMALL_BYTES << (OWN_CLASSES - SMALL_CLASSES) / 4 == TR_MAPPED_BYTES, "up to the mapped ones");
_Static_assert(LARGEST_BYTES > TR_MAX_TENSOR_BYTES, "every tensor has a class");

typedef struct {
    size_t medium_bytes; /* in the classes that are not small */
    tr_idle_block *idle[OWN_CLASSES];
    /* A full list or none, so that a thread which hovers about a list's length stays away from the lock. */
    tr_idle_block *full[SMALL_CLASSES];
} thread_cache;

static _Thread_local thread_cache *cache;
static pthread_key_t exit_hook;
static void (*_Atomic block_watcher)(const void *block, size_t size);

void tr_watch_blocks(void (*watcher)(const void *block, size_t size)) {
    block_watcher = watcher;
}

/* Returns the block. */
static void *announce(void *block, size_t size, bool is_taken) {
    void (*watcher)(const void *, size_t) = block && size >= TR_MAPPED_BYTES ? block_watcher : NULL;
    if (watcher) watcher(block, is_taken ? size : 0);
    return block;
}

static void drop_cache(void *dropped) {
    thread_cache *self = dropped;
    for (int i = 0; self && i < OWN_CLASSES; i++) tr_free_idle_list(self->idle[i]);
    for (int i = 0; self && i < SMALL_CLASSES; i++) tr_free_idle_list(self->full[i]);
    free(self);
    cache = NULL;
}

__attribute__((constructor)) static void set_up(void) {
    pthread_key_create(&exit_hook, drop_cache);
}

void tr_block_trim(void) {
    drop_cache(cache);
    pthread_setspecific(exit_hook, NULL);
    tr_release_idle();
}

__attribute__((noinline)) static thread_cache *open_cache(void) {
    cache = tr_alloc(sizeof *cache);
    pthread_setspecific(exit_hook, cache);
    return cache;
}

/* Rounds *size up to its class. */
static inline size_t class_of(size_t *size) {
    const size_t last = *size ? *size - 1 : 0;
    if (last < SMALL_BYTES) {
        *size = (last | (TR_BLOCK_ALIGNMENT - 1)) + 1;
        return last / TR_BLOCK_ALIGNMENT;
    }
    const int step = 61 - __builtin_clzll(last); /* log2 of a quarter of the doubling */
    *size = ((last >> step) + 1) << step;
    return SMALL_CLASSES + 4 * (size_t)(step - 8) + ((last >> step) & 3);
}

__attribute__((noinline)) static void *shared_or_fresh(size_t class, size_t size, size_t wanted) {
    if (wanted > LARGEST_BYTES) return NULL;
    if (class >= SMALL_CLASSES) {
        void *block = tr_take_idle(class);
        return announce(block ? block : tr_fresh_block(size, wanted), wanted, true);
    }
    thread_cache *self = cache ? cache : open_cache();
    tr_idle_block *list = self->full[class] ? self->full[class] : tr_take_idle(class);
    if (!list) return tr_fresh_block(size, size);
    self->full[class] = NULL;
    self->idle[class] = list->next;
    return list;
}

void *tr_block_alloc(size_t size) {
    const size_t wanted = size;
    if (!TR_RECYCLES_BLOCKS) return announce(tr_fresh_block(size, size), size, true);
    const size_t class = class_of(&size);
    thread_cache *self = cache;
    tr_idle_block *block = self && class < OWN_CLASSES ? self->idle[class] : NULL;
    if (!block) return shared_or_fresh(class, size, wanted);
    self->idle[class] = block->next;
    __builtin_prefetch(block->next, 1); /* it may have come from another core */
    if (size > SMALL_BYTES) self->medium_bytes -= size;
    return block;
}

/* A thread that frees more than it takes is consuming what another makes, which wants the blocks back. */
__attribute__((noinline)) static void share(size_t class, size_t size, tr_idle_block *block) {
    *block = (tr_idle_block){NULL, 1};
    if (class >= SMALL_CLASSES) {
        tr_keep_idle(class, size, block);
        return;
    }
    tr_idle_block *surplus = cache->full[class];
    cache->full[class] = cache->idle[class];
    cache->idle[class] = block;
    if (surplus) tr_keep_idle(class, size, surplus);
}

void tr_block_free(void *block, size_t size) {
    if (!TR_RECYCLES_BLOCKS || !block) {
        free(announce(block, size, false));
        return;
    }
    const size_t class = class_of(&size);
    if (size >= TR_MAPPED_BYTES) {
        share(class, size, announce(block, size, false));
        return;
    }
    thread_cache *self = cache ? cache : open_cache();
    tr_idle_block *next = self->idle[class];
    const size_t depth = next ? next->depth + 1 : 1;
    if (size > SMALL_BYTES ? self->medium_bytes + size > TR_THREAD_CACHE_BYTES
                           : depth * size > TR_BLOCK_LIST_BYTES) {
        share(class, size, block);
        return;
    }
    if (size > SMALL_BYTES) self->medium_bytes += size;
    self->idle[class] = block;
    *self->idle[class] = (tr_idle_block){next, depth};
}
