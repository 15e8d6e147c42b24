/* The hottest loops come in a variant for each instruction set. One is picked when the library loads: the
 * one that TROUPE_ISA names if the CPU has it, else the best. */
#pragma once

#include "graph/math/tiles.h"
#include "graph/math/vector.h"

typedef struct {
    const char *name;
    const tr_vector_loops *vector;
    const tr_product_loops *product;
    const tr_double_loops *doubles;
    const tr_depthwise_loops *depthwise;
    const tr_winograd_loops *winograd; /* one for each kind */
} tr_isa;

extern const tr_isa *tr_isa_in_use;

/* Those that this CPU can run, from the plainest to the best, and then NULL. */
const tr_isa *const *tr_usable_isas(void);
/* Only while nothing computes, and before any weights are packed. */
void tr_use_isa(const tr_isa *isa);
