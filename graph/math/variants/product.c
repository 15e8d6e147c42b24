/* Register tiles along a band of rows, for any strides and depth. */
#include "graph/math/variants/register_tile.h"

enum {
    WIDTH = VECTORS * LANES,
    CHAINS = 4, /* of a lone row, which has too few sums to hide their latency */
    ROW_PANELS = VECTORS == 4 ? 1 : 4,
    ROW_CHAINS = VECTORS == 4 ? 2 : 1,
};

INLINE tile_place place_at(const tr_band *band, int64_t column) {
    return (tile_place){band->c + column, band->c_stride, tr_finish_at(band->finish, column, column)};
}

INLINE void multiply_band(int rows, int vectors, const tr_band *band) {
    const int64_t a_step = band->a_step, b_step = band->b_step, ahead_step = band->ahead_step;
    const float *panel = band->b;
    for (int64_t column = 0; column < band->columns; column += WIDTH, panel += band->panel_stride) {
        const float *a[TR_TILE_ROWS], *b = panel;
        UNROLLED for (int r = 0; r < rows; r++) a[r] = band->a[r];
        uintptr_t ahead = (uintptr_t)panel + (uintptr_t)band->ahead;
        prefetch_place(TR_TILE_ROWS, 2 * TR_TILE_ROWS, vectors, place_at(band, column)); /* the tile below */
        floats sums[TR_TILE_ROWS][VECTORS];
        EACH_SUM(r, v) sums[r][v] = splat(0);
        for (int64_t segment = 0; segment < band->segment_count; segment++) {
            int64_t at = band->segments[segment];
            for (int64_t pairs = band->depth >> 1; pairs > 0; pairs--) {
                __builtin_prefetch((const void *)ahead, 0, 2);
                ahead += (uintptr_t)ahead_step;
                UNROLLED for (int i = 0; i < 2; i++) {
                    prefetch_terms(vectors, b);
                    add_term(rows, vectors, sums, a, at, b);
                    at += a_step;
                    b += b_step;
                    KEEP_WHOLE(at);
                    KEEP_WHOLE(b);
                }
            }
            if (band->depth & 1) {
                add_term(rows, vectors, sums, a, at, b);
                b += b_step;
            }
        }
        finish_tile(rows, vectors, band->columns, sums, place_at(band, column));
    }
}

INLINE void multiply_lone_row(int vectors, const tr_band *band) {
    const int rows = CHAINS;
    const int64_t a_step = band->a_step, b_step = band->b_step;
    const float *panel = band->b;
    for (int64_t column = 0; column < band->columns; column += WIDTH, panel += band->panel_stride) {
        const float *b = panel;
        floats sums[CHAINS][VECTORS];
        EACH_SUM(chain, v) sums[chain][v] = splat(0);
        for (int64_t segment = 0; segment < band->segment_count; segment++) {
            int64_t at = band->segments[segment], left = band->depth;
            for (; left >= CHAINS; left -= CHAINS) {
                UNROLLED for (int chain = 0; chain < CHAINS; chain++, at += a_step, b += b_step)
                    add_term(1, vectors, sums + chain, band->a, at, b);
            }
            for (; left > 0; left--, at += a_step, b += b_step) add_term(1, vectors, sums, band->a, at, b);
        }
        UNROLLED for (int v = 0; v < vectors; v++) sums[0][v] =
            (sums[0][v] + sums[1][v]) + (sums[2][v] + sums[3][v]);
        finish_tile(1, vectors, band->columns, sums, place_at(band, column));
    }
}

static void multiply_row(const float *a, int64_t depth, const float *b, float *c, const tr_finish *finish) {
    const int rows = ROW_PANELS * ROW_CHAINS, vectors = VECTORS;
    floats sums[ROW_PANELS * ROW_CHAINS][VECTORS];
    EACH_SUM(i, v) sums[i][v] = splat(0);
    int64_t k = 0;
    for (; k + ROW_CHAINS <= depth; k += ROW_CHAINS) {
        UNROLLED for (int i = 0; i < rows; i++) {
            const int64_t panel = i % ROW_PANELS, term = k + i / ROW_PANELS;
            add_term(1, vectors, sums + i, &a, term, b + (panel * depth + term) * WIDTH);
        }
    }
    UNROLLED for (int panel = 0; panel < ROW_PANELS; panel++) {
        for (int64_t term = k; term < depth; term++)
            add_term(1, vectors, sums + panel, &a, term, b + (panel * depth + term) * WIDTH);
        UNROLLED for (int v = 0; v < vectors; v++) {
            floats sum = sums[panel][v];
            UNROLLED for (int i = panel + ROW_PANELS; i < rows; i += ROW_PANELS) sum += sums[i][v];
            const int column = panel * WIDTH + v * LANES;
            store_finished(c, column, column, sum, LANES, finish);
        }
    }
}

#define EACH_TILE(make)                                                                                      \
    EACH_WIDTH(make, 1)                                                                                      \
    EACH_WIDTH(make, 2) EACH_WIDTH(make, 3) EACH_WIDTH(make, 4) EACH_WIDTH(make, 5) EACH_WIDTH(make, 6)

#define BAND(rows, vectors)                                                                                  \
    static void band_##rows##_by_##vectors(const tr_band *band) {                                            \
        multiply_band(rows, vectors, band);                                                                  \
    }
#define LONE_ROW(rows, vectors)                                                                              \
    static void lone_row_by_##vectors(const tr_band *band) {                                                 \
        multiply_lone_row(vectors, band);                                                                    \
    }
#define BAND_ENTRY(rows, vectors) [rows - 1][vectors - 1] = band_##rows##_by_##vectors,
#define LONE_ROW_ENTRY(rows, vectors) lone_row_by_##vectors,

EACH_TILE(BAND)
EACH_WIDTH(LONE_ROW, 1)

static void pack(const float *b, int64_t stride, int64_t depth, int64_t columns, float *panels,
                 int64_t panel_stride) {
    const int64_t whole = columns / WIDTH, rest = columns % WIDTH;
    float *last = panels + whole * panel_stride;
    for (int64_t k = 0; k < depth; k++, b += stride) {
        for (int64_t panel = 0; panel < whole; panel++) {
            /* The CPU does not foresee reads of rows that lie pages apart. */
            UNROLLED for (int j = 0; j < WIDTH; j += 16)
                tr_prefetch(b + panel * WIDTH + j, 8 * stride * (int64_t)sizeof *b);
            UNROLLED for (int j = 0; j < WIDTH; j += LANES)
                store(panels + panel * panel_stride + k * WIDTH + j, load(b + panel * WIDTH + j));
        }
        for (int64_t j = 0; j < rest; j += LANES, last += LANES)
            store(last, load_up_to(b + whole * WIDTH + j, rest - j));
    }
}

static void finish_rows(const tr_finish *given, const float *sums, float *result, int64_t stride,
                        int64_t rows, int64_t columns) {
    const tr_finish finish = *given; /* which no store can change */
    for (int64_t row = 0; row < rows * stride; row += stride, sums += columns) {
        int64_t i = 0;
        for (; i + LANES <= columns; i += LANES)
            store_finished(result, row + i, i, load(sums + i), LANES, &finish);
        if (i < columns)
            store_finished(result, row + i, i, load_up_to(sums + i, columns - i), columns - i, &finish);
    }
}

const tr_product_loops VARIANT(tr_product_loops) = {
    .lanes = LANES,
    .panel_width = WIDTH,
    .block_floats = LANES == 16 ? 65536 : 32768, /* cores with AVX-512 have larger caches */
    .bands = {EACH_TILE(BAND_ENTRY)},
    .strips = &VARIANT(tr_strip_loops),
    .lone_row = {EACH_WIDTH(LONE_ROW_ENTRY, 1)},
    .row_columns = ROW_PANELS * WIDTH,
    .row = multiply_row,
    .pack = pack,
    .finish = finish_rows,
};
