/* The nodes that a fused node replaced.
 *
 * Passes fuse by the shapes that a graph declares, but a run may bring others. So a fused op has a fast way
 * for the shapes that it expects, and for all the rest follows its recipe: the same results and failures as
 * without fusion. */
#pragma once

#include "graph/ops/kernel.h"

enum {
    TR_MOST_STEP_OPERANDS = 16,
    TR_MOST_STEP_OUTPUTS = 6,
    TR_MOST_STEPS = 128,
};

/* One of the three; the others are NULL or -1. */
typedef struct {
    tr_tensor *constant;
    int input; /* of the fused node */
    int step;  /* an earlier one's first output */
} tr_recipe_operand;

typedef struct {
    tr_kernel kernel;
    tr_recipe_operand *operands;
    int last_reader; /* a step */
} tr_recipe_step;

/* The attribute "recipe" is a variant scalar that holds this. The last step gives the node's output, if it
 * has one. */
typedef struct {
    tr_object object;
    tr_arena arena;
    int step_count;
    tr_recipe_step *steps;
} tr_recipe;

extern const tr_class tr_recipe_class;

/* A fused op's signature begins with these. */
#define TR_RECIPE_INPUTS "operands: Toperands"
#define TR_RECIPE_ATTRS "Toperands: list(type) >= 0; recipe: tensor"

tr_status *tr_recipe_of(const tr_node *node, const tr_recipe **out);

/* For an op whose only parameter is its recipe. */
#define TR_PREPARES_RECIPE .params_size = sizeof(tr_recipe *), .prepare = tr_prepare_recipe
tr_status *tr_prepare_recipe(const tr_node *node, void *params);

static inline const tr_recipe *tr_prepared_recipe(const tr_call *call) {
    return *(const tr_recipe *const *)call->params;
}
tr_status *tr_follow_recipe(tr_call *call, const tr_recipe *recipe);
/* Applies a step's shape rule. `values` may hold NULLs. False if it objects, or cannot tell. */
bool tr_recipe_step_shape(const tr_recipe_step *step, const tr_shape *const *in,
                          const tr_tensor *const *values, tr_shape *out);

/* NULL for a step's result. */
static inline const tr_tensor *tr_operand_value(const tr_call *call, tr_recipe_operand source) {
    return source.input >= 0 ? call->in[source.input] : source.constant;
}
