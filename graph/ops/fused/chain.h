/* `_Chain` runs float32 element-wise ops, and reductions of the last axis, a cached block at a time. */
#pragma once

#include "graph/ops/op.h"

enum {
    TR_MOST_CHAIN_INPUTS = 64
};

/* Which way an operand varies over the rows and columns of a result, whose columns are its last axis. */
enum {
    TR_VARIES_DOWN = 1,
    TR_VARIES_ACROSS = 2,
    TR_VARIES_OTHERWISE = 4,
};

/* Both shapes have known ranks. Unknown sizes are taken to agree. */
int tr_variation(const tr_shape *operand, const tr_shape *result);

bool tr_is_chain_arithmetic(const tr_node *node);
/* Whether its op and attributes would do, given the last axis. */
bool tr_is_chain_reduction(const tr_node *node);
