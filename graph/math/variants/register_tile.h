/* The register tile: a few rows by a few vectors of sums, which stay in registers over the whole depth. */
#pragma once

#include "graph/math/variants/finish.h"
#include "graph/math/variants/variant.h"

/* 24 sums in 32 registers, or 12 in 16. */
#define VECTORS (REGISTERS == 32 ? 4 : 2)

enum {
    TERMS_AHEAD_BYTES = 1024
};

#if VECTORS == 4
#define EACH_WIDTH(make, rows) make(rows, 1) make(rows, 2) make(rows, 3) make(rows, 4)
#else
#define EACH_WIDTH(make, rows) make(rows, 1) make(rows, 2)
#endif

#define EACH_SUM(row, vector)                                                                                \
    UNROLLED for (int row = 0; row < rows; row++) UNROLLED for (int vector = 0; vector < vectors; vector++)

INLINE void add_term(int rows, int vectors, floats sums[][VECTORS], const float *const *a, int64_t at,
                     const float *b) {
    floats weights[VECTORS];
    UNROLLED for (int v = 0; v < vectors; v++) weights[v] = load(b + v * LANES);
    EACH_SUM(r, v) sums[r][v] = add_product(sums[r][v], splat(a[r][at]), weights[v]);
}

/* A term of several cache lines outruns the CPU's own prefetcher. */
INLINE void prefetch_terms(int vectors, const float *b) {
    if (vectors * LANES * 4 <= 64) return;
    UNROLLED for (int line = 0; line < vectors * LANES * 4; line += 64)
        tr_prefetch_near(b, TERMS_AHEAD_BYTES + line);
}
