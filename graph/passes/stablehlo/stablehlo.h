/* Turns the StableHLO module of an XlaCallModule into a function of ordinary nodes, which is then inlined
 * like any other. */
#pragma once

#include "graph/passes/rewrite.h"

/* Gives the node a callee that holds its own body. UNIMPLEMENTED names all the ops that we lack. */
tr_status *tr_translate_module(tr_draft *draft, tr_node *node);
