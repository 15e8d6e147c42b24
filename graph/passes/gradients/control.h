/* Gradients through conditionals and loops. They are built of Switch, Merge and frames. */
#pragma once

#include "graph/passes/gradients/formula.h"

/* A loop's condition or body: a function, or else nodes of the graph to copy. */
typedef struct {
    const tr_func *func;
    tr_nodes nodes;
    tr_ports arguments, results;
} tr_loop_part;

/* What a dataflow loop reads from outside counts as variables that never change, and that have no exit. */
typedef struct {
    tr_ports initial, exits; /* for each variable; an exit's node may be NULL */
    tr_loop_part condition, body;
} tr_loop;

/* The LoopCond of the loop that a node leaves, if it is an Exit of the usual form; else NULL. */
tr_node *tr_predicate_behind(const tr_node *node);
/* Free the loop even after a failure. */
tr_status *tr_loop_find(const tr_graph *graph, tr_node *predicate, tr_loop *out);
void tr_loop_free(tr_loop *loop);

/* Replaces each variable's final gradient, whose node is NULL if none arrived, with its initial one. */
void tr_differentiate_loop(tr_builder *builder, const tr_loop *loop, tr_port *gradients);

/* A gradient runs the forward nodes again, so these fail for any that would then do otherwise. */
tr_status *tr_check_repeatable(const tr_graph *library, const tr_nodes *nodes, const tr_func *func);

/* Rules. */
void tr_differentiate_call(const tr_backward *step);
void tr_differentiate_branches(const tr_backward *step); /* If and Case */
void tr_differentiate_merge(const tr_backward *step);
void tr_differentiate_while(const tr_backward *step);
