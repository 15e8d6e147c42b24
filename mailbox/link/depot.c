/* A link takes in blocks that other threads free, and frees blocks that they made. Left to each thread's own
 * cache, every large tensor would need fresh pages. These shelves bring the blocks back round. */
#include "base/block.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    PLACES = 4, /* on a shelf */
    MOST_BYTES = 64 << 20,
};

static _Atomic(void *) shelves[TR_BLOCK_CLASSES][PLACES];
static atomic_size_t stored_bytes;

static void *take(size_t class, size_t size) {
    for (int i = 0; i < PLACES; i++) {
        void *block = atomic_load(&shelves[class][i]) ? atomic_exchange(&shelves[class][i], NULL) : NULL;
        if (!block) continue;
        stored_bytes -= size;
        return block;
    }
    return NULL;
}

static void give(size_t class, size_t size, void *block) {
    const size_t after = atomic_fetch_add(&stored_bytes, size) + size;
    for (int i = 0; after <= MOST_BYTES && i < PLACES; i++)
        if (atomic_compare_exchange_strong(&shelves[class][i], &(void *){NULL}, block)) return;
    stored_bytes -= size;
    free(block);
}

__attribute__((constructor)) static void open_depot(void) {
    tr_block_depot = (tr_depot){take, give};
}
