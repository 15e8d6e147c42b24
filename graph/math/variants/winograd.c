/* Winograd's transforms F(2x2, 3x3) and F(4x4, 3x3). The channels fill the lanes.
 *
 * A filter is evaluated at 0, at infinity, and at plus and minus 1, or at plus and minus NEAR and FAR. Those
 * two round several times less than the usual 1 and 2. Each transform is one rule, applied down the columns
 * and then along the rows. */
#include "graph/math/variants/finish.h"
#include "graph/math/variants/variant.h"

#define NEAR 0.625f
#define FAR 1.5f
#define NEAR2 (NEAR * NEAR)
#define FAR2 (FAR * FAR)
/* The reciprocals of Lagrange's denominators. */
#define AT_ZERO (1 / (NEAR2 * FAR2))
#define AT_NEAR (1 / (2 * NEAR2 * (NEAR2 - FAR2)))
#define AT_FAR (1 / (2 * FAR2 * (FAR2 - NEAR2)))

enum {
    SIDE = 6 /* of the largest square */
};

typedef void rule_fn(int tile, const floats *x, floats *y);

INLINE void input_rule(int tile, const floats *x, floats *y) {
    if (tile == 2) {
        y[0] = x[0] - x[2];
        y[1] = x[1] + x[2];
        y[2] = x[2] - x[1];
        y[3] = x[3] - x[1];
        return;
    }
    const floats near_even = x[4] - FAR2 * x[2], near_odd = x[3] - FAR2 * x[1];
    const floats far_even = x[4] - NEAR2 * x[2], far_odd = x[3] - NEAR2 * x[1];
    y[0] = NEAR2 * FAR2 * x[0] + (x[4] - (NEAR2 + FAR2) * x[2]);
    y[1] = near_even + NEAR * near_odd;
    y[2] = near_even - NEAR * near_odd;
    y[3] = far_even + FAR * far_odd;
    y[4] = far_even - FAR * far_odd;
    y[5] = NEAR2 * FAR2 * x[1] + (x[5] - (NEAR2 + FAR2) * x[3]);
}

INLINE void filter_rule(int tile, const floats *x, floats *y) {
    y[tile + 1] = x[2];
    if (tile == 2) {
        y[0] = x[0];
        y[1] = 0.5f * (x[0] + x[2] + x[1]);
        y[2] = 0.5f * (x[0] + x[2] - x[1]);
        return;
    }
    y[0] = AT_ZERO * x[0];
    y[1] = AT_NEAR * (x[0] + NEAR2 * x[2] + NEAR * x[1]);
    y[2] = AT_NEAR * (x[0] + NEAR2 * x[2] - NEAR * x[1]);
    y[3] = AT_FAR * (x[0] + FAR2 * x[2] + FAR * x[1]);
    y[4] = AT_FAR * (x[0] + FAR2 * x[2] - FAR * x[1]);
}

INLINE void output_rule(int tile, const floats *x, floats *y) {
    const floats near_even = x[1] + x[2], near_odd = x[1] - x[2];
    if (tile == 2) {
        y[0] = x[0] + near_even;
        y[1] = x[3] + near_odd;
        return;
    }
    const floats far_even = x[3] + x[4], far_odd = x[3] - x[4];
    y[0] = x[0] + near_even + far_even;
    y[1] = NEAR * near_odd + FAR * far_odd;
    y[2] = NEAR2 * near_even + FAR2 * far_even;
    y[3] = x[5] + NEAR2 * NEAR * near_odd + FAR2 * FAR * far_odd;
}

INLINE void output_gradient_rule(int tile, const floats *x, floats *y) {
    y[0] = x[0];
    y[tile + 1] = x[tile - 1];
    if (tile == 2) {
        y[1] = x[0] + x[1];
        y[2] = x[0] - x[1];
        return;
    }
    const floats near_even = x[0] + NEAR2 * x[2], near_odd = x[1] + NEAR2 * x[3];
    const floats far_even = x[0] + FAR2 * x[2], far_odd = x[1] + FAR2 * x[3];
    y[1] = near_even + NEAR * near_odd;
    y[2] = near_even - NEAR * near_odd;
    y[3] = far_even + FAR * far_odd;
    y[4] = far_even - FAR * far_odd;
}

INLINE void filter_gradient_rule(int tile, const floats *x, floats *y) {
    if (tile == 2) {
        y[0] = x[0] + 0.5f * (x[1] + x[2]);
        y[1] = 0.5f * (x[1] - x[2]);
        y[2] = x[3] + 0.5f * (x[1] + x[2]);
        return;
    }
    const floats near_even = AT_NEAR * (x[1] + x[2]), far_even = AT_FAR * (x[3] + x[4]);
    y[0] = AT_ZERO * x[0] + near_even + far_even;
    y[1] = AT_NEAR * NEAR * (x[1] - x[2]) + AT_FAR * FAR * (x[3] - x[4]);
    y[2] = x[5] + NEAR2 * near_even + FAR2 * far_even;
}

/* One side of a transform: a square of vectors in memory. */
typedef struct {
    int side;
    int64_t origin, row_stride, column_stride;
    const tr_square *bounds; /* or NULL, if it is all there */
    int64_t next;            /* how far on the next call is likely to look, or 0 */
    int shared;              /* columns that it has in common with this one */
} grid;

INLINE bool exists(grid where, int row, int column) {
    const tr_square *bounds = where.bounds;
    return !bounds || (row >= bounds->first_row && row < bounds->end_row && column >= bounds->first_column &&
                       column < bounds->end_column);
}

INLINE int64_t offset_in(grid where, int row, int column) {
    return where.origin + row * where.row_stride + column * where.column_stride;
}

INLINE void transform_vector(rule_fn *rule, int tile, const float *x, grid from, float *y, grid to,
                             int64_t channel, int64_t count, const tr_finish *finish) {
    floats half_done[SIDE][SIDE], line[SIDE], result[SIDE];
    for (int column = 0; column < from.side; column++) {
        UNROLLED for (int row = 0; row < from.side; row++) line[row] =
            exists(from, row, column) ? load_up_to(x + offset_in(from, row, column) + channel, count)
                                      : splat(0);
        rule(tile, line, result);
        UNROLLED for (int row = 0; row < to.side; row++) half_done[row][column] = result[row];
    }
    for (int row = 0; row < to.side; row++) {
        rule(tile, half_done[row], result);
        UNROLLED for (int column = 0; column < to.side; column++) if (exists(to, row, column))
            store_finished(y, offset_in(to, row, column) + channel, channel, result[column], count, finish);
    }
}

/* The next call's squares, for one cache line of channels. */
INLINE void prefetch_next(const float *x, grid where, int64_t channel) {
    for (int row = 0; where.next && row < where.side; row++) {
        UNROLLED for (int column = where.shared; column < where.side; column++)
            tr_prefetch(x, (offset_in(where, row, column) + where.next + channel) * (int64_t)sizeof(float));
    }
}

INLINE void transform(rule_fn *rule, int tile, const float *x, grid from, float *y, grid to, int64_t channels,
                      tr_finish finish) {
    int64_t channel = 0;
    for (; channel + LANES <= channels; channel += LANES) {
        if (channel % 16 == 0) {
            prefetch_next(x, from, channel);
            prefetch_next(y, to, channel);
        }
        transform_vector(rule, tile, x, from, y, to, channel, LANES, &finish);
    }
    if (channel < channels)
        transform_vector(rule, tile, x, from, y, to, channel, (channels - channel) % LANES, &finish);
}

INLINE grid in_image(int side, int tile, const tr_square *square) {
    return (grid){side,   square->origin,          square->row_stride, square->channels,
                  square, tile * square->channels, side - tile};
}

INLINE grid spread(int side, int64_t stride, int64_t next) {
    return (grid){side, 0, side * stride, stride, NULL, next};
}

/* The square is a copy, which no store can change. */
INLINE void from_image(rule_fn *rule, int tile, int side, const float *image, tr_square square, float *points,
                       int64_t stride) {
    transform(rule, tile, image, in_image(side, tile, &square), points,
              spread(tile + 2, stride, square.channels), square.channels, (tr_finish){0});
}

INLINE void to_image(int tile, const float *points, int64_t stride, float *image, tr_square square,
                     tr_finish finish) {
    transform(output_rule, tile, points, spread(tile + 2, stride, square.channels), image,
              in_image(tile, tile, &square), square.channels, finish);
}

#define TRANSFORMS(tile)                                                                                     \
    static void input_##tile(const float *image, const tr_square *square, float *points, int64_t stride) {   \
        from_image(input_rule, tile, tile + 2, image, *square, points, stride);                              \
    }                                                                                                        \
    static void output_##tile(const float *points, int64_t stride, float *image, const tr_square *square,    \
                              const tr_finish *finish) {                                                     \
        to_image(tile, points, stride, image, *square, *finish);                                             \
    }                                                                                                        \
    static void filter_##tile(const float *taps, int64_t tap_stride, float *points, int64_t stride,          \
                              int64_t count) {                                                               \
        transform(filter_rule, tile, taps, spread(3, tap_stride, 0), points, spread(tile + 2, stride, 0),    \
                  count, (tr_finish){0});                                                                    \
    }                                                                                                        \
    static void output_gradient_##tile(const float *image, const tr_square *square, float *points,           \
                                       int64_t stride) {                                                     \
        from_image(output_gradient_rule, tile, tile, image, *square, points, stride);                        \
    }                                                                                                        \
    static void filter_gradient_##tile(const float *points, int64_t stride, float *taps, int64_t tap_stride, \
                                       int64_t count) {                                                      \
        transform(filter_gradient_rule, tile, points, spread(tile + 2, stride, 0), taps,                     \
                  spread(3, tap_stride, 0), count, (tr_finish){0});                                          \
    }

TRANSFORMS(2)
TRANSFORMS(4)

const tr_winograd_loops VARIANT(tr_winograd_loops)[2] = {
    {input_2, output_2, filter_2, output_gradient_2, filter_gradient_2},
    {input_4, output_4, filter_4, output_gradient_4, filter_gradient_4},
};
