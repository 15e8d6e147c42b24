/* Collectives. A pass gives each node the attributes "_member", the device that it stands for, and
 * "_meets_on", the device where all members meet. */
#pragma once

#include "graph/ops/op.h"

bool tr_is_collective(const tr_node *node);
