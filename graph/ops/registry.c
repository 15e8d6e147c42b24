#include "graph/ops/op.h"

/* The linker defines these around the section that TR_REGISTER_OPS fills. */
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern const tr_op_table __start_tr_op_tables[], __stop_tr_op_tables[];

/* Written once, while the library loads. */
static const tr_op **sorted;
static int sorted_count;

/* Programs' ops. The list only grows, and an entry never changes, so readers need no lock. */
typedef struct added_op {
    const tr_op *op;
    tr_arena arena;
    const struct added_op *earlier;
} added_op;

static _Atomic(const added_op *) latest;

static int by_name(const void *a, const void *b) {
    return strcmp((*(const tr_op *const *)a)->name, (*(const tr_op *const *)b)->name);
}

__attribute__((constructor)) static void gather_ops(void) {
    size_t total = 0;
    for (const tr_op_table *table = __start_tr_op_tables; table < __stop_tr_op_tables; table++)
        total += table->count;
    sorted = tr_alloc_array(total, sizeof(const tr_op *));
    for (const tr_op_table *table = __start_tr_op_tables; table < __stop_tr_op_tables; table++)
        for (size_t i = 0; i < table->count; i++) sorted[sorted_count++] = &table->ops[i];
    qsort(sorted, total, sizeof(const tr_op *), by_name);
}

const tr_op *tr_op_find(const char *name) {
    const tr_op wanted = {.name = name}, *key = &wanted;
    const tr_op **found = bsearch(&key, sorted, (size_t)sorted_count, sizeof(const tr_op *), by_name);
    if (found) return *found;
    for (const added_op *added = latest; added; added = added->earlier)
        if (tr_streq(added->op->name, name)) return added->op;
    return NULL;
}

tr_status *tr_op_register(const tr_op *op, tr_arena *arena) {
    added_op *added = tr_arena_alloc(arena, sizeof *added);
    *added = (added_op){op, *arena, latest};
    do {
        if (tr_op_find(op->name)) return tr_error(TR_ALREADY_EXISTS, "there is an op '%s' already", op->name);
    } while (!atomic_compare_exchange_weak(&latest, &added->earlier, added));
    *arena = (tr_arena){0};
    return NULL;
}

const tr_op *const *tr_all_ops(int *count) {
    *count = sorted_count;
    return sorted;
}
