/* Ops' signatures, parsed from the text that declares them. */
#pragma once

#include "graph/ops/op.h"

/* Checks a node's attributes against the sets of types and strings, and the minimums, of its op. Import
 * leaves this to the compiling of a step that needs the node, so that a type we lack spoils nothing else. */
tr_status *tr_node_check_constraints(const tr_node *node);
