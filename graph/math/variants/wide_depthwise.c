/* Depthwise convolution with wide windows. In a small image most of them reach past its edge, so a tile spans
 * the edges too, and leaves out the columns that are not there. */
#include "graph/math/variants/finish.h"
#include "graph/math/variants/variant.h"

enum {
    PIXELS = 7, /* networks shrink their images to multiples of it */
    MOST_TAPS = 7,
    VECTORS = REGISTERS == 32 ? 2 : 1,
};

/* Where a tile is, and how many of its vectors' lanes exist. */
typedef struct {
    int64_t pixel, channel;
    int vectors, lanes;
    bool is_inside; /* all its windows are */
} tile;

/* Some adjacent taps of one row. Each input is loaded once. */
INLINE void add_taps(int taps, int stride, tile at, floats sums[][VECTORS], const tr_depthwise_run *run,
                     const float *line, const float *filter, int64_t first) {
    const int64_t channels = run->channels;
    UNROLLED for (int v = 0; v < at.vectors; v++) {
        floats weights[MOST_TAPS];
        UNROLLED for (int tap = 0; tap < taps; tap++) weights[tap] =
            load_up_to(filter + tap * channels + v * LANES, at.lanes);
        int64_t offset = first * channels + v * LANES;
        _Pragma("GCC unroll 20") for (int column = 0; column < (PIXELS - 1) * stride + taps;
                                      column++, offset += channels) {
            KEEP_WHOLE(offset);
            if (!at.is_inside && (uint64_t)(first + column) >= (uint64_t)run->width) continue;
            const floats input = load_up_to(line + offset, at.lanes);
            UNROLLED for (int p = 0; p < PIXELS; p++) {
                const int tap = column - p * stride;
                if (tap >= 0 && tap < taps) sums[p][v] = add_product(sums[p][v], input, weights[tap]);
            }
        }
    }
}

INLINE void convolve_tile(int taps, int stride, tile at, const tr_depthwise_run *run) {
    floats sums[PIXELS][VECTORS] = {0};
    const int64_t first = at.pixel * stride - run->padding, channels = run->channels;
    for (int64_t row = 0; row < run->tap_rows; row++) {
        const float *line = tr_line_of_taps(run, row) + at.channel,
                    *filter = run->filter + row * run->filter_row_step + at.channel;
        int64_t tap = 0;
        for (; tap + taps <= run->tap_columns; tap += taps)
            add_taps(taps, stride, at, sums, run, line, filter + tap * channels, first + tap);
        for (; tap < run->tap_columns; tap++)
            add_taps(1, stride, at, sums, run, line, filter + tap * channels, first + tap);
    }
    UNROLLED for (int p = 0; p < PIXELS; p++) {
        UNROLLED for (int v = 0; v < at.vectors; v++) {
            const int64_t channel = at.channel + v * LANES;
            if (at.pixel + p < run->pixels)
                store_finished(run->y, (at.pixel + p) * channels + channel, channel, sums[p][v], at.lanes,
                               &run->finish);
        }
    }
}

static void convolve_last_channels(const tr_depthwise_run *run, int64_t pixel, int64_t channel) {
    for (; channel < run->channels; channel += LANES) {
        const tile at = {pixel, channel, 1, (int)tr_min(LANES, run->channels - channel)};
        if (run->stride == 1)
            convolve_tile(1, 1, at, run);
        else
            convolve_tile(1, 2, at, run);
    }
}

INLINE void convolve_row(int taps, int stride, const tr_depthwise_run *run) {
    for (int64_t pixel = 0; pixel < run->pixels; pixel += PIXELS) {
        const int64_t first = pixel * stride - run->padding;
        const bool is_inside = first >= 0 && first + (PIXELS - 1) * stride + run->tap_columns <= run->width;
        int64_t channel = 0;
        for (; channel + VECTORS * LANES <= run->channels; channel += VECTORS * LANES) {
            if (is_inside)
                convolve_tile(taps, stride, (tile){pixel, channel, VECTORS, LANES, true}, run);
            else
                convolve_tile(taps, stride, (tile){pixel, channel, VECTORS, LANES, false}, run);
        }
        if (channel < run->channels) convolve_last_channels(run, pixel, channel);
    }
}

void VARIANT(tr_convolve_wide_depthwise)(const tr_depthwise_run *given) {
    const tr_depthwise_run run = *given; /* which no store can change */
    if (run.stride == 2)
        convolve_row(5, 2, &run);
    else if (run.tap_columns % 7 < run.tap_columns % 5)
        convolve_row(7, 1, &run);
    else
        convolve_row(5, 1, &run);
}
