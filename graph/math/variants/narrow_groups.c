/* Convolution in groups of four or eight channels, which lie side by side in a vector.
 *
 * Each input lane keeps its place, and has a sum for each output of its group: sum r is for the lane whose
 * number differs by XOR with r. So lanes cross over only once, when all taps have been added. */
#include "graph/math/variants/finish.h"
#include "graph/math/variants/variant.h"

enum {
    CROSSINGS = 4, /* that are summed at a time */
    MOST_PIXELS = REGISTERS == 32 ? 6 : 3,
};

#define EACH_PIXEL(pixel) UNROLLED for (int pixel = 0; pixel < pixels; pixel++)

/* What four crossings, from `first` on, give to each pixel. */
INLINE void sum_crossings(int pixels, int first, const tr_depthwise_run *run, int64_t pixel, int64_t channel,
                          floats *totals) {
    const float *filters = run->filter + channel * run->filter_depth + first * LANES;
    floats sums[MOST_PIXELS][CROSSINGS];
    EACH_PIXEL(p) UNROLLED for (int r = 0; r < CROSSINGS; r++) sums[p][r] = splat(0);
    for (int64_t row = 0; row < run->tap_rows; row++) {
        const float *x = tr_line_of_taps(run, row) + pixel * run->x_pixel_step + channel;
        const float *filter = filters + row * run->filter_row_step;
        for (int64_t tap = 0; tap < run->tap_columns; tap++) {
            floats inputs[MOST_PIXELS];
            EACH_PIXEL(p) inputs[p] = load(x + p * run->x_pixel_step);
            UNROLLED for (int r = 0; r < CROSSINGS; r++) {
                const floats weights = load(filter + r * LANES);
                EACH_PIXEL(p) sums[p][r] = add_product(sums[p][r], inputs[p], weights);
            }
            x += run->x_column_step;
            filter += run->group_width * LANES;
        }
    }
    EACH_PIXEL(p) {
        const floats near = sums[p][0] + swap_lanes(sums[p][1], 1);
        const floats far = sums[p][2] + swap_lanes(sums[p][3], 1);
        totals[p] = near + swap_lanes(far, 2);
    }
}

/* Takes as many tiles of that many pixels as fit. */
INLINE void convolve_tiles(int pixels, const tr_depthwise_run *run, int64_t *pixel) {
    for (; *pixel + pixels <= run->pixels; *pixel += pixels) {
        for (int64_t channel = 0; channel < run->channels; channel += LANES) {
            floats totals[MOST_PIXELS], others[MOST_PIXELS];
            sum_crossings(pixels, 0, run, *pixel, channel, totals);
            if (run->group_width > CROSSINGS) {
                sum_crossings(pixels, CROSSINGS, run, *pixel, channel, others);
                EACH_PIXEL(p) totals[p] += swap_lanes(others[p], CROSSINGS);
            }
            const int64_t offset = *pixel * run->channels + channel;
            EACH_PIXEL(p) {
                store_finished(run->y, offset + p * run->channels, channel, totals[p], LANES, &run->finish);
            }
        }
    }
}

void VARIANT(tr_convolve_narrow_groups)(const tr_depthwise_run *given) {
    const tr_depthwise_run run = *given; /* which no store can change */
    int64_t pixel = 0;
    convolve_tiles(MOST_PIXELS, &run, &pixel);
    convolve_tiles(2, &run, &pixel);
    convolve_tiles(1, &run, &pixel);
}
