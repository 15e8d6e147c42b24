/* The gamma function's family: its logarithm's derivatives, and the incomplete gamma and beta functions. */
#include "base/clones.h"
#include "graph/math/elementary.h"
#include "graph/ops/math/define.h"
#include "graph/ops/math/special.h"

#include <float.h>

enum {
    COST = 400,
    BLOCK = 256,
    ASYMPTOTIC = 10, /* from here on the series of the logarithm and its derivative are exact enough */
    MOST_TERMS = 10000,
    HUGE_SHAPE = 100000, /* from here on the gamma distribution is nearly a normal one */
};

static double log_gamma(double x) {
    return lgamma_r(x, &(int){0});
}

/* The Bernoulli numbers B(2), B(4) and so on. */
static const double bernoulli[] = {1.0 / 6,       -1.0 / 30, 1.0 / 42,      -1.0 / 30,    5.0 / 66,
                                   -691.0 / 2730, 7.0 / 6,   -3617.0 / 510, 43867.0 / 798};

/* ---- Positive arguments go by recurrence to where an asymptotic series holds, in loops that vectorise. ----
 */

static inline double raised(double x) {
    return x < ASYMPTOTIC ? x + ASYMPTOTIC : x;
}

/* The digamma function of a positive x, less the logarithm of raised(x). */
static inline double digamma_remainder(double x) {
    double product = x, slope = 1, tail = 0;
    _Pragma("GCC unroll 10") for (int k = 1; k < ASYMPTOTIC; k++) {
        slope = slope * (x + k) + product;
        product *= x + k;
    }
    const double inverse = 1 / raised(x), shift = slope / product;
    _Pragma("GCC unroll 7") for (int k = 7; k > 0; k--) tail =
        (tail + bernoulli[k - 1] / (2 * k)) * (inverse * inverse);
    return -0.5 * inverse - tail - (x < ASYMPTOTIC ? shift : 0);
}

double tr_digamma(double x) {
    if (x <= 0) return x == floor(x) ? NAN : tr_digamma(1 - x) - M_PI / tan(M_PI * (x - rint(x)));
    return log(raised(x)) + digamma_remainder(x);
}

TR_CLONED static void digamma_f64(void *out, const void *in, int64_t count, double parameter) {
    (void)parameter;
    double ys[BLOCK];
    for (int64_t done = 0; done < count; done += BLOCK) {
        const int64_t piece = tr_min(BLOCK, count - done);
        const double *xs = (const double *)in + done;
        TR_EACH(piece) ys[i] = raised(xs[i]);
        tr_elementary()->log_f64(ys, ys, piece);
        TR_EACH(piece) ys[i] += digamma_remainder(xs[i]);
        TR_EACH(piece)((double *)out)[done + i] = xs[i] > 0 ? ys[i] : tr_digamma(xs[i]);
    }
}

/* Stirling's series, in float64: near the zeros at 1 and 2 its terms cancel, which leaves enough for float32.
 */
TR_CLONED static void log_gamma_f32(void *out, const void *in, int64_t count, double parameter) {
    (void)parameter;
    double logs[BLOCK], ys[BLOCK];
    for (int64_t done = 0; done < count; done += BLOCK) {
        const int64_t piece = tr_min(BLOCK, count - done);
        const float *xs = (const float *)in + done;
        TR_EACH(piece) {
            const double x = xs[i];
            double product = x;
            _Pragma("GCC unroll 10") for (int k = 1; k < ASYMPTOTIC; k++) product *= x + k;
            logs[i] = raised(x);
            ys[i] = x < ASYMPTOTIC ? product : 1;
        }
        tr_elementary()->log_f64(logs, logs, piece);
        tr_elementary()->log_f64(ys, ys, piece);
        TR_EACH(piece) {
            const double z = raised(xs[i]), inverse = 1 / z;
            double tail = 0;
            _Pragma("GCC unroll 7") for (int k = 7; k > 0; k--) tail =
                tail * (inverse * inverse) + bernoulli[k - 1] / (2 * k * (2 * k - 1));
            ys[i] = (z - 0.5) * logs[i] - z + 0.5 * log(2 * M_PI) + tail * inverse - ys[i];
        }
        TR_EACH(piece) {
            const float x = xs[i];
            ((float *)out)[done + i] =
                (float)(x > 0 && x < INFINITY && x != 1 && x != 2 ? ys[i] : log_gamma(x));
        }
    }
}

/* Hurwitz's: the sum of (q + k)^-s over k >= 0, by the Euler-Maclaurin formula after so many terms. */
static double zeta(double s, double q, int terms) {
    if (!(s > 1)) return s == 1 ? INFINITY : NAN;
    if (q <= 0) {
        const double sign = fmod(s, 2) == 0 ? 1 : -1, part = q - floor(q);
        if (part == 0) return sign > 0 ? INFINITY : NAN;
        return s != floor(s) || !(part < 1)
                   ? NAN
                   : zeta(s, part, terms) + sign * (zeta(s, 1 - part, terms) - zeta(s, 1 - q, terms));
    }
    double sum = 0, power = pow(q, -s);
    for (int k = 0; k < terms; k++, power = pow(++q, -s)) sum += power;
    if (power == 0) return sum;
    sum += power * (q / (s - 1) + 0.5);
    double factor = power * s / (2 * q);
    for (int k = 1; k <= (int)TR_COUNT(bernoulli); k++) {
        sum += factor * bernoulli[k - 1];
        factor *= (s + 2 * k - 1) * (s + 2 * k) / ((2 * k + 1) * (2 * k + 2) * q * q);
    }
    return sum;
}

static double polygamma(double order, double x, int terms) {
    if (order < 0 || order != floor(order)) return NAN;
    if (order == 0) return tr_digamma(x);
    return (fmod(order, 2) == 0 ? -1 : 1) * tgamma(order + 1) * zeta(order + 1, x, terms);
}

/* ---- The incomplete gamma function ---- */

/* One tail of the distribution, over x times its density, and the derivative of that by the shape. */
typedef struct {
    bool is_upper;
    double value, slope;
} tail;

/* How far a sum is taken. These are inlined, so that a slope that is not wanted costs nothing. */
typedef struct {
    double epsilon;
    bool with_slope;
} effort;

TR_INLINED tail lower_tail(double a, double x, effort wanted) {
    tail sum = {.is_upper = false};
    double term = 0, log_slope = 0;
    for (int k = 0; k < MOST_TERMS; k++) {
        const double inverse = 1 / (a + k);
        term = k ? term * x * inverse : inverse;
        log_slope -= inverse;
        sum.value += term;
        sum.slope += term * log_slope;
        if (!(term > sum.value * (wanted.epsilon / 4))) break;
    }
    return sum;
}

/* Legendre's continued fraction, by Lentz's method. Its denominators stay positive for x >= a. */
TR_INLINED tail upper_tail(double a, double x, effort wanted) {
    double b = x + 1 - a, c = INFINITY, d = 1 / b, c_slope = 0, d_slope = d * d;
    double value = d, log_slope = d;
    for (int k = 1; k < MOST_TERMS; k++) {
        const double numerator = k * (a - k), next = 1 / (numerator * d + (b += 2));
        d_slope = (1 - k * d - numerator * d_slope) * next * next;
        d = next;
        c_slope = (k - numerator * c_slope / c) / c - 1;
        c = b + numerator / c;
        const double change = c_slope / c + d_slope / d;
        value *= c * d;
        log_slope += change;
        if (!(fabs(c * d - 1) > wanted.epsilon || (wanted.with_slope && fabs(change) > 16 * wanted.epsilon)))
            break;
    }
    return (tail){true, value, value * log_slope};
}

TR_INLINED tail smaller_tail(double a, double x, effort wanted) {
    return x > 1 && x > a ? upper_tail(a, x, wanted) : lower_tail(a, x, wanted);
}

/* x times the density. */
static double gamma_weight(double a, double x) {
    if (a < HUGE_SHAPE) return exp(a * log(x) - x - log_gamma(a));
    return exp(a * (log1p((x - a) / a) - (x - a) / a) - 1 / (12 * a)) * sqrt(a / (2 * M_PI));
}

/* The first two terms of Temme's expansion. */
static double nearly_normal_tail(double a, double x, bool upper) {
    const double excess = (x - a) / a, eta = copysign(sqrt(2 * (excess - log1p(excess))), excess);
    const double correction = fabs(excess) < 1e-3 ? eta / 12 - 1.0 / 3 : 1 / excess - 1 / eta;
    const double sign = upper ? 1 : -1;
    return erfc(sign * eta * sqrt(a / 2)) / 2 + sign * correction * gamma_weight(a, x) / a;
}

static double incomplete_gamma(double a, double x, bool upper, double epsilon) {
    if (!upper && x == 0) return 0;
    if (!(a > 0 && x >= 0)) return NAN;
    if (x == 0 || isinf(x)) return (x == 0) == upper;
    if (a >= HUGE_SHAPE) return nearly_normal_tail(a, x, upper);
    const tail found = smaller_tail(a, x, (effort){epsilon});
    const double mass = found.value * gamma_weight(a, x);
    return found.is_upper == upper ? mass : 1 - mass;
}

/* How a sample x moves with the shape, while its quantile stays. */
static double sample_slope(double a, double x) {
    if (x == 0) return 0;
    if (!(a > 0 && x > 0)) return NAN;
    if (a >= HUGE_SHAPE) return (x == a ? 1 : x * log1p((x - a) / a) / (x - a)) + 1 / (6 * a);
    const tail found = smaller_tail(a, x, (effort){DBL_EPSILON, true});
    return (found.is_upper ? x : -x) * (found.slope + found.value * (log(x) - tr_digamma(a)));
}

/* ---- The incomplete beta function ---- */

/* By its continued fraction, on the side of the mean where that converges quickly. */
static double incomplete_beta(double a, double b, double x) {
    if (!(a > 0 && b > 0 && x >= 0 && x <= 1)) return NAN;
    if (x == 0 || x == 1) return x;
    const double weight = exp(a * log(x) + b * log1p(-x) + log_gamma(a + b) - log_gamma(a) - log_gamma(b));
    const bool is_mirrored = x > (a + 1) / (a + b + 2);
    const double p = is_mirrored ? b : a, q = is_mirrored ? a : b, z = is_mirrored ? 1 - x : x;
    double c = INFINITY, d = 1, value = 1;
    for (int k = 1; k < MOST_TERMS; k++) {
        const int m = k / 2;
        const double numerator = (k % 2 ? -(p + m) * (p + q + m) : m * (q - m)) * z / ((p + k - 1) * (p + k));
        d = 1 / (1 + numerator * d);
        c = 1 + numerator / c;
        value *= c * d;
        if (k % 2 && !(fabs(c * d - 1) > DBL_EPSILON)) break;
    }
    return is_mirrored ? 1 - weight * value / p : weight * value / p;
}

static void beta_strip(const void *context, void *out, const tr_strip *operands, int64_t count) {
    (void)context;
    const double *a = operands[0].data, *b = operands[1].data, *x = operands[2].data;
    for (int64_t i = 0; i < count; i++)
        ((double *)out)[i] =
            incomplete_beta(a[i * operands[0].step], b[i * operands[1].step], x[i * operands[2].step]);
}

static tr_status *beta_doubles(tr_call *call) {
    tr_broadcast_run(
        call->team,
        &(tr_broadcast){
            call->out[0], 3, {call->in[0], call->in[1], call->in[2]}, .function = beta_strip, .cost = COST});
    return NULL;
}

static tr_status *beta_run(tr_call *call) {
    return tr_run_widened(call, call->in[0]->dtype, TR_DOUBLE, beta_doubles);
}

#define OF_TWO(name, expression)                                                                             \
    TR_BINARY_LOOP(name##_f64, double, double, expression)                                                   \
    static const tr_operation name = {.binary = {[TR_F64] = name##_f64}, .cost = COST};

TR_UNARY_LOOP(log_gamma_f64, double, double, log_gamma(x))
static const tr_operation logarithm = {.unary = {TR_FLOATS(log_gamma)}, .cost = COST / 8};
static const tr_operation digamma = {.unary = {[TR_F64] = digamma_f64}, .cost = COST / 8};
/* The parameter is the bits of the type before it was widened. */
OF_TWO(hurwitz, zeta(x, y, parameter < 64 ? 4 : 12))
OF_TWO(derivative, polygamma(x, y, parameter < 64 ? 4 : 12))
OF_TWO(lower, incomplete_gamma(x, y, false, parameter < 64 ? 1e-10 : DBL_EPSILON))
OF_TWO(upper, incomplete_gamma(x, y, true, parameter < 64 ? 1e-10 : DBL_EPSILON))
OF_TWO(lower_slope, y == 0 ? 0 : -sample_slope(x, y) * gamma_weight(x, y) / y)
OF_TWO(sample_gradient, sample_slope(x, y))

#define WIDE "T: {float, double}"

static const tr_op ops[] = {
    TR_UNARY_OP("Lgamma", TR_FLOAT_TYPES, logarithm),
    TR_UNARY_OP("Digamma", TR_FLOAT_TYPES, digamma),
    {"Zeta", "x: T; q: T", "z: T", WIDE, TR_BINARY(hurwitz)},
    {"Polygamma", "a: T; x: T", "z: T", WIDE, TR_BINARY(derivative)},
    {"Igamma", "a: T; x: T", "z: T", "T: {" TR_FLOAT_TYPES "}", TR_BINARY(lower)},
    {"Igammac", "a: T; x: T", "z: T", "T: {" TR_FLOAT_TYPES "}", TR_BINARY(upper)},
    {"IgammaGradA", "a: T; x: T", "z: T", WIDE, TR_BINARY(lower_slope)},
    {"RandomGammaGrad", "alpha: T; sample: T", "output: T", WIDE, TR_BINARY(sample_gradient)},
    {"Betainc", "a: T; b: T; x: T", "z: T", WIDE, TR_OP_TAKES_ANY_RANK, .shape = tr_shape_of_broadcast,
     .run = beta_run},
};
TR_REGISTER_OPS(ops);
