#include "base/memory.h"

#include "base/block.h"
#include "base/headroom.h"

#include <string.h>

void *tr_alloc(size_t size) {
    return tr_alloc_array(1, size);
}

void *tr_alloc_array(size_t count, size_t size) {
    tr_count_allocation(count * size);
    return tr_allocated(count && size ? calloc(count, size) : calloc(1, 1));
}

void *tr_alloc_lines(size_t size) {
    size = (size + TR_BLOCK_ALIGNMENT - 1) / TR_BLOCK_ALIGNMENT * TR_BLOCK_ALIGNMENT;
    tr_count_allocation(size);
    return memset(tr_allocated(aligned_alloc(TR_BLOCK_ALIGNMENT, size)), 0, size);
}

void *tr_realloc(void *memory, size_t size) {
    tr_count_allocation(size);
    return tr_allocated(realloc(memory, size ? size : 1));
}

void *tr_memdup(const void *memory, size_t size) {
    void *copy = tr_realloc(NULL, size);
    if (size) memcpy(copy, memory, size);
    return copy;
}

char *tr_strdup(const char *text) {
    return tr_memdup(text, strlen(text) + 1);
}
