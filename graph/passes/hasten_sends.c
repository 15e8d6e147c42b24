/* Moves each Send up to right behind what it needs, so that its tensor travels while the rest is computed. */
#include "graph/ops/roles.h"
#include "graph/passes/passes.h"

/* A Send, or a node that costs nothing on the way to one. Loops keep their order. */
static bool *find_hasty(tr_draft *draft) {
    const tr_nodes *nodes = &draft->graph->nodes;
    bool *leads_to_send = tr_arena_array(&draft->scratch, (size_t)nodes->count, sizeof(bool));
    bool *is_hasty = tr_arena_array(&draft->scratch, (size_t)nodes->count, sizeof(bool));
    for (int id = nodes->count - 1; id >= 0; id--) {
        const tr_node *node = tr_walk_back_to(nodes, id);
        const bool is_free = tr_role_of(node) == TR_ROLE_IDENTITY || tr_role_of(node) == TR_ROLE_NO_OP;
        is_hasty[id] = !node->frame && (tr_flow_of(node) == TR_FLOW_SEND || (is_free && leads_to_send[id]));
        for (int at = 0; is_hasty[id] && at < tr_source_count(node); at++)
            leads_to_send[tr_source_at(node, at)->id] = true;
    }
    return is_hasty;
}

static int by_anchor(const void *a, const void *b, void *anchors) {
    const int x = (*(tr_node *const *)a)->id, y = (*(tr_node *const *)b)->id;
    const int *anchor = anchors;
    return anchor[x] != anchor[y] ? anchor[x] - anchor[y] : x - y;
}

void tr_hasten_sends(tr_draft *draft) {
    tr_nodes *nodes = &draft->graph->nodes;
    const bool *is_hasty = find_hasty(draft);
    /* For each node, the last one that is not hasty and must come before it; for such a one, itself. */
    int *anchors = tr_arena_array(&draft->scratch, (size_t)nodes->count, sizeof(int));
    bool any_moves = false;
    for (int id = 0; id < nodes->count; id++) {
        const tr_node *node = nodes->items[id];
        anchors[id] = is_hasty[id] ? 0 : id;
        for (int at = 0; is_hasty[id] && at < tr_source_count(node); at++)
            anchors[id] = (int)tr_max(anchors[id], anchors[tr_source_at(node, at)->id]);
        any_moves |= id > 0 && anchors[id] < anchors[id - 1];
    }
    if (any_moves) qsort_r(nodes->items, (size_t)nodes->count, sizeof(tr_node *), by_anchor, anchors);
    for (int id = 0; any_moves && id < nodes->count; id++) tr_walk_to(nodes, id)->id = id;
    tr_arena_free(&draft->scratch);
}
