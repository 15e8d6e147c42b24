/* Stockham's fast Fourier transform, for lengths with only small factors, on two lines side by side. */
#pragma once

#include <complex.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    TR_FOURIER_LINES = 2
};

typedef double tr_line_values __attribute__((vector_size(TR_FOURIER_LINES * sizeof(double))));

/* One complex number of each line. */
typedef struct {
    tr_line_values re, im;
} tr_point;

static inline tr_point tr_point_plus(tr_point a, tr_point b) {
    return (tr_point){a.re + b.re, a.im + b.im};
}

static inline tr_point tr_point_minus(tr_point a, tr_point b) {
    return (tr_point){a.re - b.re, a.im - b.im};
}

static inline tr_point tr_point_times(tr_point a, double complex b) {
    return (tr_point){a.re * creal(b) - a.im * cimag(b), a.re * cimag(b) + a.im * creal(b)};
}

static inline tr_point tr_point_times_real(tr_point a, double b) {
    return (tr_point){a.re * b, a.im * b};
}

static inline tr_point tr_point_times_minus_i(tr_point a) {
    return (tr_point){a.im, -a.re};
}

static inline tr_point tr_point_conjugate(tr_point a) {
    return (tr_point){a.re, -a.im};
}

bool tr_has_only_small_factors(int64_t size);

/* `roots` are the `size` roots of unity, clockwise. Returns whichever buffer the result ends up in. */
tr_point *tr_stockham(int64_t size, const double complex *roots, tr_point *x, tr_point *spare);
