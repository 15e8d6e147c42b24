/* Bookkeeping cannot fail, so under a cap on memory inputs must never take the last of it. Each thread counts
 * what it allocates, and code that allocates at an input's bidding asks here first. The system is consulted
 * only once in a few megabytes. Threads that ask at once may still take it all, so a reserve is held too. */
#pragma once

#include "base/status.h"

#include <stdbool.h>
#include <stddef.h>

enum {
    TR_HEADROOM_STRIDE = 4 << 20,
    /* A thread for which malloc could not make a heap gets a page for each allocation. */
    TR_ALLOCATION_OVERHEAD = 4096,
};

/* Since this thread last found headroom. */
extern _Thread_local size_t tr_bytes_allocated;

static inline void tr_count_allocation(size_t size) {
    tr_bytes_allocated += size + TR_ALLOCATION_OVERHEAD;
}

/* Whether `size` bytes could be allocated, and TR_MIN_HEADROOM_BYTES would be left. */
bool tr_has_memory(size_t size);
/* The same as a status. */
tr_status *tr_need_memory(size_t size, const char *what) __attribute__((warn_unused_result));

/* tr_has_memory(0), for hot paths. */
static inline bool tr_has_headroom(void) {
    return tr_bytes_allocated <= TR_HEADROOM_STRIDE || tr_has_memory(0);
}
