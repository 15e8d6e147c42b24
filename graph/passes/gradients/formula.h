/* The little language that ops' gradients are written in.
 *
 * A formula has a part for each input of the op, separated by ';'. An empty or missing part means no
 * gradient. A part `name = expression` only names a value for the parts after it. In an expression:
 *
 *   x0 x1 ...         the op's inputs; x is x0
 *   y0 y1 ...         its outputs
 *   g0 g1 ...         their gradients, which are zeros where none arrived
 *   2   2.0   [a, b]  an int32 scalar, a scalar of y's type, and a vector of scalars
 *   + - * / ( )       as usual
 *   Op(a, b, n=1):2   output 2 of a new node. An attribute is an integer, `true`, or an expression's type
 *   Op@(a, b)         the node also takes the op's own attributes, but for types
 *   Like(a, b)        a, cast to b's type
 *   Conj(a)           costs nothing unless a is complex
 *
 * and the shorthands of formula.c. */
#pragma once

#include "graph/passes/gradients/builder.h"

/* One op, on the way back. */
typedef struct {
    tr_builder *builder;
    tr_node *node;
    tr_port *output_gradients; /* a node is NULL where none arrived */
    const bool *is_wanted;     /* for each input */
    tr_port *input_gradients;  /* zeroed, for the rule to fill */
} tr_backward;

/* Makes zeros if none arrived. */
tr_port tr_output_gradient(const tr_backward *step, int output);
/* Fills the input gradients that are wanted. */
void tr_apply_formula(const tr_backward *step, const char *formula);
/* The value of one expression. */
tr_port tr_evaluate_expression(const tr_backward *step, const char *expression);
/* The same, where it may name two more values. */
tr_port tr_evaluate_over(const tr_backward *step, const char *expression, tr_port a, tr_port b);
