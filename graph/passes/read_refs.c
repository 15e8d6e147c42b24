/* A ref edge carries a handle. Where a node wants the value, this pass reads it, when the node's other
 * inputs and controls are ready.
 *
 * In TensorFlow such a value shares the variable's memory, so an Identity of a ref, as every `v/read` is,
 * goes on showing later assignments, inside loops and branches too. Programs rely on that: a node that comes
 * after an assignment and reads such an alias gets a read of its own, and a fetched variable is read once the
 * step's assignments are over. */
#include "graph/ops/roles.h"
#include "graph/passes/callee.h"
#include "graph/passes/passes.h"
#include "graph/passes/variables.h"

typedef struct {
    tr_draft *draft;
    int count; /* of the nodes before the pass */
    tr_uses uses;
    tr_node **variables; /* by node id: the variable that its output is a ref to, or an alias of */
    bool *under_flow;
    tr_nodes *writers;   /* by the variable's id */
    int *seen;           /* by node id: 1 + the last variable whose writers reached it */
    int *last_alias_use; /* by the variable's id: 1 + the last node that reads an alias of it */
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

/* NULL if the graph does not tell. */
static tr_node *variable_of(const reader *self, tr_port port) {
    if (port.node->id >= self->count) return NULL;
    return port.index == 0 || tr_flow_of(port.node) == TR_FLOW_SWITCH ? self->variables[port.node->id] : NULL;
}

static tr_node *aliased_variable(const reader *self, tr_port value) {
    return tr_dtype_is_ref(tr_port_type(value)) ? NULL : variable_of(self, value);
}

/* Whether its output is input 0 itself, or for a Merge any of its inputs. */
static bool passes_on(const tr_node *node) {
    switch (tr_flow_of(node)) {
    case TR_FLOW_SWITCH:
    case TR_FLOW_MERGE:
    case TR_FLOW_ENTER:
    case TR_FLOW_EXIT:
    case TR_FLOW_NEXT: return true;
    default:
        return tr_role_of(node) == TR_ROLE_IDENTITY ||
               (node->input_count && node->output_count && tr_dtype_is_ref(node->input_types[0]) &&
                tr_dtype_is_ref(node->output_types[0]));
    }
}

static bool inputs_agree(const reader *self, const tr_node *node) {
    const tr_flow flow = tr_flow_of(node);
    const tr_node *variable = self->variables[node->id];
    /* A variable with controls may be in a loop or a branch, and then cannot be read after it. */
    if ((flow == TR_FLOW_MERGE || flow == TR_FLOW_EXIT) && variable->control_count) return false;
    for (int i = 0; i < (flow == TR_FLOW_MERGE ? node->input_count : 1); i++)
        if (variable_of(self, node->inputs[i]) != variable) return false;
    return true;
}

/* A Merge is first taken to give what one of its inputs does. If another differs, that is taken back, with
 * all that followed from it. */
static void find_variables(const reader *self) {
    tr_nodes doubted = {0};
    for (int id = 0; id < self->count; id++) {
        tr_node *node = tr_walk_to(&self->draft->graph->nodes, id);
        if (tr_is_variable(node) && tr_dtype_is_ref(node->output_types[0])) self->variables[id] = node;
        if (!passes_on(node)) continue;
        for (int i = 0; i < node->input_count && !self->variables[id]; i++)
            self->variables[id] = variable_of(self, node->inputs[i]);
        tr_vec_push(&doubted, node);
    }
    while (doubted.count) {
        const tr_node *node = doubted.items[--doubted.count];
        if (!self->variables[node->id] || inputs_agree(self, node)) continue;
        self->variables[node->id] = NULL;
        for (int at = self->uses.first[node->id]; at < self->uses.first[node->id + 1]; at++)
            if (passes_on(self->uses.items[at].consumer))
                tr_vec_push(&doubted, self->uses.items[at].consumer);
    }
    tr_vec_free(&doubted);
}

/* Reads the variable itself, but only in the branches and iterations that the alias reaches. */
static tr_node *read_alias(const reader *self, const tr_node *consumer, tr_port alias) {
    tr_node *read = add_read(self, consumer, tr_out(variable_of(self, alias), 0));
    const bool is_branch = tr_flow_of(alias.node) == TR_FLOW_SWITCH;
    tr_add_control(self->draft, read,
                   is_branch ? tr_add_identity(self->draft, alias.node, "taken", alias) : alias.node);
    return read;
}

static void read_again(const reader *self, tr_node *node, const tr_node *variable) {
    if (tr_flow_of(node) == TR_FLOW_MERGE) return;
    for (int i = 0; i < node->input_count; i++) {
        if (aliased_variable(self, node->inputs[i]) == variable)
            node->inputs[i] = tr_out(read_alias(self, node, node->inputs[i]), 0);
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
    const bool is_ref = wants_value(result, 0);
    const tr_node *variable = is_ref ? variable_of(self, value) : aliased_variable(self, value);
    if (!variable) return;
    tr_nodes awaited = {0};
    for (int i = 0; i < self->writers[variable->id].count; i++) {
        tr_node *writer = self->writers[variable->id].items[i];
        if (!self->under_flow[writer->id]) tr_vec_push(&awaited, writer);
    }
    if (awaited.count) {
        tr_node *read = is_ref ? add_read(self, result, value) : read_alias(self, result, value);
        tr_add_controls(self->draft, read, awaited.items, awaited.count);
        result->inputs[0] = tr_out(read, 0);
    }
    tr_vec_free(&awaited);
}

static void find_writers(const reader *self) {
    for (int id = 0; id < self->count; id++) {
        tr_node *node = tr_walk_to(&self->draft->graph->nodes, id);
        for (int i = 0; tr_op_has_effects(node->op) && i < node->input_count; i++) {
            const tr_node *variable = variable_of(self, node->inputs[i]);
            if (variable && tr_dtype_is_ref(node->input_types[i]))
                tr_vec_push(&self->writers[variable->id], node);
        }
    }
}

static void find_alias_uses(const reader *self) {
    for (int id = 0; id < self->count; id++) {
        const tr_node *node = tr_walk_to(&self->draft->graph->nodes, id);
        for (int i = 0; i < node->input_count; i++) {
            const tr_node *variable = aliased_variable(self, node->inputs[i]);
            if (variable) self->last_alias_use[variable->id] = id + 1;
        }
    }
}

static void add_reads(reader *self) {
    tr_draft *draft = self->draft;
    const tr_nodes *nodes = &draft->graph->nodes;
    find_variables(self);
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
                   .variables = tr_alloc_array((size_t)graph->nodes.count, sizeof(tr_node *)),
                   .under_flow = tr_mark_under_flow(graph),
                   .writers = tr_alloc_array((size_t)graph->nodes.count, sizeof(tr_nodes)),
                   .seen = tr_alloc_array((size_t)graph->nodes.count, sizeof(int)),
                   .last_alias_use = tr_alloc_array((size_t)graph->nodes.count, sizeof(int)),
                   .gates = tr_alloc_array((size_t)graph->nodes.count, sizeof(tr_node *))};
    add_reads(&self);
    for (int id = 0; id < self.count; id++) tr_vec_free(&self.writers[id]);
    tr_uses_free(&self.uses);
    free(self.variables);
    free(self.under_flow);
    free(self.writers);
    free(self.seen);
    free(self.last_alias_use);
    free(self.gates);
    return tr_tidy(draft);
}
