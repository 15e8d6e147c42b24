#include "actors/executor/activation.h"

#include "base/block.h"

tr_activation *tr_activation_new(const tr_body *body) {
    const size_t size = sizeof(tr_activation) + (size_t)body->slot_count * sizeof(tr_slot) +
                        (size_t)body->result_count * sizeof(tr_tensor *) +
                        (size_t)body->operand_count * sizeof(int) +
                        (size_t)body->merge_count * sizeof(tr_merge);
    tr_activation *self = tr_block_alloc(size);
    if (!self) return NULL;
    tr_slot *slots = (tr_slot *)(self + 1);
    tr_tensor **results = (tr_tensor **)(slots + body->slot_count);
    int *links = (int *)(results + body->result_count);
    tr_merge *merges = (tr_merge *)(links + body->operand_count);
    *self = (tr_activation){body, slots, links, merges, results, .ready = TR_END_OF_LIST, .size = size};
    for (int i = 0; i < body->slot_count; i++) {
        const tr_slot_info *info = &body->slots[i];
        slots[i] = (tr_slot){info->constant, info->constant ? TR_PINNED : 0, info->uses, TR_END_OF_LIST};
    }
    for (int i = 0; i < body->result_count; i++) results[i] = NULL;
    for (int i = 0; i < body->operand_count; i++) links[i] = TR_NOT_WAITING;
    for (int i = 0; i < body->merge_count; i++) merges[i] = (tr_merge){0};
    return self;
}

void tr_slot_clear(tr_slot *slot) {
    if (slot->left > 0) tr_value_release(slot->value);
    slot->value = NULL;
    slot->left = 0;
}

void tr_activation_free(tr_activation *self) {
    if (!self) return;
    for (int i = 0; i < self->body->slot_count; i++)
        if (self->slots[i].left > 0) tr_value_release(self->slots[i].value);
    tr_tensors_release(self->results, self->body->result_count);
    if (self->caches) tr_resources_clear(self->caches);
    free(self->caches);
    tr_block_free(self, self->size);
}

void tr_wake_waiters(tr_activation *self, tr_slot *slot) {
    /* The list has the latest first, so the earliest instruction ends up at the front. */
    for (int operand = slot->waiters, next; operand != TR_END_OF_LIST; operand = next) {
        next = self->links[operand];
        self->links[operand] = self->ready;
        self->ready = operand;
    }
    slot->waiters = TR_END_OF_LIST;
}

void tr_wait_for(tr_activation *self, int operand) {
    tr_slot *slot = &self->slots[self->body->operands[operand]];
    self->links[operand] = slot->waiters;
    slot->waiters = operand;
    self->waiting++;
}
