/* Pruning and sorting, by a depth-first walk that keeps its own stack. Depth first, a value is used soon
 * after it is made, so few are alive at once.
 *
 * Such a walk cannot know its next node until it has read this one, and in a large graph each would be a miss
 * of the cache. So the nodes are read once, in their order, and the walk is over a compact copy of the edges.
 */
#include "graph/ir/room.h"
#include "graph/passes/rewrite.h"

typedef enum {
    UNSEEN,
    OPEN,
    SORTED
} mark;

typedef struct {
    int next_edge, end_edge; /* its sources that the walk has yet to visit */
    int port_count;
    uint8_t mark;
    bool is_back_edge; /* a NextIteration, which is sorted after its loop's Merge */
} vertex;

typedef TR_VEC(int) ids;

typedef struct {
    tr_draft *draft;
    vertex *vertices; /* by id */
    ids edges, path, back_edges, sorted;
} walk;

static void copy_edges(walk *self) {
    const tr_nodes *nodes = &self->draft->graph->nodes;
    for (int id = 0; id < nodes->count; id++) {
        tr_node *node = tr_walk_with_inputs_to(nodes, id);
        tr_follow(self->draft, node);
        const int first = self->edges.count;
        for (int at = 0; at < tr_source_count(node); at++)
            tr_vec_push(&self->edges, tr_source_at(node, at)->id);
        self->vertices[id] = (vertex){first, self->edges.count, tr_source_count(node) + node->output_count,
                                      UNSEEN, tr_flow_of(node) == TR_FLOW_NEXT};
    }
}

static void open_vertex(walk *self, int id) {
    self->vertices[id].mark = OPEN;
    tr_vec_push(&self->path, id);
}

static tr_status *sort_from(walk *self, int root) {
    if (self->vertices[root].mark == UNSEEN) open_vertex(self, root);
    while (self->path.count) {
        const int id = self->path.items[self->path.count - 1];
        vertex *top = &self->vertices[id];
        if (top->next_edge == top->end_edge) {
            top->mark = SORTED;
            tr_vec_push(&self->sorted, id);
            self->path.count--;
            continue;
        }
        const int source = self->edges.items[top->next_edge++];
        if (self->vertices[source].is_back_edge)
            tr_vec_push(&self->back_edges, source);
        else if (self->vertices[source].mark == OPEN)
            return tr_node_blame(self->draft->graph->nodes.items[source],
                                 tr_invalid("it is part of a cycle that is not a loop"));
        else if (self->vertices[source].mark == UNSEEN)
            open_vertex(self, source);
    }
    return NULL;
}

static tr_status *sort_all(walk *self, const tr_nodes *roots) {
    for (int i = 0; i < roots->count; i++) {
        TR_TRY(sort_from(self, roots->items[i]->id));
        while (self->back_edges.count)
            TR_TRY(sort_from(self, self->back_edges.items[--self->back_edges.count]));
    }
    return NULL;
}

/* Returns the room for a pass over what is left. */
static size_t renumber(const walk *self) {
    tr_nodes *nodes = &self->draft->graph->nodes;
    tr_node **before = tr_memdup(nodes->items, (size_t)nodes->count * sizeof(tr_node *));
    size_t room = self->draft->name_size;
    nodes->count = self->draft->tidy_count = self->sorted.count;
    for (int id = 0; id < nodes->count; id++) {
        const int old_id = self->sorted.items[id];
        room += TR_ROOM_A_NODE + (size_t)self->vertices[old_id].port_count * TR_ROOM_A_PORT;
        if (old_id == id) continue;
        nodes->items[id] = before[old_id];
        nodes->items[id]->id = id;
    }
    free(before);
    return room;
}

static tr_status *prune_and_sort(walk *self) {
    tr_draft *draft = self->draft;
    for (int id = draft->tidy_count; id < draft->graph->nodes.count; id++)
        draft->name_size += strlen(tr_walk_with_attrs_to(&draft->graph->nodes, id)->name);
    copy_edges(self);
    draft->targets.count = tr_follow_controls(draft, draft->targets.items, draft->targets.count);
    TR_TRY(sort_all(self, &draft->arguments));
    TR_TRY(sort_all(self, &draft->results));
    TR_TRY(sort_all(self, &draft->targets));
    return tr_need_room(draft->graph, renumber(self));
}

tr_status *tr_tidy(tr_draft *draft) {
    walk self = {.draft = draft,
                 .vertices = tr_alloc_array((size_t)draft->graph->nodes.count, sizeof(vertex))};
    tr_status *status = draft->failure ? draft->failure : prune_and_sort(&self);
    draft->failure = NULL;
    draft->redirections.count = 0;
    tr_arena_free(&draft->scratch);
    free(self.vertices);
    tr_vec_free(&self.edges);
    tr_vec_free(&self.path);
    tr_vec_free(&self.back_edges);
    tr_vec_free(&self.sorted);
    return status;
}

tr_status *tr_tidy_if_redirected(tr_draft *draft) {
    if (draft->redirections.count || draft->failure) return tr_tidy(draft);
    tr_arena_free(&draft->scratch);
    return NULL;
}
