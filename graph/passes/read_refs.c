/* A ref edge carries a handle. Where a node wants the value, this pass reads it, when the node's other
 * inputs and controls are ready.
 *
 * In TensorFlow such a value shares the variable's memory, so an Identity of a ref, as every `v/read` is,
 * goes on showing later assignments. Programs rely on that: a node that comes after an assignment and reads
 * `v/read` gets a read of its own, and a fetched variable is read once the step's assignments are over. */
#include "graph/passes/callee.h"
#include "graph/passes/passes.h"
#include "graph/passes/variables.h"

typedef struct {
    tr_draft *draft;
    int count; /* of the nodes before the pass */
    tr_uses uses;
    tr_node **makers;
    bool *under_flow;
    tr_nodes *writers;   /* by the variable's id */
    int *seen;           /* by node id: 1 + the last variable whose writers reached it */
    int *last_alias_use; /* by the variable's id: 1 + the last node that reads it through an Identity */
    tr_node **gates;     /* by the consumer's id */
} reader;

static bool wants_value(const tr_node *node, int input) {
    return tr_dtype_is_ref(tr_port_type(node->inputs[input])) && !tr_dtype_is_ref(node->input_types[input]);
}

/* Makes `waiter` wait for the consumer's sources. */
static void wait_like(const reader *self, tr_node *waiter, const tr_node *consumer, const tr_node *but) {
    tr_nodes before = {0};
    for (int at = 0; at < tr_source_count(consumer); at++) {
        tr_node *source = tr_source_at(consumer, at);
        /* Reads that this pass has added wait for the same. */
        if (source != but && source->id < self->count && !tr_is_free_const(source))
            tr_vec_push(&before, source);
    }
    tr_add_controls(self->draft, waiter, before.items, before.count);
    tr_vec_free(&before);
}

static tr_node *add_read(const reader *self, const tr_node *consumer, tr_port ref) {
    enum {
        FEW_SOURCES = 16 /* with more, as a Save has, its reads share a gate */
    };
    tr_node *read = tr_add_simple(self->draft, ref.node, NULL, "_ReadRef", &ref, 1, NULL, 0);
    if (tr_flow_of(consumer) == TR_FLOW_MERGE) return read;
    if (tr_source_count(consumer) <= FEW_SOURCES) {
        wait_like(self, read, consumer, ref.node);
        return read;
    }
    tr_node **gate = &self->gates[consumer->id];
    if (!*gate) {
        *gate = tr_add_no_op(self->draft, consumer, "ready", NULL, 0);
        wait_like(self, *gate, consumer, NULL);
    }
    tr_add_control(self->draft, read, *gate);
    return read;
}

/* The ref that a value shares its memory with, or a NULL node. */
static tr_port aliased_ref(const tr_node *consumer, tr_port value) {
    while (tr_is_op(value.node, "Identity") && value.node->placed == consumer->placed) {
        value = value.node->inputs[0];
        if (tr_dtype_is_ref(tr_port_type(value))) return value;
    }
    return (tr_port){0};
}

static void read_again(const reader *self, tr_node *node, const tr_node *variable) {
    if (tr_flow_of(node) == TR_FLOW_MERGE) return;
    for (int i = 0; i < node->input_count; i++) {
        const tr_port ref = aliased_ref(node, node->inputs[i]);
        if (ref.node && self->makers[ref.node->id] == variable)
            node->inputs[i] = tr_out(add_read(self, node, ref), 0);
    }
}

static void read_after_writers(const reader *self, const tr_node *variable) {
    const tr_nodes *writers = &self->writers[variable->id];
    tr_nodes pending = {0};
    for (int i = 0; i < writers->count; i++) tr_vec_push(&pending, writers->items[i]);
    while (pending.count) {
        const tr_node *node = pending.items[--pending.count];
        for (int at = self->uses.first[node->id]; at < self->uses.first[node->id + 1]; at++) {
            tr_node *consumer = self->uses.items[at].consumer;
            if (self->seen[consumer->id] == variable->id + 1) continue;
            /* Only in a loop can a node lead to earlier ones. */
            if (consumer->id >= self->last_alias_use[variable->id] && !self->under_flow[consumer->id])
                continue;
            self->seen[consumer->id] = variable->id + 1;
            read_again(self, consumer, variable);
            tr_vec_push(&pending, consumer);
        }
    }
    tr_vec_free(&pending);
}

static void fetch_last(const reader *self, tr_node *result) {
    const tr_port value = result->inputs[0];
    if (value.node->id >= self->count) return;
    const tr_port ref = wants_value(result, 0) ? value : aliased_ref(result, value);
    const tr_node *variable = ref.node ? self->makers[ref.node->id] : NULL;
    if (!variable) return;
    tr_nodes awaited = {0};
    for (int i = 0; i < self->writers[variable->id].count; i++) {
        tr_node *writer = self->writers[variable->id].items[i];
        if (!self->under_flow[writer->id]) tr_vec_push(&awaited, writer);
    }
    if (awaited.count) {
        tr_node *read = add_read(self, result, ref);
        tr_add_controls(self->draft, read, awaited.items, awaited.count);
        result->inputs[0] = tr_out(read, 0);
    }
    tr_vec_free(&awaited);
}

static void find_writers(const reader *self) {
    for (int id = 0; id < self->count; id++) {
        tr_node *node = tr_walk_to(&self->draft->graph->nodes, id);
        for (int i = 0; tr_op_has_effects(node->op) && i < node->input_count; i++) {
            const tr_node *maker = self->makers[node->inputs[i].node->id];
            if (maker && tr_dtype_is_ref(node->input_types[i]) && tr_is_variable(maker))
                tr_vec_push(&self->writers[maker->id], node);
        }
    }
}

static void find_alias_uses(const reader *self) {
    for (int id = 0; id < self->count; id++) {
        const tr_node *node = tr_walk_to(&self->draft->graph->nodes, id);
        for (int i = 0; i < node->input_count; i++) {
            const tr_port ref = aliased_ref(node, node->inputs[i]);
            const tr_node *variable = ref.node ? self->makers[ref.node->id] : NULL;
            if (variable) self->last_alias_use[variable->id] = id + 1;
        }
    }
}

static void add_reads(reader *self) {
    tr_draft *draft = self->draft;
    const tr_nodes *nodes = &draft->graph->nodes;
    find_writers(self);
    find_alias_uses(self);
    for (int id = 0; id < self->count; id++)
        if (self->last_alias_use[id]) read_after_writers(self, nodes->items[id]);
    for (int i = 0; !draft->options.partial && i < draft->results.count; i++)
        fetch_last(self, draft->results.items[i]);
    for (int id = 0; id < self->count; id++) {
        tr_node *node = tr_walk_to(nodes, id);
        for (int i = 0; i < node->input_count; i++)
            if (wants_value(node, i)) node->inputs[i] = tr_out(add_read(self, node, node->inputs[i]), 0);
    }
}

static bool has_refs(const tr_graph *graph) {
    for (int id = 0; id < graph->nodes.count; id++) {
        const tr_node *node = tr_walk_with_attrs_to(&graph->nodes, id);
        for (int i = 0; i < node->output_count; i++)
            if (tr_dtype_is_ref(node->output_types[i])) return true;
    }
    return false;
}

tr_status *tr_read_refs(tr_draft *draft) {
    const tr_graph *graph = draft->graph;
    if (!has_refs(graph)) return NULL;
    reader self = {.draft = draft,
                   .count = graph->nodes.count,
                   .uses = tr_uses_of(graph),
                   .makers = tr_find_handle_makers(graph),
                   .under_flow = tr_mark_under_flow(graph),
                   .writers = tr_alloc_array((size_t)graph->nodes.count, sizeof(tr_nodes)),
                   .seen = tr_alloc_array((size_t)graph->nodes.count, sizeof(int)),
                   .last_alias_use = tr_alloc_array((size_t)graph->nodes.count, sizeof(int)),
                   .gates = tr_alloc_array((size_t)graph->nodes.count, sizeof(tr_node *))};
    add_reads(&self);
    for (int id = 0; id < self.count; id++) tr_vec_free(&self.writers[id]);
    tr_uses_free(&self.uses);
    free(self.makers);
    free(self.under_flow);
    free(self.writers);
    free(self.seen);
    free(self.last_alias_use);
    free(self.gates);
    return tr_tidy(draft);
}
