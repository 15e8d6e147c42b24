/* The element-wise ops that XLA has and TensorFlow lacks, or defines otherwise at the edges. Integers of all
 * types go through the 64-bit loops, whose parameter is their own width. */
#include "base/convert.h"
#include "graph/ops/math/define.h"

#define WIDTH ((uint64_t)parameter)
#define OWN_BITS(x) ((uint64_t)(x) & (UINT64_MAX >> (64 - WIDTH)))
#define ON_BITS(name, expression)                                                                            \
    TR_BINARY_LOOP(name##_i64, uint64_t, uint64_t, expression)                                               \
    static const tr_operation name = {.binary = {[TR_I64] = name##_i64}, .cost = 4};

/* A shift by the width or more, or by a negative distance, leaves none of the bits. */
ON_BITS(shift_left, y < WIDTH ? x << y : 0)
ON_BITS(shift_right, y < WIDTH ? OWN_BITS(x) >> y : 0)
ON_BITS(shift_signed, (int64_t)(x << (64 - WIDTH)) >> (y < WIDTH ? y + 64 - WIDTH : 63))

TR_UNARY_LOOP(leading_zeros_i64, uint64_t, uint64_t,
              OWN_BITS(x) ? __builtin_clzll(x << (64 - WIDTH)) : (int)WIDTH)
static const tr_operation leading_zeros = {.unary = {[TR_I64] = leading_zeros_i64}, .cost = 4};

#define ON_INTEGERS(name, if_signed, if_unsigned)                                                            \
    TR_BINARY_LOOP(name##_i64, int64_t, int64_t, if_signed)                                                  \
    TR_BINARY_UNSIGNED(name, if_unsigned)                                                                    \
    static const tr_operation name = {.binary = {[TR_I64] = name##_i64, TR_UNSIGNED(name)}, .cost = 16};

static uint64_t raise_to(uint64_t base, uint64_t exponent) {
    uint64_t result = 1;
    for (; exponent; exponent >>= 1, base *= base)
        if (exponent & 1) result *= base;
    return result;
}

/* No divisor or exponent fails. */
ON_INTEGERS(divide, y == 0 ? -1 : y == -1 ? (int64_t)(0 - (uint64_t)x) : x / y, y ? x / y : UINT64_MAX)
ON_INTEGERS(leftover, y == 0 ? x : y == -1 ? 0 : x % y, y ? x % y : x)
ON_INTEGERS(power, y < 0 && x != 1 && x != -1 ? 0 : raise_to((uint64_t)x, (uint64_t)y), raise_to(x, y))

TR_UNARY_FLOATS(cube_root, cbrt(x))
static const tr_operation cube_root = {.unary = {TR_FLOATS(cube_root)}, .cost = 32};

TR_UNARY_FLOATS(round_away, round(x))
static const tr_operation round_away = {.unary = {TR_FLOATS(round_away)}, .cost = 8};

/* From a float's bits to an integer that orders -NaN, -inf, -0, 0, inf and NaN so. */
TR_UNARY_LOOP(total_order_i64, int64_t, int64_t, x < 0 ? x ^ (int64_t)(UINT64_MAX >> (65 - WIDTH)) : x)
static const tr_operation total_order = {.unary = {[TR_I64] = total_order_i64}};

/* ---- Rounding to a narrower float, within the same type ---- */

typedef struct {
    tr_dtype dtype;
    int exponent_bits, mantissa_bits; /* 0 and -1 where the type has no more than those asked for */
} precision;

static tr_status *precision_prepare(const tr_node *node, void *params) {
    const tr_dtype dtype = node->input_types[0];
    const int64_t exponent_bits = tr_attr_int(node, "exponent_bits"),
                  mantissa_bits = tr_attr_int(node, "mantissa_bits");
    if (exponent_bits < 1 || mantissa_bits < 0)
        return tr_invalid("exponent_bits must be positive, and mantissa_bits not negative");
    const int own_exponent = dtype == TR_DOUBLE ? 11 : dtype == TR_HALF ? 5 : 8;
    const int own_mantissa = 8 * (int)tr_dtype_size(dtype) - 1 - own_exponent;
    *(precision *)params = (precision){dtype, exponent_bits < own_exponent ? (int)exponent_bits : 0,
                                       mantissa_bits < own_mantissa ? (int)mantissa_bits : -1};
    return NULL;
}

static double reduce_precision(const precision *self, double x) {
    if (!isfinite(x) || x == 0) return x;
    if (self->mantissa_bits >= 0) {
        const int lowest = self->dtype == TR_DOUBLE ? -1022 : self->dtype == TR_HALF ? -14 : -126;
        const int last_place = (int)tr_max(ilogb(x), lowest) - self->mantissa_bits;
        x = ldexp(rint(ldexp(x, -last_place)), last_place);
    }
    if (!self->exponent_bits || x == 0) return x;
    const int bias = (1 << (self->exponent_bits - 1)) - 1;
    return ilogb(x) > bias ? copysign((double)INFINITY, x) : ilogb(x) <= -bias ? copysign(0.0, x) : x;
}

static void reduce_each(const void *context, void *out, const tr_strip *operands, int64_t count) {
    const precision *self = context;
    const size_t size = tr_dtype_size(self->dtype);
    double wide[256];
    for (int64_t done = 0; done < count; done += (int64_t)TR_COUNT(wide)) {
        const int64_t piece = tr_min(count - done, TR_COUNT(wide));
        tr_convert(TR_DOUBLE, wide, self->dtype, (const char *)operands->data + (size_t)done * size, piece);
        for (int64_t i = 0; i < piece; i++) wide[i] = reduce_precision(self, wide[i]);
        tr_convert(self->dtype, (char *)out + (size_t)done * size, TR_DOUBLE, wide, piece);
    }
}

static tr_status *precision_run(tr_call *call) {
    tr_map(call->team, call->out[0], call->in[0], reduce_each, call->params, 32);
    return NULL;
}

static const tr_op ops[] = {
    TR_BINARY_OP("_XlaShiftLeft", TR_INTEGER_TYPES, shift_left),
    TR_BINARY_OP("_XlaShiftRightLogical", TR_INTEGER_TYPES, shift_right),
    TR_BINARY_OP("_XlaShiftRightArithmetic", TR_INTEGER_TYPES, shift_signed),
    TR_BINARY_OP("_XlaDiv", TR_INTEGER_TYPES, divide),
    TR_BINARY_OP("_XlaRem", TR_INTEGER_TYPES, leftover),
    TR_BINARY_OP("_XlaPow", TR_INTEGER_TYPES, power),
    TR_UNARY_OP("_XlaLeadingZeros", TR_INTEGER_TYPES, leading_zeros),
    TR_UNARY_OP("_XlaTotalOrder", TR_SIGNED_TYPES, total_order),
    TR_UNARY_OP("_XlaCbrt", TR_FLOAT_TYPES, cube_root),
    TR_UNARY_OP("_XlaRoundAway", TR_FLOAT_TYPES, round_away),
    {.name = "XlaReducePrecision",
     .inputs = "operand: T",
     .outputs = "output: T",
     .attrs = "T: {" TR_FLOAT_TYPES "}; exponent_bits: int; mantissa_bits: int",
     .flags = TR_OP_TAKES_ANY_RANK,
     .params_size = sizeof(precision),
     .prepare = precision_prepare,
     .shape = tr_shape_of_first_input,
     .run = precision_run},
};
TR_REGISTER_OPS(ops);
