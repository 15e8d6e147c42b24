/* The loop of a tile down one packed panel, for any kind of word. */
#pragma once

#include "graph/math/variants/register_tile.h"

enum {
    CACHED_PANEL = 8192, /* words that stay in the first-level cache from one tile to the next */
    FEWEST_TERMS_TO_PREFETCH = 64,
};

/* As add_term. */
typedef void term_fn(int rows, int vectors, floats sums[][VECTORS], const float *const *a, int64_t at,
                     const float *b);

INLINE tile_place place_at(const tr_tile_strip *strip, int64_t row) {
    const int64_t offset = row * strip->c_stride;
    return (tile_place){strip->c + offset, strip->c_stride, tr_finish_at(strip->finish, offset, 0)};
}

/* a has `a_step` words for each of b. Returns where the next tile goes on prefetching. */
INLINE uintptr_t sum_tile(term_fn *add, int a_step, int rows, int vectors, bool is_deep,
                          floats sums[][VECTORS], const tr_tile_strip *strip, int64_t row, uintptr_t ahead) {
    const int width = vectors * LANES;
    const float *a[TR_TILE_ROWS], *b = strip->b;
    UNROLLED for (int r = 0; r < rows; r++) a[r] = strip->a[row + r];
    for (int64_t segment = 0; segment < strip->segment_count; segment++) {
        int64_t at = strip->segments[segment];
        const int64_t end = at + strip->depth * a_step;
        for (; at + TR_STRIP_TERMS * a_step <= end;
             at += TR_STRIP_TERMS * a_step, b += TR_STRIP_TERMS * width) {
            KEEP_WHOLE(at);
            tr_prefetch((const void *)ahead, 0);
            if (width > 16) tr_prefetch((const void *)ahead, 64);
            ahead += (uintptr_t)strip->ahead_step;
            UNROLLED for (int i = 0; i < TR_STRIP_TERMS; i++) {
                if (is_deep) prefetch_terms(vectors, b + i * width);
                add(rows, vectors, sums, a, at + i * a_step, b + i * width);
            }
        }
        for (; at < end; at += a_step, b += width) {
            KEEP_WHOLE(at);
            add(rows, vectors, sums, a, at, b);
        }
    }
    return ahead;
}

typedef void tile_finish_fn(int rows, int vectors, floats sums[][VECTORS], const tr_tile_strip *strip,
                            int64_t row);

INLINE void multiply_tiles(term_fn *add, int a_step, tile_finish_fn *finish, int rows, int vectors,
                           const tr_tile_strip *given) {
    const tr_tile_strip strip = *given; /* which no store can change */
    const int width = vectors * LANES;
    const int64_t terms = strip.depth * strip.segment_count;
    const bool is_deep = width > 16 && terms * width > CACHED_PANEL;
    uintptr_t ahead = (uintptr_t)strip.b + (uintptr_t)strip.ahead;
    for (int64_t row = 0; row < strip.rows; row += rows) {
        if (terms >= FEWEST_TERMS_TO_PREFETCH) prefetch_place(0, rows, vectors, place_at(&strip, row));
        floats sums[TR_TILE_ROWS][VECTORS];
        EACH_SUM(r, v) sums[r][v] = splat(0);
        ahead = is_deep ? sum_tile(add, a_step, rows, vectors, true, sums, &strip, row, ahead)
                        : sum_tile(add, a_step, rows, vectors, false, sums, &strip, row, ahead);
        finish(rows, vectors, sums, &strip, row);
    }
}
