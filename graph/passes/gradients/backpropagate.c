/* The walk from the ys back to the xs. */
#include "graph/passes/gradients/gradients.h"
#include "graph/passes/gradients/rules.h"

/* What has arrived at one output so far, latest first. */
typedef struct term {
    tr_port value;
    struct term *next;
} term;

typedef struct {
    bool is_reached, depends_on_x;
    int next_input;
    bool *is_x;   /* for each output, or NULL if none is */
    term **terms; /* for each output, or NULL until one arrives */
} node_state;

typedef struct {
    tr_builder builder;
    tr_arena arena;
    node_state *states; /* by id, for the nodes that there were at the start */
    tr_nodes order;     /* what the ys need, each node after its inputs */
} walk;

static bool has_gradient(tr_dtype dtype) {
    const tr_dtype_kind kind = tr_kind_of(dtype);
    return kind == TR_KIND_FLOAT || kind == TR_KIND_COMPLEX || kind == TR_KIND_OBJECT || dtype == TR_NO_DTYPE;
}

/* Whether a gradient that arrives here has anywhere to go. */
static bool is_wanted(const walk *self, tr_port port) {
    const node_state *state = &self->states[port.node->id];
    return has_gradient(tr_value_type(port)) &&
           (state->depends_on_x || (state->is_x && state->is_x[port.index]));
}

static void order_from(walk *self, tr_node *root) {
    tr_nodes stack = {0};
    if (!self->states[root->id].is_reached) tr_vec_push(&stack, root);
    while (stack.count) {
        tr_node *node = stack.items[stack.count - 1];
        node_state *state = &self->states[node->id];
        state->is_reached = true;
        if (state->next_input < node->input_count) {
            tr_node *input = node->inputs[state->next_input++].node;
            if (!self->states[input->id].is_reached) tr_vec_push(&stack, input);
            continue;
        }
        for (int i = 0; i < node->input_count; i++) state->depends_on_x |= is_wanted(self, node->inputs[i]);
        tr_vec_push(&self->order, node);
        stack.count--;
    }
    tr_vec_free(&stack);
}

static void deliver(walk *self, tr_port to, tr_port gradient) {
    if (!gradient.node || !is_wanted(self, to)) return;
    node_state *state = &self->states[to.node->id];
    if (!state->terms)
        state->terms = tr_arena_array(&self->arena, (size_t)to.node->output_count, sizeof(term *));
    state->terms[to.index] =
        tr_arena_copy(&self->arena, &(term){gradient, state->terms[to.index]}, sizeof(term));
}

/* Replaces the terms with their sum, so it is made once. */
static tr_port total(walk *self, tr_port port) {
    term **terms = self->states[port.node->id].terms;
    term *first = terms ? terms[port.index] : NULL;
    if (!first) return (tr_port){0};
    if (!first->next) return first->value;
    tr_ports values = {0};
    for (const term *each = first; each; each = each->next) tr_vec_push(&values, each->value);
    *first = (term){tr_emit_op(&self->builder, "AddN", values.items, values.count)};
    tr_vec_free(&values);
    return first->value;
}

static void step_back(walk *self, tr_node *node) {
    const node_state *state = &self->states[node->id];
    if (!state->terms || !state->depends_on_x || self->builder.status) return;
    bool *wanted = tr_arena_array(&self->arena, (size_t)node->input_count, sizeof *wanted);
    const tr_backward step = {
        &self->builder, node, tr_arena_array(&self->arena, (size_t)node->output_count, sizeof(tr_port)),
        wanted, tr_arena_array(&self->arena, (size_t)node->input_count, sizeof(tr_port))};
    self->builder.forward = node;
    for (int i = 0; i < node->output_count; i++) step.output_gradients[i] = total(self, (tr_port){node, i});
    for (int i = 0; i < node->input_count; i++) wanted[i] = is_wanted(self, node->inputs[i]);
    tr_differentiate(&step);
    for (int i = 0; i < node->input_count; i++) deliver(self, node->inputs[i], step.input_gradients[i]);
    self->builder.forward = NULL;
    self->builder.status = tr_status_wrap(tr_node_blame(node, self->builder.status), "differentiating");
}

static void seed(walk *self, tr_port y, const tr_port *given) {
    if (!is_wanted(self, y)) return;
    const tr_dtype dtype = tr_value_type(y);
    if (given && dtype != TR_RESOURCE && tr_value_type(*given) != dtype)
        tr_builder_note(&self->builder,
                        tr_invalid("'%s:%d' is %s, but the gradient given for it is %s", y.node->name,
                                   y.index, tr_dtype_name(dtype), tr_dtype_name(tr_value_type(*given))));
    deliver(self, y, given ? *given : tr_emit_op(&self->builder, "OnesLike", &y, 1));
}

tr_status *tr_gradients_add(tr_graph *graph, const tr_gradient_request *request, tr_port *out) {
    walk self = {.builder = {graph, request->scope}};
    self.states = tr_arena_array(&self.arena, (size_t)graph->nodes.count, sizeof *self.states);
    for (int i = 0; i < request->x_count; i++) {
        const tr_port x = request->xs[i];
        node_state *state = &self.states[x.node->id];
        if (!state->is_x)
            state->is_x = tr_arena_array(&self.arena, (size_t)x.node->output_count, sizeof(bool));
        state->is_x[x.index] = true;
    }
    for (int i = 0; i < request->y_count; i++) order_from(&self, request->ys[i].node);
    for (int i = 0; i < request->x_count && !request->xs_may_be_unused; i++)
        if (!self.states[request->xs[i].node->id].is_reached)
            tr_builder_note(&self.builder,
                            tr_invalid("no output depends on node '%s'", request->xs[i].node->name));
    for (int i = 0; i < request->y_count; i++)
        seed(&self, request->ys[i], request->y_gradients ? &request->y_gradients[i] : NULL);
    while (self.order.count) step_back(&self, self.order.items[--self.order.count]);
    for (int i = 0; i < request->x_count; i++) out[i] = total(&self, request->xs[i]);
    tr_vec_free(&self.order);
    tr_arena_free(&self.arena);
    return tr_builder_finish(&self.builder);
}
