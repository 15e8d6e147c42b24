/* One thread may make the messages or tensors that another frees, as a link does. Left to each thread's own
 * cache, the maker would need fresh memory for every one. These shelves bring the blocks back round. */
#include "base/block.h"

#include <stdatomic.h>

enum {
    PLACES = 512, /* on a shelf */
    FEW_PLACES = 4,
    LARGE_BYTES = 256 << 10, /* of which a shelf holds only a few */
    MOST_BYTES = 64 << 20,
};

typedef struct {
    atomic_int count; /* only spares a look at an empty one */
    _Atomic(void *) places[PLACES];
} shelf;

static shelf shelves[TR_BLOCK_CLASSES];
static atomic_size_t stored_bytes;

static void *take(size_t class, size_t size) {
    shelf *self = &shelves[class];
    for (int i = 0; self->count > 0 && i < PLACES; i++) {
        void *block = atomic_load(&self->places[i]) ? atomic_exchange(&self->places[i], NULL) : NULL;
        if (!block) continue;
        self->count--;
        stored_bytes -= size;
        return block;
    }
    return NULL;
}

static bool give(size_t class, size_t size, void *block) {
    shelf *self = &shelves[class];
    const size_t after = atomic_fetch_add(&stored_bytes, size) + size;
    for (int i = 0; after <= MOST_BYTES && i < (size > LARGE_BYTES ? FEW_PLACES : PLACES); i++) {
        if (!atomic_compare_exchange_strong(&self->places[i], &(void *){NULL}, block)) continue;
        self->count++;
        return true;
    }
    stored_bytes -= size;
    return false;
}

__attribute__((constructor)) static void open_depot(void) {
    tr_block_depot = (tr_depot){take, give};
}
