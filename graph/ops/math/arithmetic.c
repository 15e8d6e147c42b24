/* Sums, products, quotients and remainders of two operands. */
#include "base/halves.h"
#include "graph/ops/math/define.h"
#include "graph/ops/roles.h"

/* The CPU does what it can of two whole strips. The rest is widened, as for any other operation. */
static void combine_halves(const tr_operation *operation, tr_half_operation own, void *out, tr_strip left,
                           tr_strip right, int64_t count) {
    const int64_t done =
        left.step && right.step ? tr_combine_halves(own, out, left.data, right.data, count) : 0;
    if (done == count) return;
    const tr_inner_loop wide = {.binary = operation->binary[TR_F32],
                                .in_type = TR_HALF,
                                .out_type = TR_HALF,
                                .in_lane = TR_FLOAT,
                                .out_lane = TR_FLOAT};
    left.data = (const uint16_t *)left.data + done;
    right.data = (const uint16_t *)right.data + done;
    tr_binary_widened(&wide, (uint16_t *)out + done, left, right, count - done);
}

#define HALF_LOOP(name, operation, own)                                                                      \
    static void name(void *out, tr_strip left, tr_strip right, int64_t count, double parameter) {            \
        (void)parameter;                                                                                     \
        combine_halves(&(operation), own, out, left, right, count);                                          \
    }

HALF_LOOP(add_f16, tr_addition, TR_HALF_SUM)
HALF_LOOP(subtract_f16, tr_subtraction, TR_HALF_DIFFERENCE)
HALF_LOOP(multiply_f16, tr_multiplication, TR_HALF_PRODUCT)

#define RING_LOOPS(name, vector_loop, expression)                                                            \
    TR_VECTOR_BINARY_LOOP(name, vector_loop, expression)                                                     \
    TR_FAST_BINARY_LOOP(name##_f64, double, double, expression)                                              \
    TR_FAST_BINARY_INTEGERS(name, expression)
#define RING(name)                                                                                           \
    {                                                                                                        \
        .binary = {                                                                                          \
            TR_FLOATS(name),                                                                                 \
            TR_INTEGERS(name),                                                                               \
            TR_SIGNLESS_BYTES(name),                                                                         \
            TR_COMPLEXES(name),                                                                              \
            [TR_F16] = name##_f16                                                                            \
        }                                                                                                    \
    }

/* C's own product has a branch, by which it recovers infinities. */
#define COMPLEX_RING_LOOPS(lane)                                                                             \
    static tr_##lane careful_product_##lane(tr_##lane x, tr_##lane y) {                                      \
        const __auto_type product = __builtin_complex(x.re, x.im) * __builtin_complex(y.re, y.im);           \
        return (tr_##lane){creal(product), cimag(product)};                                                  \
    }                                                                                                        \
    TR_FAST_BINARY_LOOP(add_##lane, tr_##lane, tr_##lane, ((tr_##lane){x.re + y.re, x.im + y.im}))           \
    TR_FAST_BINARY_LOOP(subtract_##lane, tr_##lane, tr_##lane, ((tr_##lane){x.re - y.re, x.im - y.im}))      \
    TR_CAREFUL_BINARY_LOOP(multiply_##lane, tr_##lane,                                                       \
                           ((tr_##lane){x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re}),              \
                           careful_product_##lane(x, y))

COMPLEX_RING_LOOPS(c64)
COMPLEX_RING_LOOPS(c128)
RING_LOOPS(add, TR_BINARY_ADD, x + y)
RING_LOOPS(subtract, TR_BINARY_SUB, x - y)
RING_LOOPS(multiply, TR_BINARY_MUL, (x) * (y))

const tr_operation tr_addition = RING(add), tr_subtraction = RING(subtract),
                   tr_multiplication = RING(multiply);

enum {
    TINY = 8
};

#define COMBINE(operation, x, y)                                                                             \
    ((operation) == &tr_addition ? (x) + (y) : (operation) == &tr_subtraction ? (x) - (y) : (x) * (y))

typedef float quad __attribute__((vector_size(16), aligned(4), may_alias));

static inline quad quad_at(const float *values, int64_t at, bool is_whole) {
    return is_whole ? *(const quad *)(values + at) : (quad){*values, *values, *values, *values};
}

/* On a few elements even the call of a loop counts, so the commonest ops do without. */
static inline __attribute__((always_inline)) tr_tensor *
combine_tiny(const tr_operation *operation, const void *params, tr_tensor *x, tr_tensor *y, unsigned spare) {
    const tr_small_pair pair = tr_small_pair_of(x, y, spare, TINY);
    if (!pair.whole || (x->dtype != TR_FLOAT && x->dtype != TR_INT32))
        return tr_binary_shortcut(params, x, y, spare);
    tr_tensor *out = pair.free ? pair.free : tr_small_tensor_like(pair.whole, x->dtype);
    const int64_t count = out->count, x_step = pair.x_is_whole, y_step = pair.y_is_whole;
    if (x->dtype == TR_FLOAT) {
        const float *xs = x->data, *ys = y->data;
        float *results = out->data;
        int64_t i = 0;
        /* A vector that the next op loads must have been stored whole, or the load waits. */
        for (; i < TINY && i + 4 <= count; i += 4)
            *(quad *)(results + i) = COMBINE(operation, quad_at(xs, i, x_step), quad_at(ys, i, y_step));
        for (; i < TINY && i < count; i++) results[i] = COMBINE(operation, xs[i * x_step], ys[i * y_step]);
    } else {
        const uint32_t *xs = x->data, *ys = y->data;
        uint32_t *results = out->data;
        for (int64_t i = 0; i < TINY && i < count; i++)
            results[i] = COMBINE(operation, xs[i * x_step], ys[i * y_step]);
    }
    return out;
}

static tr_tensor *add_tiny(const void *params, tr_tensor *x, tr_tensor *y, unsigned spare) {
    return combine_tiny(&tr_addition, params, x, y, spare);
}

static tr_tensor *subtract_tiny(const void *params, tr_tensor *x, tr_tensor *y, unsigned spare) {
    return combine_tiny(&tr_subtraction, params, x, y, spare);
}

static tr_tensor *multiply_tiny(const void *params, tr_tensor *x, tr_tensor *y, unsigned spare) {
    return combine_tiny(&tr_multiplication, params, x, y, spare);
}

/* The least integer divided by -1 would trap. */
static int64_t quotient(int64_t x, int64_t y) {
    return y == 0 ? 0 : y == -1 ? -x : x / y;
}

static int64_t leftover(int64_t x, int64_t y) {
    return y == 0 || y == -1 ? 0 : x % y;
}

static bool rounds_up(int64_t x, int64_t y) {
    return leftover(x, y) != 0 && (x < 0) != (y < 0);
}

static int64_t floor_leftover_64(int64_t x, int64_t y) {
    const int64_t rest = leftover(x, y);
    return rest + (y & -(int64_t)((rest != 0) & ((rest ^ y) < 0)));
}

/* A quotient of int32s that is not whole is far from it, in float64, where division vectorises. */
static inline int32_t quotient_32(int32_t x, int32_t y) {
    const int32_t whole = (int32_t)((double)x / (y == 0 || y == -1 ? 1 : y));
    return y == 0 ? 0 : y == -1 ? -x : whole;
}

static inline int32_t floor_quotient_32(int32_t x, int32_t y) {
    const int32_t whole = quotient_32(x, y);
    return whole - ((y != 0) & (whole * y != x) & ((x ^ y) < 0));
}

/* fmodf, or a NaN where the quotient has too many digits for this to be exact. */
static inline float quick_leftover(float x, float y) {
    const double ratio = (double)x / y;
    const double whole = fabs(ratio) < 0x1p27 ? trunc(ratio) : NAN;
    return copysign((float)(x - whole * y), x);
}

static inline float quick_floor_leftover(float x, float y) {
    const float rest = quick_leftover(x, y), moved = rest + y;
    return rest * copysign(1.0F, y) < 0 ? moved : rest;
}

static double floor_leftover(double x, double y) {
    const double rest = fmod(x, y);
    return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

/* Products of float32s stay within the range of a double. Zeros and infinities give NaNs. */
static inline tr_c64 quick_ratio(tr_c64 x, tr_c64 y) {
    const double re = y.re, im = y.im, square = re * re + im * im;
    return (tr_c64){(float)((x.re * re + x.im * im) / square), (float)((x.im * re - x.re * im) / square)};
}

static tr_c64 careful_ratio(tr_c64 x, tr_c64 y) {
    const float complex ratio = __builtin_complex(x.re, x.im) / __builtin_complex(y.re, y.im);
    return (tr_c64){creal(ratio), cimag(ratio)};
}

TR_VECTOR_BINARY_LOOP(divide, TR_BINARY_DIV, x / y)
TR_FAST_BINARY_LOOP(divide_f64, double, double, x / y)
TR_FAST_BINARY_LOOP(divide_i32, int32_t, int32_t, quotient_32(x, y))
TR_BINARY_LOOP(divide_i64, int64_t, int64_t, quotient(x, y))
TR_BINARY_UNSIGNED(divide, y ? x / y : 0)
TR_BINARY_COMPLEX(divide, x / y)
TR_CAREFUL_BINARY_LOOP(divide_c64, tr_c64, quick_ratio(x, y), careful_ratio(x, y))
const tr_operation tr_division = {
    .binary = {TR_FLOATS(divide), TR_INTEGERS(divide), TR_UNSIGNED(divide), TR_COMPLEXES(divide)},
    .cost = 2,
    .needs = TR_NONZERO_RIGHT};

TR_BINARY_FLOATS(truncate_divide, trunc(x / y))
static const tr_operation truncate_divide = {
    .binary = {TR_FLOATS(truncate_divide), TR_INTEGERS(divide), TR_UNSIGNED(divide), TR_COMPLEX(divide)},
    .cost = 16,
    .needs = TR_NONZERO_RIGHT};

TR_BINARY_FLOATS(floor_divide, floor(x / y))
TR_FAST_BINARY_LOOP(floor_divide_i32, int32_t, int32_t, floor_quotient_32(x, y))
TR_BINARY_LOOP(floor_divide_i64, int64_t, int64_t, quotient(x, y) - rounds_up(x, y))
static const tr_operation floor_divide = {
    .binary = {TR_FLOATS(floor_divide), TR_INTEGERS(floor_divide), TR_UNSIGNED(divide)},
    .cost = 16,
    .needs = TR_NONZERO_RIGHT};

TR_CAREFUL_BINARY_LOOP(modulo_f32, float, quick_leftover(x, y), fmod(x, y))
TR_BINARY_LOOP(modulo_f64, double, double, fmod(x, y))
TR_BINARY_INTEGERS(modulo, leftover(x, y))
static const tr_operation modulo = {
    .binary = {TR_FLOATS(modulo), TR_INTEGERS(modulo)}, .cost = 32, .needs = TR_NONZERO_RIGHT};

TR_CAREFUL_BINARY_LOOP(floor_modulo_f32, float, quick_floor_leftover(x, y), floor_leftover(x, y))
TR_BINARY_LOOP(floor_modulo_f64, double, double, floor_leftover(x, y))
TR_FAST_BINARY_LOOP(floor_modulo_i32, int32_t, int32_t, y ? x - floor_quotient_32(x, y) * y : 0)
TR_BINARY_LOOP(floor_modulo_i64, int64_t, int64_t, floor_leftover_64(x, y))
TR_BINARY_UNSIGNED(floor_modulo, y ? x % y : 0)
static const tr_operation floor_modulo = {
    .binary = {TR_FLOATS(floor_modulo), TR_INTEGERS(floor_modulo), TR_UNSIGNED(floor_modulo)},
    .cost = 32,
    .needs = TR_NONZERO_RIGHT};

TR_VECTOR_BINARY_LOOP(maximum, TR_BINARY_MAX, TR_LARGER(x, y))
TR_FAST_BINARY_LOOP(maximum_f64, double, double, TR_LARGER(x, y))
TR_FAST_BINARY_INTEGERS(maximum, x > y ? x : y)
TR_BINARY_UNSIGNED(maximum, x > y ? x : y)
const tr_operation tr_maximum = {
    .binary = {TR_FLOATS(maximum), TR_INTEGERS(maximum), TR_UNSIGNED(maximum), [TR_U8] = maximum_u8}};

TR_VECTOR_BINARY_LOOP(minimum, TR_BINARY_MIN, TR_SMALLER(x, y))
TR_FAST_BINARY_LOOP(minimum_f64, double, double, TR_SMALLER(x, y))
TR_FAST_BINARY_INTEGERS(minimum, x < y ? x : y)
TR_BINARY_UNSIGNED(minimum, x < y ? x : y)
const tr_operation tr_minimum = {
    .binary = {TR_FLOATS(minimum), TR_INTEGERS(minimum), TR_UNSIGNED(minimum), [TR_U8] = minimum_u8}};

TR_VECTOR_BINARY_LOOP(squared_difference, TR_BINARY_SQUARED_DIFFERENCE, (x - y) * (x - y))
TR_FAST_BINARY_LOOP(squared_difference_f64, double, double, (x - y) * (x - y))
TR_BINARY_INTEGERS(squared_difference, (x - y) * (x - y))
TR_BINARY_COMPLEX(squared_difference, (x - y) * conj(x - y))
static const tr_operation squared_difference = {.binary = {TR_FLOATS(squared_difference),
                                                           TR_INTEGERS(squared_difference),
                                                           TR_COMPLEX(squared_difference)}};

/* Add also joins strings, which may be too long for the memory. */
typedef struct {
    bool *failed;
} joining;

static void join_strings(const void *context, void *out, const tr_strip *operands, int64_t count) {
    const tr_string *heads = operands[0].data, *tails = operands[1].data;
    for (int64_t i = 0; i < count; i++) {
        const tr_bytes head = tr_string_bytes(&heads[i * operands[0].step]);
        const tr_bytes tail = tr_string_bytes(&tails[i * operands[1].step]);
        char *text = tr_string_make((tr_string *)out + i, head.size + tail.size);
        if (!text) *((const joining *)context)->failed = true;
        if (text && head.size) memcpy(text, head.data, head.size);
        if (text && tail.size) memcpy(text + head.size, tail.data, tail.size);
    }
}

static tr_status *add_or_join_run(tr_call *call) {
    if (call->in[0]->dtype != TR_STRING) return tr_run_binary(call);
    tr_shape shape;
    TR_TRY(tr_call_shapes(call, &shape));
    TR_TRY(tr_make_output(call, 0, &shape));
    bool failed = false;
    tr_broadcast_run((tr_team){0}, &(tr_broadcast){.out = call->out[0],
                                                   .operand_count = 2,
                                                   .operands = {call->in[0], call->in[1]},
                                                   .function = join_strings,
                                                   .context = &(joining){&failed}});
    return failed ? tr_error(TR_RESOURCE_EXHAUSTED, "no memory for the joined strings") : NULL;
}

#define RING_OP(name, operation, tiny, ...)                                                                  \
    {                                                                                                        \
        name, "x: T; y: T", "z: T", "T: {" TR_ARITHMETIC_TYPES "}",                                          \
            TR_ELEMENTWISE(operation, tr_shape_of_broadcast, tr_run_binary), .shortcut = (tiny), __VA_ARGS__ \
    }
#define REAL_TYPES TR_FLOAT_TYPES ", " TR_INTEGER_TYPES

static const tr_op ops[] = {
    {"Add", "x: T; y: T", "z: T", "T: {" TR_ARITHMETIC_TYPES ", string}",
     TR_ELEMENTWISE(tr_addition, tr_shape_of_broadcast, add_or_join_run), .shortcut = add_tiny,
     .role = TR_ROLE_ADD},
    RING_OP("AddV2", tr_addition, add_tiny, .role = TR_ROLE_ADD),
    RING_OP("Sub", tr_subtraction, subtract_tiny, .role = TR_ROLE_SUBTRACT),
    RING_OP("Mul", tr_multiplication, multiply_tiny, .role = TR_ROLE_MULTIPLY),
    TR_BINARY_OP("Div", TR_ARITHMETIC_TYPES, tr_division, .role = TR_ROLE_DIVIDE),
    TR_BINARY_OP("RealDiv", TR_ARITHMETIC_TYPES, tr_division, .role = TR_ROLE_DIVIDE),
    TR_BINARY_OP("TruncateDiv", TR_ARITHMETIC_TYPES, truncate_divide),
    TR_BINARY_OP("FloorDiv", TR_ARITHMETIC_TYPES, floor_divide),
    TR_BINARY_OP("Mod", TR_FLOAT_TYPES ", int32, int64", modulo),
    TR_BINARY_OP("TruncateMod", TR_FLOAT_TYPES ", int32, int64", modulo),
    TR_BINARY_OP("FloorMod", REAL_TYPES, floor_modulo),
    TR_BINARY_OP("Maximum", REAL_TYPES, tr_maximum, .role = TR_ROLE_MAXIMUM),
    TR_BINARY_OP("Minimum", REAL_TYPES, tr_minimum, .role = TR_ROLE_MINIMUM),
    TR_BINARY_OP("SquaredDifference", TR_INEXACT_TYPES ", int32, int64", squared_difference),
};
TR_REGISTER_OPS(ops);
