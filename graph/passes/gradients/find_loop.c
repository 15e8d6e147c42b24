/* Reads a dataflow loop back into its variables, its condition and its body. */
#include "graph/passes/gradients/control.h"

tr_node *tr_predicate_behind(const tr_node *node) {
    if (tr_flow_of(node) != TR_FLOW_EXIT || tr_flow_of(node->inputs[0].node) != TR_FLOW_SWITCH) return NULL;
    tr_node *predicate = node->inputs[0].node->inputs[1].node;
    return tr_flow_of(predicate) == TR_FLOW_PREDICATE ? predicate : NULL;
}

/* The source of the Merge's input that has this part in the flow, or NULL. */
static tr_node *merged(const tr_node *merge, tr_flow flow) {
    for (int i = 0; tr_flow_of(merge) == TR_FLOW_MERGE && i < merge->input_count; i++)
        if (tr_flow_of(merge->inputs[i].node) == flow) return merge->inputs[i].node;
    return NULL;
}

static void add_variable(tr_loop *loop, tr_port initial, tr_port tested, tr_port current, tr_port next) {
    tr_vec_push(&loop->initial, initial);
    tr_vec_push(&loop->exits, (tr_port){0});
    tr_vec_push(&loop->condition.arguments, tested);
    tr_vec_push(&loop->body.arguments, current);
    tr_vec_push(&loop->body.results, next);
}

typedef struct {
    tr_loop *loop;
    tr_loop_part *part;
    const char *frame;
    int *variables; /* by id: one more than the variable whose Merge, Switch or constant Enter it is */
    bool *is_seen;
} finder;

static void visit(finder *self, tr_node *node) {
    if (self->variables[node->id] || self->is_seen[node->id]) return;
    if (tr_flow_of(node) == TR_FLOW_ENTER && tr_streq(tr_attr_string(node, "frame_name"), self->frame)) {
        const tr_port inside = {node};
        add_variable(self->loop, node->inputs[0], inside, inside, inside);
        self->variables[node->id] = self->loop->initial.count;
        return;
    }
    self->is_seen[node->id] = true;
    tr_vec_push(&self->part->nodes, node);
}

/* All that the part's results need, back to the variables. */
static void collect(finder *self, tr_loop_part *part) {
    self->part = part;
    for (int i = 0; i < part->results.count; i++) visit(self, part->results.items[i].node);
    for (int at = 0; at < part->nodes.count; at++) {
        const tr_node *node = part->nodes.items[at];
        for (int i = 0; i < node->input_count; i++) visit(self, node->inputs[i].node);
        for (int i = 0; i < node->control_count; i++) visit(self, node->controls[i]);
    }
    for (int i = 0; i < part->nodes.count; i++) self->is_seen[part->nodes.items[i]->id] = false;
}

static tr_status *find_variables(finder *self, const tr_graph *graph, const tr_node *predicate) {
    for (int id = 0; id < graph->nodes.count; id++) {
        tr_node *node = graph->nodes.items[id];
        if (tr_flow_of(node) != TR_FLOW_SWITCH || node->inputs[1].node != predicate) continue;
        const tr_port merge = node->inputs[0];
        const tr_node *enter = merged(merge.node, TR_FLOW_ENTER), *next = merged(merge.node, TR_FLOW_NEXT);
        if (!enter || !next)
            return tr_node_blame(node, tr_error(TR_UNIMPLEMENTED, "it is not part of a usual loop variable"));
        self->frame = tr_attr_string(enter, "frame_name");
        add_variable(self->loop, enter->inputs[0], merge, (tr_port){node, 1}, next->inputs[0]);
        self->variables[id] = self->variables[merge.node->id] = self->loop->initial.count;
    }
    for (int id = 0; id < graph->nodes.count; id++) {
        tr_node *node = graph->nodes.items[id];
        if (tr_predicate_behind(node) != predicate) continue;
        tr_port *exit = &self->loop->exits.items[self->variables[node->inputs[0].node->id] - 1];
        if (exit->node)
            return tr_node_blame(node, tr_error(TR_UNIMPLEMENTED, "its variable has another Exit"));
        *exit = (tr_port){node};
    }
    return NULL;
}

tr_status *tr_loop_find(const tr_graph *graph, tr_node *predicate, tr_loop *out) {
    *out = (tr_loop){0};
    finder self = {out, .variables = tr_alloc_array((size_t)graph->nodes.count, sizeof(int)),
                   .is_seen = tr_alloc_array((size_t)graph->nodes.count, sizeof(bool))};
    tr_status *err = find_variables(&self, graph, predicate);
    if (!err) {
        tr_vec_push(&out->condition.results, predicate->inputs[0]);
        collect(&self, &out->condition);
        collect(&self, &out->body);
    }
    free(self.variables);
    free(self.is_seen);
    return err;
}

static void free_part(tr_loop_part *part) {
    tr_vec_free(&part->nodes);
    tr_vec_free(&part->arguments);
    tr_vec_free(&part->results);
}

void tr_loop_free(tr_loop *loop) {
    tr_vec_free(&loop->initial);
    tr_vec_free(&loop->exits);
    free_part(&loop->condition);
    free_part(&loop->body);
}
