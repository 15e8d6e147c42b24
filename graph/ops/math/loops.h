/* The inner loops of element-wise arithmetic, and how they are applied to elements of any type.
 *
 * An operation has a loop for some of the lanes below. A type without a loop of its own is widened to the
 * next lane that has one, a block at a time. */
#pragma once

#include "base/dtype.h"

#include <stdint.h>

typedef enum {
    TR_F32,  /* and half, bfloat16; else TR_F64 */
    TR_F64,  /* and nothing else */
    TR_I32,  /* and all narrower integers; else TR_I64 */
    TR_I64,  /* and uint32 */
    TR_U64,  /* else TR_I64, which is right wherever the sign plays no part */
    TR_C128, /* and complex64 */
    TR_B8,
    TR_STR,
    /* Only the cheapest operations have these. Without them, the types take the lanes above. */
    TR_F16,
    TR_I8,
    TR_U8,
    TR_C64,
    TR_LANE_COUNT, /* also: no lane */
} tr_lane;

tr_lane tr_lane_of(tr_dtype dtype);
/* The type that arithmetic on `dtype` is done in, or `dtype` itself if there is none. */
tr_dtype tr_arithmetic_type(tr_dtype dtype);

/* Operands for a loop: consecutive elements (step 1), or one element over and over (step 0). */
typedef struct {
    const void *data;
    int64_t step;
} tr_strip;

/* `out` may be an operand of step 1, but must not overlap one otherwise. A result is of the operands' lane,
 * unless the op makes a bool, a real number of a complex one, or a complex number of real ones. */
typedef void tr_unary_fn(void *out, const void *in, int64_t count, double parameter);
typedef void tr_binary_fn(void *out, tr_strip left, tr_strip right, int64_t count, double parameter);

/* An operation of one operand or of two. */
typedef struct {
    tr_unary_fn *unary[TR_LANE_COUNT];
    tr_binary_fn *binary[TR_LANE_COUNT];
    int cost;              /* of an element, in additions; 0 means 1 */
    const char *attribute; /* the float that gives the loops' `parameter`; else that is the type's bits */
    enum {
        TR_ANY_OPERANDS,
        TR_SAME_SHAPES,    /* no broadcasting */
        TR_NONZERO_RIGHT,  /* if it is an integer */
        TR_POSITIVE_RIGHT, /* or zero, if it is an integer */
    } needs;
} tr_operation;

/* An operation's loop for one type. */
typedef struct {
    tr_unary_fn *unary;
    tr_binary_fn *binary;
    double parameter;
    tr_dtype in_type, out_type; /* of the tensors */
    tr_dtype in_lane, out_lane; /* what the loop works on */
    bool direct;                /* there is a loop, and nothing is widened */
    bool in_place;              /* a result may replace its operand */
    bool checks;                /* the operation `needs` something of this type */
    int cost;
} tr_inner_loop;

/* If the operation lacks the type, the result has neither function. */
tr_inner_loop tr_pick_loop(const tr_operation *operation, tr_dtype in_type, tr_dtype out_type);

void tr_unary_widened(const tr_inner_loop *loop, void *out, const void *in, int64_t count);
void tr_binary_widened(const tr_inner_loop *loop, void *out, tr_strip left, tr_strip right, int64_t count);

/* These run on the calling thread alone. */
static inline void tr_unary_apply(const tr_inner_loop *loop, void *out, const void *in, int64_t count) {
    if (loop->direct)
        loop->unary(out, in, count, loop->parameter);
    else
        tr_unary_widened(loop, out, in, count);
}

static inline void tr_binary_apply(const tr_inner_loop *loop, void *out, tr_strip left, tr_strip right,
                                   int64_t count) {
    if (loop->direct)
        loop->binary(out, left, right, count, loop->parameter);
    else
        tr_binary_widened(loop, out, left, right, count);
}

/* total[i] = total[i] op values[i] */
static inline void tr_accumulate(const tr_inner_loop *loop, void *total, const void *values, int64_t count) {
    tr_binary_apply(loop, total, (tr_strip){total, 1}, (tr_strip){values, 1}, count);
}

/* For a loop of float32 or complex results that vectorises, but gives a NaN where it is unsure. `careful`
 * does those elements again. `size` is an element's. */
void tr_apply_with_care(tr_binary_fn *quick, tr_binary_fn *careful, size_t size, void *out, tr_strip left,
                        tr_strip right, int64_t count);
void tr_map_with_care(tr_unary_fn *quick, tr_unary_fn *careful, size_t size, void *out, const void *in,
                      int64_t count);

/* Operations that other ops are built from. Integers wrap, and one divided by zero gives zero: see
 * tr_check_right_operand. Maximum and minimum pass on a NaN. */
extern const tr_operation tr_addition, tr_subtraction, tr_multiplication, tr_division, tr_maximum, tr_minimum;
extern const tr_operation tr_logical_and, tr_logical_or, tr_square_root;
