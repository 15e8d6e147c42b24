#include "graph/ops/files/paths.h"

#include "proto/file.h"

typedef struct {
    tr_object object;
    tr_arena arena;
} call_memory;

static void call_memory_clear(tr_object *self) {
    tr_arena_free(&((call_memory *)self)->arena);
}

tr_arena *tr_call_arena(tr_call *call) {
    static const tr_class class = {"file names", sizeof(call_memory), call_memory_clear};
    if (!call->carry) call->carry = tr_object_new(&class);
    return &((call_memory *)call->carry)->arena;
}

tr_status *tr_input_path(tr_call *call, int input, int64_t index, const char **out) {
    return tr_path_from(tr_string_at(call->in[input], index), tr_call_arena(call), out);
}
