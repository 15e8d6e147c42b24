/* A model's weights are variables. Their reads, and all that is computed from them alone, become one
 * `_Prologue` node: one message to the device, which has the results ready. So does the packing of constants.
 */
#include "graph/ops/control/prologue.h"
#include "graph/ops/roles.h"
#include "graph/passes/passes.h"
#include "graph/passes/variables.h"

typedef struct {
    tr_draft *draft;
    int count; /* of the nodes before the pass */
    bool *hoisted;
    int *first_value; /* by id; -1 until the node is a step */
    tr_prologue *program;
    TR_VEC(tr_port) variables, exports;
} hoister;

static bool is_read(const tr_node *node) {
    return !tr_is_pure(node);
}

static void add_step(hoister *self, tr_prologue_step step) {
    self->first_value[step.node->id] = self->program->uses.count;
    for (int i = 0; i < step.node->output_count; i++) tr_vec_push(&self->program->uses, 0);
    tr_vec_push(&self->program->steps, step);
}

static int value_of(hoister *self, tr_port port) {
    if (self->first_value[port.node->id] < 0)
        add_step(self, (tr_prologue_step){port.node, tr_const_value(port.node)});
    const int value = self->first_value[port.node->id] + port.index;
    return value;
}

static int use_value(hoister *self, tr_port port) {
    const int value = value_of(self, port);
    self->program->uses.items[value]++;
    return value;
}

/* The store keeps such a form with its variable, so the program has no step for it. */
static bool packs_variable(const tr_node *node) {
    return tr_role_of(node) == TR_ROLE_PACK && tr_role_of(node->inputs[0].node) == TR_ROLE_READ;
}

static tr_status *add_kernel(hoister *self, tr_node *node) {
    int *inputs = tr_arena_array(&self->program->arena, (size_t)node->input_count, sizeof(int));
    for (int i = 0; i < node->input_count; i++) {
        const tr_node *source = node->inputs[i].node;
        if (!packs_variable(node)) inputs[i] = use_value(self, node->inputs[i]);
        tr_add_controls(self->draft, node, source->controls, source->control_count);
    }
    if (packs_variable(node)) return NULL;
    tr_prologue_step step = {.node = node, .inputs = inputs};
    TR_TRY(tr_node_blame(node, tr_kernel_prepare(node, &self->program->arena, &step.kernel)));
    add_step(self, step);
    return NULL;
}

/* Waiting for a hoisted node is now only waiting for what it waited for. */
static void hand_on_controls(const hoister *self, tr_node *node) {
    tr_node *stand_in = NULL;
    if (node->control_count)
        stand_in = tr_add_no_op(self->draft, node, NULL, node->controls, node->control_count);
    tr_redirect_control(self->draft, node, stand_in);
}

static tr_status *write_program(hoister *self) {
    const tr_nodes *nodes = &self->draft->graph->nodes;
    for (int id = 0; id < self->count; id++) {
        if (!self->hoisted[id] || !is_read(nodes->items[id])) continue;
        add_step(self, (tr_prologue_step){nodes->items[id]});
        tr_vec_push(&self->variables, nodes->items[id]->inputs[0]);
    }
    for (int id = 0; id < self->count; id++) {
        tr_node *node = nodes->items[id];
        if (!self->hoisted[id]) continue;
        tr_follow(self->draft, node);
        if (!is_read(node)) TR_TRY(add_kernel(self, node));
        hand_on_controls(self, node);
    }
    return NULL;
}

static tr_status *add_export(hoister *self, tr_port port) {
    tr_node *node = port.node;
    tr_prologue_output output = {.is_guarded = node->control_count > 0};
    if (packs_variable(node)) {
        output.value = value_of(self, node->inputs[0]);
        TR_TRY(tr_node_blame(node, tr_kernel_prepare(node, &self->program->arena, &output.pack)));
    } else {
        output.value = (is_read(node) ? value_of : use_value)(self, port);
    }
    tr_vec_push(&self->exports, port);
    tr_vec_push(&self->program->outputs, output);
    return NULL;
}

static tr_status *find_exports(hoister *self) {
    tr_arena *scratch = &self->draft->scratch;
    bool **exported = tr_arena_array(scratch, (size_t)self->count, sizeof(bool *)); /* by id, and output */
    for (int id = 0; id < self->count; id++) {
        const tr_node *node = self->draft->graph->nodes.items[id];
        for (int i = 0; !self->hoisted[id] && i < node->input_count; i++) {
            const tr_port input = node->inputs[i];
            if (!self->hoisted[input.node->id]) continue;
            bool **outputs = &exported[input.node->id];
            if (!*outputs) *outputs = tr_arena_array(scratch, (size_t)input.node->output_count, sizeof(bool));
            if (!(*outputs)[input.index]) TR_TRY(add_export(self, input));
            (*outputs)[input.index] = true;
        }
    }
    return NULL;
}

static void add_prologue(hoister *self) {
    tr_draft *draft = self->draft;
    tr_tensor *program = tr_scalar_object(TR_VARIANT, tr_object_retain(self->program));
    const tr_attr attrs[] = {tr_types_attr(draft, "Tin", self->variables.items, self->variables.count),
                             tr_types_attr(draft, "Tout", self->exports.items, self->exports.count),
                             tr_make_tensor_attr(&draft->graph->arena, "program", program)};
    const tr_node like = {
        .name = "_prologue", .device = "", .placed = self->program->steps.items[0].node->placed};
    tr_node *prologue = tr_add_simple(draft, &like, NULL, "_Prologue", self->variables.items,
                                      self->variables.count, attrs, TR_COUNT(attrs));
    for (int i = 0; i < self->program->steps.count; i++)
        tr_absorb(draft, prologue, self->program->steps.items[i].node);
    for (int i = 0; !draft->failure && i < self->exports.count; i++) {
        const tr_node *node = self->exports.items[i].node;
        tr_port value = tr_out(prologue, i);
        if (node->control_count) {
            value = tr_out(tr_add_simple(draft, node, NULL, "_Hoisted", &value, 1, NULL, 0), 0);
            tr_add_controls(draft, value.node, node->controls, node->control_count);
        }
        tr_redirect(draft, self->exports.items[i], value);
    }
}

/* A layer checks its inputs itself, so it only has to wait for what their `_Hoisted` nodes would. */
static void skip_checks(tr_draft *draft, tr_node *layer) {
    tr_follow(draft, layer);
    for (int i = 0; i < layer->input_count; i++) {
        const tr_node *check = layer->inputs[i].node;
        if (tr_role_of(check) != TR_ROLE_HOISTED) continue;
        layer->inputs[i] = check->inputs[0];
        tr_add_controls(draft, layer, check->controls, check->control_count);
    }
}

/* Marks what is packed, and the frozen nodes that it comes from. */
static bool *find_packed(tr_draft *draft, const bool *frozen) {
    const tr_nodes *nodes = &draft->graph->nodes;
    bool *packed = tr_arena_array(&draft->scratch, (size_t)nodes->count, sizeof(bool));
    for (int id = nodes->count - 1; id >= 0; id--) {
        if (!frozen[id]) continue;
        const tr_node *node = nodes->items[id];
        packed[id] = (packed[id] || tr_role_of(node) == TR_ROLE_PACK) && !tr_const_value(node);
        for (int i = 0; packed[id] && i < node->input_count; i++) packed[node->inputs[i].node->id] = true;
    }
    return packed;
}

/* Narrows the frozen nodes to those, the reads, and what comes from them and constants. Returns whether they
 * are worth a prologue. */
static bool choose(tr_draft *draft, bool *frozen) {
    const tr_nodes *nodes = &draft->graph->nodes;
    const bool *packed = find_packed(draft, frozen);
    tr_uses uses = tr_uses_of(draft->graph);
    int count = 0;
    bool packs = false;
    for (int id = 0; id < nodes->count; id++) {
        const tr_node *node = nodes->items[id];
        bool is_wanted = is_read(node) || packed[id], has_readers = false;
        for (int i = 0; frozen[id] && !is_read(node) && i < node->input_count; i++) {
            const tr_node *source = node->inputs[i].node;
            is_wanted |= frozen[source->id];
            frozen[id] &= frozen[source->id] || tr_const_value(source);
        }
        /* One that nothing reads runs only to see whether it fails. */
        for (int at = uses.first[id]; at < uses.first[id + 1]; at++) has_readers |= uses.items[at].input >= 0;
        count += frozen[id] &= is_wanted && has_readers;
        packs |= frozen[id] && packed[id];
    }
    tr_uses_free(&uses);
    return count > 1 || packs;
}

tr_status *tr_hoist_frozen(tr_draft *draft) {
    hoister self = {.draft = draft, .count = draft->graph->nodes.count, .hoisted = tr_find_frozen(draft)};
    tr_status *status = NULL;
    if (choose(draft, self.hoisted)) {
        self.program = tr_object_new(&tr_prologue_class);
        self.first_value = tr_arena_array(&draft->scratch, (size_t)self.count, sizeof(int));
        for (int id = 0; id < self.count; id++) self.first_value[id] = -1;
        status = write_program(&self);
        if (!status) status = find_exports(&self);
        if (!status) {
            add_prologue(&self);
            for (int id = 0; id < self.count; id++)
                if (!self.hoisted[id] && tr_role_of(draft->graph->nodes.items[id]) == TR_ROLE_LAYER)
                    skip_checks(draft, draft->graph->nodes.items[id]);
        }
    }
    tr_object_release(self.program);
    tr_vec_free(&self.variables);
    tr_vec_free(&self.exports);
    free(self.hoisted);
    return status ? status : tr_tidy_if_redirected(draft);
}

/* Reading a table has replicas share it. */
static void read_table(tr_draft *draft, const tr_node *gather) {
    const tr_port table = gather->inputs[0];
    if (gather->input_types[0] != TR_RESOURCE || !tr_is_variable(table.node)) return;
    const tr_attr dtype = tr_make_type_attr(&draft->graph->arena, "dtype", gather->output_types[0]);
    tr_vec_push(&draft->targets,
                tr_add_simple(draft, table.node, "read", "ReadVariableOp", &table, 1, &dtype, 1));
}

tr_status *tr_keep_only_prologue(tr_draft *draft) {
    const tr_nodes *nodes = &draft->graph->nodes;
    draft->targets.count = 0;
    for (int id = 0, count = nodes->count; id < count; id++) {
        tr_node *node = nodes->items[id];
        if (tr_role_of(node) == TR_ROLE_PROLOGUE) tr_vec_push(&draft->targets, node);
        if (tr_role_of(node) == TR_ROLE_GATHER) read_table(draft, node);
    }
    for (int i = 0; i < draft->results.count; i++) {
        tr_node *result = draft->results.items[i];
        tr_tensor *empty = NULL;
        TR_TRY(tr_tensor_zeros(result->input_types[0], &TR_SHAPE(0), &empty));
        result->inputs[0] = tr_out(tr_add_const(draft, result, empty), 0);
        result->control_count = 0;
    }
    return tr_tidy(draft);
}
