/* The inner loop. It goes through a body in order. An instruction with a pending operand joins that slot's
 * list and the sweep goes on, so nothing that waits holds up anything else. */
#include "actors/executor/state.h"
#include "base/clones.h"

enum {
    /* Costs count instructions, and one more for each so many elements that a kernel reads. */
    ELEMENTS_A_UNIT = 256,
    /* A kernel over this many elements takes longer than waking another thread does. */
    LONG_KERNEL_ELEMENTS = 16384,
    /* And over this many, longer than it takes to move its tensors to another core and back. */
    BRANCH_ELEMENTS = 200000,
};

typedef enum {
    LIVE,
    DEAD,
    PENDING
} readiness;

/* If it is pending, the instruction now waits. */
static readiness check_operands(tr_activation *activation, const tr_instruction *instruction) {
    readiness found = LIVE;
    /* From the end: the last is likely to come last, so a wide instruction waits only once. */
    for (int at = instruction->operand_count - 1; at >= 0; at--) {
        const tr_tensor *value = tr_operand(activation, instruction, at)->value;
        if (value == TR_DEAD) found = DEAD;
        if (value) continue;
        tr_wait_for(activation, instruction->first_operand + at);
        return PENDING;
    }
    return found;
}

static void pass_on(tr_activation *activation, const tr_instruction *instruction, tr_tensor *token) {
    tr_consume_operands(activation, instruction, 0);
    for (int i = 0; i < instruction->output_count; i++)
        tr_fill(activation, instruction->first_output + i, TR_DEAD);
    tr_fill_token(activation, instruction, token);
}

static inline void fill_outputs(tr_activation *activation, const tr_instruction *instruction,
                                tr_tensor **outputs) {
    for (int i = 0; i < instruction->output_count; i++)
        tr_fill(activation, instruction->first_output + i, outputs[i] ? outputs[i] : TR_DEAD);
    tr_fill_token(activation, instruction, TR_TOKEN);
}

void tr_complete(tr_executor *self, tr_position position, const tr_span *work, tr_tensor **outputs) {
    if (self->observed && position.instruction->action != TR_DO_LOOP)
        tr_observe(self, position.activation, position.instruction->kernel.node, position.start_ns, work,
                   outputs, position.instruction->output_count);
    fill_outputs(position.activation, position.instruction, outputs);
    for (int i = 0; i < position.instruction->output_count; i++) outputs[i] = NULL;
    position.activation->waiting--;
    tr_schedule(self, position.activation);
}

/* For a call that failed, holds something, or goes on. True if it has its outputs. */
__attribute__((noinline)) static bool settle_call(tr_executor *self, tr_activation *activation,
                                                  const tr_instruction *instruction, tr_status *status) {
    tr_call *call = &self->call;
    status = tr_run_stages(call, status);
    if (!status && call->next) {
        tr_do_effect(self, activation, instruction);
        return false;
    }
    tr_call_clear(call);
    if (!status) return true;
    tr_tensors_release(call->out, call->output_count);
    tr_fail(self, call->node, status);
    return false;
}

/* Before a long kernel. Actors that this turn has written to may be waiting for this thread. Their turns are
 * short, so they go first; other executors go to other threads. False if the kernel must wait: for the next
 * turn, for its siblings, or for its loop to be back with the executor. */
__attribute__((noinline)) static bool make_way(tr_executor *self, tr_activation *activation,
                                               const tr_instruction *instruction, int64_t elements) {
    const bool is_long = elements >= LONG_KERNEL_ELEMENTS || instruction->may_block;
    if (self->is_aside ? !instruction->needs_executor : !is_long) return true;
    if (self->is_aside || (self->has_sent && instruction->operand_count)) {
        tr_make_ready(activation, instruction);
        activation->waiting++;
        self->must_pause = true;
        return false;
    }
    /* An observer wants each kernel's own time, and a replay one order. */
    if (elements >= BRANCH_ELEMENTS && self->most_branches > 1 && !self->observed &&
        !instruction->may_block && !tr_op_is_stateful(instruction->kernel.node->op)) {
        tr_put_off(self, activation, instruction);
        return false;
    }
    tr_share_work(self->ctx);
    tr_show_kernel(self, activation, instruction->kernel.node);
    return true;
}

/* False if an operand is pending or dead. */
__attribute__((noinline)) static bool try_kernel(tr_executor *self, tr_activation *activation,
                                                 const tr_instruction *instruction) {
    const int *operands = activation->body->operands + instruction->first_operand;
    tr_slot *slots = activation->slots;
    const int inputs = instruction->input_count, outputs = instruction->output_count;
    tr_tensor **in = self->tensors, **out = in + inputs;
    uint32_t spare = 0;
    int64_t elements = 0;
    for (int at = instruction->operand_count - 1; at >= inputs; at--)
        if (!tr_is_live(slots[operands[at]].value)) return false;
    for (int at = inputs - 1; at >= 0; at--) {
        const tr_slot *slot = &slots[operands[at]];
        if (!tr_is_live(slot->value)) return false;
        in[at] = slot->value;
        elements += slot->value->count;
        spare = spare << 1 | (slot->left == 1);
    }
    self->budget -= (int64_t)((uint64_t)elements / ELEMENTS_A_UNIT);
    if ((elements >= LONG_KERNEL_ELEMENTS || instruction->needs_executor) &&
        !make_way(self, activation, instruction, elements))
        return true;

    tr_call *call = &self->call;
    tr_aim_call(call, instruction, in, spare);
    const int64_t start_ns = self->observed ? tr_now(self->ctx) : 0;
    tr_status *status = instruction->kernel.start(call);
    if ((status || call->next || call->extras || call->carry) &&
        !settle_call(self, activation, instruction, status))
        return true;
    if (self->observed) tr_observe(self, activation, call->node, start_ns, NULL, out, outputs);
    for (int at = 0; at < instruction->operand_count; at++) tr_consume(&slots[operands[at]]);
    fill_outputs(activation, instruction, out);
    return true;
}

__attribute__((noinline)) static void run_other(tr_executor *self, tr_activation *activation,
                                                const tr_instruction *instruction) {
    if (instruction->action == TR_DO_MERGE) {
        tr_do_merge(self, activation, instruction);
        return;
    }
    const readiness found = check_operands(activation, instruction);
    if (found == PENDING) return;
    switch (instruction->action) {
    case TR_DO_RESULT: tr_do_result(self, activation, instruction, found == DEAD); return;
    case TR_DO_SEND: tr_do_send(self, activation, instruction, found == DEAD); return;
    case TR_DO_RECV: tr_do_recv(self, activation, instruction); return;
    case TR_DO_LOOP: tr_do_loop(self, activation, instruction); return;
    case TR_DO_TRIGGER: pass_on(activation, instruction, TR_TOKEN); return;
    default: break;
    }
    if (found == DEAD)
        pass_on(activation, instruction, TR_DEAD);
    else if (instruction->action == TR_DO_SWITCH)
        tr_do_switch(self, activation, instruction);
    else if (instruction->action == TR_DO_CALL)
        tr_do_call(self, activation, instruction);
    else
        tr_do_remote_call(self, activation, instruction);
}

/* ---- The short forms. Each returns false, having changed nothing, to leave all to the general one. ---- */

TR_INLINED void consume_or_give(tr_slot *slot, const tr_tensor *output, bool spare) {
    if (!spare || slot->value != output) {
        tr_consume(slot);
    } else {
        slot->left = 0;
        slot->value = NULL;
    }
}

TR_INLINED bool try_shortcut(tr_activation *activation, const tr_instruction *instruction, bool binary) {
    tr_slot *x = &activation->slots[instruction->near[0]],
            *y = binary ? &activation->slots[instruction->near[1]] : x;
    if (!tr_is_live(x->value) || !tr_is_live(y->value)) return false;
    const unsigned spare = (unsigned)(x->left == 1) | (unsigned)(binary && y->left == 1) << 1;
    tr_tensor *output = instruction->shortcut(instruction->kernel.params, x->value, y->value, spare);
    if (!output) return false;
    consume_or_give(x, output, spare & 1);
    if (binary) consume_or_give(y, output, spare & 2);
    tr_fill(activation, instruction->first_output, output);
    return true;
}

TR_INLINED bool try_switch(tr_activation *activation, const tr_instruction *instruction) {
    tr_slot *data = &activation->slots[instruction->near[0]],
            *choice = &activation->slots[instruction->near[1]];
    if (!tr_is_live(data->value) || !tr_is_live(choice->value) || choice->value->shape.rank) return false;
    const int taken = *(const uint8_t *)choice->value->data != 0;
    tr_consume(choice);
    tr_fill(activation, instruction->first_output + taken, tr_take_value(data));
    tr_fill(activation, instruction->first_output + !taken, TR_DEAD);
    return true;
}

TR_INLINED bool try_loop_result(tr_activation *activation, const tr_instruction *instruction) {
    tr_slot *slot = &activation->slots[instruction->near[0]];
    tr_tensor **result = &activation->results[instruction->index];
    if (!slot->value) return false;
    if (slot->value == TR_DEAD || *result)
        tr_consume(slot);
    else
        *result = tr_take_value(slot);
    return true;
}

TR_INLINED bool try_short_form(tr_activation *activation, const tr_instruction *instruction) {
    if (instruction->form == TR_FORM_BINARY) return try_shortcut(activation, instruction, true);
    if (instruction->form == TR_FORM_UNARY) return try_shortcut(activation, instruction, false);
    if (instruction->form == TR_FORM_LOOP_RESULT) return try_loop_result(activation, instruction);
    return instruction->form == TR_FORM_SWITCH && try_switch(activation, instruction);
}

/* ---- The loop ---- */

static inline const tr_instruction *next_woken(tr_activation *activation) {
    const int operand = activation->woken = activation->ready;
    activation->ready = activation->links[operand];
    activation->links[operand] = TR_NOT_WAITING;
    activation->waiting--;
    return &activation->body->instructions[activation->body->operand_owners[operand]];
}

TR_INLINED bool sweep_activation(tr_executor *self, tr_activation *activation) {
    const tr_instruction *const first = activation->body->instructions;
    const tr_instruction *const end = first + activation->body->instruction_count;
    const tr_instruction *cursor = first + activation->cursor;
    const int depth = self->agenda.count;
    const bool observed = self->observed;
    bool goes_on = true;
    self->budget -= 1 + (end - cursor);
    while (goes_on && (cursor < end || activation->ready != TR_END_OF_LIST)) {
        const tr_instruction *instruction =
            activation->ready == TR_END_OF_LIST ? cursor++ : next_woken(activation);
        if (!observed && try_short_form(activation, instruction)) continue;
        if (instruction->action != TR_DO_KERNEL || !try_kernel(self, activation, instruction))
            run_other(self, activation, instruction);
        goes_on = self->budget + (end - cursor) > 0 && !self->must_pause && self->agenda.count == depth;
    }
    self->budget += end - cursor;
    activation->cursor = (int)(cursor - first);
    return goes_on;
}

bool tr_sweep_activation(tr_executor *self, tr_activation *activation) {
    return sweep_activation(self, activation);
}

void tr_sweep(tr_executor *self) {
    while (self->agenda.count && self->budget > 0 && !self->must_pause) {
        tr_activation *activation = self->agenda.items[self->agenda.count - 1];
        const bool has_run_out = sweep_activation(self, activation), has_branches = self->branches.count;
        if (has_branches) tr_run_branches(self, activation);
        if (!has_run_out || has_branches) continue;
        self->agenda.count--;
        activation->scheduled = false;
        if (!activation->waiting && activation->parent) tr_leave_frame(self, activation);
    }
    /* Those that this turn has written to go first, as before any long kernel. */
    if (self->side_loops.count && !self->agenda.count && self->budget > 0 && !self->must_pause &&
        !self->has_sent)
        tr_run_side_loops(self);
}
