#include "graph/ir/drafts.h"

#include "graph/ir/attr_value.h"

static tr_status *blame(const tr_draft *draft, tr_status *status) {
    return tr_node_blame(&(tr_node){.name = draft->name, .op_name = draft->op_name}, status);
}

static tr_status *decode(tr_drafts *self, const Tensorflow__NodeDef *def, tr_draft *draft) {
    if (!*def->op) return tr_invalid("it names no op");
    if (tr_table_find(&self->by_name, def->name)) return tr_invalid("another node has the same name");
    if (def->n_input > 2 * (size_t)TR_MAX_NODE_PORTS)
        return tr_invalid("it has more than %d inputs", TR_MAX_NODE_PORTS);
    draft->inputs = tr_arena_array(&self->scratch, def->n_input, sizeof(char *));
    for (size_t i = 0; i < def->n_input; i++) {
        if (i && def->input[i - 1][0] == '^' && def->input[i][0] != '^')
            return tr_invalid("its input '%s' follows a control input", def->input[i]);
        draft->inputs[draft->input_count++] = tr_arena_strdup(&self->scratch, def->input[i]);
    }
    return tr_attrs_decode(def->attr, def->n_attr, self->storage, &draft->attrs);
}

tr_status *tr_drafts_add(tr_drafts *self, const Tensorflow__NodeDef *def, tr_draft **out) {
    tr_draft *draft = *out = tr_arena_alloc(&self->scratch, sizeof *draft);
    draft->name = draft->new_name = tr_arena_strdup(&self->scratch, def->name);
    draft->op_name = tr_arena_strdup(&self->scratch, def->op);
    draft->device = *def->device ? tr_arena_strdup(&self->scratch, def->device) : "";
    TR_TRY(blame(draft, decode(self, def, draft)));
    tr_table_put(&self->by_name, tr_bytes_of(draft->name), draft);
    return NULL;
}

tr_draft *tr_drafts_source(const tr_drafts *self, const char *input) {
    input += *input == '^';
    return tr_table_get(&self->by_name, (tr_bytes){input, strcspn(input, ":")});
}

tr_port tr_draft_output(const tr_draft *draft, int index) {
    tr_node *node = draft->node;
    if (!node->op && index >= node->output_count && index < TR_MAX_NODE_PORTS) node->output_count = index + 1;
    return (tr_port){node, index};
}

typedef struct {
    tr_draft *draft;
    int next_input;
} visit;

/* A Merge's input from a NextIteration, which is connected when all the nodes are there. */
typedef struct {
    tr_draft *merge;
    int input;
    const char *source;
} back_edge;

typedef struct {
    tr_drafts *drafts;
    TR_VEC(visit) stack;
    TR_VEC(back_edge) back_edges;
    tr_ports inputs;
    tr_nodes controls;
    tr_table is_control; /* by node name; holds those of `controls` */
} linker;

static tr_draft *source_of(tr_drafts *drafts, const char *input) {
    return drafts->is_replaced && drafts->is_replaced(drafts, input) ? NULL : tr_drafts_source(drafts, input);
}

static bool has_flow(const tr_draft *draft, tr_flow flow) {
    const tr_op *op = tr_op_find(draft->op_name);
    return op && op->flow == flow;
}

static bool is_back_edge(const tr_draft *from, const tr_draft *to, const char *input) {
    return *input != '^' && has_flow(to, TR_FLOW_MERGE) && has_flow(from, TR_FLOW_NEXT);
}

static void add_control(linker *self, tr_node *node) {
    if (!tr_table_put(&self->is_control, tr_bytes_of(node->name), node)) tr_vec_push(&self->controls, node);
}

static tr_status *gather_inputs(linker *self, tr_draft *draft) {
    tr_drafts *drafts = self->drafts;
    while (self->controls.count)
        tr_table_remove(&self->is_control, tr_bytes_of(self->controls.items[--self->controls.count]->name));
    self->inputs.count = 0;
    bool is_root = true;
    for (int i = 0; i < draft->input_count; i++) {
        const char *input = draft->inputs[i];
        const tr_draft *source = source_of(drafts, input);
        if (source && !source->node) {
            tr_vec_push(&self->back_edges, (back_edge){draft, self->inputs.count, input});
            tr_vec_push(&self->inputs, (tr_port){0});
            continue;
        }
        if (source) is_root = false;
        TR_TRY(drafts->resolve(drafts, input, &self->inputs));
        if (*input == '^') add_control(self, self->inputs.items[--self->inputs.count].node);
        if (self->inputs.count > TR_MAX_NODE_PORTS)
            return tr_invalid("it has more than %d inputs", TR_MAX_NODE_PORTS);
    }
    for (int i = 0; is_root && i < drafts->root_controls.count; i++)
        add_control(self, drafts->root_controls.items[i]);
    return NULL;
}

static tr_status *add_node(linker *self, tr_draft *draft) {
    TR_TRY(blame(draft, gather_inputs(self, draft)));
    const tr_node_spec spec = {.name = draft->new_name,
                               .op_name = draft->op_name,
                               .device = draft->device,
                               .attrs = draft->attrs.items,
                               .attr_count = draft->attrs.count,
                               .inputs = self->inputs.items,
                               .input_count = self->inputs.count,
                               .controls = self->controls.items,
                               .control_count = self->controls.count,
                               .library = self->drafts->library};
    TR_TRY(tr_graph_add(self->drafts->graph, &spec, &draft->node));
    return tr_graph_publish(self->drafts->graph, draft->node);
}

static void open_draft(linker *self, tr_draft *draft) {
    draft->is_open = true;
    tr_vec_push(&self->stack, (visit){draft});
}

static tr_status *add_with_inputs(linker *self, tr_draft *root) {
    if (!root->node) open_draft(self, root);
    while (self->stack.count) {
        visit *top = &self->stack.items[self->stack.count - 1];
        tr_draft *draft = top->draft;
        if (top->next_input == draft->input_count) {
            self->stack.count--;
            TR_TRY(add_node(self, draft));
            continue;
        }
        const char *input = draft->inputs[top->next_input++];
        tr_draft *source = source_of(self->drafts, input);
        if (!source || source->node || is_back_edge(source, draft, input)) continue;
        if (source->is_open)
            return blame(draft, tr_invalid("it is in a cycle, through its input '%s'", input));
        open_draft(self, source);
    }
    return NULL;
}

static tr_status *close_loop(linker *self, back_edge edge) {
    self->inputs.count = 0;
    TR_TRY(blame(edge.merge, self->drafts->resolve(self->drafts, edge.source, &self->inputs)));
    return tr_node_connect(edge.merge->node, edge.input, self->inputs.items[0]);
}

tr_status *tr_drafts_link(tr_drafts *drafts) {
    linker self = {drafts};
    tr_status *status = NULL;
    for (int i = 0; i < drafts->by_name.count && !status; i++)
        status = add_with_inputs(&self, drafts->by_name.entries[i].value);
    for (int i = 0; i < self.back_edges.count && !status; i++)
        status = close_loop(&self, self.back_edges.items[i]);
    tr_vec_free(&self.stack);
    tr_vec_free(&self.back_edges);
    tr_vec_free(&self.inputs);
    tr_vec_free(&self.controls);
    tr_table_free(&self.is_control);
    return status;
}

void tr_drafts_free(tr_drafts *self) {
    tr_vec_free(&self->root_controls);
    tr_table_free(&self->by_name);
    tr_arena_free(&self->scratch);
}
