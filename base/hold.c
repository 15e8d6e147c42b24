#include "base/hold.h"

static void release(void *tensor) {
    tr_tensor_release(tensor);
}

tr_tensor *tr_arena_hold(tr_arena *arena, tr_tensor *taken) {
    tr_arena_on_free(arena, release, taken);
    return taken;
}
