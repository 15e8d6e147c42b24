/* Transposes around a product of a recipe, which become strides. */
#pragma once

#include "graph/ops/array/region.h"
#include "graph/ops/fused/recipe.h"

/* A tensor's axes as the product sees them. */
typedef struct {
    int rank; /* 0 if there is no Transpose */
    int order[TR_MAX_RANK];
} tr_turn;

typedef struct {
    tr_recipe_operand source;
    tr_turn turn;
} tr_turned_operand;

/* Looks through the Transpose step that makes it, if one does. */
tr_turned_operand tr_turned_operand_of(const tr_recipe *recipe, tr_recipe_operand operand);
/* Of the last step, if that is a Transpose. */
tr_turn tr_result_turn(const tr_recipe *recipe);

/* How the product sees a tensor. False if the turn is for another rank. */
bool tr_look_through(const tr_turn *turn, const tr_shape *tensor, tr_region *region, tr_shape *shape);
/* The shape of the tensor that the product sees as `seen`. False if the turn is for another rank. */
bool tr_shape_behind(const tr_turn *turn, const tr_shape *seen, tr_shape *tensor);
