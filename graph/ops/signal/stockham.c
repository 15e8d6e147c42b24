#include "graph/ops/signal/stockham.h"

/* So that a constant radix shapes the code. */
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 5")

enum {
    LARGEST_RADIX = 13
};

/* 0 if there is none. */
static int radix_for(int64_t size) {
    if (size % 4 == 0) return 4;
    for (int factor = 2; factor <= LARGEST_RADIX; factor++)
        if (size % factor == 0) return factor;
    return 0;
}

bool tr_has_only_small_factors(int64_t size) {
    while (radix_for(size)) size /= radix_for(size);
    return size == 1;
}

/* ---- Butterflies: transforms of a few points, in place ---- */

INLINE void transform_two(tr_point *first, tr_point *second) {
    const tr_point difference = tr_point_minus(*first, *second);
    *first = tr_point_plus(*first, *second);
    *second = difference;
}

INLINE void transform_four(tr_point *v) {
    tr_point even = v[0], even_gap = v[2], odd = v[1], odd_gap = v[3];
    transform_two(&even, &even_gap);
    transform_two(&odd, &odd_gap);
    odd_gap = tr_point_times_minus_i(odd_gap);
    v[0] = tr_point_plus(even, odd);
    v[1] = tr_point_plus(even_gap, odd_gap);
    v[2] = tr_point_minus(even, odd);
    v[3] = tr_point_minus(even_gap, odd_gap);
}

INLINE tr_point plus_scaled(tr_point total, tr_point a, double factor) {
    return tr_point_plus(total, tr_point_times_real(a, factor));
}

/* Opposite points have conjugate weights, so their sum needs only the cosine, and their gap the sine. */
INLINE void transform_odd(int radix, const double complex *weights, tr_point *v) {
    const tr_point first = v[0];
    tr_point sums[LARGEST_RADIX / 2 + 1], gaps[LARGEST_RADIX / 2 + 1];
    UNROLLED for (int k = 1; k <= radix / 2; k++) {
        sums[k] = tr_point_plus(v[k], v[radix - k]);
        gaps[k] = tr_point_times_minus_i(tr_point_minus(v[k], v[radix - k]));
        v[0] = tr_point_plus(v[0], sums[k]);
    }
    UNROLLED for (int r = 1; r <= radix / 2; r++) {
        v[r] = first;
        v[radix - r] = (tr_point){0};
        UNROLLED for (int k = 1; k <= radix / 2; k++) {
            v[r] = plus_scaled(v[r], sums[k], creal(weights[r * k % radix]));
            v[radix - r] = plus_scaled(v[radix - r], gaps[k], -cimag(weights[r * k % radix]));
        }
        transform_two(&v[r], &v[radix - r]);
    }
}

/* ---- Passes ---- */

/* `x` holds `count` interleaved transforms that are still to do. Then `y` holds radix times as many. */
typedef struct {
    int64_t size, count;
    const double complex *roots;
    tr_point *x, *y;
} pass;

INLINE void run_pass(int radix, pass self) {
    const int64_t part = self.size / radix;
    double complex weights[LARGEST_RADIX];
    for (int k = 0; k < radix; k++) weights[k] = self.roots[k * part];
    for (int64_t j = 0; j < part; j += self.count) {
        for (int64_t q = 0; q < self.count; q++) {
            tr_point v[LARGEST_RADIX] = {0}, *y = self.y + radix * j + q;
            UNROLLED for (int k = 0; k < radix; k++) v[k] = self.x[j + q + k * part];
            if (radix == 2)
                transform_two(&v[0], &v[1]);
            else if (radix == 4)
                transform_four(v);
            else
                transform_odd(radix, weights, v);
            UNROLLED for (int r = 0; r < radix; r++) {
                y[r * self.count] = r && j ? tr_point_times(v[r], self.roots[j * r]) : v[r];
            }
        }
    }
}

tr_point *tr_stockham(int64_t size, const double complex *roots, tr_point *x, tr_point *spare) {
    pass next = {size, 1, roots, x, spare};
    while (next.count < size) {
        const int radix = radix_for(size / next.count);
        switch (radix) {
        case 2: run_pass(2, next); break;
        case 3: run_pass(3, next); break;
        case 4: run_pass(4, next); break;
        case 5: run_pass(5, next); break;
        default: run_pass(radix, next); break;
        }
        next = (pass){size, next.count * radix, roots, next.y, next.x};
    }
    return next.x;
}
