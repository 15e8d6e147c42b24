/* Switch, Merge and results. */
#include "actors/executor/state.h"

void tr_do_switch(tr_executor *self, tr_activation *activation, const tr_instruction *instruction) {
    const tr_tensor *choice = tr_operand(activation, instruction, 1)->value;
    if (choice->shape.rank != 0) {
        tr_fail(self, instruction->kernel.node, tr_expect_rank(&choice->shape, 0, "the predicate"));
        return;
    }
    int64_t taken = choice->dtype == TR_BOOL ? *(const uint8_t *)choice->data != 0 : tr_int_at(choice, 0);
    if (taken < 0 || taken >= instruction->output_count) taken = instruction->output_count - 1;
    tr_tensor *value = tr_take_value(tr_operand(activation, instruction, 0));
    if (self->observed) tr_observe_choice(self, activation, instruction->kernel.node, (int)taken, value);
    tr_consume_operands(activation, instruction, 1);
    for (int i = 0; i < instruction->output_count; i++)
        tr_fill(activation, instruction->first_output + i, i == taken ? value : TR_DEAD);
    tr_fill_token(activation, instruction, TR_TOKEN);
}

static void fire_merge(tr_executor *self, tr_activation *activation, const tr_instruction *instruction,
                       int live_input) {
    const int output = instruction->first_output;
    if (live_input < 0) {
        tr_fill(activation, output, TR_DEAD);
        tr_fill(activation, output + 1, TR_DEAD);
        tr_fill_token(activation, instruction, TR_DEAD);
        return;
    }
    tr_tensor *value = tr_operand(activation, instruction, live_input)->value;
    if (self->observed) tr_observe_choice(self, activation, instruction->kernel.node, 0, value);
    tr_fill(activation, output, tr_tensor_retain(value));
    if (activation->slots[output + 1].uses)
        tr_fill(activation, output + 1, tr_scalar_int(TR_INT32, live_input));
    tr_fill_token(activation, instruction, TR_TOKEN);
}

static int *pending_like(tr_merge *merge, const tr_instruction *instruction, int at) {
    return at < instruction->input_count ? &merge->inputs_pending : &merge->controls_pending;
}

static void note_operand(tr_activation *activation, const tr_instruction *instruction, int at) {
    tr_merge *merge = &activation->merges[instruction->index];
    const tr_tensor *value = tr_operand(activation, instruction, at)->value;
    if (!value) {
        tr_wait_for(activation, instruction->first_operand + at);
        ++*pending_like(merge, instruction, at);
    } else if (at < instruction->input_count && value != TR_DEAD) {
        if (!merge->first_live || at < merge->first_live) merge->first_live = at + 1;
    }
}

/* It fires on its first live input, so it waits for all its operands at once, and gets a turn for each. The
 * last turn consumes them. */
void tr_do_merge(tr_executor *self, tr_activation *activation, const tr_instruction *instruction) {
    tr_merge *merge = &activation->merges[instruction->index];
    if (merge->inputs_pending || merge->controls_pending) {
        const int at = activation->woken - instruction->first_operand;
        --*pending_like(merge, instruction, at);
        note_operand(activation, instruction, at);
    } else {
        for (int at = 0; at < instruction->operand_count; at++) note_operand(activation, instruction, at);
    }
    if (!merge->fired && !merge->controls_pending && (merge->first_live || !merge->inputs_pending)) {
        merge->fired = true;
        fire_merge(self, activation, instruction, merge->first_live - 1);
    }
    if (merge->inputs_pending || merge->controls_pending) return;
    tr_consume_operands(activation, instruction, 0);
    *merge = (tr_merge){0};
}

static void send_fetched(tr_executor *self, int result, tr_tensor *value) {
    tr_piece *piece = tr_msg_new(&tr_fetched_type, self->step, 0);
    piece->index = self->part->fetches[result];
    piece->tensor = value;
    tr_send(self->ctx, self->starter, piece);
    self->has_sent = true;
}

void tr_do_result(tr_executor *self, tr_activation *activation, const tr_instruction *instruction,
                  bool dead) {
    const bool in_loop = activation->parent && activation->instruction->action == TR_DO_LOOP;
    if (dead && !in_loop) {
        tr_fail(self, NULL,
                tr_invalid("'%s' has no value: it is on a branch that was not taken",
                           instruction->kernel.node->name));
        return;
    }
    /* An Exit may be live in several iterations. The first counts. */
    const bool wanted = !dead && !activation->results[instruction->index];
    tr_tensor *value = wanted ? tr_take_value(tr_operand(activation, instruction, 0)) : NULL;
    tr_consume_operands(activation, instruction, wanted ? 1 : 0);
    if (self->trace_level == TR_TRACE_VALUES && !in_loop)
        tr_trace_handover(self, activation, instruction->kernel.node, instruction->index, value);
    if (!activation->parent && self->start->partial)
        send_fetched(self, instruction->index, value);
    else if (wanted)
        activation->results[instruction->index] = value;
}
