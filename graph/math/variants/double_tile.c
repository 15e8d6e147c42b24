/* The register tile of float64 products. */
#include "graph/math/variants/register_tile.h"

enum {
    DOUBLE_LANES = LANES / 2,
    WIDTH = DOUBLE_LANES * VECTORS,
};

typedef double doubles __attribute__((vector_size(LANES * 4), aligned(8), may_alias));

INLINE void multiply_tile(int vectors, const tr_double_tile *tile) {
    const int rows = TR_TILE_ROWS;
    const double *a[TR_TILE_ROWS];
    const doubles *b = (const doubles *)tile->b;
    /* The rows that a short tile lacks repeat its last, and are not stored. */
    UNROLLED for (int r = 0; r < rows; r++) a[r] = tile->a + tr_min(r, tile->rows - 1) * tile->a_stride;
    doubles sums[TR_TILE_ROWS][VECTORS];
    EACH_SUM(r, v) sums[r][v] = (doubles){0};
    for (int64_t k = 0, at = 0; k < tile->depth; k++, at += tile->a_step, b += vectors) {
        KEEP_WHOLE(at);
        EACH_SUM(r, v) sums[r][v] += a[r][at] * b[v];
    }

    if (tile->rows == rows && tile->columns == vectors * DOUBLE_LANES) {
        EACH_SUM(r, v) {
            doubles *c = (doubles *)(tile->c + r * tile->c_stride) + v;
            if (tile->adds) sums[r][v] += *c;
            *c = sums[r][v];
        }
        return;
    }
    double results[TR_TILE_ROWS][WIDTH];
    EACH_SUM(r, v) memcpy(&results[r][v * DOUBLE_LANES], &sums[r][v], sizeof(doubles));
    for (int64_t r = 0; r < tile->rows; r++) {
        double *c = tile->c + r * tile->c_stride;
        for (int64_t j = 0; j < tile->columns; j++) c[j] = tile->adds ? c[j] + results[r][j] : results[r][j];
    }
}

static void run(const tr_double_tile *tile) {
    const int64_t vectors = tr_ceil_div(tile->columns, DOUBLE_LANES);
    UNROLLED for (int v = 1; v <= VECTORS; v++) if (v == vectors) multiply_tile(v, tile);
}

const tr_double_loops VARIANT(tr_double_loops) = {DOUBLE_LANES, WIDTH, run};
