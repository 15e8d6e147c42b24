/* What a shape rule sees, and the checks and rules that many ops share.
 *
 * One rule serves twice. Before a run, sizes may be TR_UNKNOWN_SIZE and values missing; the rule says what
 * it can. In a run all is known, and the rule is the op's check of its inputs: `run` may rely on it. */
#pragma once

#include "graph/ops/node.h"

typedef struct {
    const tr_node *node;
    const void *params;
    int input_count, output_count;
    const tr_shape *const *in;
    const tr_tensor *const *values; /* an entry is NULL where the value is not known */
    /* NULL in a run. Else, for an integer vector known only in part (as made by Shape), what is known. */
    const tr_shape *const *hints;
    tr_shape *out; /* each starts with an unknown rank, and stays so if it depends on the data */
} tr_shapes;

/* These pass for an unknown rank. `what` is the input's name, for the message. */
tr_status *tr_expect_rank(const tr_shape *shape, int rank, const char *what);
tr_status *tr_expect_rank_at_least(const tr_shape *shape, int rank, const char *what);
tr_status *tr_expect_rank_at_most(const tr_shape *shape, int rank, const char *what);

/* Makes *size the known one of the two; fails if both are known and differ. */
tr_status *tr_merge_size(int64_t *size, int64_t other, const char *what);
/* A size, or TR_UNKNOWN_SIZE if the rank is unknown. A negative `axis` counts from the end. */
int64_t tr_size_at(const tr_shape *shape, int axis);
/* Turns an axis in [-rank, rank) into one in [0, rank). */
tr_status *tr_resolve_axis(int64_t axis, int rank, int *out);

/* Reads an integer vector input as a shape, as far as it is known. A negative size fails. */
tr_status *tr_input_as_shape(const tr_shapes *shapes, int input, tr_shape *out);
/* The same for a tensor. A scalar counts as a vector of one. */
tr_status *tr_tensor_as_shape(const tr_tensor *tensor, tr_shape *out);

/* Rules. Each takes any rank. */
tr_status *tr_shape_of_first_input(tr_shapes *shapes);   /* for every output */
tr_status *tr_shape_of_scalars(tr_shapes *shapes);       /* every output is a scalar */
tr_status *tr_shape_of_broadcast(tr_shapes *shapes);     /* of all the inputs, for every output */
tr_status *tr_shape_of_equal_inputs(tr_shapes *shapes);  /* all inputs and outputs have one shape */
tr_status *tr_shape_from_first_value(tr_shapes *shapes); /* input 0 spells the output's shape */
