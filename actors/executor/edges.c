/* Send and Recv. A cut edge is a queue: each iteration of its frame puts in, and takes out, one value. */
#include "actors/executor/state.h"

void tr_do_send(tr_executor *self, tr_activation *activation, const tr_instruction *instruction, bool dead) {
    tr_transfer *transfer = tr_msg_new(&tr_send_type, self->step, 0);
    transfer->edge = instruction->index;
    const tr_device_actors *to = &self->env->device_actors[instruction->peer];
    transfer->device = instruction->peer;
    transfer->peer = to->rendezvous;
    if (!dead) transfer->tensor = tr_take_value(tr_operand(activation, instruction, 0));
    transfer->header.node = tr_name_of(self, activation, instruction->kernel.node);
    transfer->header.bytes = dead ? 0 : tr_tensor_bytes(transfer->tensor);
    tr_consume_operands(activation, instruction, dead ? 0 : 1);
    tr_send(self->ctx,
            to->is_remote ? to->rendezvous : self->env->device_actors[self->part->device].rendezvous,
            transfer);
    self->has_sent = true;
}

static void receive(tr_activation *activation, const tr_instruction *instruction, tr_tensor *value) {
    tr_fill(activation, instruction->first_output, value ? value : TR_DEAD);
    tr_fill_token(activation, instruction, value ? TR_TOKEN : TR_DEAD);
}

static void receive_first(tr_executor *self, tr_inlet *inlet, tr_activation *activation,
                          const tr_instruction *instruction) {
    tr_transfer *transfer = inlet->first;
    inlet->first = (tr_transfer *)transfer->header.next;
    if (self->trace_level == TR_TRACE_VALUES)
        tr_trace_handover(self, activation, instruction->kernel.node, 0, transfer->tensor);
    receive(activation, instruction, transfer->tensor);
    transfer->tensor = NULL;
    tr_msg_free(transfer);
}

void tr_do_recv(tr_executor *self, tr_activation *activation, const tr_instruction *instruction) {
    tr_inlet *inlet = &self->inlets[instruction->index];
    if (inlet->credit) {
        inlet->credit--;
        receive(activation, instruction, NULL);
    } else if (inlet->first) {
        receive_first(self, inlet, activation, instruction);
    } else {
        inlet->receiver = (tr_position){activation, instruction};
        activation->waiting++;
        if (!inlet->wait) inlet->wait = tr_new_tensor_wait(self, activation, instruction->kernel.node);
        tr_wait_open(inlet->wait, self->step);
    }
}

void tr_accept_transfer(tr_executor *self, tr_transfer *transfer) {
    if (!transfer->status && (transfer->edge < 0 || transfer->edge >= self->part->edge_count))
        transfer->status =
            tr_error(TR_INTERNAL, "a tensor came on edge %d, which does not exist", transfer->edge);
    if (transfer->status || self->failure) {
        tr_fail(self, NULL, tr_status_copy(transfer->status));
        tr_msg_free(transfer);
        return;
    }
    tr_inlet *inlet = &self->inlets[transfer->edge];
    transfer->header.next = NULL;
    if (inlet->first)
        inlet->last->header.next = &transfer->header;
    else
        inlet->first = transfer;
    inlet->last = transfer;
    const tr_position receiver = inlet->receiver;
    if (!receiver.activation) return;
    inlet->receiver.activation = NULL;
    tr_wait_close(inlet->wait);
    receive_first(self, inlet, receiver.activation, receiver.instruction);
    receiver.activation->waiting--;
    tr_schedule(self, receiver.activation);
}

void tr_reset_inlets(tr_executor *self) {
    for (int edge = 0; edge < self->part->edge_count; edge++) {
        tr_inlet *inlet = &self->inlets[edge];
        for (tr_transfer *transfer = inlet->first, *next; transfer; transfer = next) {
            next = (tr_transfer *)transfer->header.next;
            tr_msg_free(transfer);
        }
        tr_wait_close(inlet->wait);
        *inlet = (tr_inlet){.credit = self->part->credits[edge], .wait = inlet->wait};
    }
}
