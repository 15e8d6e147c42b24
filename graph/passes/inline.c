/* Inlining. A call's control inputs become a gate on the first nodes of its body, and whatever waited for the
 * call waits for the body's stateful nodes. */
#include "base/headroom.h"
#include "graph/ir/room.h"
#include "graph/ops/roles.h"
#include "graph/ops/xla/computation.h"
#include "graph/passes/callee.h"
#include "graph/passes/computations.h"
#include "graph/passes/lower.h"
#include "graph/passes/passes.h"
#include "graph/passes/stablehlo/stablehlo.h"

typedef struct {
    tr_draft *draft;
    tr_node *call;
    bool is_target;
    tr_instance body;
    bool *under_flow, *needed; /* by id in the body */
    tr_node **copies;
    tr_node *gate; /* NULL if the call waits only for its inputs */
} inlining;

static bool is_gradient(const tr_node *call) {
    return tr_role_of(call) == TR_ROLE_GRADIENT_CALL;
}

/* A function runs only if all its inputs are live, and in their loop. Controls say so to its body. */
static void anchor(tr_draft *draft, tr_node *call) {
    tr_node **sources = tr_alloc_array((size_t)call->input_count, sizeof(tr_node *));
    for (int i = 0; i < call->input_count; i++) {
        const tr_port input = call->inputs[i];
        const bool forks = tr_flow_of(input.node) == TR_FLOW_SWITCH;
        sources[i] = forks ? tr_add_identity(draft, input.node, "live", input) : input.node;
    }
    tr_add_controls(draft, call, sources, call->input_count);
    free(sources);
}

static bool is_recursive(const tr_node *call) {
    const char *name = tr_callee_of(call)->name;
    for (const tr_node *outer = call->caller; outer; outer = outer->caller)
        if (is_gradient(outer) == is_gradient(call) && tr_streq(tr_callee_of(outer)->name, name)) return true;
    return false;
}

static bool forbids_inlining(tr_attrs attrs) {
    const tr_attr *attr = tr_attrs_find(attrs, "_noinline");
    return attr && attr->kind == TR_ATTR_BOOL && attr->count && attr->bools[0];
}

static bool stays_a_call(const tr_draft *draft, const tr_node *call) {
    if (tr_held_body(tr_callee_of(call))) return false;
    int depth = 0;
    for (const tr_node *outer = call->caller; outer; outer = outer->caller) depth++;
    if (depth >= TR_MAX_INLINED_DEPTH || draft->graph->nodes.count > TR_MAX_INLINED_NODES ||
        is_recursive(call))
        return true;
    if (is_gradient(call) || draft->inner_fetches.count) return false;
    if (tr_role_of(call) == TR_ROLE_BATCHED_CALL) return true;
    if (draft->options.keep_calls && !tr_streq(call->op_name, call->op->name)) return true;
    const tr_function *function = tr_function_find(draft->library, tr_callee_of(call)->name);
    return function && forbids_inlining(tr_function_attrs(function));
}

/* An op that we lack fails a step only if its branch is taken, as models carry branches for GPUs. */
static bool is_unrunnable_branch(const inlining *self) {
    bool in_branch = false;
    for (const tr_node *call = self->call; call; call = call->caller)
        in_branch |= tr_attr_bool(call, "_branch");
    for (int i = 0; in_branch && i < self->body.graph->nodes.count; i++)
        if (self->needed[i] && !self->body.graph->nodes.items[i]->op) return true;
    return false;
}

static void mark_needed(inlining *self) {
    tr_nodes roots = {0};
    tr_callee_targets(&self->body, self->under_flow, &roots);
    for (int i = 0; i < roots.count; i++) self->needed[roots.items[i]->id] = true;
    for (int i = 0; i < self->body.results.count; i++) self->needed[self->body.results.items[i]->id] = true;
    tr_mark_upstream(self->body.graph, self->needed);
    tr_vec_free(&roots);
}

/* An argument or a result, as a node that passes its value on. */
static tr_node *add_passage(const inlining *self, const tr_node *end, tr_port input) {
    const tr_node_spec spec = {.op_name = "Identity",
                               .attrs = tr_attrs_find(end->attrs, "T"),
                               .attr_count = 1,
                               .inputs = &input,
                               .input_count = 1};
    tr_node *node = NULL;
    tr_status *status = tr_draft_add(self->draft, self->call, spec, &node);
    self->draft->failure = tr_status_first(self->draft->failure, status);
    return status ? tr_add_no_op(self->draft, self->call, NULL, NULL, 0) : node;
}

static void adopt(const inlining *self, tr_node *copy, const tr_node *original) {
    tr_arena *arena = &self->draft->graph->arena;
    copy->name = tr_arena_format(arena, "%s/%s", self->call->name, original->name);
    copy->caller = self->call;
    copy->session = self->call->session;
    /* The placer tries the node's own request first, then its callers'. */
    copy->device = original->device;
    copy->placed = NULL;
    if (tr_flow_of(copy) != TR_FLOW_ENTER) return;
    const char *frame = tr_arena_format(arena, "%d/%s", self->call->id, tr_attr_string(copy, "frame_name"));
    tr_attrs_set(arena, &copy->attrs, tr_make_string_attr(arena, "frame_name", frame));
}

static void copy_nodes(inlining *self) {
    const tr_nodes *originals = &self->body.graph->nodes;
    for (int i = 0; i < self->body.arguments.count; i++) {
        const tr_node *argument = self->body.arguments.items[i];
        const tr_port input = self->call->inputs[i];
        tr_node *copy = self->copies[argument->id] = add_passage(self, argument, input);
        adopt(self, copy, argument);
        copy->device = input.node->device;
        if (self->gate && tr_dtype_is_ref(tr_port_type(input))) tr_add_control(self->draft, copy, self->gate);
    }
    for (int i = 0; i < originals->count; i++) {
        const tr_node *original = originals->items[i];
        if (self->copies[i] || tr_flow_of(original) == TR_FLOW_RESULT) continue;
        if (!self->needed[i] && !self->draft->inner_fetches.count) continue;
        self->copies[i] = tr_graph_add_copy(self->draft->graph, original);
        adopt(self, self->copies[i], original);
    }
}

/* Arguments and constants pass no gate, so that they stay plain values for later passes. */
static bool is_ungated(const tr_node *original) {
    return tr_flow_of(original) == TR_FLOW_ARGUMENT || tr_is_free_const(original);
}

static bool needs_gate(const inlining *self, const tr_node *original) {
    if (!self->gate || is_ungated(original)) return false;
    if (tr_is_functional(original) && !self->under_flow[original->id]) return true;
    for (int at = 0; at < tr_source_count(original); at++)
        if (!is_ungated(tr_source_at(original, at))) return false;
    return true;
}

static void wire_nodes(const inlining *self) {
    const tr_nodes *originals = &self->body.graph->nodes;
    for (int id = 0; id < originals->count; id++) {
        const tr_node *original = originals->items[id];
        tr_node *copy = self->copies[id];
        if (!copy || tr_flow_of(original) == TR_FLOW_ARGUMENT) continue;
        for (int i = 0; i < copy->input_count; i++)
            copy->inputs[i].node = self->copies[copy->inputs[i].node->id];
        for (int i = 0; i < copy->control_count; i++) copy->controls[i] = self->copies[copy->controls[i]->id];
        if (needs_gate(self, original)) tr_add_control(self->draft, copy, self->gate);
        if (self->under_flow[id] && tr_is_functional(copy)) anchor(self->draft, copy);
    }
}

/* Adds to `awaited` what must be over when the call is. True if any of that has effects. */
static bool gather_stateful(const inlining *self, tr_nodes *awaited) {
    bool has_effects = false;
    for (int id = 0; id < self->body.graph->nodes.count; id++) {
        const tr_node *original = self->body.graph->nodes.items[id];
        if (!self->needed[id] || self->under_flow[id] || !original->op || !tr_op_is_stateful(original->op))
            continue;
        has_effects |= tr_op_has_effects(original->op);
        tr_vec_push(awaited, self->copies[id]);
    }
    for (int i = 0; i < self->body.targets.count; i++) {
        const tr_node *target = self->body.targets.items[i];
        has_effects |= !target->op || !tr_op_is_stateful(target->op) || self->under_flow[target->id];
        tr_vec_push(awaited, self->copies[target->id]);
    }
    return has_effects;
}

static void redirect_call(const inlining *self) {
    tr_draft *draft = self->draft;
    tr_node *call = self->call;
    tr_nodes awaited = {0};
    /* A branch's result runs only the effects that it depends on, as in a cond made of Switches. */
    const bool has_effects = gather_stateful(self, &awaited) && !tr_attr_bool(call, "_branch");
    if (self->gate) tr_vec_push(&awaited, self->gate);
    tr_node *done = tr_add_no_op(draft, call, "done", awaited.items, awaited.count);
    awaited.count = 0;
    tr_vec_push(&awaited, done);
    for (int i = 0; i < call->output_count; i++) {
        const tr_node *result = self->body.results.items[i];
        const tr_port source = result->inputs[0];
        tr_node *output = add_passage(self, result, tr_out(self->copies[source.node->id], source.index));
        if (has_effects)
            tr_add_control(draft, output, done);
        else if (self->gate && is_ungated(source.node))
            tr_add_control(draft, output, self->gate);
        tr_redirect(draft, tr_out(call, i), tr_out(output, 0));
        tr_vec_push(&awaited, output);
    }
    /* Only a call of the PartitionedCall kind may leave its results uncomputed. */
    const bool partitioned = tr_streq(call->op_name, call->op->name) && !is_gradient(call);
    if (!partitioned || self->is_target) done = tr_add_no_op(draft, call, NULL, awaited.items, awaited.count);
    tr_redirect_control(draft, call, done);
    tr_vec_free(&awaited);
}

static tr_status *inline_call(tr_draft *draft, tr_node *call, bool is_target) {
    if (tr_role_of(call) == TR_ROLE_MODULE) TR_TRY(tr_translate_module(draft, call));
    if (stays_a_call(draft, call)) {
        if (!is_gradient(call)) tr_bypass_returned_handles(draft, call, tr_callee_of(call), 0);
        return NULL;
    }
    inlining self = {.draft = draft, .call = call, .is_target = is_target};
    TR_TRY(tr_callee_instantiate(draft->library, tr_callee_of(call), is_gradient(call), &self.body));
    const size_t count = (size_t)self.body.graph->nodes.count;
    self.under_flow = tr_mark_under_flow(self.body.graph);
    self.needed = tr_alloc_array(count, sizeof(bool));
    self.copies = tr_alloc_array(count, sizeof(tr_node *));
    mark_needed(&self);
    tr_status *status = tr_check_call(call, &self.body.arguments, &self.body.results);
    /* The draft's lists may double meanwhile, and must be tidied. */
    const size_t room = tr_room_for_graph(self.body.graph, strlen(call->name)) +
                        (size_t)draft->graph->nodes.count * TR_ROOM_A_PORT;
    if (!status) status = tr_need_memory(room, "its function's nodes");
    if (!status && !is_unrunnable_branch(&self)) {
        tr_graph_depend_on(draft->graph, self.body.graph);
        if (call->control_count == 1) self.gate = call->controls[0];
        if (call->control_count > 1)
            self.gate = tr_add_no_op(draft, call, "gate", call->controls, call->control_count);
        copy_nodes(&self);
        wire_nodes(&self);
        redirect_call(&self);
    }
    free(self.under_flow);
    free(self.needed);
    free(self.copies);
    tr_instance_free(&self.body);
    return status;
}

static tr_status *connect_inner_fetch(tr_draft *draft, tr_inner_fetch fetch) {
    for (int id = 0; id < draft->graph->nodes.count; id++) {
        tr_node *node = tr_walk_to(&draft->graph->nodes, id);
        if (!node->caller || !tr_streq(node->name, fetch.name)) continue;
        if (fetch.output < 0 || fetch.output >= node->output_count) break;
        const tr_port port = tr_out(node, fetch.output);
        const tr_attr index = tr_make_int_attr(&draft->graph->arena, "index", fetch.result);
        draft->results.items[fetch.result] =
            node->op ? tr_add_simple(draft, node, NULL, "_Retval", &port, 1, &index, 1) : node;
        return NULL;
    }
    return tr_error(TR_NOT_FOUND, "there is no tensor '%s:%d' to fetch", fetch.name, fetch.output);
}

/* A custom gradient, such as jax2tf gives a whole model, hangs on one node that passes on all the results and
 * all the weights. In a run each may go its own way, so that the weights need not share a device. */
static void untie_gradient_hook(tr_draft *draft, tr_node *node) {
    if (tr_role_of(node) != TR_ROLE_PASS_ON || !tr_attrs_find(node->attrs, "_gradient_op_type") ||
        draft->options.keep_nodes)
        return;
    for (int i = 0; i < node->output_count; i++) {
        const tr_attr type = tr_make_type_attr(&draft->graph->arena, "T", node->output_types[i]);
        tr_node *copy = tr_add_simple(draft, node, NULL, "Snapshot", &node->inputs[i], 1, &type, 1);
        tr_add_controls(draft, copy, node->controls, node->control_count);
        tr_redirect(draft, tr_out(node, i), tr_out(copy, 0));
    }
}

tr_status *tr_inline_functions(tr_draft *draft) {
    const tr_nodes *nodes = &draft->graph->nodes;
    bool *under_flow = tr_mark_under_flow(draft->graph);
    const int first_count = nodes->count;
    const bool *is_target = tr_mark_targets(draft);
    for (int id = 0; id < first_count; id++)
        if (under_flow[id] && tr_is_functional(nodes->items[id])) anchor(draft, nodes->items[id]);
    free(under_flow);
    /* What is added on the way gets its turn too. */
    for (int id = 0; id < nodes->count && !draft->failure; id++) {
        tr_node *node = tr_walk_to(nodes, id);
        if (tr_flow_of(node) == TR_FLOW_REMOTE_CALL)
            tr_bypass_returned_handles(draft, node, tr_attr_func(node, "f"), 1);
        untie_gradient_hook(draft, node);
        if (node->op && tr_takes_computations(node->op))
            TR_TRY(tr_node_blame(node, tr_spell_computations(draft, node)));
        if (!tr_is_functional(node) || tr_flow_of(node) == TR_FLOW_REMOTE_CALL) continue;
        tr_status *status = tr_flow_of(node) == TR_FLOW_CALL
                                ? inline_call(draft, node, id < first_count && is_target[id])
                                : tr_lower(draft, node);
        TR_TRY(tr_node_blame(node, status));
    }
    for (int i = 0; i < draft->inner_fetches.count; i++)
        TR_TRY(connect_inner_fetch(draft, draft->inner_fetches.items[i]));
    return tr_tidy(draft);
}
