/* Stockham's fast Fourier transform, for lengths with only small factors, with a line in each lane. The file
 * that includes this defines the type `real`. */
#pragma once

#include "graph/math/fourier.h"
#include "graph/math/variants/lanes.h"

typedef real line_values __attribute__((vector_size(LANES * 4)));

typedef struct {
    real re, im;
} factor;

/* One complex number of each line. */
typedef struct {
    line_values re, im;
} point;

INLINE point point_plus(point a, point b) {
    return (point){a.re + b.re, a.im + b.im};
}

INLINE point point_minus(point a, point b) {
    return (point){a.re - b.re, a.im - b.im};
}

INLINE point point_times(point a, factor b) {
    return (point){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

INLINE point point_times_real(point a, real b) {
    return (point){a.re * b, a.im * b};
}

INLINE point point_times_minus_i(point a) {
    return (point){a.im, -a.re};
}

INLINE point point_conjugate(point a) {
    return (point){a.re, -a.im};
}

/* ---- Butterflies: transforms of a few points, in place ---- */

INLINE void transform_two(point *first, point *second) {
    const point difference = point_minus(*first, *second);
    *first = point_plus(*first, *second);
    *second = difference;
}

INLINE void transform_four(point *v) {
    point even = v[0], even_gap = v[2], odd = v[1], odd_gap = v[3];
    transform_two(&even, &even_gap);
    transform_two(&odd, &odd_gap);
    odd_gap = point_times_minus_i(odd_gap);
    v[0] = point_plus(even, odd);
    v[1] = point_plus(even_gap, odd_gap);
    v[2] = point_minus(even, odd);
    v[3] = point_minus(even_gap, odd_gap);
}

INLINE point plus_scaled(point total, point a, real scale) {
    return point_plus(total, point_times_real(a, scale));
}

/* Opposite points have conjugate weights, so their sum needs only the cosine, and their gap the sine. */
INLINE void transform_odd(int radix, const factor *weights, point *v) {
    const point first = v[0];
    point sums[TR_LARGEST_RADIX / 2 + 1], gaps[TR_LARGEST_RADIX / 2 + 1];
    PARTLY_UNROLLED for (int k = 1; k <= radix / 2; k++) {
        sums[k] = point_plus(v[k], v[radix - k]);
        gaps[k] = point_times_minus_i(point_minus(v[k], v[radix - k]));
        v[0] = point_plus(v[0], sums[k]);
    }
    PARTLY_UNROLLED for (int r = 1; r <= radix / 2; r++) {
        v[r] = first;
        v[radix - r] = (point){0};
        PARTLY_UNROLLED for (int k = 1; k <= radix / 2; k++) {
            v[r] = plus_scaled(v[r], sums[k], weights[r * k % radix].re);
            v[radix - r] = plus_scaled(v[radix - r], gaps[k], -weights[r * k % radix].im);
        }
        transform_two(&v[r], &v[radix - r]);
    }
}

/* ---- Passes ---- */

/* `x` holds `count` interleaved transforms that are still to do. Then `y` holds radix times as many. */
typedef struct {
    int64_t size, count;
    const factor *roots;
    point *x, *y;
} pass;

INLINE void run_pass(int radix, pass self) {
    const int64_t part = self.size / radix;
    factor weights[TR_LARGEST_RADIX];
    for (int k = 0; k < radix; k++) weights[k] = self.roots[k * part];
    for (int64_t j = 0; j < part; j += self.count) {
        for (int64_t q = 0; q < self.count; q++) {
            point v[TR_LARGEST_RADIX], *y = self.y + radix * j + q;
            v[0] = self.x[j + q];
            PARTLY_UNROLLED for (int k = 1; k < radix; k++) v[k] = self.x[j + q + k * part];
            if (radix == 2)
                transform_two(&v[0], &v[1]);
            else if (radix == 4)
                transform_four(v);
            else
                transform_odd(radix, weights, v);
            PARTLY_UNROLLED for (int r = 0; r < radix; r++) {
                y[r * self.count] = r && j ? point_times(v[r], self.roots[j * r]) : v[r];
            }
        }
    }
}

/* `roots` are the `size` roots of unity, clockwise. Returns whichever buffer the result ends up in. */
static point *stockham(int64_t size, const factor *roots, point *x, point *spare) {
    pass next = {size, 1, roots, x, spare};
    while (next.count < size) {
        const int radix = tr_radix_for(size / next.count);
        switch (radix) {
        case 2: run_pass(2, next); break;
        case 3: run_pass(3, next); break;
        case 4: run_pass(4, next); break;
        case 5: run_pass(5, next); break;
        case 7: run_pass(7, next); break;
        case 11: run_pass(11, next); break;
        default: run_pass(TR_LARGEST_RADIX, next); break;
        }
        next = (pass){size, next.count * radix, roots, next.y, next.x};
    }
    return next.x;
}
