#include "base/headroom.h"

#include "base/block.h"
#include "base/buffer.h"
#include "base/limits.h"
#include "base/memory.h"

#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

_Thread_local size_t tr_bytes_allocated;
static _Thread_local size_t last_granted;

/* Address space that only bookkeeping may have; NULL while that is using it. */
static _Atomic(void *) reserve;

/* A mapping that is never touched costs nothing, and leaves malloc's thresholds as they are. */
static void *map_untouched(size_t size) {
    void *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return mapping == MAP_FAILED ? NULL : mapping;
}

static void swap_reserve(void *mapping) {
    void *former = atomic_exchange(&reserve, mapping);
    if (former) munmap(former, TR_MIN_HEADROOM_BYTES / 2);
}

__attribute__((constructor)) static void restore_reserve(void) {
    void *mapping = reserve ? NULL : map_untouched(TR_MIN_HEADROOM_BYTES / 2);
    if (mapping) swap_reserve(mapping);
}

void tr_make_memory(int failures) {
    enum {
        MOST_FAILURES = 500,
        WAIT_US = 10000, /* for the steps of other threads to fail, and free what they hold */
    };
    if (failures > MOST_FAILURES) {
        fputs("troupe: no memory left for bookkeeping\n", stderr);
        abort();
    }
    if (failures > 2) usleep(WAIT_US);
    if (failures > 1) swap_reserve(NULL);
    tr_release_idle();
    tr_bytes_allocated = TR_HEADROOM_STRIDE + 1; /* so that this thread's next request asks the system */
}

static bool could_allocate(size_t size) {
    void *mapping = map_untouched(size);
    if (mapping) return munmap(mapping, size) == 0;
    /* malloc may have enough that was freed. */
    void *volatile memory = malloc(size); /* volatile, or the compiler takes success for granted */
    const bool found = memory != NULL;
    free(memory);
    return found;
}

bool tr_has_memory(size_t size) {
    if (size > TR_MAX_TENSOR_BYTES) return false;
    if (reserve && tr_bytes_allocated <= TR_HEADROOM_STRIDE &&
        tr_bytes_allocated + size <= last_granted + TR_HEADROOM_STRIDE)
        return true;
    if (!could_allocate(size + TR_MIN_HEADROOM_BYTES)) {
        tr_block_trim();
        if (!could_allocate(size + TR_MIN_HEADROOM_BYTES)) return false;
    }
    restore_reserve();
    tr_bytes_allocated = 0;
    last_granted = size;
    return true;
}

tr_status *tr_need_memory(size_t size, const char *what) {
    return tr_has_memory(size) ? NULL : tr_no_memory(what);
}
