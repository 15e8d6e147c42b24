/* The functions that calls run. */
#pragma once

#include "graph/passes/rewrite.h"

/* A function that no library has, as a pass has just made it. The arena takes the instance. Calls of it are
 * always inlined. */
tr_func tr_callee_holding(tr_arena *arena, const char *name, tr_instance *instance);
/* NULL for any other function. */
const tr_instance *tr_held_body(const tr_func *func);

/* With `gradient`, the function that SymbolicGradient makes of it. */
tr_status *tr_callee_instantiate(const tr_graph *library, const tr_func *func, bool gradient,
                                 tr_instance *out);

/* Fails unless a call passes what the function takes, and expects what it returns. */
tr_status *tr_check_call(const tr_node *call, const tr_nodes *arguments, const tr_nodes *results);
/* The argument that a result is a copy of, or -1. With `may_wait` the copying may have control inputs. */
int tr_argument_behind(const tr_instance *body, int result, bool may_wait);

/* Marks, by id, the nodes that come after a Switch or an Enter, and so may be dead or in a loop. */
bool *tr_mark_under_flow(const tr_graph *graph);
/* What a function runs though no result needs it: its control outputs, and all else that has effects. */
void tr_callee_targets(const tr_instance *instance, const bool *under_flow, tr_nodes *targets);
