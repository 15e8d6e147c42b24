/* Roots, powers, logarithms, trigonometry and the error function. */
#include "graph/math/elementary.h"
#include "graph/ops/math/complex_functions.h"
#include "graph/ops/math/define.h"
#include "graph/ops/roles.h"

enum {
    VECTOR_COST = 6,
    LIBRARY_COST = 80,
};

/* name_f32 or name_f64, from a function of arrays. */
#define ARRAY_LOOP(name, function)                                                                           \
    static void name(void *out, const void *in, int64_t count, double parameter) {                           \
        (void)parameter;                                                                                     \
        function(in, out, count);                                                                            \
    }

/* Those that vector.h has for float32. */
#define VECTOR_LOOPS(name, vector_function, expression)                                                      \
    ARRAY_LOOP(name##_f32, vector_function)                                                                  \
    TR_FAST_UNARY_LOOP(name##_f64, double, double, expression)

#define FUNCTION(name, function_f32, function_f64, complex_expression, element_cost)                         \
    ARRAY_LOOP(name##_f32, function_f32)                                                                     \
    ARRAY_LOOP(name##_f64, function_f64)                                                                     \
    TR_UNARY_COMPLEX(name, complex_expression)                                                               \
    static const tr_operation name = {.unary = {TR_FLOATS(name), TR_COMPLEX(name)}, .cost = (element_cost)};
#define VECTOR_FUNCTION(name, function)                                                                      \
    FUNCTION(name, tr_##function##_f32, tr_elementary()->function##_f64, function(x), VECTOR_COST)

ARRAY_LOOP(exponential_f32, tr_exp_f32)
ARRAY_LOOP(exponential_f64, tr_elementary()->exp_f64)
static const tr_operation exponential = {.unary = {TR_FLOATS(exponential), TR_COMPLEXES(tr_exp)},
                                         .cost = VECTOR_COST};

ARRAY_LOOP(logarithm_f32, tr_log_f32)
ARRAY_LOOP(logarithm_f64, tr_elementary()->log_f64)
static const tr_operation logarithm = {.unary = {TR_FLOATS(logarithm), TR_COMPLEXES(tr_log)},
                                       .cost = VECTOR_COST};

VECTOR_FUNCTION(hyperbolic_tangent, tanh)
VECTOR_FUNCTION(sine, sin)
VECTOR_FUNCTION(cosine, cos)

TR_CLONED static void sigmoid_of_doubles(const double *x, double *y, int64_t count) {
    TR_EACH(count) y[i] = -x[i];
    tr_elementary()->exp_f64(y, y, count);
    TR_EACH(count) y[i] = 1 / (1 + y[i]);
}

TR_CLONED static void inverse_root_of_doubles(const double *x, double *y, int64_t count) {
    TR_EACH(count) y[i] = 1 / sqrt(x[i]);
}

FUNCTION(sigmoid, tr_sigmoid_f32, sigmoid_of_doubles, 1 / (1 + exp(-x)), VECTOR_COST)
FUNCTION(inverse_root, tr_rsqrt_f32, inverse_root_of_doubles, 1 / sqrt(x), VECTOR_COST)

VECTOR_LOOPS(root, tr_sqrt_f32, sqrt(x))
const tr_operation tr_square_root = {.unary = {TR_FLOATS(root), TR_COMPLEXES(tr_sqrt)}, .cost = 2};

VECTOR_LOOPS(error, tr_erf_f32, erf(x))
static const tr_operation error_function = {.unary = {TR_FLOATS(error)}, .cost = VECTOR_COST};

VECTOR_LOOPS(error_complement, tr_erfc_f32, erfc(x))
static const tr_operation error_complement = {.unary = {TR_FLOATS(error_complement)}, .cost = VECTOR_COST};

#define LIBRARY_FUNCTION(name, function)                                                                     \
    FUNCTION(name, tr_elementary()->function##_f32, tr_elementary()->function##_f64, function(x),            \
             LIBRARY_COST / 4)

LIBRARY_FUNCTION(tangent, tan)
LIBRARY_FUNCTION(arc_sine, asin)
LIBRARY_FUNCTION(arc_tangent, atan)
LIBRARY_FUNCTION(hyperbolic_sine, sinh)
LIBRARY_FUNCTION(hyperbolic_cosine, cosh)
LIBRARY_FUNCTION(area_sine, asinh)
LIBRARY_FUNCTION(area_cosine, acosh)

/* acos(x) / sqrt(1 - x) is smooth on [0, 1]. This polynomial is within 2e-8 of it. */
TR_CLONED static void arc_cosine_of_floats(const float *x, float *y, int64_t count) {
    static const float terms[] = {-0.00128499369F, 0.00675568003F, -0.0172185012F, 0.0309931121F,
                                  -0.0502164021F,  0.0889879541F,  -0.214599636F,  (float)M_PI_2};
    TR_EACH(count) {
        const float size = fabs(x[i]), angle = TR_POLYNOMIAL(terms, size) * sqrt(1 - size);
        y[i] = x[i] < 0 ? (float)M_PI - angle : angle;
    }
}

FUNCTION(arc_cosine, arc_cosine_of_floats, tr_elementary()->acos_f64, acos(x), VECTOR_COST)

/* Scaling by x / ((1 + x) - 1) undoes the rounding of 1 + x. */
#define LOG_ONE_PLUS(x, logarithm) (1 + (x) == 1 || (x) == INFINITY ? (x) : (logarithm) * ((x) / (1 + (x)-1)))

TR_VECTOR_UNARY_LOOP(log_one_plus, tr_log_f32, 1 + x, LOG_ONE_PLUS(x, t))
ARRAY_LOOP(log_one_plus_f64, tr_elementary()->log1p_f64)
TR_UNARY_COMPLEX(log_one_plus, x == -1 ? log(1 + x) : LOG_ONE_PLUS(x, log(1 + x)))
static const tr_operation log_one_plus = {.unary = {TR_FLOATS(log_one_plus), TR_COMPLEX(log_one_plus)},
                                          .cost = 2 * VECTOR_COST};

#define LOG_ONE_PLUS_ALL(x, y, count) log_one_plus_f32(y, x, count, 0)
TR_VECTOR_UNARY_LOOP(area_tangent, LOG_ONE_PLUS_ALL, 2 * fabs(x) / (1 - fabs(x)), copysign(t / 2, x))
ARRAY_LOOP(area_tangent_f64, tr_elementary()->atanh_f64)
TR_UNARY_COMPLEX(area_tangent, atanh(x))
static const tr_operation area_tangent = {.unary = {TR_FLOATS(area_tangent), TR_COMPLEX(area_tangent)},
                                          .cost = 2 * VECTOR_COST};

/* cos(b) - 1 is -2 sin(b / 2)^2, which keeps its digits near zero. */
static double complex complex_expm1(double complex x) {
    const double a = creal(x), b = cimag(x), half_sine = sin(b / 2);
    return __builtin_complex(expm1(a) * cos(b) - 2 * half_sine * half_sine, exp(a) * sin(b));
}

FUNCTION(exp_minus_one, tr_elementary()->expm1_f32, tr_elementary()->expm1_f64, complex_expm1(x),
         LIBRARY_COST / 4)

static int64_t integer_power(int64_t base, int64_t exponent) {
    int64_t result = 1;
    for (; exponent > 0; exponent >>= 1, base *= base)
        if (exponent & 1) result *= base;
    return result;
}

/* Unlike the root, the power of -0 is 0, and that of minus infinity is infinity. */
#define ROOT_AS_POWER(x) sqrt((x) == -INFINITY ? -(x) : (x) + 0)

/* Norms square and take roots, the usual approximation of GELU cubes, and a gradient has the next lower
 * power. */
#define POWER_LOOP(name, type)                                                                               \
    TR_FAST_UNARY_LOOP(name##_first, type, type, x)                                                          \
    TR_FAST_UNARY_LOOP(name##_second, type, type, (x) * (x))                                                 \
    TR_FAST_UNARY_LOOP(name##_third, type, type, (x) * (x) * (x))                                            \
    TR_FAST_UNARY_LOOP(name##_half, type, type, ROOT_AS_POWER(x))                                            \
    TR_FAST_UNARY_LOOP(name##_minus_half, type, type, 1 / ROOT_AS_POWER(x))                                  \
    TR_FAST_UNARY_LOOP(name##_minus_one, type, type, 1 / x)                                                  \
    TR_BINARY_LOOP(name##_any, type, type, pow(x, y))                                                        \
    static void name(void *out, tr_strip left, tr_strip right, int64_t count, double parameter) {            \
        const type exponent = left.step && !right.step && count > 0 ? *(const type *)right.data : 0;         \
        if (exponent == 1)                                                                                   \
            name##_first(out, left.data, count, parameter);                                                  \
        else if (exponent == 2)                                                                              \
            name##_second(out, left.data, count, parameter);                                                 \
        else if (exponent == 3)                                                                              \
            name##_third(out, left.data, count, parameter);                                                  \
        else if (exponent == 0.5F)                                                                           \
            name##_half(out, left.data, count, parameter);                                                   \
        else if (exponent == -0.5F)                                                                          \
            name##_minus_half(out, left.data, count, parameter);                                             \
        else if (exponent == -1)                                                                             \
            name##_minus_one(out, left.data, count, parameter);                                              \
        else                                                                                                 \
            name##_any(out, left, right, count, parameter);                                                  \
    }

POWER_LOOP(power_f32, float)
POWER_LOOP(power_f64, double)

/* With one exponent, a whole block is squared and multiplied at a time. */
#define INTEGER_POWER_LOOP(name, type)                                                                       \
    TR_BINARY_LOOP(name##_any, type, type, integer_power(x, y))                                              \
    TR_CLONED static void name(void *out, tr_strip left, tr_strip right, int64_t count, double parameter) {  \
        const type exponent = left.step && !right.step && count > 0 ? *(const type *)right.data : 0;         \
        if (exponent <= 0) name##_any(out, left, right, count, parameter);                                   \
        type powers[256];                                                                                    \
        for (int64_t done = 0; exponent > 0 && done < count; done += (int64_t)TR_COUNT(powers)) {            \
            const int64_t piece = tr_min(count - done, TR_COUNT(powers));                                    \
            const type *bases = (const type *)left.data + done;                                              \
            TR_EACH(piece) powers[i] = bases[i];                                                             \
            for (int bit = 62 - __builtin_clzll((uint64_t)exponent); bit >= 0; bit--)                        \
                TR_EACH(piece) powers[i] *= powers[i] * (exponent >> bit & 1 ? bases[i] : 1);                \
            TR_EACH(piece)((type *)out)[done + i] = powers[i];                                               \
        }                                                                                                    \
    }

INTEGER_POWER_LOOP(power_i32, int32_t)
INTEGER_POWER_LOOP(power_i64, int64_t)
TR_BINARY_COMPLEX(power, y == 0 ? 1 : pow(x, y))
static const tr_operation power = {.binary = {TR_FLOATS(power), TR_INTEGERS(power), TR_COMPLEX(power)},
                                   .cost = LIBRARY_COST / 4,
                                   .needs = TR_POSITIVE_RIGHT};

#define DIRECTION_LOOP(type)                                                                                 \
    static void direction_##type(void *out, tr_strip left, tr_strip right, int64_t count,                    \
                                 double parameter) {                                                         \
        (void)parameter;                                                                                     \
        tr_elementary()->atan2_##type(left.data, left.step, right.data, right.step, out, count);             \
    }

DIRECTION_LOOP(f32)
DIRECTION_LOOP(f64)
static const tr_operation direction = {.binary = {TR_FLOATS(direction)}, .cost = LIBRARY_COST / 4};

TR_BINARY_LOOP(next_after_f32, float, float, nextafter(x, y))
TR_BINARY_LOOP(next_after_f64, double, double, nextafter(x, y))
static const tr_operation next_after = {.binary = {TR_FLOATS(next_after)}, .cost = 16};

/* In these a zero in one operand gives zero, whatever the other is. */
#define GUARDED(name, element_cost, expression, complex_expression)                                          \
    TR_BINARY_FLOATS(name, expression)                                                                       \
    TR_BINARY_COMPLEX(name, complex_expression)                                                              \
    static const tr_operation name = {.binary = {TR_FLOATS(name), TR_COMPLEX(name)}, .cost = (element_cost)};

GUARDED(divide_or_zero, 4, y == 0 ? 0 : x / y, y == 0 ? 0 : x / y)
GUARDED(multiply_or_zero, 1, y == 0 ? 0 : x * y, y == 0 ? 0 : x * y)
GUARDED(zero_or_divide, 4, x == 0 ? 0 : x / y, x == 0 ? 0 : x / y)

/* x times a logarithm of y, from that logarithm's own loop. */
#define TIMES_LOG_LOOP(name, type, logarithm_loop)                                                           \
    static void name(void *out, tr_strip left, tr_strip right, int64_t count, double parameter) {            \
        type logs[256];                                                                                      \
        for (int64_t done = 0; done < count; done += (int64_t)TR_COUNT(logs)) {                              \
            const int64_t piece = tr_min(count - done, TR_COUNT(logs));                                      \
            const type *xs = (const type *)left.data + done * left.step;                                     \
            logarithm_loop(logs, (const type *)right.data + done * right.step, right.step ? piece : 1,       \
                           parameter);                                                                       \
            for (int64_t i = 1; i < piece && !right.step; i++) logs[i] = logs[0];                            \
            TR_EACH(piece) {                                                                                 \
                const type x = xs[i * left.step], product = x * logs[i];                                     \
                ((type *)out)[done + i] = x == 0 ? 0 : product;                                              \
            }                                                                                                \
        }                                                                                                    \
    }
#define TIMES_LOG(name, logarithm, complex_expression)                                                       \
    TIMES_LOG_LOOP(name##_f32, float, logarithm##_f32)                                                       \
    TIMES_LOG_LOOP(name##_f64, double, logarithm##_f64)                                                      \
    TR_BINARY_COMPLEX(name, complex_expression)                                                              \
    static const tr_operation name = {.binary = {TR_FLOATS(name), TR_COMPLEX(name)}, .cost = 2 * VECTOR_COST};

TIMES_LOG(times_log, logarithm, x == 0 ? 0 : x * log(y))
TIMES_LOG(times_log_one_plus, log_one_plus, x == 0 ? 0 : x * log(1 + y))

static const tr_op ops[] = {
    TR_UNARY_OP("Exp", TR_INEXACT_TYPES, exponential, .role = TR_ROLE_EXP),
    TR_UNARY_OP("Expm1", TR_INEXACT_TYPES, exp_minus_one),
    TR_UNARY_OP("Log", TR_INEXACT_TYPES, logarithm),
    TR_UNARY_OP("Log1p", TR_INEXACT_TYPES, log_one_plus),
    TR_UNARY_OP("Sqrt", TR_INEXACT_TYPES, tr_square_root),
    TR_UNARY_OP("Rsqrt", TR_INEXACT_TYPES, inverse_root),
    TR_UNARY_OP("Sigmoid", TR_INEXACT_TYPES, sigmoid, .role = TR_ROLE_SIGMOID),
    TR_UNARY_OP("Sin", TR_INEXACT_TYPES, sine),
    TR_UNARY_OP("Cos", TR_INEXACT_TYPES, cosine),
    TR_UNARY_OP("Tan", TR_INEXACT_TYPES, tangent),
    TR_UNARY_OP("Asin", TR_INEXACT_TYPES, arc_sine),
    TR_UNARY_OP("Acos", TR_INEXACT_TYPES, arc_cosine),
    TR_UNARY_OP("Atan", TR_INEXACT_TYPES, arc_tangent),
    TR_UNARY_OP("Sinh", TR_INEXACT_TYPES, hyperbolic_sine),
    TR_UNARY_OP("Cosh", TR_INEXACT_TYPES, hyperbolic_cosine),
    TR_UNARY_OP("Tanh", TR_INEXACT_TYPES, hyperbolic_tangent, .role = TR_ROLE_TANH),
    TR_UNARY_OP("Asinh", TR_INEXACT_TYPES, area_sine),
    TR_UNARY_OP("Acosh", TR_INEXACT_TYPES, area_cosine),
    TR_UNARY_OP("Atanh", TR_INEXACT_TYPES, area_tangent),
    TR_UNARY_OP("Erf", TR_FLOAT_TYPES, error_function, .role = TR_ROLE_ERF),
    TR_UNARY_OP("Erfc", TR_FLOAT_TYPES, error_complement, .role = TR_ROLE_ERFC),
    TR_BINARY_OP("Pow", TR_INEXACT_TYPES ", " TR_SIGNED_TYPES, power, .role = TR_ROLE_POWER),
    TR_BINARY_OP("DivNoNan", TR_INEXACT_TYPES, divide_or_zero),
    TR_BINARY_OP("MulNoNan", TR_INEXACT_TYPES, multiply_or_zero),
    TR_BINARY_OP("Xdivy", TR_INEXACT_TYPES, zero_or_divide),
    TR_BINARY_OP("Xlogy", TR_INEXACT_TYPES, times_log),
    TR_BINARY_OP("Xlog1py", TR_INEXACT_TYPES, times_log_one_plus),
    {"Atan2", "y: T; x: T", "z: T", "T: {" TR_FLOAT_TYPES "}", TR_BINARY(direction)},
    {"NextAfter", "x1: T; x2: T", "output: T", "T: {double, float} = float", TR_BINARY(next_after)},
};
TR_REGISTER_OPS(ops);
