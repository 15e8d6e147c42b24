/* Spells out the functions that XLA's reductions, scatters and sorts apply: graph/ops/xla/computation.h. */
#pragma once

#include "graph/passes/rewrite.h"

/* What `out` points to is in the arena. */
tr_status *tr_spell_computation(const tr_instance *body, tr_arena *arena, tr_attrs *out);
/* For each of a node's functions that the library has. */
tr_status *tr_spell_computations(tr_draft *draft, tr_node *node);
