/* Skips identities and empty NoOps, and drops the control edges that a node's inputs already imply. */
#include "graph/ops/roles.h"
#include "graph/passes/passes.h"

/* A node is dead unless its predicate takes this branch. */
typedef struct {
    tr_port predicate; /* a NULL node for no guard */
    int branch;
} guard;

typedef struct {
    tr_draft *draft;
    int count;
    guard *guards; /* by id */
} simplifier;

static guard guard_of_port(const simplifier *self, tr_port port) {
    if (tr_flow_of(port.node) == TR_FLOW_SWITCH) return (guard){port.node->inputs[1], port.index};
    return port.node->id < self->count ? self->guards[port.node->id] : (guard){0};
}

static bool same_guard(guard a, guard b) {
    return a.predicate.node && tr_same_port(a.predicate, b.predicate) && a.branch == b.branch;
}

/* The guard of a node that does nothing but stand for it, as a branch's pivot does; else none. */
static guard pivot_guard(const simplifier *self, const tr_node *node) {
    if (tr_role_of(node) != TR_ROLE_IDENTITY || node->control_count) return (guard){0};
    const tr_node *fork = node->inputs[0].node;
    if (tr_flow_of(fork) != TR_FLOW_SWITCH || fork->control_count) return (guard){0};
    const bool exact = tr_same_port(fork->inputs[0], fork->inputs[1]) ||
                       (tr_flow_of(fork->inputs[1].node) == TR_FLOW_PREDICATE &&
                        tr_flow_of(fork->inputs[0].node) == TR_FLOW_MERGE);
    return exact ? guard_of_port(self, node->inputs[0]) : (guard){0};
}

static bool is_gated_const(const tr_node *node) {
    return node->control_count == 1 && tr_const_value(node);
}

/* Whether the node would be dead or waiting anyway whenever `control` is. */
static bool is_implied(const simplifier *self, const tr_node *node, const tr_node *control) {
    enum {
        MOST_INPUTS = 64 /* keeps this linear */
    };
    /* A stateful node must also come after whatever the pivot comes after. */
    const guard wanted =
        tr_is_pure(node) || tr_flow_of(node) == TR_FLOW_NEXT ? pivot_guard(self, control) : (guard){0};
    for (int i = 0; i < node->input_count && i < MOST_INPUTS; i++) {
        const tr_port input = node->inputs[i];
        if (input.node == control) return true;
        if (!is_gated_const(input.node) && same_guard(wanted, guard_of_port(self, input))) return true;
    }
    return false;
}

static void drop_implied_controls(const simplifier *self, tr_node *node) {
    if (tr_flow_of(node) == TR_FLOW_MERGE) return;
    int kept = 0;
    for (int i = 0; i < node->control_count; i++) {
        tr_node *control = node->controls[i];
        if (!tr_is_free_const(control) && !is_implied(self, node, control)) node->controls[kept++] = control;
    }
    node->control_count = kept;
    for (int i = 0; i < node->input_count; i++) {
        const tr_node *source = node->inputs[i].node;
        if (!is_gated_const(source) || !is_implied(self, node, source->controls[0])) continue;
        node->inputs[i].node = tr_add_const(self->draft, source, tr_tensor_retain(tr_const_value(source)));
    }
}

static guard inherited_guard(const simplifier *self, const tr_node *node) {
    if (tr_flow_of(node) != TR_FLOW_NONE && tr_flow_of(node) != TR_FLOW_CALL) return (guard){0};
    for (int at = tr_source_count(node) - 1; at >= 0; at--) {
        const tr_node *source = tr_source_at(node, at);
        if (at >= node->input_count && tr_flow_of(source) == TR_FLOW_SWITCH) continue;
        const guard found =
            guard_of_port(self, at < node->input_count ? node->inputs[at] : tr_out((tr_node *)source, 0));
        if (found.predicate.node) return found;
    }
    return (guard){0};
}

static void skip_identity(tr_draft *draft, tr_node *node) {
    const tr_port input = node->inputs[0];
    /* On another device it is a transfer that the program asked for. */
    if (node->control_count || (input.node->placed != node->placed && !tr_is_free_const(input.node))) return;
    tr_redirect(draft, tr_out(node, 0), input);
    /* Waiting for a Switch is not waiting for one of its branches. */
    if (tr_flow_of(input.node) != TR_FLOW_SWITCH && tr_flow_of(input.node) != TR_FLOW_NEXT)
        tr_redirect_control(draft, node, input.node);
}

/* Whether a few pure nodes lead from `source` to `port`, which is then late or dead whenever that is. */
static bool comes_from(tr_port port, tr_port source, int *budget) {
    if (tr_same_port(port, source)) return true;
    const tr_node *node = port.node;
    if (!tr_is_pure(node) || tr_flow_of(node) != TR_FLOW_NONE) return false;
    for (int i = 0; i < node->input_count && --*budget > 0; i++)
        if (tr_same_port(node->inputs[i], source)) return true;
    for (int i = 0; i < node->input_count && --*budget > 0; i++)
        if (comes_from(node->inputs[i], source, budget)) return true;
    return false;
}

/* A custom gradient leaves such a node: a function's result, and then its arguments. */
static void skip_for_first_output(tr_draft *draft, tr_node *node) {
    int budget = 64;
    if (node->control_count || node->inputs[0].node->placed != node->placed) return;
    for (int i = 1; i < node->input_count; i++)
        if (!tr_is_free_const(node->inputs[i].node) && !comes_from(node->inputs[0], node->inputs[i], &budget))
            return;
    tr_redirect(draft, tr_out(node, 0), node->inputs[0]);
}

static void simplify_node(const simplifier *self, tr_node *node) {
    tr_draft *draft = self->draft;
    tr_follow(draft, node);
    drop_implied_controls(self, node);
    self->guards[node->id] = inherited_guard(self, node);
    if (tr_is_free_const(node)) node->frame = NULL;
    if (node->op->flags & TR_OP_IS_IDENTITY) {
        skip_identity(draft, node);
    } else if (node->op->flags & TR_OP_IS_IDENTITY_N) {
        (node->input_count == 1 ? skip_identity : skip_for_first_output)(draft, node);
    } else if (tr_role_of(node) == TR_ROLE_NO_OP && node->control_count <= 1) {
        tr_node *only = node->control_count ? node->controls[0] : NULL;
        if (!only || only->placed == node->placed) tr_redirect_control(draft, node, only);
    }
}

tr_status *tr_simplify(tr_draft *draft) {
    if (draft->options.keep_nodes) return NULL;
    const int count = draft->graph->nodes.count;
    const simplifier self = {draft, count, tr_alloc_array((size_t)count, sizeof(guard))};
    for (int id = 0; id < count; id++) simplify_node(&self, tr_walk_with_inputs_to(&draft->graph->nodes, id));
    free(self.guards);
    return tr_tidy(draft);
}
