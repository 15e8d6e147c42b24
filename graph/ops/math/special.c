/* Special functions of one argument. Most are a power series near zero and an asymptotic one far out, from
 * which a table of polynomials is made. */
#include "graph/ops/math/special.h"

#include "graph/ops/math/define.h"
#include "graph/ops/math/piecewise.h"

#include <float.h>

#define EULER 0.57721566490153286
#define ROOT_OF_PI (2 / M_2_SQRTPI)

enum {
    COST = 30
};

static bool is_negligible(double term, double sum) {
    return !(fabs(term) > fabs(sum) * (DBL_EPSILON / 4));
}

/* ---- Inverses of the error function ---- */

/* Within 0.2% of the x with 1 - erf(x)^2 = exp(logarithm), by Winitzki's formula. */
static double first_guess(double logarithm) {
    const double a = 0.147, middle = 2 / (M_PI * a) + logarithm / 2, rest = -logarithm / a;
    const double root = sqrt(middle * middle + rest);
    return sqrt(middle > 0 ? rest / (root + middle) : root - middle);
}

/* For |value| <= 0.5. Each of Halley's steps triples the digits. */
static double central_inverse(double value) {
    double x =
        fabs(value) < 1e-3 ? value * ROOT_OF_PI / 2 : copysign(first_guess(log1p(-value * value)), value);
    for (int step = 0; step < 2; step++) {
        const double newton = (erf(x) - value) / (M_2_SQRTPI * exp(-x * x));
        x -= newton / (1 + x * newton);
    }
    return x;
}

/* The inverse of erfc, for value <= 0.5. The steps are on the logarithm, which is nearly straight. */
static double tail_inverse(double value) {
    if (value == 0) return INFINITY;
    double x = first_guess(log(value * (2 - value)));
    for (int step = 0; step < 2 && value >= DBL_MIN; step++) {
        const double tail = erfc(x), slope = M_2_SQRTPI * exp(-x * x) / tail;
        const double newton = log(tail / value) / slope;
        x += newton / (1 + newton * (slope / 2 - x));
    }
    return x;
}

TR_PIECEWISE(central, -1, central_inverse(x))
TR_PIECEWISE(tail, -1, tail_inverse(x))

static void inverses_prepare(void) {
    central_prepare();
    tail_prepare();
}

/* Each is one minus the other. The smaller has all its digits. */
static inline double inverse_of(double erf_value, double erfc_value) {
    const double size = fabs(erf_value);
    return copysign(size <= 0.5 ? central(size) : tail(erf_value > 0 ? erfc_value : 2 - erfc_value),
                    erf_value);
}

double tr_inverse_erfc(double value) {
    inverses_prepare();
    return inverse_of(1 - value, value);
}

/* ---- Modified Bessel functions of order 0 or 1 ---- */

enum {
    BESSEL_SERIES_END = 20
};

/* I(x), and in *weighted the series' terms times the harmonic numbers that K needs. */
static double bessel_series(int order, double x, double *weighted) {
    double term = order ? x / 2 : 1, sum = 0, harmonic = 0;
    *weighted = 0;
    for (int k = 1; sum == 0 ? k == 1 : !is_negligible(term, sum); k++) {
        sum += term;
        *weighted += term * (harmonic + order * 0.5 / k);
        harmonic += 1.0 / k;
        term *= x * x / (4 * k * (k + order));
    }
    return sum;
}

/* I(x) exp(-x), for x >= 0. */
static double scaled_i(int order, double x) {
    if (x < BESSEL_SERIES_END) return bessel_series(order, x, &(double){0}) * exp(-x);
    double sum = 0, term = 1;
    for (int k = 1; k < 2 * BESSEL_SERIES_END && !is_negligible(term, sum); k++) {
        sum += term;
        term *= ((2 * k - 1) * (2 * k - 1) - 4 * order) / (8 * k * x);
    }
    return sum / sqrt(2 * M_PI * x);
}

/* K(x) exp(x). Past the series it is an integral against exp(-s^2), for which the trapezoid rule is exact. */
static double scaled_k(int order, double x) {
    if (x <= 0) return INFINITY;
    if (x <= 2) {
        double weighted = 0;
        const double i = bessel_series(order, x, &weighted), rest = weighted - (log(x / 2) + EULER) * i;
        return (order ? 1 / x - rest : rest) * exp(x);
    }
    const double step = 0.3, ratio = exp(-step * step);
    double sum = 1 / sqrt(2 * x), weight = 1, factor = ratio;
    for (int k = 1; k <= 21; k++, factor *= ratio * ratio) {
        const double square = k * k * step * step;
        weight *= factor;
        sum += 2 * weight * (1 + order * square / x) / sqrt(2 * x + square);
    }
    return sum * step;
}

/* ---- Integrals ---- */

static double dawson(double x) {
    double sum = 0, term = x;
    if (fabs(x) < 6.5) {
        for (int k = 1; !is_negligible(term, sum); k++) {
            sum += term / (2 * k - 1);
            term *= x * x / k;
        }
        return sum * exp(-x * x);
    }
    term = 0.5 / x;
    for (int k = 1; k < 40 && !is_negligible(term, sum); k++) {
        sum += term;
        term *= (k - 0.5) / (x * x);
    }
    return isnan(x) ? x : sum;
}

/* Times exp(-x). */
static double scaled_integral(double x) {
    double sum = 0, term = 1;
    if (!(x >= 0)) return NAN;
    if (x < 40) {
        for (int k = 1; !is_negligible(term, sum); k++) {
            term *= x / k;
            sum += term / k;
        }
        return (EULER + log(x) + sum) * exp(-x);
    }
    for (int k = 1; k < 40; term *= k++ / x) sum += term;
    return isinf(x) ? 1 : sum / x;
}

/* The cosine integral plus i times the sine integral, for small x. */
static double complex fresnel_series(double x) {
    double complex sum = 0, term = x;
    for (int k = 1; k < 25; k++) {
        sum += term / (2 * k - 1);
        term *= M_PI * x * x / (2 * k) * I;
    }
    return sum;
}

/* From 1 on they spiral towards their limit. This is the radius, from the continued fraction of erfc. */
static double complex fresnel_radius(double x) {
    const double complex turn = M_PI * x * x * I;
    double complex rest = 0;
    for (int k = 6 + (int)(130 / fmax(x * x, 1)); k > 0; k--)
        rest = (2 * k - 1) * 2 * k / (4 * k + 1 - turn - rest);
    return x / (1 - turn - rest);
}

TR_PIECEWISE(near_cosine, 0, creal(fresnel_series(x)))
TR_PIECEWISE(near_sine, 0, cimag(fresnel_series(x)))
TR_PIECEWISE(radius_real, TR_PIECE_OCTAVES, creal(fresnel_radius(x)))
TR_PIECEWISE(radius_imaginary, TR_PIECE_OCTAVES, cimag(fresnel_radius(x)))

static void fresnel_prepare(void) {
    near_cosine_prepare();
    near_sine_prepare();
    radius_real_prepare();
    radius_imaginary_prepare();
}

/* For x >= 0. */
static double fresnel(double x, bool is_sine) {
    if (x < 1) return is_sine ? near_sine(x) : near_cosine(x);
    if (!(x < 1e16)) return isnan(x) ? x : 0.5;
    const double turns = x * x / 4, angle = 2 * M_PI * (turns - rint(turns)), c = cos(angle), s = sin(angle);
    return 0.5 - (is_sine ? s * radius_real(x) + c * radius_imaginary(x)
                          : c * radius_real(x) - s * radius_imaginary(x));
}

/* For |z| <= 0.5. */
static double dilogarithm(double z) {
    double sum = 0, power = z;
    for (int k = 1; !is_negligible(power, sum); k++, power *= z) sum += power / (k * k);
    return sum;
}

/* The dilogarithm of 1 - x. */
static double spence(double x) {
    if (!(x >= 0)) return NAN;
    if (x > 1.5) return -log(x) * log(x) / 2 - spence(1 / x);
    if (x >= 0.5) return dilogarithm(1 - x);
    return M_PI * M_PI / 6 - (x == 0 ? 0 : log(x) * log1p(-x)) - dilogarithm(x);
}

TR_PIECEWISE(i0e, 8, scaled_i(0, x))
TR_PIECEWISE(i1e, 8, scaled_i(1, x))
TR_PIECEWISE(k0e, 8, scaled_k(0, x))
TR_PIECEWISE(k1e, 8, scaled_k(1, x))
TR_PIECEWISE(quick_dawson, 8, dawson(x))
TR_PIECEWISE(quick_integral, 8, scaled_integral(x))
TR_PIECEWISE(quick_spence, 8, spence(x))

static void nothing_prepare(void) {
}

/* `tables` are those that the expression needs. In float32 an exponential overflows as TensorFlow's does. */
#define TABLE_LOOP(name, type, tables, expression)                                                           \
    TR_UNARY_LOOP(name##_loop, type, type, expression)                                                       \
    static void name(void *out, const void *in, int64_t count, double parameter) {                           \
        tables##_prepare();                                                                                  \
        name##_loop(out, in, count, parameter);                                                              \
    }
#define SPECIAL(name, tables, expression)                                                                    \
    TABLE_LOOP(name##_f32, float, tables, expression)                                                        \
    TABLE_LOOP(name##_f64, double, tables, expression)                                                       \
    static const tr_operation name = {.unary = {TR_FLOATS(name)}, .cost = COST};
#define ODD(value) ((value)*copysign(1.0, x))

/* erfinv(x) / x in float32, as polynomials of w = -log(1 - x^2) and, in the tails, of its root. */
static inline float inverse_ratio(float w) {
    static const float middle[] = {-8.94092435e-09F, 2.32660014e-08F, 4.6826138e-07F,  -3.46310616e-06F,
                                   -4.97304952e-06F, 0.00021834593F,  -0.00125272525F, -0.00417738852F,
                                   0.246640278F,     1.50140936F};
    static const float tails[] = {-0.000175506423F, 8.97398251e-05F, 0.0013149624F,
                                  -0.00366295321F,  0.00575493389F,  -0.00762495636F,
                                  0.00943662183F,   1.00167421F,     2.83297697F};
    const float near_sum = TR_POLYNOMIAL(middle, w - 2.5F), far_sum = TR_POLYNOMIAL(tails, sqrt(w) - 3);
    return w < 5 ? near_sum : w == INFINITY ? w : far_sum;
}

TABLE_LOOP(erf_inverse_f64, double, inverses, ODD(inverse_of(fabs(x), 1 - fabs(x))))
TR_VECTOR_UNARY_LOOP(erf_inverse, tr_log_f32, (1 - x) * (1 + x), x *inverse_ratio(-t))
static const tr_operation erf_inverse = {.unary = {TR_FLOATS(erf_inverse)}, .cost = COST};

#define QUANTILE(x) (-M_SQRT2 * inverse_of(1 - 2.0 * (x), 2.0 * (x)))

/* The polynomials reach only as far as a float32 near 1 can. */
TR_VECTOR_UNARY_LOOP(quick_quantile, tr_log_f32, 4 * x * (1 - x),
                     t > -15 ? (float)M_SQRT2 * (2 * x - 1) * inverse_ratio(-t) : NAN)
TABLE_LOOP(careful_quantile_f32, float, inverses, QUANTILE(x))
TABLE_LOOP(normal_quantile_f64, double, inverses, QUANTILE(x))

static void normal_quantile_f32(void *out, const void *in, int64_t count, double parameter) {
    (void)parameter;
    tr_map_with_care(quick_quantile_f32, careful_quantile_f32, sizeof(float), out, in, count);
}

static const tr_operation normal_quantile = {.unary = {TR_FLOATS(normal_quantile)}, .cost = COST};

SPECIAL(bessel_i0, i0e, i0e(fabs(x)) * exp(fabs(x)))
SPECIAL(bessel_i1, i1e, ODD(i1e(fabs(x)) * exp(fabs(x))))
SPECIAL(bessel_i0e, i0e, i0e(fabs(x)))
SPECIAL(bessel_i1e, i1e, ODD(i1e(fabs(x))))
SPECIAL(bessel_k0, k0e, k0e(x) * exp(-x))
SPECIAL(bessel_k1, k1e, k1e(x) * exp(-x))
SPECIAL(bessel_k0e, k0e, k0e(x))
SPECIAL(bessel_k1e, k1e, k1e(x))
SPECIAL(bessel_j0, nothing, j0((double)x))
SPECIAL(bessel_j1, nothing, j1((double)x))
SPECIAL(bessel_y0, nothing, y0((double)x))
SPECIAL(bessel_y1, nothing, y1((double)x))
SPECIAL(dawson_integral, quick_dawson, ODD(quick_dawson(fabs(x))))
SPECIAL(integral_of_exp, quick_integral, quick_integral(x) * exp(x))
SPECIAL(fresnel_cosine, fresnel, ODD(fresnel(fabs(x), false)))
SPECIAL(fresnel_sine, fresnel, ODD(fresnel(fabs(x), true)))
/* Around its root the series is short, and keeps more digits. */
SPECIAL(spence_integral, quick_spence, fabs(x - 1) < 0.01 ? spence(x) : quick_spence(x))

#define ROW(name, operation) TR_UNARY_OP(name, TR_FLOAT_TYPES, operation)

static const tr_op ops[] = {
    ROW("Erfinv", erf_inverse),     ROW("Ndtri", normal_quantile),     ROW("BesselI0", bessel_i0),
    ROW("BesselI1", bessel_i1),     ROW("BesselI0e", bessel_i0e),      ROW("BesselI1e", bessel_i1e),
    ROW("BesselK0", bessel_k0),     ROW("BesselK1", bessel_k1),        ROW("BesselK0e", bessel_k0e),
    ROW("BesselK1e", bessel_k1e),   ROW("BesselJ0", bessel_j0),        ROW("BesselJ1", bessel_j1),
    ROW("BesselY0", bessel_y0),     ROW("BesselY1", bessel_y1),        ROW("Dawsn", dawson_integral),
    ROW("Expint", integral_of_exp), ROW("FresnelCos", fresnel_cosine), ROW("FresnelSin", fresnel_sine),
    ROW("Spence", spence_integral),
};
TR_REGISTER_OPS(ops);
