#include "graph/passes/callee.h"

#include "graph/ops/roles.h"
#include "graph/passes/gradients/gradients.h"

typedef struct {
    tr_object object;
    tr_instance instance;
} held_body;

static void clear_held_body(tr_object *object) {
    tr_instance_free(&((held_body *)object)->instance);
}

static const tr_class held_body_class = {"function's body", sizeof(held_body), clear_held_body};

tr_func tr_callee_holding(tr_arena *arena, const char *name, tr_instance *instance) {
    held_body *held = tr_object_new(&held_body_class);
    held->instance = *instance;
    const tr_attr attr = tr_make_tensor_attr(arena, "_body", tr_scalar_object(TR_VARIANT, held));
    return (tr_func){name, {tr_arena_copy(arena, &attr, sizeof attr), 1}};
}

const tr_instance *tr_held_body(const tr_func *func) {
    const tr_tensor *tensor = tr_attr_tensor(&(tr_node){.attrs = func->attrs}, "_body");
    const bool is_object = tensor && tensor->dtype == TR_VARIANT && tensor->count == 1;
    const held_body *held = is_object ? tr_object_as(tr_object_at(tensor, 0), &held_body_class) : NULL;
    return held ? &held->instance : NULL;
}

static tr_nodes copy_list(const tr_nodes *nodes) {
    tr_nodes copy = {0};
    for (int i = 0; i < nodes->count; i++) tr_vec_push(&copy, nodes->items[i]);
    return copy;
}

tr_status *tr_callee_instantiate(const tr_graph *library, const tr_func *func, bool gradient,
                                 tr_instance *out) {
    if (gradient) return tr_gradient_instantiate(library, func, out);
    const tr_instance *held = tr_held_body(func);
    if (!held) return tr_function_instantiate(library, func, out);
    *out =
        (tr_instance){tr_graph_retain(held->graph), copy_list(&held->arguments), copy_list(&held->results)};
    return NULL;
}

static tr_status *check_types(const char *what, const tr_nodes *declared, const tr_dtype *types, int count) {
    if (declared->count != count)
        return tr_invalid("the function has %d %ss, but the call %d", declared->count, what, count);
    for (int i = 0; i < count; i++) {
        const tr_dtype wanted = tr_attr_type(declared->items[i], "T");
        if (wanted != tr_dtype_base(types[i]))
            return tr_invalid("the function's %s %d is %s, but the call's %s", what, i, tr_dtype_name(wanted),
                              tr_dtype_name(types[i]));
    }
    return NULL;
}

tr_status *tr_check_call(const tr_node *call, const tr_nodes *arguments, const tr_nodes *results) {
    TR_TRY(check_types("argument", arguments, call->input_types, call->input_count));
    return check_types("result", results, call->output_types, call->output_count);
}

int tr_argument_behind(const tr_instance *body, int result, bool may_wait) {
    const tr_node *source = body->results.items[result]->inputs[0].node;
    while (tr_role_of(source) == TR_ROLE_IDENTITY && (may_wait || !source->control_count))
        source = source->inputs[0].node;
    const int64_t index = tr_attr_int(source, "index");
    return index >= 0 && index < body->arguments.count && body->arguments.items[index] == source ? (int)index
                                                                                                 : -1;
}

bool *tr_mark_under_flow(const tr_graph *graph) {
    bool *marks = tr_alloc_array((size_t)graph->nodes.count, sizeof(bool)), any = false;
    for (int i = 0; i < graph->nodes.count; i++) {
        const tr_flow flow = tr_flow_of(tr_walk_to(&graph->nodes, i));
        any |= marks[i] = flow == TR_FLOW_SWITCH || flow == TR_FLOW_ENTER;
    }
    if (any) tr_mark_downstream(graph, marks);
    return marks;
}

void tr_callee_targets(const tr_instance *instance, const bool *under_flow, tr_nodes *targets) {
    for (int i = 0; i < instance->targets.count; i++) tr_vec_push(targets, instance->targets.items[i]);
    for (int i = 0; i < instance->graph->nodes.count; i++) {
        tr_node *node = instance->graph->nodes.items[i];
        if (node->op && tr_op_has_effects(node->op) && !under_flow[i]) tr_vec_push(targets, node);
    }
}
