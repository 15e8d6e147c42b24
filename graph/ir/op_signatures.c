/* The signatures of the ops that have been used, which all graphs share: each instance of a function is a
 * graph, and its own copies would outweigh its nodes. */
#include "graph/ir/signature.h"

#include <stdatomic.h>

enum {
    LIST_COUNT = 512
};

typedef struct parsed_op {
    const tr_signature *signature;
    tr_arena arena;
    const struct parsed_op *earlier;
} parsed_op;

/* By the hash of the name. A list only grows, and an entry never changes, so readers need no lock. Threads
 * that parse one op at once each add it, which does no harm. */
static _Atomic(const parsed_op *) lists[LIST_COUNT];

static tr_status *parse_and_keep(const tr_op *op, _Atomic(const parsed_op *) *list,
                                 const tr_signature **out) {
    tr_arena arena = {0};
    tr_status *status = tr_signature_parse(op, &arena, out);
    if (status) {
        tr_arena_free(&arena);
        return status;
    }
    parsed_op *parsed = tr_arena_alloc(&arena, sizeof *parsed);
    *parsed = (parsed_op){*out, arena, *list};
    while (!atomic_compare_exchange_weak(list, &parsed->earlier, parsed)) continue;
    return NULL;
}

tr_status *tr_op_signature(const char *name, const tr_signature **out) {
    _Atomic(const parsed_op *) *list = &lists[tr_hash(tr_bytes_of(name)) % LIST_COUNT];
    for (const parsed_op *parsed = *list; parsed; parsed = parsed->earlier) {
        *out = parsed->signature;
        if (tr_streq(parsed->signature->name, name)) return NULL;
    }
    *out = NULL;
    const tr_op *op = tr_op_find(name);
    return op ? parse_and_keep(op, list, out) : NULL;
}
