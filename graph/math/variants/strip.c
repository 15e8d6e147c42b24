/* Register tiles down one panel, where the terms of a row are adjacent. With fewer strides than a band has,
 * there are fewer instructions around the sums. */
#include "graph/math/variants/register_tile.h"

enum {
    CACHED_PANEL = 8192, /* floats that stay in the first-level cache from one tile to the next */
    FEWEST_TERMS_TO_PREFETCH = 64,
};

/* The last vector has `last` lanes. */
INLINE void finish_tile(int rows, int vectors, int64_t last, floats sums[][VECTORS],
                        const tr_tile_strip *strip, int64_t offset) {
    const tr_finish *finish = &strip->finish;
    const int64_t stride = strip->c_stride;
    int64_t lanes[VECTORS];
    UNROLLED for (int v = 0; v < vectors; v++) lanes[v] = v + 1 < vectors ? LANES : last;
    if (finish->bias) EACH_SUM(r, v) sums[r][v] += load_up_to(finish->bias + v * LANES, lanes[v]);
    if (finish->addend) {
        const float *addend = finish->addend + offset;
        EACH_SUM(r, v) sums[r][v] += load_up_to(addend + r * stride + v * LANES, lanes[v]);
    }
    if (finish->clamps) EACH_SUM(r, v) sums[r][v] = clamp(sums[r][v], finish->low, finish->high);
    float *c = strip->c + offset;
    UNROLLED for (int r = 0; r < rows; r++, c += stride) {
        KEEP_WHOLE(c);
        UNROLLED for (int v = 0; v < vectors; v++) store_up_to(c + v * LANES, sums[r][v], lanes[v]);
    }
}

/* What the tile will add to or write over, which is seldom cached. */
INLINE void prefetch_tile(int rows, int vectors, const tr_tile_strip *strip, int64_t offset) {
    const float *line = (strip->finish.addend ? strip->finish.addend : strip->c) + offset;
    UNROLLED for (int r = 0; r < rows; r++, line += strip->c_stride) {
        KEEP_WHOLE(line);
        UNROLLED for (int bytes = 0; bytes < vectors * LANES * 4; bytes += 64) tr_prefetch(line, bytes);
    }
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
        const int64_t offset = row * strip.c_stride;
        if (terms >= FEWEST_TERMS_TO_PREFETCH) prefetch_tile(rows, vectors, &strip, offset);
        floats sums[TR_TILE_ROWS][VECTORS];
        EACH_SUM(r, v) sums[r][v] = splat(0);
        ahead = is_deep ? sum_tile(rows, vectors, true, sums, &strip, row, ahead)
                        : sum_tile(rows, vectors, false, sums, &strip, row, ahead);
        if (strip.columns == width)
            finish_tile(rows, vectors, LANES, sums, &strip, offset);
        else
            finish_tile(rows, vectors, (strip.columns - 1) % LANES + 1, sums, &strip, offset);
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
