/* What a loop would compute alike in every iteration, it computes in the first and carries to the others.
 *
 * The work stays inside the loop, so a loop that never gets to it neither pays for it nor fails because of
 * it. An Enter is live in the first iteration only, and a NextIteration in all but the first. So a hoisted
 * node waits for an Enter, and its readers get a Merge of its output and of what the last iteration had. */
#include "graph/ir/infer.h"
#include "graph/ops/call.h"
#include "graph/ops/roles.h"
#include "graph/passes/passes.h"

enum {
    /* On fewer, a kernel costs no more than carrying its result does. */
    FEWEST_ELEMENTS = 256
};

typedef struct {
    tr_node *predicate;
    bool is_irregular; /* it has several predicates, or other devices keep pace with it */
    tr_node *first_iteration;
} loop;

typedef struct {
    bool is_invariant, is_hoisted;
    tr_node *gate; /* the one node of the loop that it waits for, through its inputs too; or NULL */
} finding;

typedef struct {
    tr_draft *draft;
    tr_inference *inference;
    loop *loops;       /* by frame id */
    finding *findings; /* by node id */
    bool *is_steady_read;
} hoister;

static void survey_loops(const hoister *self, tr_node *node) {
    const tr_flow flow = tr_flow_of(node);
    if (flow == TR_FLOW_PREDICATE && node->frame) {
        loop *own = &self->loops[node->frame->id];
        own->is_irregular |= own->predicate != NULL;
        own->predicate = node;
    }
    if (flow != TR_FLOW_SEND && flow != TR_FLOW_RECV) return;
    for (const tr_frame *frame = node->frame; frame; frame = frame->parent)
        self->loops[frame->id].is_irregular = true;
}

/* ---- Finding ---- */

static bool is_loop_variable(const tr_node *node) {
    return tr_flow_of(node) == TR_FLOW_MERGE && node->input_count == 2 && !node->control_count &&
           tr_flow_of(node->inputs[0].node) == TR_FLOW_ENTER &&
           tr_flow_of(node->inputs[1].node) == TR_FLOW_NEXT;
}

/* Whether it stands for the loop's condition or body as a whole, and so is live at first if it ever is. */
static bool is_gate(const loop *own, const tr_node *node) {
    if (is_loop_variable(node)) return true;
    if (!(node->op->flags & TR_OP_IS_IDENTITY) || tr_source_count(node) != 1 || node->inputs[0].index != 1)
        return false;
    const tr_node *fork = node->inputs[0].node;
    if (tr_flow_of(fork) != TR_FLOW_SWITCH || fork->control_count || fork->inputs[1].node != own->predicate)
        return false;
    return fork->inputs[0].node == own->predicate || is_loop_variable(fork->inputs[0].node);
}

static bool is_large(const hoister *self, tr_port port) {
    const int64_t count = tr_shape_count(tr_infer_shape(self->inference, port));
    return count < 0 || count >= FEWEST_ELEMENTS;
}

static bool is_costly(const hoister *self, tr_node *node) {
    const bool touches_no_elements = !node->input_count || (node->op->flags & TR_OP_IS_IDENTITY) ||
                                     tr_role_of(node) == TR_ROLE_RESHAPE ||
                                     tr_role_of(node) == TR_ROLE_HOISTED || tr_role_of(node) == TR_ROLE_SHAPE;
    if (touches_no_elements) return false;
    for (int i = 0; i < node->input_count; i++)
        if (is_large(self, node->inputs[i])) return true;
    return is_large(self, tr_out(node, 0));
}

static finding study(const hoister *self, tr_node *node) {
    const finding varies = {0};
    const loop *own = node->frame ? &self->loops[node->frame->id] : NULL;
    if (!own || !own->predicate || own->is_irregular) return varies;
    const bool reads = self->is_steady_read[node->id];
    if (!(reads || tr_is_pure(node)) || (node->op->flags & TR_OP_MAY_BLOCK) || !node->output_count)
        return varies;
    finding found = {.is_invariant = true};
    for (int at = 0; at < tr_source_count(node); at++) {
        tr_node *source = tr_source_at(node, at);
        if (tr_output_frame(source) != node->frame) continue;
        const finding *known = &self->findings[source->id];
        if (!known->is_invariant && (at < node->input_count || !is_gate(own, source))) return varies;
        tr_node *gate = known->is_invariant ? known->gate : source;
        if (gate && found.gate && gate != found.gate) return varies;
        if (gate) found.gate = gate;
        found.is_hoisted |= known->is_hoisted;
    }
    found.is_hoisted = found.is_hoisted || reads || is_costly(self, node);
    return found;
}

/* ---- Rewriting ---- */

static tr_node *first_iteration(const hoister *self, const tr_frame *frame) {
    tr_draft *draft = self->draft;
    loop *own = &self->loops[frame->id];
    if (own->first_iteration) return own->first_iteration;
    const tr_port token = tr_out(tr_add_const(draft, own->predicate, tr_scalar_int(TR_BOOL, true)), 0);
    const tr_attr name = tr_make_string_attr(&draft->graph->arena, "frame_name", frame->name);
    own->first_iteration = tr_add_simple(draft, own->predicate, "first", "Enter", &token, 1, &name, 1);
    return own->first_iteration;
}

/* The output as it is in every iteration: live when its node would have been. */
static tr_port carry(const hoister *self, tr_port output) {
    tr_draft *draft = self->draft;
    const tr_node *node = output.node;
    const tr_port predicate = tr_out(self->loops[node->frame->id].predicate, 0);
    tr_node *merge = tr_add_simple(draft, node, "carried", "Merge", (tr_port[]){output, output}, 2, NULL, 0);
    const tr_port carried = tr_out(merge, 0);
    tr_node *fork =
        tr_add_simple(draft, node, "switch", "Switch", (tr_port[]){carried, predicate}, 2, NULL, 0);
    if (draft->failure) return output;
    tr_node *next = tr_add_simple(draft, node, "next", "NextIteration", (tr_port[]){{fork, 1}}, 1, NULL, 0);
    merge->inputs[1] = tr_out(next, 0);
    tr_node *gate = self->findings[node->id].gate;
    if (!gate) return carried;
    tr_node *gated = tr_add_identity(draft, node, "kept", carried);
    tr_add_control(draft, gated, gate);
    return tr_out(gated, 0);
}

/* Other hoisted nodes go on reading the node itself. Waiting for it becomes waiting for its first output. */
static void hoist(const hoister *self, const tr_uses *uses, tr_node *node) {
    tr_draft *draft = self->draft;
    tr_port *carried = tr_arena_array(&draft->scratch, (size_t)node->output_count, sizeof(tr_port));
    for (int at = uses->first[node->id]; at < uses->first[node->id + 1]; at++) {
        const tr_use *use = &uses->items[at];
        tr_node *consumer = use->consumer;
        if (self->findings[consumer->id].is_hoisted && consumer->frame == node->frame) continue;
        const int output = use->input < 0 ? 0 : use->output;
        if (!carried[output].node) carried[output] = carry(self, tr_out(node, output));
        if (use->input >= 0) consumer->inputs[use->input] = carried[output];
        for (int i = 0; use->input < 0 && i < consumer->control_count; i++)
            if (consumer->controls[i] == node) consumer->controls[i] = carried[output].node;
    }
    tr_add_control(draft, node, first_iteration(self, node->frame));
}

tr_status *tr_hoist_invariants(tr_draft *draft) {
    if (!draft->frame_count) return NULL;
    const tr_nodes *nodes = &draft->graph->nodes;
    const int count = nodes->count;
    const hoister self = {.draft = draft,
                          .inference = tr_inference_new(draft->library),
                          .loops = tr_arena_array(&draft->scratch, (size_t)draft->frame_count, sizeof(loop)),
                          .findings = tr_arena_array(&draft->scratch, (size_t)count, sizeof(finding)),
                          .is_steady_read = tr_find_steady_reads(draft)};
    for (int id = 0; id < count; id++) survey_loops(&self, nodes->items[id]);
    bool hoists = false;
    for (int id = 0; id < count; id++) {
        self.findings[id] = study(&self, nodes->items[id]);
        hoists |= self.findings[id].is_hoisted;
    }
    tr_inference_free(self.inference);
    free(self.is_steady_read);
    if (!hoists) return tr_tidy_if_redirected(draft);

    tr_uses uses = tr_uses_of(draft->graph);
    for (int id = 0; id < count; id++)
        if (self.findings[id].is_hoisted) hoist(&self, &uses, nodes->items[id]);
    tr_uses_free(&uses);
    return tr_tidy(draft);
}
