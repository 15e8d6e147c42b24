#include "graph/ir/infer.h"

#include "base/headroom.h"
#include "base/limits.h"
#include "graph/ir/facts.h"
#include "graph/ir/function.h"
#include "graph/ops/roles.h"

static const tr_facts nothing = {.shape.rank = TR_UNKNOWN_SIZE};

typedef struct {
    tr_facts *outputs; /* NULL until it is reached, and unknown while its inputs are being visited */
    int count;
} node_facts;

/* The graph, or one call's body. */
typedef struct scope {
    TR_VEC(node_facts) nodes; /* by id */
    tr_arena arena;           /* their `outputs` */
    const struct scope *caller;
    const char *function;
    int depth;
} scope;

struct tr_inference {
    const tr_graph *library;
    scope top;
    tr_arena arena;     /* what facts point to, and `instances` */
    tr_table instances; /* by tr_func_key; one that failed has no graph */
    int called_nodes;
    const tr_inference *known; /* set while a value of any size is computed: it may have refined shapes */
};

tr_inference *tr_inference_new(const tr_graph *library) {
    tr_inference *self = tr_alloc(sizeof *self);
    self->library = library;
    return self;
}

static void free_scope(scope *in) {
    tr_vec_free(&in->nodes);
    tr_arena_free(&in->arena);
}

void tr_inference_free(tr_inference *self) {
    if (!self) return;
    for (int i = 0; i < self->instances.count; i++) tr_instance_free(self->instances.entries[i].value);
    tr_table_free(&self->instances);
    free_scope(&self->top);
    tr_arena_free(&self->arena);
    free(self);
}

static bool is_reached(const scope *in, const tr_node *node) {
    return node->id < in->nodes.count && in->nodes.items[node->id].outputs;
}

static tr_facts *reach(scope *in, const tr_node *node) {
    while (in->nodes.count <= node->id) tr_vec_push(&in->nodes, (node_facts){0});
    const bool has_room = node->output_count <= TR_MAX_INFERRED_OUTPUTS && tr_has_headroom();
    const int count = has_room ? node->output_count : 0;
    tr_facts *outputs = tr_arena_array(&in->arena, (size_t)count, sizeof *outputs);
    for (int i = 0; i < count; i++) outputs[i] = nothing;
    in->nodes.items[node->id] = (node_facts){outputs, count};
    return outputs;
}

/* NULL where nothing can be known. */
static tr_facts *slot_of(const scope *in, tr_port port) {
    if (!port.node || !is_reached(in, port.node)) return NULL;
    const node_facts *facts = &in->nodes.items[port.node->id];
    return port.index < facts->count ? &facts->outputs[port.index] : NULL;
}

/* A loop's variables may change shape as it goes round, so nothing is learnt from the next iteration. */
static bool is_informative(tr_port input) {
    return input.node && tr_flow_of(input.node) != TR_FLOW_NEXT;
}

static const tr_instance *instance_of(tr_inference *self, const tr_func *func) {
    tr_text key = {0};
    tr_func_key(func, &key);
    tr_instance *instance = tr_table_get(&self->instances, tr_text_bytes(&key));
    if (!instance) {
        instance = tr_arena_alloc(&self->arena, sizeof *instance);
        tr_status_free(tr_function_instantiate(self->library, func, instance));
        tr_table_put(&self->instances, (tr_bytes){tr_arena_text(&self->arena, key.data, key.size), key.size},
                     instance);
    }
    tr_text_free(&key);
    return instance->graph ? instance : NULL;
}

static bool fits(const tr_node *call, const tr_instance *instance) {
    if (instance->arguments.count != call->input_count || instance->results.count != call->output_count)
        return false;
    for (int i = 0; i < call->input_count; i++)
        if (instance->arguments.items[i]->output_types[0] != tr_dtype_base(call->input_types[i]))
            return false;
    for (int i = 0; i < call->output_count; i++)
        if (instance->results.items[i]->input_types[0] != call->output_types[i]) return false;
    return true;
}

static tr_status *infer(tr_inference *self, scope *in, const tr_node *root);

static void look_into_call(tr_inference *self, const scope *caller, const tr_deduction *call) {
    const tr_node *node = call->node;
    const tr_func *func = tr_callee_of(node);
    if (tr_role_of(node) == TR_ROLE_GRADIENT_CALL) {
        for (int i = 0; i < node->output_count && i < node->input_count; i++)
            if (node->input_types[i] == node->output_types[i]) call->out[i].shape = call->in[i]->shape;
        return;
    }
    if (!func || caller->depth == TR_MAX_INFERRED_CALL_DEPTH ||
        self->called_nodes > TR_MAX_INFERRED_CALL_NODES)
        return;
    for (const scope *outer = caller; outer->caller; outer = outer->caller)
        if (tr_streq(outer->function, func->name)) return;
    const tr_instance *instance = instance_of(self, func);
    if (!instance || !fits(node, instance)) return;
    self->called_nodes += instance->graph->nodes.count;
    scope body = {.caller = caller, .function = func->name, .depth = caller->depth + 1};
    for (int i = 0; i < node->input_count; i++) *reach(&body, instance->arguments.items[i]) = *call->in[i];
    for (int i = 0; i < node->output_count; i++) {
        const tr_port result = instance->results.items[i]->inputs[0];
        tr_status_free(infer(self, &body, result.node));
        if (slot_of(&body, result)) call->out[i] = *slot_of(&body, result);
    }
    free_scope(&body);
}

static tr_status *infer_one(tr_inference *self, scope *in, const tr_node *node) {
    const node_facts facts = in->nodes.items[node->id];
    if (facts.count != node->output_count) return NULL;
    const tr_facts **inputs = tr_alloc_array((size_t)node->input_count, sizeof(tr_facts *));
    for (int i = 0; i < node->input_count; i++) {
        inputs[i] = is_informative(node->inputs[i]) ? slot_of(in, node->inputs[i]) : NULL;
        if (!inputs[i]) inputs[i] = &nothing;
    }
    const tr_deduction deduction = {node, inputs, facts.outputs, &self->arena, self->known != NULL};
    tr_status *status = NULL;
    if (tr_flow_of(node) == TR_FLOW_CALL && !node->op->shape)
        look_into_call(self, in, &deduction);
    else
        status = tr_deduce(&deduction);
    tr_deduce_from_remarks(node, facts.outputs);
    for (int i = 0; self->known && in == &self->top && i < facts.count; i++) {
        const tr_facts *refined = slot_of(&self->known->top, (tr_port){(tr_node *)node, i});
        if (refined) tr_shape_narrow(&facts.outputs[i].shape, &refined->shape);
    }
    free(inputs);
    return status;
}

typedef struct {
    const tr_node *node;
    int next_input;
} visit;

/* Returns what the root's own rule objects to. */
static tr_status *infer(tr_inference *self, scope *in, const tr_node *root) {
    if (is_reached(in, root)) return NULL;
    TR_VEC(visit) stack = {0};
    tr_status *status = NULL;
    reach(in, root);
    tr_vec_push(&stack, (visit){root});
    while (stack.count) {
        visit *top = &stack.items[stack.count - 1];
        if (top->next_input == top->node->input_count) {
            tr_status_free(status);
            status = infer_one(self, in, stack.items[--stack.count].node);
            continue;
        }
        const tr_port input = top->node->inputs[top->next_input++];
        if (!is_informative(input) || is_reached(in, input.node)) continue;
        reach(in, input.node);
        tr_vec_push(&stack, (visit){input.node});
    }
    tr_vec_free(&stack);
    return status;
}

static tr_facts *slot_for(tr_inference *self, tr_port port) {
    tr_status_free(infer(self, &self->top, port.node));
    return slot_of(&self->top, port);
}

static const tr_facts *facts_for(tr_inference *self, tr_port port) {
    const tr_facts *facts = slot_for(self, port);
    return facts ? facts : &nothing;
}

const tr_shape *tr_infer_shape(tr_inference *self, tr_port port) {
    return &facts_for(self, port)->shape;
}

const tr_tensor *tr_infer_value(tr_inference *self, tr_port port) {
    return facts_for(self, port)->value;
}

tr_status *tr_infer_check(tr_inference *self, const tr_node *node) {
    tr_status *status = infer(self, &self->top, node);
    if (status) self->top.nodes.items[node->id] = (node_facts){0};
    return tr_node_blame(node, status);
}

tr_status *tr_infer_refine(tr_inference *self, tr_port port, const tr_shape *shape) {
    tr_facts *facts = slot_for(self, port);
    if (!facts) return NULL;
    tr_shape merged;
    TR_TRY(tr_node_blame(port.node, tr_shape_merge(&facts->shape, shape, &merged)));
    facts->shape = merged;
    return NULL;
}

void tr_infer_set_variable(tr_inference *self, tr_port port, const tr_shape *shape) {
    tr_facts *facts = slot_for(self, port);
    if (facts) facts->variable = shape;
}

void tr_infer_forget(tr_inference *self, int first_id) {
    self->top.nodes.count = (int)tr_min(self->top.nodes.count, first_id);
}

tr_tensor *tr_evaluate_constant(const tr_inference *known, tr_port port) {
    tr_inference *self = tr_inference_new(known->library);
    self->known = known;
    const tr_tensor *value = tr_infer_value(self, port);
    tr_tensor *kept = value ? tr_tensor_retain(value) : NULL;
    tr_inference_free(self);
    return kept;
}
