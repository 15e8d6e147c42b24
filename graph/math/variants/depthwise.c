/* Depthwise convolution. The channels fill the lanes. */
#include "graph/math/variants/finish.h"
#include "graph/math/variants/variant.h"

enum {
    MOST_PIXELS = 5,
    MOST_TAPS = 3,
    MOST_VECTORS = 4,
};

#define EACH_SUM(pixel, vector)                                                                              \
    UNROLLED for (int pixel = 0; pixel < pixels; pixel++)                                                    \
        UNROLLED for (int vector = 0; vector < vectors; vector++)

INLINE void finish_tile(int pixels, int vectors, int count, floats sums[][MOST_VECTORS],
                        const tr_depthwise_run *run, int64_t offset, int64_t channel) {
    const tr_finish *finish = &run->finish;
    const int64_t channels = run->channels;
    if (finish->scale) EACH_SUM(p, v)
    sums[p][v] = scaled_by(sums[p][v], load_up_to(finish->scale + channel + v * LANES, count));
    if (finish->bias) EACH_SUM(p, v) sums[p][v] += load_up_to(finish->bias + channel + v * LANES, count);
    if (finish->addend)
        EACH_SUM(p, v) sums[p][v] += load_up_to(finish->addend + offset + p * channels + v * LANES, count);
    if (finish->clamps) EACH_SUM(p, v) sums[p][v] = clamp(sums[p][v], finish->low, finish->high);
    float *y = run->y + offset;
    EACH_SUM(p, v) store_up_to(y + p * channels + v * LANES, sums[p][v], count);
}

/* Some pixels by some vectors of channels, of which each has `count` lanes. */
INLINE void convolve_tile(int pixels, int vectors, int count, const tr_depthwise_run *run, int64_t pixel,
                          int64_t channel) {
    const int64_t pixel_step = run->x_pixel_step, channels = run->channels;
    floats sums[MOST_PIXELS][MOST_VECTORS];
    EACH_SUM(p, v) sums[p][v] = splat(0);
    for (int64_t row = 0; row < run->tap_rows; row++) {
        const float *x = tr_line_of_taps(run, row) + pixel * pixel_step + channel;
        const float *filter = run->filter + row * run->filter_row_step + channel;
        for (int64_t tap = 0; tap < run->tap_columns; tap++, x += run->x_column_step, filter += channels)
            EACH_SUM(p, v)
        sums[p][v] +=
            load_up_to(x + p * pixel_step + v * LANES, count) * load_up_to(filter + v * LANES, count);
    }
    finish_tile(pixels, vectors, count, sums, run, pixel * channels + channel, channel);
}

/* The same where windows are `taps` wide and overlap, so that each input is loaded once. */
INLINE void convolve_overlapping(int pixels, int vectors, int taps, int stride, const tr_depthwise_run *run,
                                 int64_t pixel, int64_t channel) {
    const int64_t channels = run->channels;
    floats sums[MOST_PIXELS][MOST_VECTORS];
    EACH_SUM(p, v) sums[p][v] = splat(0);
    const float *filter = run->filter + channel;
    for (int64_t row = 0; row < run->tap_rows; row++, filter += run->filter_row_step) {
        const float *line = tr_line_of_taps(run, row) + pixel * stride * channels + channel;
        UNROLLED for (int v = 0; v < vectors; v++) {
            const float *x = line + v * LANES;
            floats weights[MOST_TAPS];
            UNROLLED for (int tap = 0; tap < taps; tap++) weights[tap] =
                load(filter + tap * channels + v * LANES);
            UNROLLED for (int column = 0; column < (pixels - 1) * stride + taps; column++) {
                const floats input = load(x);
                x += channels;
                KEEP_WHOLE(x);
                UNROLLED for (int p = 0; p < pixels;
                              p++) if (column >= p * stride && column < p * stride + taps) sums[p][v] +=
                    input * weights[column - p * stride];
            }
        }
    }
    finish_tile(pixels, vectors, LANES, sums, run, pixel * channels + channel, channel);
}

static void convolve_last_channels(const tr_depthwise_run *run, int64_t pixel, int pixels, int64_t first) {
    for (int64_t channel = first; channel < run->channels; channel += LANES)
        for (int p = 0; p < pixels; p++)
            convolve_tile(1, 1, (int)tr_min(LANES, run->channels - channel), run, pixel + p, channel);
}

/* Takes as many tiles of that many pixels as fit. With 0 for `taps`, windows are of any kind. */
INLINE void convolve_tiles(int pixels, int taps, int stride, const tr_depthwise_run *run, int64_t *pixel) {
    const int vectors = pixels == 1 ? MOST_VECTORS : 2;
    for (; *pixel + pixels <= run->pixels; *pixel += pixels) {
        int64_t channel = 0;
        for (; channel + vectors * LANES <= run->channels; channel += vectors * LANES) {
            if (taps)
                convolve_overlapping(pixels, vectors, taps, stride, run, *pixel, channel);
            else
                convolve_tile(pixels, vectors, LANES, run, *pixel, channel);
        }
        if (pixels > 1 && channel + LANES <= run->channels) {
            convolve_tile(pixels, 1, LANES, run, *pixel, channel);
            channel += LANES;
        }
        if (channel < run->channels) convolve_last_channels(run, *pixel, pixels, channel);
    }
}

INLINE bool has_windows(const tr_depthwise_run *run, int taps, int stride) {
    return run->tap_rows && run->tap_columns == taps && run->x_column_step == run->channels &&
           run->x_pixel_step == stride * run->channels;
}

static void convolve(const tr_depthwise_run *given) {
    const tr_depthwise_run run = *given; /* which no store can change */
    int64_t pixel = 0;
    if (has_windows(&run, 3, 1)) {
        if (run.pixels % 4) convolve_tiles(5, 3, 1, &run, &pixel);
        convolve_tiles(4, 3, 1, &run, &pixel);
    }
    if (has_windows(&run, 3, 2)) convolve_tiles(4, 3, 2, &run, &pixel);
    convolve_tiles(4, 0, 0, &run, &pixel);
    convolve_tiles(1, 0, 0, &run, &pixel);
}

/* ---- For the gradients ---- */

static void add_scaled(const float *a, int64_t a_step, const float *factors, float *y, int64_t y_step,
                       int64_t pixels, int64_t channels) {
    for (int64_t pixel = 0; pixel < pixels; pixel++, a += a_step, y += y_step) {
        for (int64_t i = 0, left = channels; left > 0; i += LANES, left -= LANES) {
            const floats share = load_up_to(a + i, left) * load_up_to(factors + i, left);
            store_up_to(y + i, load_up_to(y + i, left) + share, left);
        }
    }
}

/* Some vectors of channels, of which each has `count` lanes. Pixels take turns in `chains` sums. */
INLINE void sum_vectors(int chains, int vectors, int count, const float *a, int64_t a_step, const float *b,
                        int64_t b_step, float *totals, int64_t length) {
    const int pixels = chains;
    floats sums[MOST_PIXELS][MOST_VECTORS];
    EACH_SUM(p, v) sums[p][v] = splat(0);
    for (; length >= chains; length -= chains, a += chains * a_step, b += chains * b_step) {
        EACH_SUM(p, v) {
            sums[p][v] +=
                load_up_to(a + p * a_step + v * LANES, count) * load_up_to(b + p * b_step + v * LANES, count);
        }
    }
    UNROLLED for (int v = 0; v < vectors; v++) {
        const int at = v * LANES;
        for (int64_t p = 0; p < length; p++)
            sums[0][v] += load_up_to(a + p * a_step + at, count) * load_up_to(b + p * b_step + at, count);
        UNROLLED for (int p = 1; p < chains; p++) sums[0][v] += sums[p][v];
        store_up_to(totals + at, load_up_to(totals + at, count) + sums[0][v], count);
    }
}

static void sum_products(const float *a, int64_t a_step, const float *b, float *sums, int64_t pixels,
                         int64_t channels) {
    int64_t at = 0;
    for (; at + 2 * LANES <= channels; at += 2 * LANES)
        sum_vectors(2, 2, LANES, a + at, a_step, b + at, channels, sums + at, pixels);
    for (; at < channels; at += LANES)
        sum_vectors(4, 1, (int)tr_min(LANES, channels - at), a + at, a_step, b + at, channels, sums + at,
                    pixels);
}

const tr_depthwise_loops VARIANT(tr_depthwise_loops) = {
    .run = convolve,
    .run_wide = VARIANT(tr_convolve_wide_depthwise),
    .run_narrow_groups = VARIANT(tr_convolve_narrow_groups),
    .add_scaled = add_scaled,
    .sum_products = sum_products,
};
