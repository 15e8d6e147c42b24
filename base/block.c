#include "base/block.h"

#include "base/headroom.h"
#include "base/memory.h"

#include <pthread.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <unistd.h>

/* Classes step by 64 bytes up to SMALL_BYTES, and then four times a doubling. */
enum {
    SMALL_BYTES = 1024,
    SMALL_CLASSES = SMALL_BYTES / TR_BLOCK_ALIGNMENT,
    LARGEST_CACHED = 64 << 20,
    LEAST_DEPOSITED = 32 << 10,
    CACHE_BYTES = 128 << 20,
    LARGE_BLOCKS_A_CLASS = 1024,
    LIST_BYTES = 64 << 10, /* small blocks pass between threads in lists of so much */
    HUGE_PAGE = 2 << 20,
};

#if defined(TR_SANITIZE_ADDRESS)
static const bool recycle = false; /* recycling would hide stale and overrunning accesses */
#else
static const bool recycle = true;
#endif

typedef struct idle_block {
    struct idle_block *next;
    size_t depth; /* blocks in the list, from this one on */
} idle_block;

typedef struct {
    size_t large_bytes;
    idle_block *idle[TR_BLOCK_CLASSES];
    /* The most that `idle` may hold. Of large blocks a thread keeps no more than it has lacked, or one that
     * frees what another makes would hoard them. */
    uint16_t cap[TR_BLOCK_CLASSES];
    /* A full list or none, so that a thread which hovers about its cap stays away from the depot. */
    idle_block *reserve[SMALL_CLASSES];
} block_cache;

_Static_assert(TR_BLOCK_CLASSES == SMALL_CLASSES + 4 * 16, "the classes must reach LARGEST_CACHED");

tr_depot tr_block_depot;
static _Thread_local block_cache *cache;
static pthread_key_t exit_hook;
static size_t machine_bytes;

static void free_list(idle_block *list) {
    for (idle_block *block = list, *next; block; block = next) {
        next = block->next;
        free(block);
    }
}

static void drop_cache(void *dropped) {
    block_cache *self = dropped;
    for (int i = 0; self && i < TR_BLOCK_CLASSES; i++) free_list(self->idle[i]);
    for (int i = 0; self && i < SMALL_CLASSES; i++) free_list(self->reserve[i]);
    free(self);
    cache = NULL;
}

__attribute__((constructor)) static void set_up(void) {
    pthread_key_create(&exit_hook, drop_cache);
    machine_bytes = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
}

static size_t size_of_class(size_t class) {
    if (class < SMALL_CLASSES) return (class + 1) * TR_BLOCK_ALIGNMENT;
    return (5 + (class - SMALL_CLASSES) % 4) << (8 + (class - SMALL_CLASSES) / 4);
}

/* Small blocks are deposited a list at a time, and large ones singly. */
static size_t deposit_size(size_t class) {
    return class < SMALL_CLASSES ? LIST_BYTES : size_of_class(class);
}

static void deposit(size_t class, idle_block *block) {
    if (class >= SMALL_CLASSES) block->next = NULL;
    if (!tr_block_depot.give(class, deposit_size(class), block)) free_list(block);
}

void tr_block_pass_on(void) {
    for (size_t class = TR_BLOCK_CLASSES - 1; cache && size_of_class(class) > LEAST_DEPOSITED; class --) {
        for (idle_block *block; (block = cache->idle[class]);) {
            cache->idle[class] = block->next;
            deposit(class, block);
        }
    }
    drop_cache(cache);
    pthread_setspecific(exit_hook, NULL);
}

void tr_block_trim(void) {
    for (size_t class = 0; class < TR_BLOCK_CLASSES; class ++)
        for (void *block; (block = tr_block_depot.take(class, deposit_size(class)));) free_list(block);
    drop_cache(cache);
    pthread_setspecific(exit_hook, NULL);
}

__attribute__((noinline)) static block_cache *open_cache(void) {
    cache = tr_alloc(sizeof *cache);
    for (size_t class = 0; class < SMALL_CLASSES; class ++)
        cache->cap[class] = (uint16_t)(LIST_BYTES / size_of_class(class));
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

/* Huge pages spare the kernels most faults and misses of the TLB. Only those that `wanted` bytes would fill
 * are asked for, so they cost no memory. */
__attribute__((noinline)) static void *fresh_block(size_t size, size_t wanted) {
    /* The kernel may promise more than it has, and kill us when we touch it. */
    if (size > machine_bytes) return NULL;
    tr_count_allocation(size);
    void *block = NULL;
    if (posix_memalign(&block, wanted < HUGE_PAGE ? TR_BLOCK_ALIGNMENT : HUGE_PAGE, size ? size : 1))
        return NULL;
    if (wanted >= HUGE_PAGE) madvise(block, wanted / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    return block;
}

static void *refill_small(block_cache *self, size_t class, size_t size) {
    idle_block *list = self->reserve[class] ? self->reserve[class] : tr_block_depot.take(class, LIST_BYTES);
    if (!list) return fresh_block(size, size);
    self->reserve[class] = NULL;
    self->idle[class] = list->next;
    return list;
}

__attribute__((noinline)) static void *deposited_or_fresh(size_t class, size_t size, size_t wanted) {
    block_cache *self = cache ? cache : open_cache();
    if (class < SMALL_CLASSES) return refill_small(self, class, size);
    if (self->cap[class] < LARGE_BLOCKS_A_CLASS) self->cap[class]++;
    void *block = size > LEAST_DEPOSITED ? tr_block_depot.take(class, size) : NULL;
    return block ? block : fresh_block(size, wanted);
}

static void pass_on_large(size_t class, void *block) {
    if (size_of_class(class) > LEAST_DEPOSITED)
        deposit(class, block);
    else
        free(block);
}

__attribute__((noinline)) static void free_uncached(void *block, size_t marked_size) {
    size_t size = marked_size & ~TR_BLOCK_FOR_OTHERS;
    if (recycle && block && size > SMALL_BYTES && size <= LARGEST_CACHED)
        pass_on_large(class_of(&size), block);
    else
        free(block);
}

void *tr_block_alloc(size_t size) {
    const size_t wanted = size;
    if (!recycle || size > LARGEST_CACHED) return fresh_block(size, wanted);
    const size_t class = class_of(&size);
    block_cache *self = cache;
    idle_block *block = self ? self->idle[class] : NULL;
    if (!block) return deposited_or_fresh(class, size, wanted);
    self->idle[class] = block->next;
    __builtin_prefetch(block->next, 1); /* it may have come from another core */
    if (size > SMALL_BYTES) self->large_bytes -= size;
    return block;
}

/* A thread that frees more than it takes is consuming what another makes, which wants the blocks back. */
__attribute__((noinline)) static void free_past_cap(size_t class, idle_block *block) {
    if (class >= SMALL_CLASSES) {
        /* Where blocks drift between threads by chance, caps that only grew would grow for ever. */
        if (cache->cap[class] > 1) cache->cap[class] = (uint16_t)(cache->cap[class] * 3 / 4);
        pass_on_large(class, block);
        return;
    }
    if (cache->reserve[class]) deposit(class, cache->reserve[class]);
    cache->reserve[class] = cache->idle[class];
    cache->idle[class] = block;
    *block = (idle_block){NULL, 1};
}

void tr_block_free(void *block, size_t size) {
    if (!recycle || !block || size > LARGEST_CACHED) {
        free_uncached(block, size);
        return;
    }
    const size_t class = class_of(&size);
    block_cache *self = cache ? cache : open_cache();
    idle_block *next = self->idle[class];
    const size_t depth = next ? next->depth + 1 : 1;
    if (depth > self->cap[class] || (size > SMALL_BYTES && self->large_bytes + size > CACHE_BYTES)) {
        free_past_cap(class, block);
        return;
    }
    if (size > SMALL_BYTES) self->large_bytes += size;
    self->idle[class] = block;
    *self->idle[class] = (idle_block){next, depth};
}
