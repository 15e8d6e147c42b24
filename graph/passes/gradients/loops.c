/* A loop's gradient is two more loops. The first runs it again, and keeps each iteration's variables in
 * lists. The second takes them back, last first, and differentiates the body at each. */
#include "graph/passes/gradients/control.h"
#include "graph/passes/gradients/gradients.h"

static tr_port *new_ports(tr_builder *builder, int count) {
    return tr_arena_array(&builder->namer.arena, (size_t)count, sizeof(tr_port));
}

/* ---- A copy of the condition or the body ---- */

typedef struct {
    tr_builder *builder;
    tr_port *copies;   /* by id: a node's copy, or the value of the variable that it stands for */
    bool *is_variable; /* by id */
} copier;

static tr_port copy_of(const copier *self, tr_port port) {
    const tr_port copy = self->copies[port.node->id];
    return self->is_variable[port.node->id] ? copy : tr_output(copy, port.index);
}

static int by_id(const void *a, const void *b) {
    return (*(tr_node *const *)a)->id - (*(tr_node *const *)b)->id;
}

/* An input that comes later, as a back edge does, is left open. */
static void copy_node(const copier *self, const char *scope, const tr_node *node) {
    tr_builder *builder = self->builder;
    tr_arena *arena = &builder->graph->arena;
    tr_port *inputs = new_ports(builder, node->input_count);
    tr_nodes controls = {0};
    tr_attrs attrs = node->attrs;
    for (int i = 0; i < node->input_count; i++) inputs[i] = copy_of(self, node->inputs[i]);
    for (int i = 0; i < node->control_count; i++) {
        tr_node *control = self->copies[node->controls[i]->id].node;
        if (control) tr_vec_push(&controls, control);
    }
    if (tr_flow_of(node) == TR_FLOW_ENTER) {
        const char *frame =
            tr_arena_format(&builder->namer.arena, "%s/%s", scope, tr_attr_string(node, "frame_name"));
        tr_attrs_set(arena, &attrs, tr_make_string_attr(arena, "frame_name", frame));
    }
    self->copies[node->id] = tr_emit_node(builder, (tr_node_spec){.op_name = node->op_name,
                                                                  .attrs = attrs.items,
                                                                  .attr_count = attrs.count,
                                                                  .inputs = inputs,
                                                                  .input_count = node->input_count,
                                                                  .controls = controls.items,
                                                                  .control_count = controls.count});
    tr_vec_free(&controls);
}

static void copy_nodes(tr_builder *builder, const tr_loop *loop, const tr_loop_part *part,
                       const tr_port *variables, tr_port *results) {
    const size_t count = (size_t)builder->graph->nodes.count;
    const copier self = {builder, tr_alloc_array(count, sizeof(tr_port)),
                         tr_alloc_array(count, sizeof(bool))};
    const char *scope = tr_builder_fresh_name(builder, "copy");
    for (int i = 0; i < 2 * loop->initial.count; i++) {
        const int id = (i % 2 ? &loop->body : &loop->condition)->arguments.items[i / 2].node->id;
        self.copies[id] = variables[i / 2];
        self.is_variable[id] = true;
    }
    if (part->nodes.count) qsort(part->nodes.items, (size_t)part->nodes.count, sizeof(tr_node *), by_id);
    for (int i = 0; i < part->nodes.count; i++) copy_node(&self, scope, part->nodes.items[i]);
    for (int at = 0; at < part->nodes.count; at++) {
        const tr_node *node = part->nodes.items[at];
        tr_node *copy = self.copies[node->id].node;
        for (int i = 0; i < node->input_count && !builder->status; i++)
            if (!copy->inputs[i].node)
                tr_builder_note(builder, tr_node_connect(copy, i, copy_of(&self, node->inputs[i])));
    }
    for (int i = 0; i < part->results.count; i++) results[i] = copy_of(&self, part->results.items[i]);
    free(self.copies);
    free(self.is_variable);
}

static tr_port call_function(tr_builder *builder, const tr_func *func, const tr_port *arguments, int count,
                             tr_attr result_types) {
    const tr_attr attrs[] = {tr_make_attr(&builder->graph->arena, "f", TR_ATTR_FUNC, func), result_types};
    return tr_emit_with(builder, "StatefulPartitionedCall", arguments, count,
                        (tr_attrs){attrs, TR_COUNT(attrs)});
}

static tr_port test_condition(tr_builder *builder, const tr_loop *loop, const tr_port *variables) {
    tr_port result = {0};
    tr_instance instance;
    if (builder->status) return result;
    if (!loop->condition.func) {
        copy_nodes(builder, loop, &loop->condition, variables, &result);
        return result;
    }
    tr_builder_note(builder, tr_function_instantiate(builder->library, loop->condition.func, &instance));
    if (builder->status) return result;
    const tr_dtype dtype = instance.results.count ? tr_attr_type(instance.results.items[0], "T") : TR_BOOL;
    tr_instance_free(&instance);
    result = call_function(builder, loop->condition.func, variables, loop->initial.count,
                           tr_make_list_attr(&builder->graph->arena, "Tout", TR_ATTR_TYPE, &dtype, 1));
    return tr_emit_op(builder, "ToBool", &result, 1);
}

static void run_body(tr_builder *builder, const tr_loop *loop, const tr_port *variables, tr_port *next) {
    const int count = loop->initial.count;
    if (builder->status) return;
    if (!loop->body.func) {
        copy_nodes(builder, loop, &loop->body, variables, next);
        return;
    }
    tr_dtype *types = tr_arena_array(&builder->graph->arena, (size_t)count, sizeof *types);
    for (int i = 0; i < count; i++) types[i] = tr_value_type(variables[i]);
    const tr_port call = call_function(builder, loop->body.func, variables, count,
                                       (tr_attr){"Tout", TR_ATTR_TYPE, true, count, .types = types});
    for (int i = 0; i < count; i++) next[i] = tr_output(call, i);
}

/* ---- The two loops ---- */

/* The variables of each are the original's, a list for each of those, and a count of iterations. In the
 * second the originals' places hold their gradients. A handle never changes, and stands in the place of its
 * list. */
typedef struct {
    tr_builder *builder;
    const tr_loop *loop;
    int count;
    tr_port *values, *lists, *counter;
} pass;

static bool is_handle(const pass *self, int variable) {
    return tr_value_type(self->loop->initial.items[variable]) == TR_RESOURCE;
}

static tr_port count_on(const pass *self, int step) {
    return tr_emit_op(self->builder, "AddV2",
                      (tr_port[]){*self->counter, tr_emit_scalar(self->builder, TR_INT32, step)}, 2);
}

/* For the ops that make a list and that take from it. */
static tr_port list_op(const pass *self, const char *op, tr_port first, int variable) {
    tr_builder *builder = self->builder;
    const tr_attr type = tr_make_type_attr(&builder->graph->arena, "element_dtype",
                                           tr_value_type(self->loop->initial.items[variable]));
    return tr_emit_with(builder, op, (tr_port[]){first, tr_emit_scalar(builder, TR_INT32, -1)}, 2,
                        (tr_attrs){&type, 1});
}

static void record(const pass *self) {
    tr_builder *builder = self->builder;
    tr_frame_builder frame =
        tr_open_frame(builder, tr_builder_fresh_name(builder, "again"), self->values, 2 * self->count + 1);
    tr_begin_body(&frame, test_condition(builder, self->loop, self->values));
    for (int i = 0; i < self->count; i++)
        if (!is_handle(self, i))
            self->lists[i] =
                tr_emit_op(builder, "TensorListPushBack", (tr_port[]){self->lists[i], self->values[i]}, 2);
    tr_port *next = new_ports(builder, self->count);
    run_body(builder, self->loop, self->values, next);
    for (int i = 0; i < self->count; i++) self->values[i] = next[i];
    *self->counter = count_on(self, 1);
    tr_close_frame(&frame);
}

static void differentiate_body(const pass *self) {
    tr_builder *builder = self->builder;
    const int count = self->count;
    tr_port *xs = new_ports(builder, count), *ys = new_ports(builder, count),
            *gradients = new_ports(builder, count);
    for (int i = 0; i < count; i++) {
        xs[i] = self->lists[i];
        if (is_handle(self, i)) continue;
        self->lists[i] = list_op(self, "TensorListPopBack", self->lists[i], i);
        xs[i] = tr_emit_op(builder, "Identity", (tr_port[]){tr_output(self->lists[i], 1)}, 1);
    }
    run_body(builder, self->loop, xs, ys);
    if (builder->status) return;
    const tr_gradient_request request = {ys,
                                         xs,
                                         count,
                                         count,
                                         self->values,
                                         tr_builder_fresh_name(builder, "body"),
                                         .is_for_body = true,
                                         .library = builder->library,
                                         .pivot = builder->pivot};
    tr_builder_note(builder, tr_gradients_add(builder->graph, &request, gradients));
    for (int i = 0; i < count; i++)
        if (tr_is_differentiable(tr_value_type(xs[i])))
            self->values[i] = gradients[i].node ? gradients[i] : tr_emit_zeros(builder, xs[i]);
}

static void rewind_loop(const pass *self) {
    tr_builder *builder = self->builder;
    tr_frame_builder frame =
        tr_open_frame(builder, tr_builder_fresh_name(builder, "back"), self->values, 2 * self->count + 1);
    tr_begin_body(&frame, tr_emit_op(builder, "Greater",
                                     (tr_port[]){*self->counter, tr_emit_scalar(builder, TR_INT32, 0)}, 2));
    differentiate_body(self);
    *self->counter = count_on(self, -1);
    tr_close_frame(&frame);
}

void tr_differentiate_loop(tr_builder *builder, const tr_loop *loop, tr_port *gradients) {
    const int count = loop->initial.count;
    tr_port *variables = new_ports(builder, 2 * count + 1);
    const pass self = {builder, loop, count, variables, variables + count, variables + 2 * count};
    tr_builder_note(builder,
                    tr_check_repeatable(builder->library, &loop->condition.nodes, loop->condition.func));
    tr_builder_note(builder, tr_check_repeatable(builder->library, &loop->body.nodes, loop->body.func));
    /* In a branch, these constants must be dead when the loop's inputs are. */
    tr_node *outer_pivot = builder->pivot;
    builder->pivot = tr_emit_op(builder, "Identity", loop->initial.items, 1).node;
    for (int i = 0; i < count; i++) {
        self.values[i] = self.lists[i] = loop->initial.items[i];
        if (!is_handle(&self, i))
            self.lists[i] = list_op(&self, "EmptyTensorList", tr_emit_scalar(builder, TR_INT32, -1), i);
    }
    *self.counter = tr_emit_scalar(builder, TR_INT32, 0);
    builder->pivot = outer_pivot;
    record(&self);
    for (int i = 0; i < count; i++)
        if (tr_is_differentiable(tr_value_type(self.values[i])))
            self.values[i] = gradients[i].node ? gradients[i] : tr_emit_zeros(builder, self.values[i]);
    rewind_loop(&self);
    for (int i = 0; i < count; i++)
        gradients[i] =
            tr_is_differentiable(tr_value_type(loop->initial.items[i])) ? self.values[i] : (tr_port){0};
}

void tr_differentiate_while(const tr_backward *step) {
    const tr_node *node = step->node;
    const tr_loop loop = {{node->inputs, node->input_count},
                          .condition = {tr_attr_func(node, "cond")},
                          .body = {tr_attr_func(node, "body")}};
    for (int i = 0; i < node->input_count; i++) step->input_gradients[i] = step->output_gradients[i];
    tr_differentiate_loop(step->builder, &loop, step->input_gradients);
}
