#include "graph/ir/sketches.h"

#include "base/headroom.h"
#include "graph/ir/attr_value.h"
#include "graph/ir/room.h"

static tr_status *blame(const tr_sketch *sketch, tr_status *status) {
    return tr_node_blame(&(tr_node){.name = sketch->name, .op_name = sketch->op_name}, status);
}

static tr_status *decode(tr_sketches *self, const Tensorflow__NodeDef *def, tr_sketch *sketch) {
    if (!*def->op) return tr_invalid("it names no op");
    if (def->n_input > 2 * (size_t)TR_MAX_NODE_PORTS)
        return tr_invalid("it has more than %d inputs", TR_MAX_NODE_PORTS);
    sketch->inputs = tr_arena_array(&self->scratch, def->n_input, sizeof(char *));
    for (size_t i = 0; i < def->n_input; i++) {
        if (i && def->input[i - 1][0] == '^' && def->input[i][0] != '^')
            return tr_invalid("its input '%s' follows a control input", def->input[i]);
        sketch->inputs[sketch->input_count++] = tr_arena_strdup(&self->scratch, def->input[i]);
    }
    TR_TRY(tr_attrs_decode(def->attr, def->n_attr, self->storage, &sketch->attrs));
    return tr_table_find(&self->by_name, def->name) ? tr_invalid("another node has the same name") : NULL;
}

/* Tables and lists double as they grow. */
static tr_status *need_room(const tr_sketches *self, size_t more) {
    const size_t nodes = (size_t)self->by_name.count + self->graph->nodes.count;
    return tr_need_memory(nodes * 4 * sizeof(tr_table_entry) + more, "the graph");
}

static size_t size_of_names(const Tensorflow__NodeDef *def) {
    size_t size = strlen(def->name) + strlen(def->op) + strlen(def->device);
    for (size_t i = 0; i < def->n_input; i++) size += strlen(def->input[i]) + TR_ROOM_A_PORT;
    return size;
}

tr_status *tr_sketches_add(tr_sketches *self, const Tensorflow__NodeDef *def, tr_sketch **out) {
    tr_table_expect(&self->by_name, tr_bytes_of(def->name));
    TR_TRY(need_room(self, 2 * size_of_names(def)));
    tr_sketch *sketch = *out = tr_arena_alloc(&self->scratch, sizeof *sketch);
    sketch->name = sketch->new_name = tr_arena_strdup(&self->scratch, def->name);
    sketch->op_name = tr_arena_strdup(&self->scratch, def->op);
    sketch->device = *def->device ? tr_arena_strdup(&self->scratch, def->device) : "";
    TR_TRY(blame(sketch, decode(self, def, sketch)));
    tr_table_put(&self->by_name, tr_bytes_of(sketch->name), sketch);
    return NULL;
}

static tr_bytes source_name(const char *input) {
    input += *input == '^';
    return (tr_bytes){input, (size_t)(strchrnul(input, ':') - input)};
}

tr_sketch *tr_sketches_source(const tr_sketches *self, const char *input) {
    return tr_table_get(&self->by_name, source_name(input));
}

tr_port tr_sketch_output(const tr_sketch *sketch, int index) {
    tr_node *node = sketch->node;
    if (!node->op && index >= node->output_count && index < TR_MAX_NODE_PORTS) node->output_count = index + 1;
    return (tr_port){node, index};
}

typedef struct {
    tr_sketch *sketch;
    int next_input;
} visit;

/* A Merge's input from a NextIteration, which is connected when all the nodes are there. */
typedef struct {
    tr_sketch *merge;
    int input;
    const char *source;
} back_edge;

typedef struct {
    tr_sketches *sketches;
    TR_VEC(visit) stack;
    TR_VEC(back_edge) back_edges;
    tr_ports inputs;
    tr_nodes controls;
    tr_table is_control; /* by node name; holds those of `controls` */
} linker;

static tr_sketch *source_of(tr_sketches *sketches, const char *input) {
    return sketches->is_replaced && sketches->is_replaced(sketches, input)
               ? NULL
               : tr_sketches_source(sketches, input);
}

static bool has_flow(const tr_sketch *sketch, tr_flow flow) {
    const tr_op *op = tr_op_find(sketch->op_name);
    return op && op->flow == flow;
}

static bool is_back_edge(const tr_sketch *from, const tr_sketch *to, const char *input) {
    return *input != '^' && has_flow(to, TR_FLOW_MERGE) && has_flow(from, TR_FLOW_NEXT);
}

static void add_control(linker *self, tr_node *node) {
    if (!tr_table_put(&self->is_control, tr_bytes_of(node->name), node)) tr_vec_push(&self->controls, node);
}

static tr_status *gather_inputs(linker *self, tr_sketch *sketch) {
    tr_sketches *sketches = self->sketches;
    while (self->controls.count)
        tr_table_remove(&self->is_control, tr_bytes_of(self->controls.items[--self->controls.count]->name));
    self->inputs.count = 0;
    bool is_root = true;
    for (int i = 0; i < sketch->input_count; i++) {
        const char *input = sketch->inputs[i];
        const tr_sketch *source = source_of(sketches, input);
        if (source && !source->node) {
            tr_vec_push(&self->back_edges, (back_edge){sketch, self->inputs.count, input});
            tr_vec_push(&self->inputs, (tr_port){0});
            continue;
        }
        if (source) is_root = false;
        TR_TRY(sketches->resolve(sketches, input, &self->inputs));
        if (*input == '^') add_control(self, self->inputs.items[--self->inputs.count].node);
        if (self->inputs.count > TR_MAX_NODE_PORTS)
            return tr_invalid("it has more than %d inputs", TR_MAX_NODE_PORTS);
    }
    for (int i = 0; is_root && i < sketches->root_controls.count; i++)
        add_control(self, sketches->root_controls.items[i]);
    return NULL;
}

static tr_status *add_node(linker *self, tr_sketch *sketch) {
    TR_TRY(
        need_room(self->sketches, strlen(sketch->new_name) + (size_t)sketch->input_count * TR_ROOM_A_PORT));
    TR_TRY(blame(sketch, gather_inputs(self, sketch)));
    const tr_node_spec spec = {.name = sketch->new_name,
                               .op_name = sketch->op_name,
                               .device = sketch->device,
                               .attrs = sketch->attrs.items,
                               .attr_count = sketch->attrs.count,
                               .inputs = self->inputs.items,
                               .input_count = self->inputs.count,
                               .controls = self->controls.items,
                               .control_count = self->controls.count,
                               .library = self->sketches->library};
    TR_TRY(tr_graph_add(self->sketches->graph, &spec, &sketch->node));
    return tr_graph_publish(self->sketches->graph, sketch->node);
}

static void open_sketch(linker *self, tr_sketch *sketch) {
    sketch->is_open = true;
    tr_vec_push(&self->stack, (visit){sketch});
}

static tr_status *add_with_inputs(linker *self, tr_sketch *root) {
    if (!root->node) open_sketch(self, root);
    while (self->stack.count) {
        visit *top = &self->stack.items[self->stack.count - 1];
        tr_sketch *sketch = top->sketch;
        if (top->next_input == sketch->input_count) {
            self->stack.count--;
            TR_TRY(add_node(self, sketch));
            continue;
        }
        const char *input = sketch->inputs[top->next_input++];
        tr_sketch *source = source_of(self->sketches, input);
        if (!source || source->node || is_back_edge(source, sketch, input)) continue;
        if (source->is_open)
            return blame(sketch, tr_invalid("it is in a cycle, through its input '%s'", input));
        open_sketch(self, source);
    }
    return NULL;
}

static tr_status *close_loop(linker *self, back_edge edge) {
    self->inputs.count = 0;
    TR_TRY(blame(edge.merge, self->sketches->resolve(self->sketches, edge.source, &self->inputs)));
    return tr_node_connect(edge.merge->node, edge.input, self->inputs.items[0]);
}

static void expect_look_ups(const tr_sketches *sketches, int index) {
    if (index >= sketches->by_name.count) return;
    const tr_sketch *sketch = sketches->by_name.entries[index].value;
    tr_table_expect(&sketches->graph->names, tr_bytes_of(sketch->new_name));
    for (int i = 0; i < sketch->input_count; i++)
        tr_table_expect(&sketches->by_name, source_name(sketch->inputs[i]));
}

tr_status *tr_sketches_link(tr_sketches *sketches) {
    linker self = {sketches};
    tr_table *names = &sketches->graph->names;
    tr_status *status = need_room(sketches, 0);
    if (!status) tr_table_reserve(names, names->count + sketches->by_name.count);
    for (int i = 0; i < sketches->by_name.count && !status; i++) {
        expect_look_ups(sketches, i + 1);
        status = add_with_inputs(&self, sketches->by_name.entries[i].value);
    }
    for (int i = 0; i < self.back_edges.count && !status; i++)
        status = close_loop(&self, self.back_edges.items[i]);
    tr_vec_free(&self.stack);
    tr_vec_free(&self.back_edges);
    tr_vec_free(&self.inputs);
    tr_vec_free(&self.controls);
    tr_table_free(&self.is_control);
    return status;
}

void tr_sketches_free(tr_sketches *self) {
    tr_vec_free(&self->root_controls);
    tr_table_free(&self->by_name);
    tr_arena_free(&self->scratch);
}
