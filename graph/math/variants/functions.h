/* Elementary functions of a vector, good to a few units in the last place. The polynomials are minimax fits
 * of relative error. Each fused operation is spelt out: a compiler that is left to choose may fuse a loop's
 * body and its tail differently, and a result would then depend on where threads cut the array. */
#pragma once

#include "graph/math/variants/lanes.h"

#include <float.h>

#define POLYNOMIAL(x, ...)                                                                                   \
    horner(x, (const float[]){__VA_ARGS__}, sizeof((float[]){__VA_ARGS__}) / sizeof(float))

/* ln 2 in two parts, the first so short that multiplying it by an exponent is exact. */
#define LN2_HIGH 0.693145751953125f
#define LN2_LOW 1.42860682e-6f

INLINE floats horner(floats x, const float *highest_first, int count) {
    floats sum = splat(highest_first[0]);
    UNROLLED for (int i = 1; i < count; i++) sum = multiply_add(sum, x, splat(highest_first[i]));
    return sum;
}

INLINE floats plus(floats a, floats b) {
    return a + b;
}

INLINE ints is_nan(floats x) {
    return x != x; // NOLINT(misc-redundant-expression)
}

/* These two give NaN if either is. */
INLINE floats larger(floats a, floats b) {
    return choose(is_nan(b), b, at_least(b, a));
}

INLINE floats smaller(floats a, floats b) {
    return choose(is_nan(b), b, at_most(b, a));
}

INLINE floats clamp(floats x, float low, float high) {
    return at_most(splat(high), at_least(splat(low), x));
}

INLINE floats magnitude(floats x) {
    return (floats)((ints)x & INT32_MAX);
}

INLINE floats with_sign_of(floats positive, floats x) {
    return (floats)((ints)positive | ((ints)x & INT32_MIN));
}

/* Returns f, where e^(x + small) = 2^exponent * (1 + f). */
INLINE floats exp_parts(floats x, floats small, ints *exponent) {
    const floats rounder = splat(0x1.8p23f); /* adding it leaves the nearest integer in the low bits */
    const floats shifted = multiply_add(x, splat((float)M_LOG2E), rounder), whole = shifted - rounder;
    *exponent = (ints)((bits)shifted - (bits)rounder);
    const floats r = multiply_add(whole, splat(-LN2_HIGH), x) + multiply_add(whole, splat(-LN2_LOW), small);
    const floats tail = POLYNOMIAL(r, 0.00139464543f, 0.00836658943f, 0.0416662805f, 0.166665435f, 0.5f);
    return multiply_add(r * r, tail, r);
}

/* For x up to 89. */
INLINE floats bounded_exponential(floats x) {
    ints exponent;
    const floats fraction = exp_parts(at_least(splat(-105), x), splat(-0.0f), &exponent);
    return scaled(fraction + 1, exponent);
}

INLINE floats exponential(floats x) {
    return bounded_exponential(at_most(splat(89), x));
}

INLINE floats logarithm(floats x) {
    const ints subnormal = x < FLT_MIN;
    const bits normal = (bits)choose(subnormal, x * 0x1p23f, x);
    /* x = 2^exponent * (1 + f), with 1 + f between the square roots of a half and of two. */
    const ints exponent = (ints)(normal - (bits)splat((float)M_SQRT1_2)) >> 23;
    const floats f = (floats)(normal - ((bits)exponent << 23)) - 1;
    const floats whole = __builtin_convertvector(exponent - (subnormal & 23), floats);
    /* log(1 + f) = 2 atanh(s), whose first term 2s is f - s f. */
    const floats s = f / (f + 2), square = s * s;
    const floats tail = square * POLYNOMIAL(square, 2.0f / 9, 2.0f / 7, 2.0f / 5, 2.0f / 3);
    const floats small = multiply_add(s, tail - f, whole * LN2_LOW);
    const floats result = multiply_add(whole, splat(LN2_HIGH), f + small);
    const floats special = choose(x == 0, splat(-INFINITY), choose(x < 0, splat(NAN), x));
    return choose((x > 0) & (x < INFINITY), result, special);
}

/* This ratio and that of the error function have passed 1 where their arguments are clamped. */
INLINE floats hyperbolic_tangent(floats x) {
    const floats a = clamp(x, -9.8f, 9.8f), square = a * a;
    const floats above =
        POLYNOMIAL(square, 1.34198261e-08f, 2.06612658e-05f, 0.00349899614f, 0.133839801f, 1);
    const floats below = POLYNOMIAL(square, 7.80473101e-07f, 0.000329103874f, 0.0258902069f, 0.46717301f, 1);
    return clamp(a * above / below, -1, 1);
}

/* 1 / (1 + e^-x), with both sides scaled down so that the power cannot overflow. */
INLINE floats sigmoid(floats x) {
    ints exponent;
    const floats one = splat(0x1p-32f), fraction = exp_parts(-clamp(x, -105, 20), splat(-0.0f), &exponent);
    const floats scale = power_of_two(exponent - 32);
    return one / multiply_add(scale, fraction, scale + one);
}

INLINE floats erfc_of_magnitude(floats x) {
    const floats a = at_most(splat(10.2f), magnitude(x)), t = 2 / (a + 2);
    const floats ratio =
        t * POLYNOMIAL(t - 0.5f, 0.0119822491f, -0.0677318424f, 0.0464867689f, 0.0973734781f, -0.102963395f,
                       -0.172022521f, 0.145743608f, 0.558943033f, 0.687160909f, 0.510791361f);
    /* Times e^(-a a). The square of a's upper half is exact. */
    const floats upper = (floats)((ints)a & -4096);
    ints exponent;
    const floats fraction = exp_parts(-upper * upper, (upper - a) * (upper + a), &exponent);
    return scaled(multiply_add(ratio, fraction, ratio), exponent);
}

INLINE floats complementary_error(floats x) {
    const floats tail = erfc_of_magnitude(x);
    return choose(x < 0, 2 - tail, choose(x == 0, splat(1), tail));
}

INLINE floats error_function(floats x) {
    const floats a = clamp(x, -4.2f, 4.2f), square = a * a;
    const floats above =
        POLYNOMIAL(square, 0.000229399564f, 0.00354612689f, 0.0513899662f, 0.188920274f, 1.12837923f);
    const floats below = POLYNOMIAL(square, -1.12518393e-07f, 2.31328104e-05f, 0.0010450118f, 0.0143566616f,
                                    0.112466663f, 0.500758946f, 1);
    return clamp(a * above / below, -1, 1);
}

/* Halving the exponent gives a guess, which Newton's step and then Halley's refine. The CPU's own estimate
 * would differ from one maker to the next. */
INLINE floats reciprocal_root(floats x) {
    const floats guess = (floats)(0x5F375A86 - ((bits)x >> 1));
    const floats near = guess * multiply_add(x * guess, -0.5f * guess, splat(1.5f));
    const floats miss = multiply_add(x * near, -near, splat(1));
    const floats root = multiply_add(near * miss, multiply_add(miss, splat(0.375f), splat(0.5f)), near);
    const ints is_special = (bits)x - (bits)splat(FLT_MIN) >= (bits)splat(INFINITY) - (bits)splat(FLT_MIN);
    return __builtin_expect(any_lane(is_special), 0) ? choose(is_special, 1 / square_root(x), root) : root;
}

/* Past this, an angle's remainder needs more digits of pi than float64 has. */
#define LARGEST_REDUCED_ANGLE 0x1p20f

/* x less so many quarter turns, to all its digits though it may be tiny. */
INLINE floats angle_left(floats x, floats turns) {
#ifdef FUSES_PRODUCTS
    /* Pi / 2 in three parts. Each is positive, so that no turns leave the sign of a zero. */
    const floats rough = multiply_add(turns, splat(-0x1.921fb4p0f), x);
    return multiply_add(turns, splat(-0x1.84698ap-48f), multiply_add(turns, splat(-0x1.4442dp-24f), rough));
#else
    typedef double wide __attribute__((vector_size(LANES * 8)));
    const wide many = __builtin_convertvector(turns, wide);
    /* Pi / 2 in two parts, the first so short that its multiples are exact. */
    return __builtin_convertvector(
        __builtin_convertvector(x, wide) - many * 0x1.921fb544p0 - many * 0x1.0b4611a626331p-34, floats);
#endif
}

/* The sine of x and so many quarter turns. */
INLINE floats turned_sine(floats x, int quarter_turns) {
    const floats rounder = splat(0x1.8p23f), shifted = multiply_add(x, splat((float)M_2_PI), rounder);
    const floats r = angle_left(x, shifted - rounder), square = r * r;
    const floats odd = r * POLYNOMIAL(square, 1.0f / 362880, -1.0f / 5040, 1.0f / 120, -1.0f / 6, 1);
    const floats even = POLYNOMIAL(square, -1.0f / 3628800, 1.0f / 40320, -1.0f / 720, 1.0f / 24, -0.5f, 1);
    const bits quadrant = (bits)shifted + (uint32_t)quarter_turns;
    return (floats)((bits)choose((quadrant & 1) == 0, odd, even) ^ (quadrant >> 1 << 31));
}

/* Leaves the largest angles to the C library. */
INLINE floats mend_large_angles(floats x, floats result, float (*function)(float)) {
    const floats size = magnitude(x);
    if (!any_lane(size > LARGEST_REDUCED_ANGLE)) return result;
    for (int i = 0; i < LANES; i++)
        if (size[i] > LARGEST_REDUCED_ANGLE) result[i] = function(x[i]);
    return result;
}

INLINE floats sine(floats x) {
    return mend_large_angles(x, turned_sine(x, 0), sinf);
}

INLINE floats cosine(floats x) {
    return mend_large_angles(x, turned_sine(x, 1), cosf);
}
