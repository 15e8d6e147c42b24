/* Contractions that are no matrix products: both operands run along the result's last axis, and nothing is
 * gained by reordering. Each place on that axis gets a lane of its own. */
#pragma once

#include "graph/math/product.h"

/* Like tr_multiply_f32 with one row, but `a` too has an element for each column. */
void tr_multiply_side_by_side(tr_team team, const tr_product *product);
