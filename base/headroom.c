#include "base/headroom.h"

#include "base/block.h"
#include "base/limits.h"

#include <stdlib.h>
#include <sys/mman.h>

_Thread_local size_t tr_bytes_allocated;
static _Thread_local size_t last_granted;

/* A mapping that is never touched costs nothing, and leaves malloc's thresholds as they are. Failing that,
 * malloc may have enough that was freed. */
static bool could_allocate(size_t size) {
    void *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping != MAP_FAILED) return munmap(mapping, size) == 0;
    void *volatile memory = malloc(size); /* volatile, or the compiler takes success for granted */
    const bool found = memory != NULL;
    free(memory);
    return found;
}

bool tr_has_memory(size_t size) {
    if (size > TR_MAX_TENSOR_BYTES) return false;
    if (tr_bytes_allocated <= TR_HEADROOM_STRIDE &&
        tr_bytes_allocated + size <= last_granted + TR_HEADROOM_STRIDE)
        return true;
    if (!could_allocate(size + TR_MIN_HEADROOM_BYTES)) {
        tr_block_trim();
        if (!could_allocate(size + TR_MIN_HEADROOM_BYTES)) return false;
    }
    tr_bytes_allocated = 0;
    last_granted = size;
    return true;
}

tr_status *tr_need_memory(size_t size, const char *what) {
    return tr_has_memory(size) ? NULL : tr_error(TR_RESOURCE_EXHAUSTED, "no memory for %s", what);
}
