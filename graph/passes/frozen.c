/* Which values are the same in every step of a plan, until some other plan writes a variable. */
#include "graph/ops/roles.h"
#include "graph/passes/passes.h"
#include "graph/passes/variables.h"

typedef struct {
    const tr_graph *graph;
    tr_table written; /* by variable name */
    bool any_written; /* through a handle whose maker is unknown */
    bool *must_be_fresh;
} survey;

static bool may_write(const tr_node *node) {
    return tr_op_has_effects(node->op) || tr_is_functional(node) || tr_flow_of(node) == TR_FLOW_SEND;
}

static void find_written(survey *self) {
    tr_node **makers = tr_find_handle_makers(self->graph);
    for (int id = 0; id < self->graph->nodes.count; id++) {
        const tr_node *node = self->graph->nodes.items[id];
        /* The executor's own resources, such as tensor arrays, are no variables. */
        const bool in_step = node->op->site == TR_IN_EXECUTOR && node->op->run;
        for (int i = 0; may_write(node) && i < node->input_count; i++) {
            if (!tr_is_handle_type(node->input_types[i])) continue;
            tr_node *maker = makers[node->inputs[i].node->id];
            if (maker && tr_is_variable(maker))
                tr_table_put(&self->written, tr_bytes_of(tr_variable_name(maker)), maker);
            self->any_written |= !maker && !in_step;
        }
    }
    free(makers);
}

/* One that is given a dataset may run its functions, which may write what they capture. */
static bool has_effects_beyond_step(const tr_node *node) {
    const bool takes_dataset = node->input_count && node->input_types[0] == TR_VARIANT;
    return tr_op_has_effects(node->op) && (node->op->site != TR_IN_EXECUTOR || takes_dataset);
}

static bool reaches_beyond_step(const tr_node *node) {
    return has_effects_beyond_step(node) || tr_is_functional(node) || tr_flow_of(node) == TR_FLOW_RECV;
}

/* Another step may write a variable while this one runs. That shows to a read which comes after an effect,
 * such as a dequeue, or on which a loop's condition hangs. */
static void find_fresh_reads(survey *self) {
    const tr_nodes *nodes = &self->graph->nodes;
    bool *polled = tr_alloc_array((size_t)nodes->count, sizeof(bool));
    for (int id = 0; id < nodes->count; id++) {
        const tr_node *node = nodes->items[id];
        self->must_be_fresh[id] = reaches_beyond_step(node);
        polled[id] = tr_flow_of(node) == TR_FLOW_PREDICATE;
    }
    tr_mark_downstream(self->graph, self->must_be_fresh);
    /* Within one iteration only, so against the order and without back edges. */
    for (int id = nodes->count - 1; id >= 0; id--) {
        const tr_node *node = nodes->items[id];
        for (int i = 0; polled[id] && node->frame && i < node->input_count; i++)
            polled[node->inputs[i].node->id] |= node->inputs[i].node->id < id;
        self->must_be_fresh[id] |= polled[id] && node->frame;
    }
    free(polled);
}

static bool is_read(const tr_node *node) {
    return tr_role_of(node) == TR_ROLE_READ;
}

static bool is_frozen_read(survey *self, const tr_node *node) {
    if (!is_read(node)) return false;
    /* The first read starts the survey, so a graph without variables is spared it. */
    if (!self->must_be_fresh) {
        self->must_be_fresh = tr_alloc_array((size_t)self->graph->nodes.count, sizeof(bool));
        find_written(self);
        find_fresh_reads(self);
    }
    const tr_node *variable = node->inputs[0].node;
    return tr_is_variable(variable) && !tr_source_count(variable) && !self->any_written &&
           !self->must_be_fresh[node->id] && !tr_table_find(&self->written, tr_variable_name(variable));
}

static bool is_pure_over(const tr_node *node, const bool *frozen) {
    if (!tr_is_pure(node) || (node->op->flags & TR_OP_MAY_BLOCK) || !node->input_count)
        return tr_const_value(node) != NULL;
    for (int i = 0; i < node->input_count; i++)
        if (!frozen[node->inputs[i].node->id]) return false;
    return true;
}

bool *tr_find_frozen(const tr_draft *draft) {
    const tr_nodes *nodes = &draft->graph->nodes;
    /* A partial run may wait long for a feed, while other steps write. */
    survey self = {.graph = draft->graph, .any_written = draft->options.partial};
    bool *frozen = tr_alloc_array((size_t)nodes->count, sizeof(bool));
    for (int id = 0; id < nodes->count; id++) {
        const tr_node *node = tr_walk_to(nodes, id);
        frozen[id] = is_frozen_read(&self, node) || is_pure_over(node, frozen);
    }
    tr_table_free(&self.written);
    free(self.must_be_fresh);
    return frozen;
}

/* Marks what a loop's condition hangs on inside loops, through any number of iterations. */
static void mark_conditions(const tr_nodes *nodes, bool *marks) {
    tr_nodes open = {0};
    for (int id = 0; id < nodes->count; id++)
        if (tr_flow_of(nodes->items[id]) == TR_FLOW_PREDICATE) tr_vec_push(&open, nodes->items[id]);
    while (open.count) {
        const tr_node *node = open.items[--open.count];
        for (int i = 0; i < node->input_count; i++) {
            tr_node *source = node->inputs[i].node;
            if (source->frame && !marks[source->id]) tr_vec_push(&open, source);
            marks[source->id] = true;
        }
    }
    tr_vec_free(&open);
}

bool *tr_find_steady_reads(const tr_draft *draft) {
    const tr_nodes *nodes = &draft->graph->nodes;
    bool *has_effects = tr_alloc_array((size_t)draft->frame_count, sizeof(bool));
    bool *marks = tr_alloc_array((size_t)nodes->count, sizeof(bool));
    for (int id = 0; id < nodes->count; id++) {
        const tr_node *node = nodes->items[id];
        for (const tr_frame *frame = node->frame; frame && reaches_beyond_step(node); frame = frame->parent)
            has_effects[frame->id] = true;
    }
    mark_conditions(nodes, marks);
    for (int id = 0; id < nodes->count; id++) {
        const tr_node *node = nodes->items[id];
        marks[id] = !marks[id] && is_read(node) && node->frame && !has_effects[node->frame->id];
    }
    free(has_effects);
    return marks;
}
