/* A body: the instructions of a partition, a function or a loop. Immutable, and shared by all steps.
 *
 * Values live in numbered slots. Each slot is written once in an activation, and knows how often it is read,
 * so it is freed at its last use in whatever order the instructions come to run. */
#pragma once

#include "graph/ops/kernel.h"

typedef enum {
    TR_DO_KERNEL,
    TR_DO_SWITCH,
    TR_DO_MERGE, /* `index` counts the body's merges */
    TR_DO_TRIGGER,
    TR_DO_RESULT, /* keeps a live input as result `index` */
    TR_DO_SEND,   /* on edge `index` of the device that `peer` counts */
    TR_DO_RECV,   /* from edge `index` */
    TR_DO_CALL,
    TR_DO_REMOTE_CALL,
    TR_DO_LOOP,
} tr_action;

/* The commonest instructions, with no controls and no token, have forms that the executor runs without loops.
 */
typedef enum {
    TR_FORM_GENERAL,
    TR_FORM_UNARY, /* a kernel with a shortcut */
    TR_FORM_BINARY,
    TR_FORM_SWITCH, /* on a bool */
    TR_FORM_LOOP_RESULT,
} tr_form;

/* What tells a function instantiation from others. */
typedef struct {
    const tr_func *func;
    bool gradient;
    tr_bytes key;
    uint64_t hash;
} tr_callee;

typedef struct {
    tr_kernel kernel; /* only `node` is set for other actions */
    tr_action action;
    tr_form form;
    int near[2]; /* for the short forms, their operands again */
    /* Its operands are slots: inputs, then controls. */
    int first_operand, input_count, operand_count;
    /* Its outputs are adjacent slots. With `has_token`, the next tells its control consumers. */
    int first_output, output_count;
    bool has_token;
    bool may_block;      /* a program's own kernel: nothing else may wait for its thread */
    bool needs_executor; /* such a kernel, or a stateful one in a loop */
    bool may_run_aside;  /* a loop, beside others of its body */
    int index;
    union {
        tr_shortcut_fn *shortcut;
        int peer;
        const tr_callee *callee;
        const struct tr_body *loop;
    };
} tr_instruction;

typedef struct {
    int uses;
    tr_tensor *constant; /* there from the start, or NULL */
} tr_slot_info;

/* A slot that is filled when an activation, or an iteration, starts. */
typedef struct {
    int slot;
    int source;     /* which argument it holds at first, or -1 for dead */
    int carried;    /* which result of the previous iteration it holds later, or -1 for dead */
    bool invariant; /* instead, it keeps the argument */
} tr_entrance;

typedef struct tr_body {
    int instruction_count, operand_count, slot_count, merge_count;
    const tr_instruction *instructions; /* in an order that seldom has to wait */
    const int *operands;
    const int *operand_owners; /* the instruction of each operand */
    const tr_slot_info *slots;
    int entrance_count;
    const tr_entrance *entrances;
    /* A loop's outputs come first. It goes on while any later result, a NextIteration's, is live. */
    int output_count, result_count;
    int widest; /* the most inputs and outputs of an instruction */
} tr_body;
