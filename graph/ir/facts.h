/* Shape inference for one node, given what is known of its inputs. infer.c walks the graph. */
#pragma once

#include "graph/ops/op.h"

/* What is known of one tensor. The pointers are NULL where nothing is. */
typedef struct {
    tr_shape shape;
    const tr_tensor *value;
    const tr_shape *hint;     /* an integer vector's elements; those that are not known are TR_UNKNOWN_SIZE */
    const tr_shape *variable; /* the shape of what a handle names */
} tr_facts;

typedef struct {
    const tr_node *node;
    const tr_facts *const *in;
    tr_facts *out;       /* each starts with an unknown rank */
    tr_arena *arena;     /* keeps what `out` points to */
    bool computes_large; /* else only small values are computed */
} tr_deduction;

/* Fails only with what the op's shape rule objects to, and then nothing is known. */
tr_status *tr_deduce(const tr_deduction *self);
/* Adds what the node's `_output_shapes` and `_handle_shapes` say, unless they disagree. */
void tr_deduce_from_remarks(const tr_node *node, tr_facts *out);
/* Adds what `more` says, unless it is NULL or disagrees. */
void tr_shape_narrow(tr_shape *shape, const tr_shape *more);
