/* The program of a `_Prologue` node: reads of variables, and pure kernels over them and over constants. */
#pragma once

#include "base/vec.h"
#include "graph/ops/kernel.h"

/* The first steps read the variables that the inputs name. The rest are constants and kernels. The steps'
 * outputs, in order, are the values. */
typedef struct {
    const tr_node *node;
    tr_tensor *constant;
    tr_kernel kernel;
    const int *inputs; /* values */
} tr_prologue_step;

typedef struct {
    int value;
    /* Its users may not run in a given step, so a failure goes to a `_Hoisted` node in front of them. */
    bool is_guarded;
    tr_kernel pack; /* if it has a node, the output is a variable packed by that */
} tr_prologue_output;

/* The node's attribute "program" is a variant scalar that holds this. */
typedef struct {
    tr_object object;
    tr_arena arena;
    TR_VEC(tr_prologue_step) steps;
    TR_VEC(tr_prologue_output) outputs;
    TR_VEC(int) uses; /* by value: by kernels, and by outputs unless it is a read */
} tr_prologue;

extern const tr_class tr_prologue_class;

/* The failure that a prologue has put in the place of one of the inputs, if any. `_Hoisted` does only this.
 * `_Layer` does it first, so that it needs no `_Hoisted`. */
tr_status *tr_check_hoisted_inputs(const tr_call *call);
