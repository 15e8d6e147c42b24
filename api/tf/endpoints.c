/* Finding a graph's tensors by name. */
#include "api/tf/session.h"

/* Plans are keyed by address, so each inner name has one copy, which lives as long as the graph. */
static const char *intern(TF_Graph *graph, tr_bytes name) {
    char *kept = tr_table_get(&graph->inner_names, name);
    if (kept) return kept;
    kept = tr_arena_text(&graph->graph->arena, name.data, name.size);
    tr_table_put(&graph->inner_names, (tr_bytes){kept, name.size}, kept);
    return kept;
}

/* True if the name begins with that of a call. Whether the rest exists shows when the call is inlined. */
static bool find_inside(TF_Graph *graph, const char *name, tr_endpoint *out) {
    const size_t size = strcspn(name, ":");
    for (size_t end = size; end-- > 0;) {
        const tr_node *call =
            name[end] == '/' ? tr_table_get(&graph->graph->names, (tr_bytes){name, end}) : NULL;
        if (!call || !tr_is_functional(call)) continue;
        char *rest = NULL;
        const int64_t index = name[size] ? strtol(name + size + 1, &rest, 10) : 0;
        if (rest && (*rest || rest == name + size + 1)) return false;
        *out = (tr_endpoint){call, intern(graph, (tr_bytes){name, size}), index};
        return true;
    }
    return false;
}

tr_status *tr_api_find_endpoint(TF_Graph *graph, const char *name, tr_endpoint *out) {
    if (!name) return tr_invalid("a name is NULL");
    tr_port port = {tr_graph_find(tr_api_graph_lock(graph), name), 0};
    tr_status *status = port.node ? NULL : tr_graph_find_port(graph->graph, name, &port);
    *out = (tr_endpoint){port.node, NULL, port.index};
    if (status && find_inside(graph, name, out)) {
        tr_status_free(status);
        status = NULL;
    }
    tr_api_graph_unlock(graph);
    return status;
}
