/* Winograd's transforms of four and of six points, over one axis or two. The channels fill the lanes.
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

typedef struct {
    int axes;
    int tile, taps, points; /* along each */
} sizes;

typedef void rule_fn(sizes size, const floats *x, floats *y);

INLINE void input_rule(sizes size, const floats *x, floats *y) {
    if (size.points == 4) {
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

/* The polynomial with `count` coefficients x, at plus and minus `place`. */
INLINE void evaluate_pair(int count, const floats *x, float place, floats *y) {
    floats halves[2] = {x[0], x[1]}; /* the even powers, and the odd ones over `place` */
    float power = 1;
    UNROLLED for (int i = 2; i < count; i++) {
        if (i % 2 == 0) power *= place * place;
        halves[i % 2] += power * x[i];
    }
    y[0] = halves[0] + place * halves[1];
    y[1] = halves[0] - place * halves[1];
}

INLINE void evaluate(int count, int points, const floats *x, floats *y) {
    y[0] = x[0];
    evaluate_pair(count, x, points == 4 ? 1 : NEAR, y + 1);
    if (points > 4) evaluate_pair(count, x, FAR, y + 3);
    y[points - 1] = x[count - 1];
}

/* The transpose of that: the points' values, summed with each power of their places. */
INLINE void sum_powers(int count, int points, const floats *x, floats *y) {
    float near = 1, far = 1;
    UNROLLED for (int i = 0; i < count; i++) {
        y[i] = near * (i % 2 ? x[1] - x[2] : x[1] + x[2]);
        if (i == 0) y[i] += x[0];
        if (i == count - 1) y[i] += x[points - 1];
        if (points == 4) continue;
        y[i] += far * (i % 2 ? x[3] - x[4] : x[3] + x[4]);
        near *= NEAR;
        far *= FAR;
    }
}

INLINE void divide_by_denominators(int points, const floats *x, floats *y) {
    static const float of_four[] = {1, 0.5f, 0.5f, 1},
                       of_six[] = {AT_ZERO, AT_NEAR, AT_NEAR, AT_FAR, AT_FAR, 1};
    UNROLLED for (int i = 0; i < points; i++) y[i] = x[i] * (points == 4 ? of_four : of_six)[i];
}

INLINE void filter_rule(sizes size, const floats *x, floats *y) {
    evaluate(size.taps, size.points, x, y);
    divide_by_denominators(size.points, y, y);
}

INLINE void output_rule(sizes size, const floats *x, floats *y) {
    sum_powers(size.tile, size.points, x, y);
}

INLINE void output_gradient_rule(sizes size, const floats *x, floats *y) {
    evaluate(size.tile, size.points, x, y);
}

INLINE void filter_gradient_rule(sizes size, const floats *x, floats *y) {
    floats divided[SIDE];
    divide_by_denominators(size.points, x, divided);
    sum_powers(size.taps, size.points, divided, y);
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

INLINE int rows_in(sizes size, grid where) {
    return size.axes == 2 ? where.side : 1;
}

INLINE int64_t offset_in(grid where, int row, int column) {
    return where.origin + row * where.row_stride + column * where.column_stride;
}

INLINE void transform_vector(rule_fn *rule, sizes size, const float *x, grid from, float *y, grid to,
                             int64_t channel, int64_t count, const tr_finish *finish) {
    floats half_done[SIDE][SIDE], line[SIDE], result[SIDE];
    if (size.axes == 1) {
        UNROLLED for (int column = 0; column < from.side; column++) half_done[0][column] =
            exists(from, 0, column) ? load_up_to(x + offset_in(from, 0, column) + channel, count) : splat(0);
    }
    for (int column = 0; size.axes == 2 && column < from.side; column++) {
        UNROLLED for (int row = 0; row < from.side; row++) line[row] =
            exists(from, row, column) ? load_up_to(x + offset_in(from, row, column) + channel, count)
                                      : splat(0);
        rule(size, line, result);
        UNROLLED for (int row = 0; row < to.side; row++) half_done[row][column] = result[row];
    }
    for (int row = 0; row < rows_in(size, to); row++) {
        rule(size, half_done[row], result);
        UNROLLED for (int column = 0; column < to.side; column++) if (exists(to, row, column))
            store_finished(y, offset_in(to, row, column) + channel, channel, result[column], count, finish);
    }
}

/* The next call's squares, for one cache line of channels. */
INLINE void prefetch_next(sizes size, const float *x, grid where, int64_t channel) {
    for (int row = 0; where.next && row < rows_in(size, where); row++) {
        UNROLLED for (int column = where.shared; column < where.side; column++)
            tr_prefetch(x, (offset_in(where, row, column) + where.next + channel) * (int64_t)sizeof(float));
    }
}

INLINE void transform(rule_fn *rule, sizes size, const float *x, grid from, float *y, grid to,
                      int64_t channels, tr_finish finish) {
    int64_t channel = 0;
    for (; channel + LANES <= channels; channel += LANES) {
        if (channel % 16 == 0) {
            prefetch_next(size, x, from, channel);
            prefetch_next(size, y, to, channel);
        }
        transform_vector(rule, size, x, from, y, to, channel, LANES, &finish);
    }
    if (channel < channels)
        transform_vector(rule, size, x, from, y, to, channel, (channels - channel) % LANES, &finish);
}

INLINE grid in_image(int side, int tile, const tr_square *square) {
    return (grid){side,
                  square->origin,
                  square->row_stride,
                  square->column_stride,
                  square,
                  tile * square->column_stride,
                  side - tile};
}

INLINE grid spread(int side, int64_t stride, int64_t next) {
    return (grid){side, 0, side * stride, stride, NULL, next};
}

/* The square is a copy, which no store can change. */
INLINE void from_image(rule_fn *rule, sizes size, int side, const float *image, tr_square square,
                       float *points, int64_t stride) {
    transform(rule, size, image, in_image(side, size.tile, &square), points,
              spread(size.points, stride, square.channels), square.channels, (tr_finish){0});
}

INLINE void to_image(sizes size, const float *points, int64_t stride, float *image, tr_square square,
                     tr_finish finish) {
    transform(output_rule, size, points, spread(size.points, stride, square.channels), image,
              in_image(size.tile, size.tile, &square), square.channels, finish);
}

INLINE grid in_filter(sizes size, const tr_square *square) {
    return (grid){size.taps, square->origin, square->row_stride, square->column_stride, square};
}

#define TRANSFORMS(name, axes, tile, tap_count)                                                              \
    static const sizes name = {axes, tile, tap_count, tile + tap_count - 1};                                 \
    static void input_##name(const float *image, const tr_square *square, float *points, int64_t stride) {   \
        from_image(input_rule, name, name.points, image, *square, points, stride);                           \
    }                                                                                                        \
    static void output_##name(const float *points, int64_t stride, float *image, const tr_square *square,    \
                              const tr_finish *finish) {                                                     \
        to_image(name, points, stride, image, *square, *finish);                                             \
    }                                                                                                        \
    static void filter_##name(const float *taps, const tr_square *given, float *points, int64_t stride) {    \
        const tr_square square = *given;                                                                     \
        transform(filter_rule, name, taps, in_filter(name, &square), points, spread(name.points, stride, 0), \
                  square.channels, (tr_finish){0});                                                          \
    }                                                                                                        \
    static void output_gradient_##name(const float *image, const tr_square *square, float *points,           \
                                       int64_t stride) {                                                     \
        from_image(output_gradient_rule, name, tile, image, *square, points, stride);                        \
    }                                                                                                        \
    static void filter_gradient_##name(const float *points, int64_t stride, float *taps,                     \
                                       const tr_square *given) {                                             \
        const tr_square square = *given;                                                                     \
        transform(filter_gradient_rule, name, points, spread(name.points, stride, 0), taps,                  \
                  in_filter(name, &square), square.channels, (tr_finish){0});                                \
    }
#define LOOPS(name, ...)                                                                                     \
    {__VA_ARGS__, input_##name, output_##name, filter_##name, output_gradient_##name, filter_gradient_##name},

#define EACH_KIND(make)                                                                                      \
    make(square_2_of_3, 2, 2, 3) make(square_4_of_3, 2, 4, 3) make(square_2_of_5, 2, 2, 5)                   \
        make(square_3_of_2, 2, 3, 2) make(row_4_of_3, 1, 4, 3) make(row_3_of_4, 1, 3, 4)                     \
            make(row_2_of_5, 1, 2, 5)

EACH_KIND(TRANSFORMS)

const tr_winograd_loops VARIANT(tr_winograd_loops)[TR_WINOGRAD_KINDS] = {EACH_KIND(LOOPS)};
