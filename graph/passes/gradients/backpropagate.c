/* The walk from the ys back to the xs. A dataflow loop counts as one node: its LoopCond, which reads the
 * loop's inputs and is read by its Exits. */
#include "graph/passes/gradients/control.h"
#include "graph/passes/gradients/gradients.h"
#include "graph/passes/gradients/rules.h"

/* What has arrived at one output so far, latest first. */
typedef struct term {
    tr_port value;
    struct term *next;
} term;

typedef struct {
    bool is_reached;
    bool is_after_x, depends_on_x; /* by any path, and by one of differentiable tensors */
    int next_input;
    bool *is_x;    /* for each output, or NULL if none is */
    term **terms;  /* for each output, or NULL until one arrives */
    tr_loop *loop; /* of a LoopCond that an Exit has led to */
} node_state;

typedef struct {
    tr_builder builder;
    tr_arena arena;
    node_state *states; /* by id, for the nodes that there were at the start */
    tr_nodes order;     /* what the ys need, each node after its inputs */
    bool stops_at_xs;
    const tr_node *dead_end;
} walk;

/* Whether a gradient that arrives here has anywhere to go. */
static bool is_wanted(const walk *self, tr_port port) {
    const node_state *state = &self->states[port.node->id];
    if (state->is_x && state->is_x[port.index]) return true;
    /* A LoopCond is a bool, but stands for its loop. */
    return state->loop || tr_is_differentiable(tr_value_type(port)) ? state->depends_on_x : state->is_after_x;
}

/* What the walk takes a node to read. `one` is room for an Exit's. */
static tr_ports sources_of(walk *self, const tr_node *node, tr_port *one) {
    const node_state *state = &self->states[node->id];
    if (self->stops_at_xs && state->is_x) return (tr_ports){0};
    if (state->loop) return state->loop->initial;
    *one = (tr_port){tr_predicate_behind(node)};
    if (!one->node) return (tr_ports){node->inputs, node->input_count};
    node_state *predicate = &self->states[one->node->id];
    if (!predicate->loop) {
        predicate->loop = tr_arena_alloc(&self->arena, sizeof *predicate->loop);
        tr_builder_note(&self->builder, tr_loop_find(self->builder.graph, one->node, predicate->loop));
    }
    return (tr_ports){one, 1};
}

static void order_from(walk *self, tr_node *root) {
    tr_nodes stack = {0};
    if (!self->states[root->id].is_reached) tr_vec_push(&stack, root);
    while (stack.count) {
        tr_node *node = stack.items[stack.count - 1];
        node_state *state = &self->states[node->id];
        state->is_reached = true;
        const tr_ports sources = sources_of(self, node, &(tr_port){0});
        if (state->next_input < sources.count) {
            tr_node *input = sources.items[state->next_input++].node;
            if (!self->states[input->id].is_reached) tr_vec_push(&stack, input);
            continue;
        }
        for (int i = 0; i < sources.count; i++) {
            const tr_port source = sources.items[i];
            const node_state *from = &self->states[source.node->id];
            state->is_after_x |= from->is_after_x || from->is_x;
            state->depends_on_x |=
                is_wanted(self, source) && (from->loop || tr_is_differentiable(tr_value_type(source)));
        }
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

static void step_over_loop(walk *self, const tr_loop *loop, bool depends_on_x) {
    tr_port *gradients = tr_arena_array(&self->arena, (size_t)loop->exits.count, sizeof *gradients);
    bool has_any = false;
    for (int i = 0; i < loop->exits.count; i++) {
        if (loop->exits.items[i].node) gradients[i] = total(self, loop->exits.items[i]);
        has_any |= gradients[i].node != NULL;
    }
    if (!has_any || !depends_on_x) return;
    tr_differentiate_loop(&self->builder, loop, gradients);
    for (int i = 0; i < loop->initial.count; i++) deliver(self, loop->initial.items[i], gradients[i]);
}

/* An integer has a gradient only on the way back from a y that is one, through ops on that type. */
static void step_over_node(walk *self, tr_node *node) {
    bool *wanted = tr_arena_array(&self->arena, (size_t)node->input_count, sizeof *wanted);
    const tr_backward step = {
        &self->builder, node, tr_arena_array(&self->arena, (size_t)node->output_count, sizeof(tr_port)),
        wanted, tr_arena_array(&self->arena, (size_t)node->input_count, sizeof(tr_port))};
    for (int i = 0; i < node->output_count; i++) step.output_gradients[i] = total(self, (tr_port){node, i});
    for (int i = 0; i < node->input_count; i++) {
        const tr_dtype dtype = tr_value_type(node->inputs[i]);
        const bool follows_y =
            tr_flow_of(node) == TR_FLOW_NONE && dtype == tr_value_type(step.output_gradients[0]);
        wanted[i] = is_wanted(self, node->inputs[i]) && (tr_is_differentiable(dtype) || follows_y);
    }
    if (!memchr(wanted, true, (size_t)node->input_count) &&
        tr_is_differentiable(tr_value_type((tr_port){node})))
        return;
    if (tr_differentiate(&step)) self->dead_end = node;
    for (int i = 0; i < node->input_count; i++)
        if (wanted[i]) deliver(self, node->inputs[i], step.input_gradients[i]);
}

static void step_back(walk *self, tr_node *node) {
    const node_state *state = &self->states[node->id];
    if (!state->is_after_x || self->builder.status) return;
    self->builder.forward = node;
    if (state->loop)
        step_over_loop(self, state->loop, state->depends_on_x);
    else if (state->terms && !tr_predicate_behind(node))
        step_over_node(self, node);
    self->builder.forward = NULL;
    self->builder.status = tr_status_wrap(tr_node_blame(node, self->builder.status), "differentiating");
}

static void seed(walk *self, tr_port y, const tr_port *given) {
    const tr_dtype dtype = tr_value_type(y);
    if (!is_wanted(self, y) || (!tr_is_differentiable(dtype) && (self->stops_at_xs || dtype == TR_STRING)))
        return;
    if (given && dtype != TR_RESOURCE && tr_value_type(*given) != dtype)
        tr_builder_note(&self->builder,
                        tr_invalid("'%s:%d' is %s, but the gradient given for it is %s", y.node->name,
                                   y.index, tr_dtype_name(dtype), tr_dtype_name(tr_value_type(*given))));
    deliver(self, y, given ? *given : tr_emit_op(&self->builder, "OnesLike", &y, 1));
}

tr_status *tr_gradients_add(tr_graph *graph, const tr_gradient_request *request, tr_port *out) {
    walk self = {.builder = {graph, request->scope, .library = request->library ? request->library : graph,
                             .pivot = request->pivot},
                 .stops_at_xs = request->is_for_body};
    const int count = graph->nodes.count;
    self.states = tr_arena_array(&self.arena, (size_t)count, sizeof *self.states);
    for (int i = 0; i < request->x_count; i++) {
        const tr_port x = request->xs[i];
        node_state *state = &self.states[x.node->id];
        if (!state->is_x)
            state->is_x = tr_arena_array(&self.arena, (size_t)x.node->output_count, sizeof(bool));
        state->is_x[x.index] = true;
    }
    for (int i = 0; i < request->y_count; i++) order_from(&self, request->ys[i].node);
    for (int i = 0; i < request->x_count && !request->is_for_body; i++)
        if (!self.states[request->xs[i].node->id].is_reached)
            tr_builder_note(&self.builder,
                            tr_invalid("no output depends on node '%s'", request->xs[i].node->name));
    for (int i = 0; i < request->y_count; i++)
        seed(&self, request->ys[i], request->y_gradients ? &request->y_gradients[i] : NULL);
    while (self.order.count) step_back(&self, self.order.items[--self.order.count]);
    for (int i = 0; i < request->x_count; i++) {
        out[i] = total(&self, request->xs[i]);
        if (!out[i].node && self.dead_end && !request->is_for_body)
            tr_builder_note(&self.builder, tr_node_blame(self.dead_end, tr_no_gradient()));
    }
    for (int id = 0; id < count; id++)
        if (self.states[id].loop) tr_loop_free(self.states[id].loop);
    tr_vec_free(&self.order);
    tr_arena_free(&self.arena);
    return tr_builder_finish(&self.builder);
}
