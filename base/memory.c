#include "base/memory.h"

#include "base/headroom.h"

#include <stdio.h>
#include <string.h>

void *tr_allocated(void *memory) {
    if (memory) return memory;
    fputs("troupe: no memory left for bookkeeping\n", stderr);
    abort();
}

void *tr_alloc(size_t size) {
    return tr_alloc_array(1, size);
}

void *tr_alloc_array(size_t count, size_t size) {
    tr_count_allocation(count * size);
    return tr_allocated(count && size ? calloc(count, size) : calloc(1, 1));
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
