/* Register tiles down one panel, where the terms of a row are adjacent. With fewer strides than a band has,
 * there are fewer instructions around the sums. */
#include "graph/math/variants/strip.h"

INLINE void finish_floats(int rows, int vectors, floats sums[][VECTORS], const tr_tile_strip *strip,
                          int64_t row) {
    finish_tile(rows, vectors, strip->columns, sums, place_at(strip, row));
}

#define EACH_TILE(make) EACH_WIDTH(make, 4) EACH_WIDTH(make, 5) EACH_WIDTH(make, 6)
#define STRIP(rows, vectors)                                                                                 \
    static void strip_##rows##_by_##vectors(const tr_tile_strip *strip) {                                    \
        multiply_tiles(add_term, 1, finish_floats, rows, vectors, strip);                                    \
    }
#define STRIP_ENTRY(rows, vectors) [rows - 1][vectors - 1] = strip_##rows##_by_##vectors,

EACH_TILE(STRIP)

const tr_strip_loops VARIANT(tr_strip_loops) = {{EACH_TILE(STRIP_ENTRY)}};
