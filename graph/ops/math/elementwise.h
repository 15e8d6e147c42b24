/* The drivers of element-wise ops. Such an op is a row whose `detail` is its tr_operation. */
#pragma once

#include "graph/ops/math/broadcast.h"
#include "graph/ops/op.h"

#define TR_FLOAT_TYPES "half, bfloat16, float, double"
#define TR_COMPLEX_TYPES "complex64, complex128"
#define TR_SIGNED_TYPES "int8, int16, int32, int64"
#define TR_INTEGER_TYPES TR_SIGNED_TYPES ", uint8, uint16, uint32, uint64"
#define TR_INEXACT_TYPES TR_FLOAT_TYPES ", " TR_COMPLEX_TYPES
#define TR_ARITHMETIC_TYPES TR_INEXACT_TYPES ", " TR_INTEGER_TYPES

/* `params` is a tr_inner_loop, or begins with one. */
tr_status *tr_prepare_elementwise(const tr_node *node, void *params);
tr_status *tr_run_unary(tr_call *call);
tr_status *tr_run_binary(tr_call *call);
tr_shortcut_fn tr_unary_shortcut, tr_binary_shortcut;

/* Small operands of one shape, or one and a scalar, need no broadcasting. */
typedef struct {
    tr_tensor *whole; /* one that has the result's shape; NULL if they are not such */
    tr_tensor *free;  /* one such that may be written over, or NULL */
    bool x_is_whole, y_is_whole;
} tr_small_pair;

static inline tr_small_pair tr_small_pair_of(tr_tensor *x, tr_tensor *y, unsigned spare, int64_t most) {
    tr_small_pair pair = {x, NULL, true, true};
    if (x->shape.rank == y->shape.rank) {
        if (!tr_shape_equal(&x->shape, &y->shape)) return (tr_small_pair){0};
    } else if (y->shape.rank == 0) {
        pair.y_is_whole = false;
    } else if (x->shape.rank == 0) {
        pair = (tr_small_pair){y, NULL, false, true};
    } else {
        return (tr_small_pair){0};
    }
    if (pair.whole->count > most) return (tr_small_pair){0};
    if (pair.x_is_whole && (spare & 1) && tr_tensor_is_unique(x))
        pair.free = x;
    else if (pair.y_is_whole && (spare & 2) && tr_tensor_is_unique(y))
        pair.free = y;
    return pair;
}

/* What follows the signature in a row. */
#define TR_ELEMENTWISE(operation, rule, driver)                                                              \
    .flags = TR_OP_CHECKS_ITSELF | TR_OP_TAKES_ANY_RANK, .params_size = sizeof(tr_inner_loop),               \
    .prepare = tr_prepare_elementwise, .shape = (rule), .run = (driver), .detail = &(operation)
#define TR_UNARY(operation)                                                                                  \
    TR_ELEMENTWISE(operation, tr_shape_of_first_input, tr_run_unary), .shortcut = tr_unary_shortcut
#define TR_BINARY(operation)                                                                                 \
    TR_ELEMENTWISE(operation, tr_shape_of_broadcast, tr_run_binary), .shortcut = tr_binary_shortcut

/* Whole rows, for the usual signatures. More members may follow. */
#define TR_UNARY_OP(name, types, operation, ...)                                                             \
    { name, "x: T", "y: T", "T: {" types "}", TR_UNARY(operation), __VA_ARGS__ }
#define TR_BINARY_OP(name, types, operation, ...)                                                            \
    { name, "x: T; y: T", "z: T", "T: {" types "}", TR_BINARY(operation), __VA_ARGS__ }

/* Makes output 0, with its numbers unset: an input of that type and shape if one may be written over. */
tr_status *tr_make_output_in_place(tr_call *call, const tr_shape *shape);

/* Fails for an integer that the operation cannot take on its right, such as a divisor of zero. */
tr_status *tr_check_right_operand(const tr_operation *operation, const tr_tensor *right);

/* out = op in, over all their elements. They may be one tensor. */
void tr_map_unary(tr_team team, const tr_inner_loop *loop, tr_tensor *out, const tr_tensor *in);
