/* Special functions of one argument. Most are a power series near zero and an asymptotic one far out. */
#include "graph/ops/math/special.h"

#include "graph/ops/math/define.h"

#include <float.h>

#define EULER 0.57721566490153286
#define ROOT_OF_PI (2 / M_2_SQRTPI)

enum {
    COST = 200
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

/* In the tails the steps are on the logarithm, which is nearly straight. */
double tr_inverse_erfc(double value) {
    if (value > 1.5) return -tr_inverse_erfc(2 - value);
    if (value >= 0.5) return central_inverse(1 - value);
    if (value == 0) return INFINITY;
    double x = first_guess(log(value * (2 - value)));
    for (int step = 0; step < 2 && value >= DBL_MIN; step++) {
        const double tail = erfc(x), slope = M_2_SQRTPI * exp(-x * x) / tail;
        const double newton = log(tail / value) / slope;
        x += newton / (1 + newton * (slope / 2 - x));
    }
    return x;
}

double tr_normal_quantile(double probability) {
    return -M_SQRT2 * tr_inverse_erfc(2 * probability);
}

static double inverse_erf(double value) {
    return fabs(value) <= 0.5 ? central_inverse(value) : copysign(tr_inverse_erfc(1 - fabs(value)), value);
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

/* I(x) exp(-|x|) */
static double scaled_i(int order, double x) {
    const double size = fabs(x);
    if (size < BESSEL_SERIES_END) return bessel_series(order, x, &(double){0}) * exp(-size);
    double sum = 0, term = 1;
    for (int k = 1; k < 2 * BESSEL_SERIES_END && !is_negligible(term, sum); k++) {
        sum += term;
        term *= ((2 * k - 1) * (2 * k - 1) - 4 * order) / (8 * k * size);
    }
    return (order && x < 0 ? -sum : sum) / sqrt(2 * M_PI * size);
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

static double exponential_integral(double x) {
    double sum = 0, term = 1;
    if (!(x >= 0)) return NAN;
    if (x < 40) {
        for (int k = 1; !is_negligible(term, sum); k++) {
            term *= x / k;
            sum += term / k;
        }
        return EULER + log(x) + sum;
    }
    for (int k = 1; k < 40; term *= k++ / x) sum += term;
    return isinf(x) ? x : exp(x / 2) / x * sum * exp(x / 2);
}

/* The cosine integral plus i times the sine integral. Past the series it is erfc's continued fraction. */
static double complex fresnel(double x) {
    const double size = fabs(x);
    if (!(size < 1e16)) return isnan(x) ? x + x * I : copysign(0.5, x) * (1 + I);
    const double complex turn = M_PI * x * x * I;
    if (size < 1.8) {
        double complex sum = 0, term = x;
        for (int k = 1; k < 45; k++) {
            sum += term / (2 * k - 1);
            term *= turn / (2 * k);
        }
        return sum;
    }
    double complex tail = 0;
    for (int k = 6 + (int)(130 / (x * x)); k > 0; k--) tail = (2 * k - 1) * 2 * k / (4 * k + 1 - turn - tail);
    const double angle = M_PI_2 * fmod(x * x, 4);
    return copysign(0.5, x) * (1 + I) - x * (cos(angle) + sin(angle) * I) / (1 - turn - tail);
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

#define SPECIAL(name, expression)                                                                            \
    TR_UNARY_LOOP(name##_f64, double, double, expression)                                                    \
    static const tr_operation name = {.unary = {[TR_F64] = name##_f64}, .cost = COST};

SPECIAL(erf_inverse, inverse_erf(x))
SPECIAL(normal_quantile, tr_normal_quantile(x))
SPECIAL(bessel_i0e, scaled_i(0, x))
SPECIAL(bessel_i1e, scaled_i(1, x))
SPECIAL(bessel_k0, scaled_k(0, x) * exp(-x))
SPECIAL(bessel_k1, scaled_k(1, x) * exp(-x))
SPECIAL(bessel_k0e, scaled_k(0, x))
SPECIAL(bessel_k1e, scaled_k(1, x))
SPECIAL(bessel_j0, j0(x))
SPECIAL(bessel_j1, j1(x))
SPECIAL(bessel_y0, y0(x))
SPECIAL(bessel_y1, y1(x))
SPECIAL(dawson_integral, dawson(x))
SPECIAL(integral_of_exp, exponential_integral(x))
SPECIAL(fresnel_cosine, creal(fresnel(x)))
SPECIAL(fresnel_sine, cimag(fresnel(x)))
SPECIAL(spence_integral, spence(x))

/* As in TensorFlow, these overflow where the exponential in their own type does. */
TR_UNARY_FLOATS(bessel_i0, scaled_i(0, x) * exp(fabs(x)))
TR_UNARY_FLOATS(bessel_i1, scaled_i(1, x) * exp(fabs(x)))
static const tr_operation bessel_i0 = {.unary = {TR_FLOATS(bessel_i0)}, .cost = COST};
static const tr_operation bessel_i1 = {.unary = {TR_FLOATS(bessel_i1)}, .cost = COST};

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
