/* The gradient of each op. */
#pragma once

#include "graph/passes/gradients/formula.h"

/* Of the rules for one op, the first that applies is used. */
typedef struct {
    const char *ops;     /* names, separated by spaces */
    const char *formula; /* see formula.h */
    /* Optional conditions, separated by spaces: `name` for an attribute that is true or not zero, `g1` for a
     * gradient that arrived at output 1, and either after '!' for the opposite. */
    const char *when;
    void (*build)(const tr_backward *step); /* in place of a formula, for ops on lists */
    /* TensorFlow has no rule for it. We let other paths carry the gradient, and fail only if there is none.
     */
    bool is_dead_end;
} tr_gradient_rule;

TR_FAILURE tr_status *tr_no_gradient(void);

/* Each ends with a zeroed rule. */
extern const tr_gradient_rule tr_math_gradients[], tr_array_gradients[], tr_nn_gradients[];

void tr_differentiate_einsum(const tr_backward *step);

/* Whether it has a rule, for some values of its attributes at least. */
bool tr_has_gradient(const tr_op *op);
/* Fills the step's input gradients, and returns whether its op is a dead end. The builder fails with
 * NOT_FOUND if no rule applies. */
bool tr_differentiate(const tr_backward *step);
