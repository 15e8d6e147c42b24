/* Register tiles down one panel, where the terms of a row are adjacent. With fewer strides than a band has,
 * there are fewer instructions around the sums. */
#include "graph/math/variants/register_tile.h"

enum {
    CACHED_PANEL = 8192, /* floats that stay in the first-level cache from one tile to the next */
    FEWEST_TERMS_TO_PREFETCH = 64,
};

INLINE tile_place place_at(const tr_tile_strip *strip, int64_t row) {
    const int64_t offset = row * strip->c_stride;
    return (tile_place){strip->c + offset, strip->c_stride, tr_finish_at(strip->finish, offset, 0)};
}

/* Returns where the next tile goes on prefetching. */
INLINE uintptr_t sum_tile(int rows, int vectors, bool is_deep, floats sums[][VECTORS],
                          const tr_tile_strip *strip, int64_t row, uintptr_t ahead) {
    const int width = vectors * LANES;
    const float *a[TR_TILE_ROWS], *b = strip->b;
    UNROLLED for (int r = 0; r < rows; r++) a[r] = strip->a[row + r];
    for (int64_t segment = 0; segment < strip->segment_count; segment++) {
        int64_t at = strip->segments[segment];
        const int64_t end = at + strip->depth;
        for (; at + TR_STRIP_TERMS <= end; at += TR_STRIP_TERMS, b += TR_STRIP_TERMS * width) {
            KEEP_WHOLE(at);
            tr_prefetch((const void *)ahead, 0);
            if (width > 16) tr_prefetch((const void *)ahead, 64);
            ahead += (uintptr_t)strip->ahead_step;
            UNROLLED for (int i = 0; i < TR_STRIP_TERMS; i++) {
                if (is_deep) prefetch_terms(vectors, b + i * width);
                add_term(rows, vectors, sums, a, at + i, b + i * width);
            }
        }
        for (; at < end; at++, b += width) {
            KEEP_WHOLE(at);
            add_term(rows, vectors, sums, a, at, b);
        }
    }
    return ahead;
}

INLINE void multiply_tiles(int rows, int vectors, const tr_tile_strip *given) {
    const tr_tile_strip strip = *given; /* which no store can change */
    const int width = vectors * LANES;
    const int64_t terms = strip.depth * strip.segment_count;
    const bool is_deep = width > 16 && terms * width > CACHED_PANEL;
    uintptr_t ahead = (uintptr_t)strip.b + (uintptr_t)strip.ahead;
    for (int64_t row = 0; row < strip.rows; row += rows) {
        if (terms >= FEWEST_TERMS_TO_PREFETCH) prefetch_place(0, rows, vectors, place_at(&strip, row));
        floats sums[TR_TILE_ROWS][VECTORS];
        EACH_SUM(r, v) sums[r][v] = splat(0);
        ahead = is_deep ? sum_tile(rows, vectors, true, sums, &strip, row, ahead)
                        : sum_tile(rows, vectors, false, sums, &strip, row, ahead);
        finish_tile(rows, vectors, strip.columns, sums, place_at(&strip, row));
    }
}

#define EACH_TILE(make) EACH_WIDTH(make, 4) EACH_WIDTH(make, 5) EACH_WIDTH(make, 6)
#define STRIP(rows, vectors)                                                                                 \
    static void strip_##rows##_by_##vectors(const tr_tile_strip *strip) {                                    \
        multiply_tiles(rows, vectors, strip);                                                                \
    }
#define STRIP_ENTRY(rows, vectors) [rows - 1][vectors - 1] = strip_##rows##_by_##vectors,

EACH_TILE(STRIP)

const tr_strip_loops VARIANT(tr_strip_loops) = {{EACH_TILE(STRIP_ENTRY)}};
