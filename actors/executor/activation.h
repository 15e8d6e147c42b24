/* An activation: one run of a body. Only its executor touches it. */
#pragma once

#include "graph/ops/resource.h"
#include "graph/plan/body.h"

/* A slot's value is pending (NULL), dead, a control token, or a tensor. */
#define TR_DEAD ((tr_tensor *)1)
#define TR_TOKEN ((tr_tensor *)2)

enum {
    TR_END_OF_LIST = -1,
    TR_NOT_WAITING = -2,
    TR_PINNED = -1, /* as `left`: it counts down from there, and so never reaches 0 */
};

typedef struct {
    tr_tensor *value;
    int64_t left; /* uses to come; at 0 the slot is pending again, ready for the next iteration or step */
    int uses;
    int waiters; /* a list of operands */
} tr_slot;

/* A Merge between its first turn and its last. Otherwise all zero. */
typedef struct {
    int inputs_pending, controls_pending;
    int first_live; /* counted from 1 */
    bool fired;
} tr_merge;

typedef struct tr_activation {
    const tr_body *body;
    tr_slot *slots;
    int *links; /* by operand: the next in its list */
    tr_merge *merges;
    tr_tensor **results; /* owned */
    int cursor;          /* the sweep's next instruction */
    int ready;           /* a list of operands whose values have come */
    int woken;           /* the one that was last taken from it */
    int waiting;         /* operands in lists, and instructions that are under way elsewhere */
    bool scheduled;

    /* The call or loop that it runs for, if it is not the root. */
    struct tr_activation *parent;
    const tr_instruction *instruction;
    int depth;
    int64_t iteration, start_ns;
    tr_resources *caches; /* of a loop that has run aside; else NULL */
    int place;            /* among its executor's */
    size_t size;
} tr_activation;

/* NULL if there is no memory for it. */
tr_activation *tr_activation_new(const tr_body *body);
/* Releases all that it holds. */
void tr_activation_free(tr_activation *self);
/* Makes a slot pending again, whatever uses were to come. */
void tr_slot_clear(tr_slot *slot);

static inline bool tr_is_tensor(const tr_tensor *value) {
    return (uintptr_t)value > (uintptr_t)TR_TOKEN;
}

static inline bool tr_is_live(const tr_tensor *value) {
    return (uintptr_t)value > (uintptr_t)TR_DEAD;
}

static inline tr_tensor *tr_value_retain(tr_tensor *value) {
    return tr_is_tensor(value) ? tr_tensor_retain(value) : value;
}

static inline void tr_value_release(const tr_tensor *value) {
    if (tr_is_tensor(value)) tr_tensor_release(value);
}

static inline tr_slot *tr_operand(const tr_activation *self, const tr_instruction *instruction, int at) {
    return &self->slots[self->body->operands[instruction->first_operand + at]];
}

void tr_wake_waiters(tr_activation *self, tr_slot *slot);
/* The operand's instruction gets another turn when the slot is filled. */
void tr_wait_for(tr_activation *self, int operand);

/* Gives an instruction that has operands, and counts as waiting, the next turn. */
static inline void tr_make_ready(tr_activation *self, const tr_instruction *instruction) {
    self->links[instruction->first_operand] = self->ready;
    self->ready = instruction->first_operand;
}

/* Takes the value. */
static inline void tr_fill(tr_activation *self, int index, tr_tensor *value) {
    tr_slot *slot = &self->slots[index];
    if (!slot->uses) {
        tr_value_release(value);
        return;
    }
    slot->value = value;
    slot->left = slot->uses;
    if (slot->waiters != TR_END_OF_LIST) tr_wake_waiters(self, slot);
}

/* Borrows the value, which stays until tr_slot_clear. Only before the sweep. */
static inline void tr_pin(tr_slot *slot, tr_tensor *value) {
    slot->value = value;
    slot->left = TR_PINNED;
}

static inline void tr_consume(tr_slot *slot) {
    if (--slot->left) return;
    tr_value_release(slot->value);
    slot->value = NULL;
}

/* Consumes, and returns a reference of the caller's own. */
static inline tr_tensor *tr_take_value(tr_slot *slot) {
    tr_tensor *value = slot->value;
    if (--slot->left) return tr_value_retain(value);
    slot->value = NULL;
    return value;
}

/* Consumes the operands from `first` on. */
static inline void tr_consume_operands(tr_activation *self, const tr_instruction *instruction, int first) {
    for (int at = first; at < instruction->operand_count; at++) tr_consume(tr_operand(self, instruction, at));
}

static inline void tr_fill_token(tr_activation *self, const tr_instruction *instruction, tr_tensor *token) {
    if (instruction->has_token) tr_fill(self, instruction->first_output + instruction->output_count, token);
}
