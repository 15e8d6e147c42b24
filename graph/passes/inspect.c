/* Questions that passes ask of a graph. */
#include "graph/passes/rewrite.h"

bool tr_is_pure(const tr_node *node) {
    return node->op && node->op->run && node->op->flow == TR_FLOW_NONE && !tr_op_is_stateful(node->op);
}

bool tr_is_functional(const tr_node *node) {
    const tr_flow flow = tr_flow_of(node);
    return flow == TR_FLOW_CALL || flow == TR_FLOW_REMOTE_CALL || flow == TR_FLOW_IF ||
           flow == TR_FLOW_CASE || flow == TR_FLOW_WHILE || flow == TR_FLOW_FOR;
}

tr_frame *tr_output_frame(const tr_node *node) {
    return node->frame && tr_flow_of(node) == TR_FLOW_EXIT ? node->frame->parent : node->frame;
}

bool tr_frame_encloses(const tr_frame *outer, const tr_frame *inner) {
    while (inner && inner != outer) inner = inner->parent;
    return inner == outer;
}

tr_uses tr_uses_of(const tr_graph *graph) {
    const int count = graph->nodes.count;
    /* Counted two places on, so that filling leaves each node's start where it belongs. */
    int *first = tr_alloc_array((size_t)count + 2, sizeof(int));
    for (int i = 0; i < count; i++) {
        const tr_node *node = tr_walk_with_inputs_to(&graph->nodes, i);
        for (int at = 0; at < tr_source_count(node); at++) first[tr_source_at(node, at)->id + 2]++;
    }
    for (int i = 0; i < count; i++) first[i + 2] += first[i + 1];
    tr_use *items = tr_alloc_array((size_t)first[count + 1], sizeof(tr_use));
    for (int i = 0; i < count; i++) {
        tr_node *node = tr_walk_with_inputs_to(&graph->nodes, i);
        for (int at = 0; at < tr_source_count(node); at++)
            items[first[tr_source_at(node, at)->id + 1]++] =
                at < node->input_count ? (tr_use){node, at, node->inputs[at].index} : (tr_use){node, -1, -1};
    }
    return (tr_uses){first, items};
}

void tr_uses_free(tr_uses *uses) {
    free(uses->first);
    free(uses->items);
    *uses = (tr_uses){0};
}

tr_node *tr_sole_consumer(const tr_uses *uses, const tr_node *node) {
    const tr_use *use = &uses->items[uses->first[node->id]];
    return uses->first[node->id + 1] - uses->first[node->id] == 1 && use->input >= 0 ? use->consumer : NULL;
}

/* Forwards through `uses` or, if that is NULL, backwards. */
static void spread_marks(const tr_graph *graph, const tr_uses *uses, bool *marks) {
    tr_nodes pending = {0};
    for (int i = 0; i < graph->nodes.count; i++)
        if (marks[i]) tr_vec_push(&pending, graph->nodes.items[i]);
    while (pending.count) {
        const tr_node *node = pending.items[--pending.count];
        const int edges = uses ? uses->first[node->id + 1] - uses->first[node->id] : tr_source_count(node);
        for (int at = 0; at < edges; at++) {
            tr_node *next = uses ? uses->items[uses->first[node->id] + at].consumer : tr_source_at(node, at);
            if (!marks[next->id]) tr_vec_push(&pending, next);
            marks[next->id] = true;
        }
    }
    tr_vec_free(&pending);
}

void tr_mark_upstream(const tr_graph *graph, bool *marks) {
    spread_marks(graph, NULL, marks);
}

/* Against the order, as from a NextIteration to its Merge, a mark may have been missed. */
static bool misses_a_mark(const tr_nodes *readers_of_later, const bool *marks) {
    for (int i = 0; i < readers_of_later->count; i++) {
        const tr_node *node = readers_of_later->items[i];
        for (int at = 0; at < tr_source_count(node); at++)
            if (marks[tr_source_at(node, at)->id]) return true;
    }
    return false;
}

/* One walk in order, which nearly always is enough. False if it was not. */
static bool mark_in_order(const tr_graph *graph, bool *marks) {
    tr_nodes readers_of_later = {0}; /* that are not marked */
    for (int id = 0; id < graph->nodes.count; id++) {
        tr_node *node = tr_walk_with_inputs_to(&graph->nodes, id);
        bool reads_later = false;
        for (int at = 0; !marks[id] && at < tr_source_count(node); at++) {
            marks[id] = marks[tr_source_at(node, at)->id];
            reads_later |= tr_source_at(node, at)->id > id;
        }
        if (reads_later && !marks[id]) tr_vec_push(&readers_of_later, node);
    }
    const bool is_complete = !misses_a_mark(&readers_of_later, marks);
    tr_vec_free(&readers_of_later);
    return is_complete;
}

void tr_mark_downstream(const tr_graph *graph, bool *marks) {
    if (mark_in_order(graph, marks)) return;
    tr_uses uses = tr_uses_of(graph);
    spread_marks(graph, &uses, marks);
    tr_uses_free(&uses);
}

bool *tr_mark_targets(tr_draft *draft) {
    bool *is_target = tr_arena_array(&draft->scratch, (size_t)draft->graph->nodes.count, sizeof(bool));
    for (int i = 0; i < draft->targets.count; i++) is_target[draft->targets.items[i]->id] = true;
    return is_target;
}
