/* A device's packed weights. Each form is made once for all plans. */
#pragma once

#include "base/table.h"
#include "graph/ops/fused/packed.h"

/* A variable's forms belong to the variable, and go when it changes. Those of other values are here. */
typedef struct {
    tr_weight_store interface;
    tr_table values;
} tr_weights;

void tr_weights_init(tr_weights *self);
void tr_weights_free(tr_weights *self);
