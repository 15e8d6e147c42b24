#include "graph/passes/lower.h"

#include "graph/passes/callee.h"

static tr_port *new_ports(tr_draft *draft, int count) {
    return tr_arena_array(&draft->scratch, (size_t)count, sizeof(tr_port));
}

static tr_port apply(tr_draft *draft, const tr_node *like, const char *role, const char *op_name, tr_port a,
                     tr_port b) {
    return tr_out(tr_add_simple(draft, like, role, op_name, (tr_port[]){a, b}, b.node ? 2 : 1, NULL, 0), 0);
}

static const tr_port none;

static tr_port as_bool(tr_draft *draft, const tr_node *like, tr_port value) {
    return tr_port_type(value) == TR_BOOL ? value : apply(draft, like, "truth", "ToBool", value, none);
}

typedef struct {
    const char *role;
    const tr_func *func;
    const tr_port *inputs;
    int input_count;
    const tr_dtype *output_types;
    int output_count;
    tr_node *gate;
    bool is_branch;
} call_spec;

static tr_status *add_call(tr_draft *draft, const tr_node *like, call_spec call, tr_node **out) {
    tr_arena *arena = &draft->graph->arena;
    const tr_attr attrs[] = {
        tr_make_attr(arena, "f", TR_ATTR_FUNC, call.func),
        tr_types_attr(draft, "Tin", call.inputs, call.input_count),
        tr_make_list_attr(arena, "Tout", TR_ATTR_TYPE, call.output_types, call.output_count),
        tr_make_bool_attr(arena, "_branch", call.is_branch)};
    const tr_node_spec spec = {.name = tr_arena_format(&draft->scratch, "%s/%s", like->name, call.role),
                               .op_name = "StatefulPartitionedCall",
                               .attrs = attrs,
                               .attr_count = TR_COUNT(attrs),
                               .inputs = call.inputs,
                               .input_count = call.input_count,
                               .controls = &call.gate,
                               .control_count = 1};
    return tr_draft_add(draft, like, spec, out);
}

/* ---- If and Case. The inputs pass no Switch: a dead gate is enough to keep a branch from running. ---- */

typedef struct {
    const char *role;
    const tr_func *func;
} branch;

static tr_status *lower_branches(tr_draft *draft, tr_node *node, tr_node *chooser, const branch *branches,
                                 int count) {
    tr_add_controls(draft, chooser, node->controls, node->control_count);
    tr_node **calls = tr_arena_array(&draft->scratch, (size_t)count, sizeof(tr_node *));
    tr_port *ends = new_ports(draft, count);
    for (int i = 0; i < count; i++) {
        const call_spec call = {.role = branches[i].role,
                                .func = branches[i].func,
                                .inputs = node->inputs + 1,
                                .input_count = node->input_count - 1,
                                .output_types = node->output_types,
                                .output_count = node->output_count,
                                .gate = tr_add_identity(draft, node, "pivot", tr_out(chooser, i)),
                                .is_branch = true};
        TR_TRY(add_call(draft, node, call, &calls[i]));
        ends[i] = tr_out(tr_add_identity(draft, node, "ran", tr_out(chooser, i)), 0);
        tr_add_control(draft, ends[i].node, calls[i]);
    }
    tr_redirect_control(draft, node, tr_add_simple(draft, node, "done", "Merge", ends, count, NULL, 0));
    for (int output = 0; output < node->output_count; output++) {
        for (int i = 0; i < count; i++) ends[i] = tr_out(calls[i], output);
        tr_node *merge = tr_add_simple(draft, node, NULL, "Merge", ends, count, NULL, 0);
        tr_redirect(draft, tr_out(node, output), tr_out(merge, 0));
    }
    return NULL;
}

static tr_status *lower_if(tr_draft *draft, tr_node *node) {
    /* ToBool also gives a bool tensor that is no scalar its meaning. */
    const tr_port truth = apply(draft, node, "truth", "ToBool", node->inputs[0], none);
    const branch branches[] = {{"else", tr_attr_func(node, "else_branch")},
                               {"then", tr_attr_func(node, "then_branch")}};
    return lower_branches(draft, node, apply(draft, node, NULL, "Switch", truth, truth).node, branches, 2);
}

static tr_status *lower_case(tr_draft *draft, tr_node *node) {
    const tr_attr *funcs = tr_attr_list(node, "branches", TR_ATTR_FUNC);
    if (!funcs->count) return tr_invalid("it has no branches");
    branch *branches = tr_arena_array(&draft->scratch, (size_t)funcs->count, sizeof *branches);
    for (int i = 0; i < funcs->count; i++)
        branches[i] = (branch){tr_arena_format(&draft->scratch, "branch%d", i), &funcs->funcs[i]};
    const tr_attr count = tr_make_int_attr(&draft->graph->arena, "num_outs", funcs->count);
    const tr_port index[] = {node->inputs[0], node->inputs[0]};
    tr_node *chooser = tr_add_simple(draft, node, NULL, "_SwitchN", index, 2, &count, 1);
    return lower_branches(draft, node, chooser, branches, funcs->count);
}

/* ---- While and For ---- */

typedef struct {
    tr_draft *draft;
    tr_node *node;
    const char *frame_name;
    int count;
    tr_port *first;   /* each variable before the loop */
    bool *invariant;  /* the body returns it as it is */
    tr_port *current; /* in the condition */
    tr_port *in_body, *last;
    int pacer; /* a variable that is not invariant: its Merge is live in every iteration */
} loop;

static loop new_loop(tr_draft *draft, tr_node *node, int count) {
    return (loop){.draft = draft,
                  .node = node,
                  .frame_name = tr_arena_format(&draft->graph->arena, "%s#%d", node->name, node->id),
                  .count = count,
                  .first = new_ports(draft, count),
                  .invariant = tr_arena_array(&draft->scratch, (size_t)count, sizeof(bool)),
                  .current = new_ports(draft, count),
                  .in_body = new_ports(draft, count),
                  .last = new_ports(draft, count)};
}

/* An invariant needs no Enter: the loop reads it from the frame around. */
static void open_loop(loop *self) {
    tr_draft *draft = self->draft;
    const tr_attr name = tr_make_string_attr(&draft->graph->arena, "frame_name", self->frame_name);
    for (int i = 0; i < self->count; i++) {
        self->current[i] = self->first[i];
        if (self->invariant[i]) continue;
        tr_node *enter = tr_add_simple(draft, self->node, "enter", "Enter", &self->first[i], 1, &name, 1);
        tr_add_controls(draft, enter, self->node->controls, self->node->control_count);
        /* close_loop replaces the second input. */
        const char *role =
            tr_arena_format(&draft->scratch, "merge%d", i); /* traces tell them apart by name */
        self->current[i] = apply(draft, self->node, role, "Merge", tr_out(enter, 0), tr_out(enter, 0));
    }
}

/* Returns the gate of the body. */
static tr_node *branch_loop(loop *self, tr_port goes_on) {
    const tr_port predicate = apply(self->draft, self->node, "goes_on", "LoopCond", goes_on, none);
    for (int i = 0; i < self->count; i++) {
        self->in_body[i] = self->current[i];
        if (self->invariant[i]) continue;
        const char *role = tr_arena_format(&self->draft->scratch, "switch%d", i);
        tr_node *fork = apply(self->draft, self->node, role, "Switch", self->current[i], predicate).node;
        self->in_body[i] = tr_out(fork, 1);
        self->last[i] = apply(self->draft, self->node, NULL, "Exit", tr_out(fork, 0), none);
    }
    tr_node *fork = apply(self->draft, self->node, "switch", "Switch", predicate, predicate).node;
    return tr_add_identity(self->draft, self->node, "pivot", tr_out(fork, 1));
}

/* `body` makes the pacer wait for the body's effects, so that they run even if no variable is read. */
static void close_loop(loop *self, const tr_port *next, tr_node *body, int first_output) {
    tr_draft *draft = self->draft;
    for (int i = 0; i < self->count; i++) {
        if (self->invariant[i]) continue;
        const tr_port again = apply(draft, self->node, "next", "NextIteration", next[i], none);
        self->current[i].node->inputs[1] = again;
        if (i == self->pacer) tr_add_control(draft, again.node, body);
    }
    tr_node *done = self->last[self->pacer].node;
    tr_redirect_control(draft, self->node, done);
    for (int i = 0; i < self->node->output_count; i++) {
        const int variable = first_output + i;
        tr_port output = self->last[variable];
        if (variable != self->pacer) {
            output = self->invariant[variable] ? self->first[variable] : output;
            output = tr_out(tr_add_identity(draft, self->node, NULL, output), 0);
            tr_add_control(draft, output.node, done);
        }
        tr_redirect(draft, tr_out(self->node, i), output);
    }
}

static tr_status *find_invariants(loop *self, const tr_func *body) {
    tr_instance instance;
    TR_TRY(tr_callee_instantiate(self->draft->library, body, false, &instance));
    tr_status *status = tr_check_call(self->node, &instance.arguments, &instance.results);
    for (int i = 0; !status && i < self->node->input_count; i++)
        self->invariant[i] = tr_argument_behind(&instance, i, false) == i;
    tr_instance_free(&instance);
    return status;
}

/* By id. The caller frees it. */
static bool *mark_read(const tr_graph *graph) {
    bool *is_read = tr_alloc_array((size_t)graph->nodes.count, sizeof(bool));
    for (int id = 0; id < graph->nodes.count; id++) {
        const tr_node *node = graph->nodes.items[id];
        for (int i = 0; i < node->input_count; i++) is_read[node->inputs[i].node->id] = true;
    }
    return is_read;
}

/* A variable that the condition reads is needed anyway. Any other, such as the counter that TensorFlow gives
 * each loop, is dropped later unless it is used. With no variable at all, the pacer is one past the last. */
static void choose_pacer(loop *self, const tr_instance *cond) {
    const int count = self->node->input_count;
    bool *is_read = mark_read(cond->graph), is_needed = false;
    self->pacer = count;
    for (int i = 0; i < count && !is_needed; i++) {
        if (self->invariant[i]) continue;
        is_needed = i < cond->arguments.count && is_read[cond->arguments.items[i]->id];
        if (is_needed || self->pacer == count) self->pacer = i;
    }
    free(is_read);
}

static tr_status *study_condition(loop *self, const tr_func *cond, tr_dtype *truth_type) {
    tr_instance instance;
    TR_TRY(tr_callee_instantiate(self->draft->library, cond, false, &instance));
    const int count = instance.results.count;
    if (count == 1) *truth_type = tr_attr_type(instance.results.items[0], "T");
    choose_pacer(self, &instance);
    tr_instance_free(&instance);
    return count == 1 ? NULL : tr_invalid("its condition must have one result, but has %d", count);
}

static tr_status *lower_while(tr_draft *draft, tr_node *node) {
    const int count = node->input_count;
    loop self = new_loop(draft, node, count + 1);
    for (int i = 0; i < count; i++) self.first[i] = node->inputs[i];
    TR_TRY(find_invariants(&self, tr_attr_func(node, "body")));
    tr_dtype truth_type = TR_BOOL;
    TR_TRY(study_condition(&self, tr_attr_func(node, "cond"), &truth_type));
    if (self.pacer < count)
        self.count = count;
    else
        self.first[count] = tr_out(tr_add_const(draft, node, tr_scalar_int(TR_BOOL, true)), 0);
    open_loop(&self);

    tr_node *cond = NULL, *body = NULL;
    TR_TRY(add_call(draft, node,
                    (call_spec){"cond", tr_attr_func(node, "cond"), self.current, count, &truth_type, 1,
                                self.current[self.pacer].node},
                    &cond));
    tr_node *gate = branch_loop(&self, as_bool(draft, node, tr_out(cond, 0)));
    TR_TRY(add_call(
        draft, node,
        (call_spec){"body", tr_attr_func(node, "body"), self.in_body, count, node->output_types, count, gate},
        &body));
    tr_port *next = new_ports(draft, self.count);
    for (int i = 0; i < self.count; i++) next[i] = i < count ? tr_out(body, i) : self.in_body[i];
    close_loop(&self, next, body, 0);
    return NULL;
}

static tr_status *lower_for(tr_draft *draft, tr_node *node) {
    const int count = 1 + node->output_count;
    loop self = new_loop(draft, node, count);
    self.first[0] = node->inputs[0];
    for (int i = 1; i < count; i++) self.first[i] = node->inputs[2 + i];
    open_loop(&self);
    const tr_port range[] = {self.current[0], node->inputs[1], node->inputs[2], node->inputs[0]};
    tr_node *gate =
        branch_loop(&self, tr_out(tr_add_simple(draft, node, NULL, "_InRange", range, 4, NULL, 0), 0));
    tr_node *body = NULL;
    TR_TRY(add_call(draft, node,
                    (call_spec){"body", tr_attr_func(node, "body"), self.in_body, count, node->output_types,
                                count - 1, gate},
                    &body));
    tr_port *next = new_ports(draft, count);
    next[0] = apply(draft, node, "advance", "AddV2", self.in_body[0], range[2]);
    for (int i = 1; i < count; i++) next[i] = tr_out(body, i - 1);
    close_loop(&self, next, body, 1);
    return NULL;
}

/* A copy gives each input its declared type, even from an op that we lack, and reads a ref just once.
 * Most are skipped again later. */
static void settle_inputs(tr_draft *draft, tr_node *node) {
    for (int i = 0; i < node->input_count; i++) {
        const tr_attr type = tr_make_type_attr(&draft->graph->arena, "T", node->input_types[i]);
        tr_node *copy = tr_add_simple(draft, node, "input", "Snapshot", &node->inputs[i], 1, &type, 1);
        if (tr_dtype_is_ref(tr_port_type(node->inputs[i])))
            tr_add_controls(draft, copy, node->controls, node->control_count);
        node->inputs[i] = tr_out(copy, 0);
    }
}

tr_status *tr_lower(tr_draft *draft, tr_node *node) {
    settle_inputs(draft, node);
    switch (tr_flow_of(node)) {
    case TR_FLOW_IF: return lower_if(draft, node);
    case TR_FLOW_CASE: return lower_case(draft, node);
    case TR_FLOW_WHILE: return lower_while(draft, node);
    default: return lower_for(draft, node);
    }
}
