/* The small functions of scalars that XLA's reductions, scatters and sorts are given.
 *
 * A pass spells such a function out in the attributes of its `func`, and a kernel applies it to many elements
 * at a time, with the loops of the element-wise ops. Its values are numbered: the arguments, the constants,
 * and then one for each step.
 *
 *   arguments: int            how many
 *   constants: list(tensor)   scalars
 *   steps: list(string)       element-wise ops, Cast, Bitcast or SelectV2
 *   types: list(type)         of each step's result
 *   operands: list(int)       three for each step, with -1 for those that it lacks
 *   results: list(int)        each is a step
 *
 * A `func` without steps stands for the element-wise op of its name. */
#pragma once

#include "graph/ops/math/loops.h"
#include "graph/ops/op.h"

enum {
    TR_STEP_OPERANDS = 3
};

typedef struct {
    const char *op_name;
    enum {
        TR_STEP_LOOP,
        TR_STEP_CAST,
        TR_STEP_BITCAST,
        TR_STEP_SELECT,
    } kind;
    tr_inner_loop loop;
    int operands[TR_STEP_OPERANDS];
} tr_computation_step;

typedef struct {
    int argument_count, first_step, value_count, result_count;
    const tr_dtype *types;       /* of each value */
    tr_tensor *const *constants; /* from value `argument_count` on */
    const tr_computation_step *steps;
    const int64_t *results;
} tr_computation;

/* The parameters of an op that takes computations begin with this. */
typedef struct {
    tr_arena arena;
    tr_computation items[2];
} tr_computations;

void tr_release_computations(void *params);

static inline bool tr_takes_computations(const tr_op *op) {
    return op->release == tr_release_computations;
}

/* Whether it is one of the ops that only StableHLO is lowered to. Unlike the runtime's other own ops, they
 * check all that they are given. */
static inline bool tr_is_lowered_xla_op(const tr_op *op) {
    return tr_starts_with(op->name, "_Xla");
}

/* The forms that computations have, for `count` tensors. */
typedef enum {
    TR_COMBINES, /* an element of each, another of each; gives one of each */
    TR_COMPARES, /* two elements of each in turn; gives a bool */
} tr_computation_form;

/* The tensors are the node's first inputs. Where only shapes are inferred, it leaves `out` empty. */
tr_status *tr_prepare_computation(const tr_node *node, const char *attr, tr_computation_form form, int count,
                                  tr_arena *arena, tr_computation *out);

/* For one thread. It lasts as long as the call. */
typedef struct {
    const tr_computation *computation;
    const void **arguments; /* the caller points these at consecutive elements */
    void **results;         /* and these. They may be the arguments, but must not overlap them otherwise */
    const void **values;
    char *room;
} tr_evaluator;

tr_status *tr_start_evaluator(tr_call *call, const tr_computation *computation, tr_evaluator *out);
void tr_evaluate(const tr_evaluator *self, int64_t count);

/* For TR_COMBINES: totals[k] from `to` on are combined with tensors[k] from `from` on. */
void tr_combine(const tr_evaluator *self, tr_tensor *const *totals, int64_t to, tr_tensor *const *tensors,
                int64_t from, int64_t count);
