#include "graph/ir/namer.h"

#include "base/text.h"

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

void tr_namer_avoid(tr_namer *namer, tr_graph *graph) {
    if (!graph->scopes) graph->scopes = tr_arena_alloc(&graph->arena, sizeof *graph->scopes);
    namer->outer = graph->scopes;
    while (graph->scoped_count < graph->nodes.count)
        tr_namer_take(graph->scopes, graph->nodes.items[graph->scoped_count++]->name);
}

void tr_forget_scopes(tr_graph *graph) {
    if (graph->scopes) tr_namer_free(graph->scopes);
    graph->scoped_count = 0;
}

bool tr_namer_has(const tr_namer *namer, const char *name) {
    return tr_table_find(&namer->taken, name) || (namer->outer && tr_namer_has(namer->outer, name));
}

/* Skips the suffixes of `name` that the graph has, and remembers them for later namers. */
static int suffixes_in_use(tr_namer *outer, const char *name) {
    int *used = outer ? tr_table_find(&outer->taken, name) : NULL;
    for (bool is_used = used; is_used;) {
        char *next = tr_format("%s_%d", name, *used + 1);
        is_used = tr_namer_has(outer, next);
        *used += is_used;
        free(next);
    }
    return used ? *used : 0;
}

const char *tr_namer_fresh(tr_namer *namer, const char *name) {
    const char *fresh = tr_arena_strdup(&namer->arena, name);
    const bool is_taken = tr_namer_has(namer, name);
    tr_namer_take(namer, fresh);
    if (!is_taken) return fresh;
    int *suffix = tr_table_find(&namer->taken, name);
    *suffix = (int)tr_max(*suffix, suffixes_in_use(namer->outer, name));
    while (tr_namer_has(namer, fresh)) fresh = tr_arena_format(&namer->arena, "%s_%d", name, ++*suffix);
    tr_namer_take(namer, fresh);
    return fresh;
}

void tr_namer_free(tr_namer *namer) {
    tr_table_free(&namer->taken);
    tr_arena_free(&namer->arena);
}
