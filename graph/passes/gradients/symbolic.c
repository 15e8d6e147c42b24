/* The function that SymbolicGradient calls. */
#include "graph/ir/attr_value.h"
#include "graph/passes/gradients/builder.h"
#include "graph/passes/gradients/gradients.h"

typedef struct {
    tr_instance *instance;
    tr_builder builder; /* for the arguments and results */
    tr_ports xs, ys, y_gradients;
} derivation;

static tr_port add_argument(derivation *self, tr_dtype dtype) {
    tr_arena *arena = &self->instance->graph->arena;
    const tr_attr attrs[] = {tr_make_type_attr(arena, "T", tr_dtype_base(dtype)),
                             tr_make_int_attr(arena, "index", self->instance->arguments.count)};
    const tr_port argument =
        tr_emit_with(&self->builder, "_Arg", NULL, 0, (tr_attrs){attrs, TR_COUNT(attrs)});
    tr_vec_push(&self->instance->arguments, argument.node);
    return argument;
}

static void add_result(derivation *self, tr_port value) {
    const tr_attr index =
        tr_make_int_attr(&self->instance->graph->arena, "index", self->instance->results.count);
    tr_vec_push(&self->instance->results,
                tr_emit_with(&self->builder, "_Retval", &value, 1, (tr_attrs){&index, 1}).node);
}

/* The forward part is one node. */
static tr_status *start_from_op(derivation *self, const tr_op *op, tr_attrs given) {
    tr_arena *arena = &self->instance->graph->arena;
    const tr_signature *signature = NULL;
    tr_attrs attrs = {0};
    const tr_dtype *types = NULL;
    int count = 0;
    TR_TRY(tr_signature_parse(op, arena, &signature));
    TR_TRY(tr_attrs_copy(given, NULL, arena, &attrs));
    TR_TRY(tr_signature_bind(signature, &(tr_binding){attrs, .input_count = -1}, arena, &attrs));
    TR_TRY(tr_arg_types(signature->inputs, attrs, arena, &types, &count));
    for (int i = 0; i < count; i++) tr_vec_push(&self->xs, add_argument(self, types[i]));
    const tr_port node = tr_emit_with(&self->builder, op->name, self->xs.items, count, attrs);
    for (int i = 0; node.node && i < node.node->output_count; i++) tr_vec_push(&self->ys, tr_output(node, i));
    return NULL;
}

/* The forward part is the function's body, whose results are its last nodes. */
static void start_from_body(derivation *self) {
    tr_instance *body = self->instance;
    for (int i = 0; i < body->arguments.count; i++)
        tr_vec_push(&self->xs, (tr_port){body->arguments.items[i]});
    for (int i = 0; i < body->results.count; i++) tr_vec_push(&self->ys, body->results.items[i]->inputs[0]);
    tr_graph_truncate(body->graph, body->graph->nodes.count - body->results.count);
    body->results.count = 0;
}

static tr_status *derive(derivation *self) {
    tr_namer *namer = &self->builder.namer;
    for (int i = 0; i < self->ys.count; i++)
        tr_vec_push(&self->y_gradients,
                    add_argument(self, tr_gradient_type(tr_value_type(self->ys.items[i]))));
    if (self->builder.status) return NULL;
    const tr_gradient_request request = {.ys = self->ys.items,
                                         .y_count = self->ys.count,
                                         .xs = self->xs.items,
                                         .x_count = self->xs.count,
                                         .y_gradients = self->y_gradients.items,
                                         .scope = tr_namer_fresh(namer, "gradients"),
                                         .is_for_body = true,
                                         .library = self->builder.library};
    tr_port *gradients = tr_arena_array(&namer->arena, (size_t)self->xs.count, sizeof *gradients);
    TR_TRY(tr_gradients_add(self->instance->graph, &request, gradients));
    for (int i = 0; i < self->xs.count; i++)
        if (!gradients[i].node) gradients[i] = tr_emit_zeros(&self->builder, self->xs.items[i]);
    for (int i = 0; i < self->xs.count; i++) add_result(self, gradients[i]);
    return NULL;
}

tr_status *tr_gradient_instantiate(const tr_graph *library, const tr_func *func, tr_instance *out) {
    const char *registered = tr_table_find(&library->gradients, func->name);
    if (registered) return tr_function_instantiate(library, &(tr_func){registered, func->attrs}, out);
    const tr_op *op = tr_op_find(func->name);
    if (op) {
        *out = (tr_instance){tr_graph_new()};
        tr_graph_depend_on(out->graph, library);
    } else {
        TR_TRY(tr_function_instantiate(library, func, out));
    }
    derivation self = {out, {out->graph, .library = library}};
    tr_namer_take_graph(&self.builder.namer, out->graph);
    self.builder.scope = tr_namer_fresh(&self.builder.namer, "backward");
    tr_status *status = op ? start_from_op(&self, op, func->attrs) : NULL;
    if (!op) start_from_body(&self);
    if (!status) status = derive(&self);
    status = tr_status_first(status, tr_builder_finish(&self.builder));
    tr_vec_free(&self.xs);
    tr_vec_free(&self.ys);
    tr_vec_free(&self.y_gradients);
    if (status) tr_instance_free(out);
    return tr_status_wrap(status, "the gradient of '%s'", func->name);
}
