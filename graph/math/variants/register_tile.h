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

/* Where a tile's sums go. `c` and the finish are at its first row and column. */
typedef struct {
    float *c;
    int64_t stride;
    tr_finish finish;
} tile_place;

/* Some rows of what tiles there will add to or write over, which is seldom cached. */
INLINE void prefetch_place(int first_row, int end_row, int vectors, tile_place place) {
    tr_prefetch_rows(place.finish.addend ? place.finish.addend : place.c, first_row, end_row,
                     place.stride * (int64_t)sizeof(float), vectors * LANES * (int64_t)sizeof(float));
}

/* The last vector has `last` lanes. */
INLINE void finish_lanes(int rows, int vectors, int64_t last, floats sums[][VECTORS], tile_place place) {
    const tr_finish *finish = &place.finish;
    int64_t lanes[VECTORS];
    UNROLLED for (int v = 0; v < vectors; v++) lanes[v] = v + 1 < vectors ? LANES : last;
    if (finish->scale)
        EACH_SUM(r, v) sums[r][v] = scaled_by(sums[r][v], load_up_to(finish->scale + v * LANES, lanes[v]));
    if (finish->bias) EACH_SUM(r, v) sums[r][v] += load_up_to(finish->bias + v * LANES, lanes[v]);
    if (finish->addend)
        EACH_SUM(r, v) sums[r][v] += load_up_to(finish->addend + r * place.stride + v * LANES, lanes[v]);
    if (finish->clamps) EACH_SUM(r, v) sums[r][v] = clamp(sums[r][v], finish->low, finish->high);
    float *c = place.c;
    UNROLLED for (int r = 0; r < rows; r++, c += place.stride) {
        KEEP_WHOLE(c);
        UNROLLED for (int v = 0; v < vectors; v++) store_up_to(c + v * LANES, sums[r][v], lanes[v]);
    }
}

/* Finishes and stores the sums, as far as there are `columns`. */
INLINE void finish_tile(int rows, int vectors, int64_t columns, floats sums[][VECTORS], tile_place place) {
    if (columns >= vectors * LANES)
        finish_lanes(rows, vectors, LANES, sums, place);
    else
        finish_lanes(rows, vectors, (columns - 1) % LANES + 1, sums, place);
}
