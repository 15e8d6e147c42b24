/* The activations of loops and calls. They live on the heap, so depth costs no stack. */
#include "actors/executor/state.h"
#include "base/headroom.h"

/* An observer wants each kernel's own time, and a replay one order. */
static void schedule_frame(tr_executor *self, tr_activation *frame) {
    if (frame->instruction->may_run_aside && self->most_branches > 1 && !self->observed)
        tr_vec_push(&self->side_loops, frame);
    else
        tr_schedule(self, frame);
}

static tr_activation *push_activation(tr_executor *self, tr_position position, const tr_body *body) {
    tr_activation *child = tr_has_headroom() ? tr_activation_new(body) : NULL;
    if (!child) {
        tr_fail(self, position.instruction->kernel.node,
                tr_error(TR_RESOURCE_EXHAUSTED, "no memory to run it"));
        return NULL;
    }
    child->parent = position.activation;
    child->instruction = position.instruction;
    child->depth = position.activation->depth + (position.instruction->action == TR_DO_CALL);
    child->start_ns = position.start_ns;
    child->place = self->activations.count;
    tr_vec_push(&self->activations, child);
    tr_make_room(self, body);
    schedule_frame(self, child);
    position.activation->waiting++;
    return child;
}

static void pop_activation(tr_executor *self, tr_activation *child) {
    tr_complete(self, (tr_position){child->parent, child->instruction, child->start_ns}, NULL,
                child->results);
    tr_activation *last = self->activations.items[--self->activations.count];
    self->activations.items[last->place = child->place] = last;
    tr_activation_free(child);
}

void tr_enter_function(tr_executor *self, tr_position position, const tr_body *body) {
    const tr_instruction *call = position.instruction;
    if (position.activation->depth >= TR_MAX_CALL_DEPTH) {
        tr_fail(self, call->kernel.node,
                tr_error(TR_RESOURCE_EXHAUSTED, "calls are nested past the limit of %d", TR_MAX_CALL_DEPTH));
        return;
    }
    tr_activation *child = push_activation(self, position, body);
    if (!child) return;
    for (int i = 0; i < call->input_count; i++)
        tr_fill(child, body->entrances[i].slot, tr_take_value(tr_operand(position.activation, call, i)));
    tr_consume_operands(position.activation, call, call->input_count);
}

/* The loop's invariants stay in their slots outside, and are consumed when it ends. */
void tr_do_loop(tr_executor *self, tr_activation *activation, const tr_instruction *instruction) {
    const tr_body *body = instruction->loop;
    tr_activation *loop = push_activation(self, tr_position_of(self, activation, instruction), body);
    for (int i = 0; loop && i < body->entrance_count; i++) {
        const tr_entrance *entrance = &body->entrances[i];
        tr_slot *source = entrance->source < 0 ? NULL : tr_operand(activation, instruction, entrance->source);
        if (entrance->invariant)
            tr_pin(&loop->slots[entrance->slot], source->value);
        else
            tr_fill(loop, entrance->slot, source ? tr_take_value(source) : TR_DEAD);
    }
}

bool tr_loop_goes_on(const tr_activation *loop) {
    for (int i = loop->body->output_count; i < loop->body->result_count; i++)
        if (loop->results[i]) return true;
    return false;
}

inline __attribute__((always_inline)) void tr_start_iteration(tr_activation *loop) {
    const tr_body *body = loop->body;
    for (const tr_entrance *entrance = body->entrances; entrance < body->entrances + body->entrance_count;
         entrance++) {
        if (entrance->invariant) continue;
        tr_tensor *value = entrance->carried < 0 ? NULL : loop->results[entrance->carried];
        if (value) loop->results[entrance->carried] = NULL;
        tr_fill(loop, entrance->slot, value ? value : TR_DEAD);
    }
    loop->cursor = 0;
    loop->iteration++;
}

void tr_leave_frame(tr_executor *self, tr_activation *activation) {
    const tr_body *body = activation->body;
    if (tr_loop_goes_on(activation)) {
        tr_start_iteration(activation);
        schedule_frame(self, activation);
        return;
    }
    for (int i = 0; i < body->entrance_count; i++)
        if (body->entrances[i].invariant)
            tr_consume(tr_operand(activation->parent, activation->instruction, body->entrances[i].source));
    pop_activation(self, activation);
}
