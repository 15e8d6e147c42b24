/* Signs, rounding and reciprocals, and the parts of complex numbers. */
#include "graph/math/elementary.h"
#include "graph/ops/math/define.h"
#include "graph/ops/roles.h"

TR_UNARY_FLOATS(negate, -x)
TR_UNARY_INTEGERS(negate, -x)
TR_UNARY_COMPLEX(negate, -x)
static const tr_operation negate = {.unary = {TR_FLOATS(negate), TR_INTEGERS(negate), TR_COMPLEX(negate)}};

TR_UNARY_FLOATS(absolute, fabs(x))
TR_UNARY_INTEGERS(absolute, x < 0 ? -x : x)

/* The squares of float32s stay within the range of a double. An infinity beats a NaN. */
static inline float modulus(float re, float im) {
    const float root = (float)sqrt((double)re * re + (double)im * im);
    return fabs(re) == INFINITY || fabs(im) == INFINITY ? INFINITY : root;
}

TR_FAST_UNARY_LOOP(absolute_c64, tr_c64, float, modulus(x.re, x.im))

/* cabs is many times slower, and is needed only where the squares leave the range of a double. */
TR_CLONED static void absolute_c128(void *out, const void *in, int64_t count, double parameter) {
    (void)parameter;
    const double *parts = in;
    double *magnitudes = out;
    int64_t needs_care = 0;
    TR_EACH(count) {
        const double re = parts[2 * i], im = parts[2 * i + 1], square = re * re + im * im;
        magnitudes[i] = sqrt(square);
        needs_care |=
            (square == INFINITY) | (square != square) | ((square < 0x1p-958) & ((re != 0) | (im != 0)));
    }
    for (int64_t i = 0; i < count && needs_care; i++)
        if (!(magnitudes[i] >= 0x1p-480 && magnitudes[i] < INFINITY))
            magnitudes[i] = cabs(((const double complex *)in)[i]);
}

static const tr_operation absolute = {
    .unary = {TR_FLOATS(absolute), TR_INTEGERS(absolute), TR_COMPLEXES(absolute)}};

TR_UNARY_FLOATS(sign, x != x ? x : (__typeof__(x))((x > 0) - (x < 0)))
TR_UNARY_INTEGERS(sign, (x > 0) - (x < 0))
TR_UNARY_COMPLEX(sign, x == 0 ? 0 : x / cabs(x))
static const tr_operation sign = {.unary = {TR_FLOATS(sign), TR_INTEGERS(sign), TR_COMPLEX(sign)}};

TR_UNARY_FLOATS(square, (x) * (x))
TR_UNARY_INTEGERS(square, (x) * (x))
TR_UNARY_COMPLEX(square, (x) * (x))
static const tr_operation square = {.unary = {TR_FLOATS(square), TR_INTEGERS(square), TR_COMPLEX(square)}};

TR_UNARY_FLOATS(reciprocal, 1 / x)
TR_UNARY_COMPLEX(reciprocal, 1 / x)
static const tr_operation reciprocal = {.unary = {TR_FLOATS(reciprocal), TR_COMPLEX(reciprocal)}, .cost = 4};

TR_UNARY_FLOATS(round_down, floor(x))
static const tr_operation round_down = {.unary = {TR_FLOATS(round_down)}};

TR_UNARY_FLOATS(round_up, ceil(x))
static const tr_operation round_up = {.unary = {TR_FLOATS(round_up)}};

TR_UNARY_FLOATS(round_to_even, rint(x))
TR_UNARY_INTEGERS(round_to_even, x)
static const tr_operation round_to_even = {.unary = {TR_FLOATS(round_to_even), TR_INTEGERS(round_to_even)}};

TR_FAST_UNARY_LOOP(real_c64, tr_c64, float, x.re)
TR_UNARY_LOOP(real_c128, double complex, double, creal(x))
static const tr_operation real_part = {.unary = {TR_COMPLEXES(real)}};

TR_FAST_UNARY_LOOP(imaginary_c64, tr_c64, float, x.im)
TR_UNARY_LOOP(imaginary_c128, double complex, double, cimag(x))
static const tr_operation imaginary_part = {.unary = {TR_COMPLEXES(imaginary)}};

static void angle_c128(void *out, const void *in, int64_t count, double parameter) {
    (void)parameter;
    double reals[256], imaginaries[TR_COUNT(reals)];
    for (int64_t done = 0; done < count; done += (int64_t)TR_COUNT(reals)) {
        const int64_t piece = tr_min(count - done, TR_COUNT(reals));
        real_c128(reals, (const double complex *)in + done, piece, 0);
        imaginary_c128(imaginaries, (const double complex *)in + done, piece, 0);
        tr_elementary()->atan2_f64(imaginaries, 1, reals, 1, (double *)out + done, piece);
    }
}

static const tr_operation angle = {.unary = {TR_COMPLEX(angle)}, .cost = 30};

TR_FAST_UNARY_LOOP(conjugate_c64, tr_c64, tr_c64, ((tr_c64){x.re, -x.im}))
TR_UNARY_COMPLEX(conjugate, conj(x))
static const tr_operation conjugate = {.unary = {TR_COMPLEXES(conjugate)}};

TR_FAST_BINARY_LOOP(from_parts_f32, float, tr_c64, ((tr_c64){x, y}))
TR_FAST_BINARY_LOOP(from_parts_f64, double, tr_c128, ((tr_c128){x, y}))
static const tr_operation from_parts = {.binary = {TR_FLOATS(from_parts)}};

#define SIGNED_NUMBERS TR_INEXACT_TYPES ", " TR_SIGNED_TYPES
#define COMPLEX_TO_REAL "T: {complex64, complex128} = complex64; Tout: {float, double} = float"

static const tr_op ops[] = {
    TR_UNARY_OP("Neg", SIGNED_NUMBERS, negate, .role = TR_ROLE_NEGATE),
    TR_UNARY_OP("Abs", TR_FLOAT_TYPES ", " TR_SIGNED_TYPES, absolute),
    TR_UNARY_OP("Sign", SIGNED_NUMBERS, sign),
    TR_UNARY_OP("Square", TR_ARITHMETIC_TYPES, square, .role = TR_ROLE_SQUARE),
    TR_UNARY_OP("Reciprocal", SIGNED_NUMBERS, reciprocal),
    TR_UNARY_OP("Inv", SIGNED_NUMBERS, reciprocal),
    TR_UNARY_OP("Floor", TR_FLOAT_TYPES, round_down),
    TR_UNARY_OP("Ceil", TR_FLOAT_TYPES, round_up),
    TR_UNARY_OP("Rint", TR_FLOAT_TYPES, round_to_even),
    TR_UNARY_OP("Round", SIGNED_NUMBERS, round_to_even),
    {"ComplexAbs", "x: T", "y: Tout", COMPLEX_TO_REAL, TR_UNARY(absolute)},
    {"Real", "input: T", "output: Tout", COMPLEX_TO_REAL, TR_UNARY(real_part)},
    {"Imag", "input: T", "output: Tout", COMPLEX_TO_REAL, TR_UNARY(imaginary_part)},
    {"Angle", "input: T", "output: Tout", COMPLEX_TO_REAL, TR_UNARY(angle)},
    {"Conj", "input: T", "output: T", "T: {complex64, complex128, variant} = complex64", TR_UNARY(conjugate)},
    {"Complex", "real: T; imag: T", "out: Tout",
     "T: {float, double} = float; Tout: {complex64, complex128} = complex64", TR_BINARY(from_parts)},
};
TR_REGISTER_OPS(ops);
