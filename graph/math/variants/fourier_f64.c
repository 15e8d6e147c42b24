typedef double real;

#include "graph/math/variants/fourier.h"

const tr_fourier_loops VARIANT(tr_fourier_f64) = {LINES, sizeof(point), transform};
