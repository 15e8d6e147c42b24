/* Pruning and sorting, by a depth-first walk that keeps its own stack. Depth first, a value is used soon
 * after it is made, so few are alive at once. */
#include "graph/ir/room.h"
#include "graph/passes/rewrite.h"

typedef enum {
    UNSEEN,
    OPEN,
    SORTED
} mark;

typedef struct {
    tr_node *node;
    int next_source;
} visit;

typedef struct {
    tr_draft *draft;
    mark *marks;
    TR_VEC(visit) path;
    tr_nodes back_edges; /* NextIteration nodes, which are sorted after their loop's Merge */
    tr_nodes sorted;
} walk;

static void open_node(walk *self, tr_node *node) {
    tr_follow(self->draft, node);
    self->marks[node->id] = OPEN;
    tr_vec_push(&self->path, (visit){node, 0});
}

static tr_status *sort_from(walk *self, tr_node *root) {
    if (self->marks[root->id] == UNSEEN) open_node(self, root);
    while (self->path.count) {
        visit *top = &self->path.items[self->path.count - 1];
        if (top->next_source == tr_source_count(top->node)) {
            self->marks[top->node->id] = SORTED;
            tr_vec_push(&self->sorted, top->node);
            self->path.count--;
            continue;
        }
        tr_node *source = tr_source_at(top->node, top->next_source++);
        if (tr_flow_of(source) == TR_FLOW_NEXT)
            tr_vec_push(&self->back_edges, source);
        else if (self->marks[source->id] == OPEN)
            return tr_node_blame(source, tr_invalid("it is part of a cycle that is not a loop"));
        else if (self->marks[source->id] == UNSEEN)
            open_node(self, source);
    }
    return NULL;
}

static tr_status *sort_all(walk *self, const tr_nodes *roots) {
    for (int i = 0; i < roots->count; i++) {
        TR_TRY(sort_from(self, roots->items[i]));
        while (self->back_edges.count)
            TR_TRY(sort_from(self, self->back_edges.items[--self->back_edges.count]));
    }
    return NULL;
}

tr_status *tr_tidy(tr_draft *draft) {
    tr_graph *graph = draft->graph;
    walk self = {.draft = draft, .marks = tr_alloc_array((size_t)graph->nodes.count, sizeof(mark))};
    draft->targets.count = tr_follow_controls(draft, draft->targets.items, draft->targets.count);
    tr_status *status = draft->failure;
    draft->failure = NULL;
    if (!status) status = sort_all(&self, &draft->arguments);
    if (!status) status = sort_all(&self, &draft->results);
    if (!status) status = sort_all(&self, &draft->targets);
    if (!status) {
        graph->nodes.count = self.sorted.count;
        for (int i = 0; i < self.sorted.count; i++) {
            graph->nodes.items[i] = self.sorted.items[i];
            graph->nodes.items[i]->id = i;
        }
    }
    draft->redirections.count = 0;
    tr_arena_free(&draft->scratch);
    free(self.marks);
    tr_vec_free(&self.path);
    tr_vec_free(&self.back_edges);
    tr_vec_free(&self.sorted);
    return status ? status : tr_need_room_for_pass(graph);
}

tr_status *tr_tidy_if_redirected(tr_draft *draft) {
    if (draft->redirections.count || draft->failure) return tr_tidy(draft);
    tr_arena_free(&draft->scratch);
    return NULL;
}
