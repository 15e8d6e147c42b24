/* Each frame becomes a body, and one loop instruction in the body around it. */
#include "graph/plan/emit.h"

#include "graph/ops/roles.h"

typedef struct scope scope;

/* A body in the making. */
struct scope {
    scope *parent;
    const tr_node *first_node;
    int last_id;           /* of the last node inside, at any depth: the loop's instruction goes there */
    tr_nodes exits;        /* the loop instruction's outputs */
    int first_output;      /* in the parent */
    TR_VEC(int) arguments; /* slots of the parent */
    tr_table imports;      /* values of outer frames and constants, to their slots here */
    int merge_count, next_count, widest;
    TR_VEC(tr_instruction) instructions;
    TR_VEC(int) operands, operand_owners;
    TR_VEC(tr_slot_info) slots;
    TR_VEC(tr_entrance) entrances;
};

typedef struct {
    int first_slot; /* in the scope of its outputs */
    int result;     /* of an Exit, a NextIteration or a _Retval */
    bool has_token;
    const tr_node *variable; /* for an Enter or NextIteration: the Merge whose slot it fills directly */
    bool is_variable;
} layout;

typedef struct {
    tr_part *part;
    tr_draft *draft;
    tr_arena *arena;
    tr_arena scratch;
    scope *scopes; /* the outermost, then by frame id */
    layout *layouts;
    int *credits;
    tr_dtype *edge_types;
} emitter;

static scope *scope_of(const emitter *self, const tr_frame *frame) {
    return &self->scopes[frame ? frame->id + 1 : 0];
}

static int add_slots(scope *in, int count) {
    for (int i = 0; i < count; i++) tr_vec_push(&in->slots, (tr_slot_info){0});
    return in->slots.count - count;
}

/* ---- Laying out ---- */

/* These are no instructions of the frame that reads them, so waiting for one is waiting for its value. */
static bool is_entrance(const emitter *self, const tr_node *node) {
    const tr_flow flow = tr_flow_of(node);
    return flow == TR_FLOW_ARGUMENT || flow == TR_FLOW_ENTER || flow == TR_FLOW_NEXT ||
           flow == TR_FLOW_EXIT || self->layouts[node->id].is_variable;
}

/* The usual Merge of an Enter and a NextIteration needs no instruction: both fill its slot. */
static void find_variable(const emitter *self, const tr_uses *uses, const tr_node *merge) {
    if (merge->input_count != 2 || merge->control_count) return;
    const tr_node *enter = merge->inputs[0].node, *next = merge->inputs[1].node;
    if (tr_flow_of(enter) != TR_FLOW_ENTER || tr_flow_of(next) != TR_FLOW_NEXT) return;
    if (!tr_sole_consumer(uses, enter) || !tr_sole_consumer(uses, next) || enter->frame != merge->frame)
        return;
    for (int at = uses->first[merge->id]; at < uses->first[merge->id + 1]; at++)
        if (uses->items[at].output == 1) return;
    self->layouts[merge->id].is_variable = true;
    self->layouts[enter->id].variable = self->layouts[next->id].variable = merge;
}

static void survey(const emitter *self, const tr_uses *uses, tr_node *node) {
    for (const tr_frame *frame = node->frame; frame; frame = frame->parent) {
        scope *loop = scope_of(self, frame);
        if (!loop->parent) *loop = (scope){.parent = scope_of(self, frame->parent), .first_node = node};
        loop->last_id = node->id;
    }
    scope *own = scope_of(self, node->frame);
    layout *place = &self->layouts[node->id];
    if (tr_flow_of(node) == TR_FLOW_MERGE) find_variable(self, uses, node);
    if (tr_flow_of(node) == TR_FLOW_NEXT) place->result = own->next_count++;
    if (tr_flow_of(node) == TR_FLOW_EXIT) {
        place->result = own->exits.count;
        tr_vec_push(&own->exits, node);
    }
    for (int i = 0; i < node->control_count; i++) self->layouts[node->controls[i]->id].has_token = true;
}

static void lay_out(const emitter *self) {
    const tr_nodes *nodes = &self->draft->graph->nodes;
    tr_uses uses = tr_uses_of(self->draft->graph);
    for (int id = 0; id < nodes->count; id++) survey(self, &uses, tr_walk_to(nodes, id));
    tr_uses_free(&uses);
    for (int id = 0; id < nodes->count; id++) {
        const tr_node *node = tr_walk_to(nodes, id);
        scope *own = scope_of(self, node->frame);
        layout *place = &self->layouts[id];
        place->has_token &= !is_entrance(self, node);
        if (tr_flow_of(node) == TR_FLOW_NEXT) place->result += own->exits.count;
        if (tr_flow_of(node) != TR_FLOW_EXIT && !tr_is_free_const(node) && !place->variable)
            place->first_slot = add_slots(own, node->output_count + place->has_token);
    }
    for (scope *loop = self->scopes + 1; loop <= self->scopes + self->draft->frame_count; loop++) {
        if (loop->parent) loop->first_output = add_slots(loop->parent, loop->exits.count);
        for (int i = 0; i < loop->exits.count; i++)
            self->layouts[loop->exits.items[i]->id].first_slot = loop->first_output + i;
    }
    for (int i = 0; i < self->draft->results.count; i++)
        self->layouts[self->draft->results.items[i]->id].result = i;
}

/* ---- Operands ---- */

static int add_argument(scope *loop, int outer_slot) {
    tr_vec_push(&loop->arguments, outer_slot);
    return loop->arguments.count - 1;
}

/* An entry of a scope's `imports`. */
typedef struct {
    int key[2]; /* the node's id, and the output */
    int slot;
} import;

/* Where a scope finds an output, or with -1 a node's token. It brings in what lies outside. */
static int slot_for(emitter *self, scope *in, tr_port port) {
    const layout *place = &self->layouts[port.node->id];
    const bool is_constant = tr_is_free_const(port.node);
    if (port.index < 0 && (is_constant || !place->has_token)) port.index = 0;
    if (!is_constant && scope_of(self, tr_output_frame(port.node)) == in)
        return place->first_slot + (port.index < 0 ? port.node->output_count : port.index);
    const int key[] = {port.node->id, port.index};
    const import *known = tr_table_get(&in->imports, (tr_bytes){(const char *)key, sizeof key});
    if (known) return known->slot;
    const int slot = add_slots(in, 1);
    if (is_constant) {
        in->slots.items[slot].constant = tr_const_value(port.node);
    } else {
        const int source = add_argument(in, slot_for(self, in->parent, port));
        tr_vec_push(&in->entrances, (tr_entrance){slot, source, -1, true});
    }
    import *entry = tr_arena_copy(&self->scratch, &(import){{key[0], key[1]}, slot}, sizeof *entry);
    tr_table_put(&in->imports, (tr_bytes){(const char *)entry->key, sizeof key}, entry);
    return slot;
}

static void add_operand(scope *in, int slot) {
    in->slots.items[slot].uses++;
    tr_vec_push(&in->operands, slot);
    tr_vec_push(&in->operand_owners, in->instructions.count);
}

static tr_form form_of(const scope *in, const tr_instruction *instruction) {
    const int inputs = instruction->input_count;
    if (instruction->has_token || instruction->operand_count != inputs) return TR_FORM_GENERAL;
    switch (instruction->action) {
    case TR_DO_KERNEL:
        return !instruction->shortcut ? TR_FORM_GENERAL : inputs == 1 ? TR_FORM_UNARY : TR_FORM_BINARY;
    case TR_DO_SWITCH:
        return instruction->kernel.node->input_types[1] == TR_BOOL ? TR_FORM_SWITCH : TR_FORM_GENERAL;
    case TR_DO_RESULT: return in->parent ? TR_FORM_LOOP_RESULT : TR_FORM_GENERAL;
    default: return TR_FORM_GENERAL;
    }
}

static void add_instruction(scope *in, tr_instruction instruction) {
    instruction.first_operand = in->operands.count - instruction.operand_count;
    instruction.form = form_of(in, &instruction);
    for (int i = 0; instruction.form != TR_FORM_GENERAL && i < instruction.operand_count; i++)
        instruction.near[i] = in->operands.items[instruction.first_operand + i];
    in->widest = (int)tr_max(in->widest, instruction.input_count + instruction.output_count);
    tr_vec_push(&in->instructions, instruction);
}

/* ---- Instructions ---- */

tr_callee tr_callee_new(tr_arena *arena, const tr_func *func, bool gradient) {
    tr_text text = {0};
    tr_text_add(&text, gradient ? "d" : "f", 1);
    tr_func_key(func, &text);
    const tr_bytes key = {tr_arena_copy(arena, text.data, text.size), text.size};
    tr_text_free(&text);
    return (tr_callee){func, gradient, key, tr_hash(key)};
}

static const tr_callee *callee_of(const emitter *self, const tr_node *node, const tr_func *func) {
    const tr_callee callee = tr_callee_new(self->arena, func, tr_role_of(node) == TR_ROLE_GRADIENT_CALL);
    return tr_arena_copy(self->arena, &callee, sizeof callee);
}

static tr_status *choose_action(const emitter *self, const tr_node *node, tr_instruction *out) {
    switch (tr_flow_of(node)) {
    case TR_FLOW_SWITCH: out->action = TR_DO_SWITCH; return NULL;
    case TR_FLOW_TRIGGER: out->action = TR_DO_TRIGGER; return NULL;
    case TR_FLOW_MERGE:
        out->action = TR_DO_MERGE;
        out->index = scope_of(self, node->frame)->merge_count++;
        return NULL;
    case TR_FLOW_EXIT:
    case TR_FLOW_NEXT:
    case TR_FLOW_RESULT:
        out->action = TR_DO_RESULT;
        out->index = self->layouts[node->id].result;
        out->output_count = 0;
        return NULL;
    case TR_FLOW_SEND:
        out->action = TR_DO_SEND;
        out->index = (int)tr_attr_int(node, "edge");
        out->peer = tr_device_set_index(self->draft->options.devices, tr_attr_string(node, "recv_device"));
        return out->peer < 0 ? tr_invalid("it sends to a device that does not exist") : NULL;
    case TR_FLOW_RECV:
        out->action = TR_DO_RECV;
        out->index = (int)tr_attr_int(node, "edge");
        self->credits[out->index] = (int)tr_attr_int(node, "credit");
        self->edge_types[out->index] = node->output_types[0];
        return NULL;
    case TR_FLOW_CALL:
        out->action = tr_role_of(node) == TR_ROLE_BATCHED_CALL ? TR_DO_REMOTE_CALL : TR_DO_CALL;
        out->callee = callee_of(self, node, tr_callee_of(node));
        return NULL;
    case TR_FLOW_REMOTE_CALL:
        out->action = TR_DO_REMOTE_CALL;
        out->callee = callee_of(self, node, tr_attr_func(node, "f"));
        return NULL;
    default:
        out->action = TR_DO_KERNEL;
        out->shortcut = node->op->shortcut;
        return tr_kernel_prepare(node, self->arena, &out->kernel);
    }
}

static void add_entrance(emitter *self, const tr_node *node) {
    const layout *place = &self->layouts[node->id];
    if (place->variable) return;
    scope *own = scope_of(self, node->frame);
    const tr_node *enter = place->is_variable ? node->inputs[0].node : node;
    const tr_node *next = place->is_variable ? node->inputs[1].node : node;
    tr_entrance entrance = {place->first_slot, -1, -1, false};
    if (tr_flow_of(enter) == TR_FLOW_ENTER)
        entrance.source = add_argument(own, slot_for(self, own->parent, enter->inputs[0]));
    if (tr_flow_of(next) == TR_FLOW_NEXT) entrance.carried = self->layouts[next->id].result;
    tr_vec_push(&own->entrances, entrance);
}

static tr_status *emit_node(emitter *self, const tr_node *node) {
    const tr_flow flow = tr_flow_of(node);
    const layout *place = &self->layouts[node->id];
    if (flow == TR_FLOW_ENTER || flow == TR_FLOW_NEXT || place->is_variable) add_entrance(self, node);
    if (flow == TR_FLOW_ENTER || flow == TR_FLOW_ARGUMENT || place->is_variable || tr_is_free_const(node))
        return NULL;
    scope *own = scope_of(self, node->frame);
    tr_instruction instruction = {.kernel.node = node,
                                  .input_count = node->input_count,
                                  .operand_count = tr_source_count(node),
                                  .first_output = place->first_slot,
                                  .output_count = node->output_count,
                                  .has_token = place->has_token,
                                  .may_block = node->op->flags & TR_OP_MAY_BLOCK};
    instruction.needs_executor = instruction.may_block || (node->frame && tr_op_needs_its_state(node->op));
    TR_TRY(choose_action(self, node, &instruction));
    for (int i = 0; i < node->input_count; i++) add_operand(own, slot_for(self, own, node->inputs[i]));
    for (int i = 0; i < node->control_count; i++)
        add_operand(own, slot_for(self, own, tr_out(node->controls[i], -1)));
    add_instruction(own, instruction);
    return NULL;
}

#define KEEP(arena, vec) tr_arena_copy(arena, (vec).items, (size_t)(vec).count * sizeof *(vec).items)

/* Whether a loop is worth a thread, and has only kernels and dataflow control. */
static bool suits_a_thread(const tr_body *loop) {
    bool multiplies = false;
    for (const tr_instruction *each = loop->instructions; each < loop->instructions + loop->instruction_count;
         each++) {
        if (each->action > TR_DO_RESULT || (each->needs_executor && !each->operand_count)) return false;
        multiplies |= (each->kernel.node->op->flags & TR_OP_MULTIPLIES) != 0;
    }
    return multiplies;
}

static void find_side_loops(const scope *in) {
    tr_instruction *found = NULL;
    int count = 0;
    for (int i = 0; i < in->instructions.count; i++) {
        tr_instruction *each = &in->instructions.items[i];
        if (each->action != TR_DO_LOOP || !suits_a_thread(each->loop)) continue;
        (found = each)->may_run_aside = true;
        count++;
    }
    if (count == 1) found->may_run_aside = false;
}

static const tr_body *finish_body(const emitter *self, const scope *done, int output_count) {
    find_side_loops(done);
    const tr_body body = {.instruction_count = done->instructions.count,
                          .operand_count = done->operands.count,
                          .slot_count = done->slots.count,
                          .merge_count = done->merge_count,
                          .instructions = KEEP(self->arena, done->instructions),
                          .operands = KEEP(self->arena, done->operands),
                          .operand_owners = KEEP(self->arena, done->operand_owners),
                          .slots = KEEP(self->arena, done->slots),
                          .entrance_count = done->entrances.count,
                          .entrances = KEEP(self->arena, done->entrances),
                          .output_count = output_count,
                          .result_count = output_count + done->next_count,
                          .widest = done->widest};
    return tr_arena_copy(self->arena, &body, sizeof body);
}

static void emit_loop(const emitter *self, const scope *loop) {
    for (int i = 0; i < loop->arguments.count; i++) add_operand(loop->parent, loop->arguments.items[i]);
    add_instruction(loop->parent, (tr_instruction){.kernel.node = loop->first_node,
                                                   .action = TR_DO_LOOP,
                                                   .input_count = loop->arguments.count,
                                                   .operand_count = loop->arguments.count,
                                                   .first_output = loop->first_output,
                                                   .output_count = loop->exits.count,
                                                   .loop = finish_body(self, loop, loop->exits.count)});
}

static tr_status *emit_all(emitter *self) {
    const tr_draft *draft = self->draft;
    lay_out(self);
    for (int i = 0; i < draft->arguments.count; i++) {
        const int slot = self->layouts[draft->arguments.items[i]->id].first_slot;
        tr_vec_push(&self->scopes->entrances, (tr_entrance){slot, i, -1, false});
    }
    for (int id = 0; id < draft->graph->nodes.count; id++) {
        const tr_node *node = tr_walk_with_inputs_to(&draft->graph->nodes, id);
        TR_TRY(tr_node_blame(node, emit_node(self, node)));
        for (scope *loop = scope_of(self, node->frame); loop->parent && loop->last_id == id;
             loop = loop->parent)
            emit_loop(self, loop);
    }
    self->part->body = finish_body(self, self->scopes, draft->results.count);
    return NULL;
}

static const int *indices_of(tr_arena *arena, const tr_nodes *nodes) {
    int *indices = tr_arena_array(arena, (size_t)nodes->count, sizeof(int));
    for (int i = 0; i < nodes->count; i++) indices[i] = (int)tr_attr_int(nodes->items[i], "index");
    return indices;
}

void tr_number_ends(tr_part *part) {
    part->feeds = indices_of(&part->draft.graph->arena, &part->draft.arguments);
    part->fetches = indices_of(&part->draft.graph->arena, &part->draft.results);
}

static void free_scope(scope *done) {
    tr_vec_free(&done->exits);
    tr_vec_free(&done->arguments);
    tr_table_free(&done->imports);
    tr_vec_free(&done->instructions);
    tr_vec_free(&done->operands);
    tr_vec_free(&done->operand_owners);
    tr_vec_free(&done->slots);
    tr_vec_free(&done->entrances);
}

tr_status *tr_emit(tr_part *part) {
    tr_draft *draft = &part->draft;
    const tr_nodes *nodes = &draft->graph->nodes;
    emitter self = {.part = part, .draft = draft, .arena = &draft->graph->arena};
    self.scopes = tr_arena_array(&self.scratch, (size_t)draft->frame_count + 1, sizeof(scope));
    self.layouts = tr_arena_array(&self.scratch, (size_t)nodes->count, sizeof(layout));
    for (int id = 0; id < nodes->count; id++)
        if (tr_flow_of(tr_walk_to(nodes, id)) == TR_FLOW_RECV)
            part->edge_count = (int)tr_max(part->edge_count, tr_attr_int(nodes->items[id], "edge") + 1);
    part->credits = self.credits = tr_arena_array(self.arena, (size_t)part->edge_count, sizeof(int));
    part->edge_types = self.edge_types =
        tr_arena_array(self.arena, (size_t)part->edge_count, sizeof(tr_dtype));
    tr_number_ends(part);
    tr_status *status = emit_all(&self);
    for (int i = 0; i <= draft->frame_count; i++) free_scope(&self.scopes[i]);
    tr_arena_free(&self.scratch);
    return status;
}
