/* The steps of a recipe that a tr_finish can do: scales, biases, a residual and an activation. */
#pragma once

#include "graph/ops/fused/layer.h"

typedef struct {
    const tr_recipe *recipe;
    tr_layer_part parts[TR_MOST_LAYER_STEPS];
    int64_t folded;  /* bit i: the scale and the bias have done step i */
    int scale, bias; /* inputs, or -1 */
} tr_finishing;

/* The folds are nothing, a bias, or a scale and a bias. */
#define TR_FINISHING_INPUTS TR_RECIPE_INPUTS "; folded_columns: folds * float"
#define TR_FINISHING_ATTRS TR_RECIPE_ATTRS "; Tout: type; folds: int >= 0; folded: int"

/* So many inputs follow the folds. */
tr_status *tr_finishing_of(const tr_node *node, int later_inputs, tr_finishing *out);

/* The result of one run. */
typedef struct {
    tr_shape shape;
    int64_t columns, count;
    tr_finish finish;
    int addend; /* an input, or -1 */
} tr_finished;

/* Takes the shape and the columns as they are before step `first`, and sets the rest. False if the result is
 * empty, or the recipe must be followed. */
bool tr_lay_out_finish(const tr_call *call, const tr_finishing *self, int first, tr_finished *result);
