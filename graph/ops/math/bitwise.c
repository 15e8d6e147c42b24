/* Ops on the bits of integers. A loop's parameter is the width of the type before it was widened. */
#include "graph/ops/math/define.h"

#define BITWISE(name, expression)                                                                            \
    TR_FAST_BINARY_INTEGERS(name, expression)                                                                \
    static const tr_operation name = {.binary = {TR_INTEGERS(name), TR_SIGNLESS_BYTES(name)}};

BITWISE(bits_and, (x) & (y))
BITWISE(bits_or, x | y)
BITWISE(bits_xor, x ^ y)

/* A distance is clamped to the type's width. */
#define DISTANCE (y <= 0 ? 0 : y < (__typeof__(y))(int)parameter ? (int)y : (int)parameter - 1)
#define SHIFT(name, expression, wide_expression)                                                             \
    TR_FAST_BINARY_LOOP(name##_i32, int32_t, int32_t, expression)                                            \
    TR_FAST_BINARY_LOOP(name##_i64, int64_t, int64_t, wide_expression)                                       \
    TR_FAST_BINARY_LOOP(name##_u64, uint64_t, uint64_t, wide_expression)                                     \
    static const tr_operation name = {.binary = {TR_INTEGERS(name), TR_UNSIGNED(name)}};

SHIFT(shift_left, (uint32_t)x << DISTANCE, (uint64_t)x << DISTANCE)
SHIFT(shift_right, x >> DISTANCE, x >> DISTANCE)

TR_UNARY_INTEGERS(invert, ~x)
static const tr_operation invert = {.unary = {TR_INTEGERS(invert)}};

TR_UNARY_INTEGERS(count_ones, __builtin_popcountll((uint64_t)x << (64 - (int)parameter)))
static const tr_operation count_ones = {.unary = {TR_INTEGERS(count_ones)}, .cost = 16};

static const tr_op ops[] = {
    TR_BINARY_OP("BitwiseAnd", TR_INTEGER_TYPES, bits_and),
    TR_BINARY_OP("BitwiseOr", TR_INTEGER_TYPES, bits_or),
    TR_BINARY_OP("BitwiseXor", TR_INTEGER_TYPES, bits_xor),
    TR_BINARY_OP("LeftShift", TR_INTEGER_TYPES, shift_left),
    TR_BINARY_OP("RightShift", TR_INTEGER_TYPES, shift_right),
    TR_UNARY_OP("Invert", TR_INTEGER_TYPES, invert),
    {"PopulationCount", "x: T", "y: uint8", "T: {" TR_INTEGER_TYPES "}", TR_UNARY(count_ones)},
};
TR_REGISTER_OPS(ops);
