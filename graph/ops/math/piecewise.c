#include "graph/ops/math/piecewise.h"

#include <math.h>

/* Interpolates at Chebyshev's points: Newton's divided differences, and then those multiplied out. */
void tr_fit_pieces(double (*exact)(double), int top, tr_pieces out) {
    enum {
        PER_OCTAVE = 1 << TR_PIECE_BITS,
        LAST = TR_PIECE_TERMS - 1
    };
    double points[TR_PIECE_TERMS];
    /* Rounded to few digits, so that every x below is exactly where it should be. */
    for (int i = 0; i <= LAST; i++) points[i] = round(cos(M_PI * (i + 0.5) / TR_PIECE_TERMS) * 4096) / 4096;
    for (int piece = 0; piece < TR_PIECES; piece++) {
        const double width = ldexp(1.0 / PER_OCTAVE, top - TR_PIECE_OCTAVES + (piece >> TR_PIECE_BITS));
        double *c = out[piece];
        for (int i = 0; i <= LAST; i++)
            c[i] = exact((PER_OCTAVE + piece % PER_OCTAVE + (points[i] + 1) / 2) * width);
        for (int order = 1; order <= LAST; order++)
            for (int i = LAST; i >= order; i--) c[i] = (c[i] - c[i - 1]) / (points[i] - points[i - order]);
        for (int order = LAST - 1; order >= 0; order--)
            for (int i = order; i < LAST; i++) c[i] -= points[order] * c[i + 1];
    }
}
