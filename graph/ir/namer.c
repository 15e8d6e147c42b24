#include "graph/ir/namer.h"

void tr_namer_take(tr_namer *namer, const char *name) {
    for (const char *end = name + strlen(name); end; end = memrchr(name, '/', (size_t)(end - name))) {
        const tr_bytes scope = {name, (size_t)(end - name)};
        if (tr_table_get(&namer->taken, scope)) return;
        tr_table_put(&namer->taken, scope, tr_arena_alloc(&namer->arena, sizeof(int)));
    }
}

void tr_namer_take_graph(tr_namer *namer, const tr_graph *graph) {
    for (int i = 0; i < graph->nodes.count; i++) tr_namer_take(namer, graph->nodes.items[i]->name);
}

bool tr_namer_has(const tr_namer *namer, const char *name) {
    return tr_table_find(&namer->taken, name);
}

const char *tr_namer_fresh(tr_namer *namer, const char *name) {
    int *suffix = tr_table_find(&namer->taken, name);
    const char *fresh = tr_arena_strdup(&namer->arena, name);
    while (suffix && tr_namer_has(namer, fresh))
        fresh = tr_arena_format(&namer->arena, "%s_%d", name, ++*suffix);
    tr_namer_take(namer, fresh);
    return fresh;
}

void tr_namer_free(tr_namer *namer) {
    tr_table_free(&namer->taken);
    tr_arena_free(&namer->arena);
}
