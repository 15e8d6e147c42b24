#pragma once

#include "graph/ops/array/region.h"
#include "graph/ops/linalg/contraction.h"

/* The parameters of MatMul and of each BatchMatMul. */
typedef struct {
    bool turn_a, turn_b;
} tr_matmul;

/* Adds the loops that multiply matrices, which are the last two axes of regions whose sizes agree. */
void tr_add_matmul_loops(const tr_matmul *self, const tr_region *a, const tr_region *b, const tr_region *c,
                         tr_contraction *job);
