/* A slow, smooth function of positive numbers, as a table of polynomials that is filled on first use. Each
 * octave is cut into equal pieces, so that a logarithm's singularity at zero costs no digits. Any thread. */
#pragma once

#include "base/once.h"

#include <stdint.h>
#include <string.h>

enum {
    TR_PIECE_BITS = 4, /* with so many terms, a piece is exact to a float64's last digits */
    TR_PIECE_TERMS = 10,
    TR_PIECE_OCTAVES = 16,
    TR_PIECES = TR_PIECE_OCTAVES << TR_PIECE_BITS,
};

typedef double tr_pieces[TR_PIECES][TR_PIECE_TERMS];

/* The table covers the octaves below 2^top. */
void tr_fit_pieces(double (*exact)(double), int top, tr_pieces out);

static inline double tr_evaluate_pieces(double (*exact)(double), int top, tr_pieces pieces, double x) {
    enum {
        SHIFT = 52 - TR_PIECE_BITS
    };
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    const uint64_t piece = (bits >> SHIFT) - ((uint64_t)(1023 + top - TR_PIECE_OCTAVES) << TR_PIECE_BITS);
    if (piece >= TR_PIECES) return exact(x);
    const double t =
        (double)(int64_t)(bits & ((UINT64_C(1) << SHIFT) - 1)) / (double)(INT64_C(1) << (SHIFT - 1)) - 1;
    const double *c = pieces[piece], square = t * t;
    double even = c[TR_PIECE_TERMS - 2], odd = c[TR_PIECE_TERMS - 1];
    for (int k = TR_PIECE_TERMS - 4; k >= 0; k -= 2) {
        even = even * square + c[k];
        odd = odd * square + c[k + 1];
    }
    return even + odd * t;
}

/* Defines `name`, a quick form of an expression of x, and name_prepare, which must come first. */
#define TR_PIECEWISE(name, top, expression)                                                                  \
    static tr_pieces name##_pieces;                                                                          \
    static double name##_exact(double x) {                                                                   \
        return (expression);                                                                                 \
    }                                                                                                        \
    static void name##_fit(void) {                                                                           \
        tr_fit_pieces(name##_exact, (top), name##_pieces);                                                   \
    }                                                                                                        \
    static void name##_prepare(void) {                                                                       \
        TR_ONCE(name##_fit);                                                                                 \
    }                                                                                                        \
    static inline double name(double x) {                                                                    \
        return tr_evaluate_pieces(name##_exact, (top), name##_pieces, x);                                    \
    }
