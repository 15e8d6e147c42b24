/* Whether a step changes anything that outlasts it. One that does not can safely be run again. */
#pragma once

#include "graph/passes/rewrite.h"

/* The first node that writes a variable, a queue, a table or the like, itself or in a function that it calls.
 * NULL if there is none. */
const tr_node *tr_find_writer(const tr_draft *draft);
