/* Gradients of calls and conditionals. */
#include "graph/ir/function.h"
#include "graph/passes/gradients/control.h"

static bool is_repeatable(const tr_node *node) {
    bool has_handle = false;
    for (int i = 0; i < node->input_count; i++)
        has_handle |= node->input_types[i] == TR_RESOURCE || tr_dtype_is_ref(node->input_types[i]);
    if (!node->op || node->op->flow != TR_FLOW_NONE) return true;
    return has_handle ? !tr_op_has_effects(node->op) : node->op->site == TR_IN_EXECUTOR;
}

typedef struct {
    tr_table seen;
    TR_VEC(const tr_func *) pending;
    TR_VEC(tr_instance) instances; /* what the pending functions point into */
} survey;

static void note_function(survey *self, const tr_func *func) {
    if (tr_op_find(func->name) || tr_table_find(&self->seen, func->name)) return;
    tr_table_put(&self->seen, tr_bytes_of(func->name), self);
    tr_vec_push(&self->pending, func);
}

static tr_status *survey_nodes(survey *self, const tr_nodes *nodes) {
    for (int i = 0; i < nodes->count; i++) {
        const tr_node *node = nodes->items[i];
        if (!is_repeatable(node))
            return tr_node_blame(node, tr_error(TR_UNIMPLEMENTED, "it is random or changes state, so the "
                                                                  "gradient cannot run it again"));
        for (const tr_attr *attr = node->attrs.items; attr < node->attrs.items + node->attrs.count; attr++)
            for (int k = 0; attr->kind == TR_ATTR_FUNC && k < attr->count; k++)
                note_function(self, &attr->funcs[k]);
    }
    return NULL;
}

tr_status *tr_check_repeatable(const tr_graph *library, const tr_nodes *nodes, const tr_func *func) {
    survey self = {0};
    tr_status *err = nodes ? survey_nodes(&self, nodes) : NULL;
    if (func) note_function(&self, func);
    for (int i = 0; i < self.pending.count && !err; i++) {
        tr_instance instance;
        if (!tr_function_find(library, self.pending.items[i]->name)) continue;
        if ((err = tr_function_instantiate(library, self.pending.items[i], &instance))) break;
        tr_vec_push(&self.instances, instance);
        err = survey_nodes(&self, &instance.graph->nodes);
    }
    tr_table_free(&self.seen);
    for (int i = 0; i < self.instances.count; i++) tr_instance_free(&self.instances.items[i]);
    tr_vec_free(&self.instances);
    tr_vec_free(&self.pending);
    return err;
}

/* The node's inputs from `first` on, and then the gradients of its outputs. */
static tr_ports gradient_arguments(const tr_backward *step, int first) {
    tr_ports ports = {0};
    for (int i = first; i < step->node->input_count; i++) tr_vec_push(&ports, step->node->inputs[i]);
    for (int i = 0; i < step->node->output_count; i++) tr_vec_push(&ports, tr_output_gradient(step, i));
    return ports;
}

/* A function's gradient is another call, which is expanded when a plan needs it. */
static tr_port call_gradient(const tr_backward *step, const tr_func *func, tr_ports arguments) {
    tr_arena *arena = &step->builder->graph->arena;
    const int count = arguments.count - step->node->output_count;
    tr_dtype *types = tr_arena_array(arena, (size_t)count, sizeof *types);
    for (int i = 0; i < count; i++) types[i] = tr_gradient_type(tr_value_type(arguments.items[i]));
    const tr_attr attrs[] = {tr_make_attr(arena, "f", TR_ATTR_FUNC, func),
                             {"Tout", TR_ATTR_TYPE, true, count, .types = types}};
    return tr_emit_with(step->builder, "SymbolicGradient", arguments.items, arguments.count,
                        (tr_attrs){attrs, TR_COUNT(attrs)});
}

void tr_differentiate_call(const tr_backward *step) {
    tr_ports arguments = gradient_arguments(step, 0);
    const tr_port call = call_gradient(step, tr_callee_of(step->node), arguments);
    for (int i = 0; i < step->node->input_count; i++) step->input_gradients[i] = tr_output(call, i);
    tr_vec_free(&arguments);
}

/* Whether branch `index` of `count` is the one that runs. A Case takes its last for an index out of range. */
static tr_port is_taken(const tr_backward *step, int index, int count) {
    if (tr_flow_of(step->node) == TR_FLOW_IF)
        return tr_evaluate_expression(step, index ? "LogicalNot(ToBool(x))" : "ToBool(x)");
    const tr_port number = tr_emit_scalar(step->builder, TR_INT32, index);
    return tr_evaluate_over(step,
                            index + 1 < count ? "Equal(x, a)" : "LogicalOr(Less(x, 0), GreaterEqual(x, a))",
                            number, number);
}

void tr_differentiate_branches(const tr_backward *step) {
    tr_builder *builder = step->builder;
    const tr_node *node = step->node;
    const tr_attr *cases = tr_attr_list(node, "branches", TR_ATTR_FUNC);
    const int count = tr_flow_of(node) == TR_FLOW_IF ? 2 : cases->count;
    tr_port *calls = tr_arena_array(&builder->namer.arena, 2 * (size_t)count, sizeof *calls),
            *results = calls + count;
    for (int k = 0; k < count && node->input_count > 1; k++) {
        const tr_func *func =
            cases->count ? &cases->funcs[k] : tr_attr_func(node, k ? "else_branch" : "then_branch");
        const tr_port taken = is_taken(step, k, count);
        tr_builder_note(builder, tr_check_repeatable(builder->library, NULL, func));
        tr_ports arguments = gradient_arguments(step, 1);
        for (int i = 0; i < arguments.count; i++)
            arguments.items[i] =
                tr_output(tr_emit_op(builder, "Switch", (tr_port[]){arguments.items[i], taken}, 2), 1);
        calls[k] = call_gradient(step, func, arguments);
        tr_vec_free(&arguments);
    }
    for (int i = 1; i < node->input_count; i++) {
        if (!step->is_wanted[i]) continue;
        for (int k = 0; k < count; k++) results[k] = tr_output(calls[k], i - 1);
        step->input_gradients[i] = tr_emit_op(builder, "Merge", results, count);
    }
}

/* The gradient goes to the input that was alive, and is dead for the others. */
void tr_differentiate_merge(const tr_backward *step) {
    for (int i = 0; i < step->node->input_count; i++) {
        if (!step->is_wanted[i]) continue;
        const tr_port number = tr_emit_scalar(step->builder, TR_INT32, i);
        step->input_gradients[i] = tr_evaluate_over(step, "Switch(g, Equal(y1, a)):1", number, number);
    }
}
