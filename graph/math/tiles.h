/* The register tiles of products and convolutions: what each variant gives the drivers in this folder. */
#pragma once

#include "base/dtype.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    TR_TILE_ROWS = 6,
    TR_MAX_TILE_VECTORS = 4,
    TR_STRIP_TERMS = 4,
};

typedef enum {
    TR_GATE_NORMAL,   /* (1 + erf(slope x)) / 2, as in GELU */
    TR_GATE_LOGISTIC, /* sigmoid(slope x + extra x^3), as in SiLU and in GELU's tanh form */
    TR_GATE_RAMP,     /* slope x + extra, clamped to [0, 1], as in hard-swish */
} tr_gate_kind;

/* An activation that multiplies x by a function of x. */
typedef struct {
    tr_gate_kind kind;
    float slope, extra;
} tr_self_gate;

/* What happens to a sum before it is stored, in this order. Zeroed, nothing. */
typedef struct {
    const float *scale, *bias; /* one for each column */
    const float *addend;       /* laid out as the result, which it may be */
    bool clamps;
    float low, high;
    const tr_self_gate *gate; /* a driver applies it to what the tiles have just stored */
} tr_finish;

/* The same finish for the part of a result that starts `offset` elements in, at that column. */
static inline tr_finish tr_finish_at(tr_finish finish, int64_t offset, int64_t column) {
    if (finish.scale) finish.scale += column;
    if (finish.bias) finish.bias += column;
    if (finish.addend) finish.addend += offset;
    return finish;
}

/* What a 32-bit word of an operand holds. Narrow terms that follow each other along the depth share a word,
 * so that all kinds have the tiles, the panels and the driver of float32, where words are typed as floats. */
typedef enum {
    TR_WORD_FLOAT,
    TR_WORD_BFLOAT16,
    TR_WORD_INT8,
    TR_WORD_INT16,
    TR_WORD_INT32,
    TR_WORD_KINDS
} tr_word_kind;

/* A quantised row's values are scale * level + offset. */
typedef struct {
    float scale, offset;
} tr_row_scale;

/* Turns integer sums into floats, before their finish. Without `rows` they stay int32, as are then the bias
 * and the addend, and the rest of the finish is unused. */
typedef struct {
    const tr_row_scale *rows;
    const float *scales; /* of each column's levels, padded to whole vectors */
    const int32_t *sums; /* likewise; NULL if another part of the depth accounts for the rows' offsets */
} tr_rescaling;

static inline tr_rescaling tr_rescaling_at(tr_rescaling whole, int64_t row, int64_t column) {
    if (!whole.rows) return whole;
    return (tr_rescaling){whole.rows + row, whole.scales + column, whole.sums ? whole.sums + column : NULL};
}

/* A few rows of a product, over panels of columns. A panel of b is as wide as a tile, and can be read up to
 * a whole vector. */
typedef struct {
    const float *a[TR_TILE_ROWS];
    const int64_t *segments; /* each row's terms come in runs of `depth`, at these offsets */
    int64_t segment_count, depth, a_step;
    const float *b;
    int64_t b_step, panel_stride;
    int64_t ahead, ahead_step; /* bytes: where in b to prefetch, and how far to move every second term */
    float *c;
    int64_t c_stride, columns; /* whole panels, or less than one */
    tr_finish finish;
} tr_band;

/* Tiles of one height, down one packed panel. A run's terms are adjacent. The sums are a band's. */
typedef struct {
    const float *const *a; /* each row */
    int64_t rows;
    const int64_t *segments;
    int64_t segment_count, depth;
    const float *b;
    int64_t ahead, ahead_step; /* as a band's, but it moves after each TR_STRIP_TERMS terms */
    float *c;
    int64_t c_stride, columns;
    tr_finish finish;
    tr_rescaling rescaling;
} tr_tile_strip;

/* At most a tile's rows and columns of a float64 product. b is packed, and padded to whole vectors. */
typedef struct {
    const double *a, *b;
    double *c;
    int64_t a_stride, a_step, c_stride;
    int64_t rows, columns, depth;
    bool adds; /* to what c holds */
} tr_double_tile;

/* Adjacent outputs whose windows have the same taps inside the image, of a convolution that is depthwise or
 * has narrow groups. */
typedef struct {
    const float *x, *filter; /* at the first such tap */
    int64_t tap_rows, tap_columns;
    int64_t x_row_step, x_column_step, x_pixel_step, filter_row_step;
    int64_t rows_before_wrap, x_wrap; /* x may be a ring of rows: the later taps are so much further back */
    float *y;
    int64_t pixels, channels;
    int64_t group_width, filter_depth; /* of narrow groups */
    /* Of a whole row: x is at its first column, and the filter at the first tap of a row of taps. */
    int64_t padding, width, stride;
    tr_finish finish;
} tr_depthwise_run;

static inline const float *tr_line_of_taps(const tr_depthwise_run *run, int64_t tap_row) {
    return run->x + tap_row * run->x_row_step - (tap_row < run->rows_before_wrap ? 0 : run->x_wrap);
}

/* A square of an image, of which only some rows and columns exist. */
typedef struct {
    int64_t origin; /* the offset that its corner would have */
    int64_t row_stride, column_stride, channels;
    int first_row, end_row, first_column, end_column;
} tr_square;

enum {
    TR_WINOGRAD_KINDS = 7
};

/* Winograd's transforms of one kind. A transformed square is a vector of channels for each of its points,
 * `stride` apart. */
typedef struct {
    int axes;       /* 2, or 1 if its squares are single rows */
    int tile, taps; /* along each of those: outputs, and taps of the filter */
    void (*input)(const float *image, const tr_square *square, float *points, int64_t stride);
    void (*output)(const float *points, int64_t stride, float *image, const tr_square *square,
                   const tr_finish *finish);
    void (*filter)(const float *taps, const tr_square *square, float *points, int64_t stride);
    /* The transposes of the last two, for the gradient of a filter. */
    void (*output_gradient)(const float *image, const tr_square *square, float *points, int64_t stride);
    void (*filter_gradient)(const float *points, int64_t stride, float *taps, const tr_square *square);
} tr_winograd_loops;

typedef void tr_band_fn(const tr_band *band);

typedef struct {
    /* By a tile's rows - 1, and its vectors - 1. For float32 there are none of fewer than four rows. */
    void (*by_tile[TR_TILE_ROWS][TR_MAX_TILE_VECTORS])(const tr_tile_strip *strip);
} tr_strip_loops;

/* The tiles for one kind of word. */
typedef struct {
    tr_strip_loops strips;
    tr_dtype left_type; /* of a's terms, which may be wider than b's */
    int weight_limit; /* TR_WORD_INT8: sums may saturate if a weight is larger than this, or than its negative
                       */
} tr_word_loops;

typedef struct {
    int lanes, panel_width;
    int block_floats; /* of b; this block and the next must fit the second-level cache */
    tr_band_fn *bands[TR_TILE_ROWS][TR_MAX_TILE_VECTORS]; /* by rows - 1, and a panel's vectors - 1 */
    tr_band_fn *lone_row[TR_MAX_TILE_VECTORS];            /* faster, but sums in another order */
    const tr_strip_loops *strips;
    /* One row by `row_columns` of packed b. It reads several panels side by side, which the caches give
     * faster. */
    int row_columns;
    void (*row)(const float *a, int64_t depth, const float *b, float *c, const tr_finish *finish);
    /* Copies rows of a matrix into panels, `panel_stride` apart, and pads the last to whole vectors. */
    void (*pack)(const float *b, int64_t stride, int64_t depth, int64_t columns, float *panels,
                 int64_t panel_stride);
    /* All of a finish but its gate, for adjacent rows of sums. They may be the result, whose rows are
     * `stride` apart. */
    void (*finish)(const tr_finish *finish, const float *sums, float *result, int64_t stride, int64_t rows,
                   int64_t columns);
} tr_product_loops;

typedef struct {
    /* Rows of x and of y are `stride` apart. They may be the same. */
    void (*gate)(const tr_self_gate *gate, const float *x, float *y, int64_t stride, int64_t rows,
                 int64_t columns);
    /* Spreads a row and zero over the 256 levels of `type`, which is TR_INT8 or TR_UINT8. */
    tr_row_scale (*quantize)(const float *x, int64_t count, tr_dtype type, uint8_t *levels);
    /* Replaces x with exp(x - its maximum), and returns the sum of those. */
    float (*exponentiate)(float *x, int64_t count);
    /* y[j] is the dot product of a with the row of b at j * stride. */
    void (*dots)(const float *a, const float *b, int64_t stride, int64_t depth, float *y, int64_t count);
    /* y is the sum of some rows of b, which start at `offsets`, each times its weight. */
    void (*weigh_rows)(const float *weights, const int64_t *offsets, int64_t count, const float *b, float *y,
                       int64_t width);
    /* Rounds to words of bfloat16: of neighbours in a row, or of the same place in two. What a word lacks is
     * 0, as is a `second` that is NULL. */
    void (*round_row)(const float *x, int64_t count, float *words);
    void (*round_rows)(const float *first, const float *second, int64_t count, float *words);
} tr_row_loops;

typedef struct {
    int lanes, panel_width;
    void (*tile)(const tr_double_tile *tile);
} tr_double_loops;

typedef struct {
    void (*run)(const tr_depthwise_run *run);
    /* A whole row, with windows of five or more adjacent columns, and a stride of 1 or 2. */
    void (*run_wide)(const tr_depthwise_run *run);
    void (*run_narrow_groups)(const tr_depthwise_run *run);
    /* y += a * factors, over the channels of each pixel. */
    void (*add_scaled)(const float *a, int64_t a_step, const float *factors, float *y, int64_t y_step,
                       int64_t pixels, int64_t channels);
    /* sums += a * b, for each channel over all the pixels. Those of b are adjacent. */
    void (*sum_products)(const float *a, int64_t a_step, const float *b, float *sums, int64_t pixels,
                         int64_t channels);
} tr_depthwise_loops;
