/* Depthwise convolution. The channels fill the lanes. */
#include "graph/math/variants/finish.h"
#include "graph/math/variants/variant.h"

enum {
    MOST_PIXELS = 6,
    MOST_VECTORS = 4,
};

#define EACH_SUM(pixel, vector)                                                                              \
    UNROLLED for (int pixel = 0; pixel < pixels; pixel++)                                                    \
        UNROLLED for (int vector = 0; vector < vectors; vector++)

/* Some pixels by some vectors of channels, of which each has `count` lanes. */
INLINE void convolve_tile(int pixels, int vectors, int count, const tr_depthwise_run *run, int64_t pixel,
                          int64_t channel) {
    const int64_t pixel_step = run->x_pixel_step, channels = run->channels;
    floats sums[MOST_PIXELS][MOST_VECTORS];
    EACH_SUM(p, v) sums[p][v] = splat(0);
    for (int64_t row = 0; row < run->tap_rows; row++) {
        const float *x = run->x + row * run->x_row_step + pixel * pixel_step + channel;
        const float *filter = run->filter + row * run->filter_row_step + channel;
        for (int64_t tap = 0; tap < run->tap_columns; tap++, x += run->x_column_step, filter += channels)
            EACH_SUM(p, v)
        sums[p][v] +=
            load_up_to(x + p * pixel_step + v * LANES, count) * load_up_to(filter + v * LANES, count);
    }
    const tr_finish finish = tr_finish_at(run->finish, pixel * channels + channel, channel);
    float *y = run->y + pixel * channels + channel;
    if (finish.bias) EACH_SUM(p, v) sums[p][v] += load_up_to(finish.bias + v * LANES, count);
    if (finish.addend)
        EACH_SUM(p, v) sums[p][v] += load_up_to(finish.addend + p * channels + v * LANES, count);
    if (finish.clamps) EACH_SUM(p, v) sums[p][v] = clamp(sums[p][v], finish.low, finish.high);
    EACH_SUM(p, v) store_up_to(y + p * channels + v * LANES, sums[p][v], count);
}

INLINE void convolve_pixels(int pixels, int vectors, const tr_depthwise_run *run, int64_t pixel) {
    int64_t channel = 0;
    for (; channel + vectors * LANES <= run->channels; channel += vectors * LANES)
        convolve_tile(pixels, vectors, LANES, run, pixel, channel);
    for (; channel < run->channels; channel += LANES)
        convolve_tile(pixels, 1, (int)tr_min(LANES, run->channels - channel), run, pixel, channel);
}

static void convolve(const tr_depthwise_run *run) {
    int64_t pixel = 0;
    for (; pixel + 4 <= run->pixels; pixel += 4) convolve_pixels(4, 2, run, pixel);
    for (; pixel < run->pixels; pixel++) convolve_pixels(1, MOST_VECTORS, run, pixel);
}

static void accumulate(const float *a, int64_t a_step, const float *b, int64_t b_step, float *y,
                       int64_t y_step, int64_t pixels, int64_t channels) {
    for (int64_t pixel = 0; pixel < pixels; pixel++, a += a_step, b += b_step, y += y_step)
        for (int64_t i = 0, left = channels; left > 0; i += LANES, left -= LANES)
            store_up_to(y + i, load_up_to(y + i, left) + load_up_to(a + i, left) * load_up_to(b + i, left),
                        left);
}

const tr_depthwise_loops VARIANT(tr_depthwise_loops) = {.run = convolve, .accumulate = accumulate};
