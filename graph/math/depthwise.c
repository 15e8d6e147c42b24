/* Convolutions that keep each channel to itself, over one or two axes. */
#include "graph/math/convolution_methods.h"
#include "graph/math/isa.h"

#include <string.h>

enum {
    CHANNEL_BLOCK = 64
};

typedef struct {
    const tr_convolution *conv;
    const float *x, *other; /* the filter, or the output's gradient */
    float *result;
    const tr_finish *finish;
} job;

void tr_depthwise_row(const tr_convolution *conv, int64_t row, tr_row_ring x, const float *filter, float *y,
                      const tr_finish *finish) {
    const tr_window_axis *down = &conv->axes[1], *across = &conv->axes[2];
    const int64_t channels = conv->in_channels, line = across->input * channels;
    const tr_taps rows = tr_taps_at(down, row);
    const int64_t top = rows.begin < rows.end ? (rows.origin + rows.begin * down->dilation) % x.count : 0;
    /* Up to here, a window that starts inside the image ends inside it. */
    const int64_t inner_end = tr_outputs_of_tap(across, across->size - 1).end;
    tr_depthwise_run run = {.x_row_step = tr_min(down->dilation, down->input) * line,
                            .x_column_step = tr_min(across->dilation, across->input) * channels,
                            .x_pixel_step = tr_min(across->stride, across->input) * channels,
                            .filter_row_step = across->size * channels,
                            .rows_before_wrap = tr_ceil_div(x.count - top, down->dilation),
                            .x_wrap = x.count * line,
                            .channels = channels};
    for (int64_t pixel = 0; pixel < across->output; pixel += run.pixels) {
        const tr_taps columns = tr_taps_at(across, pixel);
        run.pixels = columns.begin == 0 && columns.end == across->size ? inner_end - pixel : 1;
        run.tap_columns = columns.end - columns.begin;
        run.tap_rows = run.tap_columns ? rows.end - rows.begin : 0;
        if (run.tap_rows) {
            run.x = x.rows + top * line + (columns.origin + columns.begin * across->dilation) * channels;
            run.filter = filter + (rows.begin * across->size + columns.begin) * channels;
        }
        run.y = y + pixel * channels;
        run.finish = tr_finish_at(*finish, pixel * channels, 0);
        tr_isa_in_use->depthwise->run(&run);
    }
}

static void convolve_rows(void *context, int64_t begin, int64_t end) {
    const job *self = context;
    const tr_convolution *conv = self->conv;
    const int64_t height = conv->axes[1].output, image = tr_input_pixels(conv) * conv->in_channels;
    for (int64_t row = begin; row < end; row++) {
        const int64_t offset = row * conv->axes[2].output * conv->in_channels;
        const tr_row_ring x = {self->x + row / height * image, conv->axes[1].input};
        const tr_finish finish = tr_finish_at(*self->finish, offset, 0);
        tr_depthwise_row(conv, row % height, x, self->other, self->result + offset, &finish);
    }
}

void tr_depthwise_convolve(tr_team team, const tr_convolution *conv, const float *x, const float *filter,
                           float *y, const tr_finish *finish) {
    job self = {conv, x, filter, y, finish};
    const int64_t row_cycles = conv->axes[2].output * (conv->in_channels / 8 + 1) * (tr_tap_count(conv) + 2);
    tr_parallel_for(team, conv->batch * conv->axes[1].output, row_cycles, convolve_rows, &self);
}

/* An item is one tap of a block of channels. */
static void sum_taps(void *context, int64_t begin, int64_t end) {
    const job *self = context;
    const tr_convolution *conv = self->conv;
    const tr_window_axis *down = &conv->axes[1], *across = &conv->axes[2];
    const int64_t channels = conv->in_channels, taps = tr_tap_count(conv);
    for (int64_t item = begin; item < end; item++) {
        const int64_t tap = item % taps, channel = item / taps * CHANNEL_BLOCK;
        const int64_t count = tr_min(CHANNEL_BLOCK, channels - channel);
        const tr_taps rows = tr_outputs_of_tap(down, tap / across->size),
                      columns = tr_outputs_of_tap(across, tap % across->size);
        float *total = self->result + tap * channels + channel;
        memset(total, 0, (size_t)count * sizeof(float));
        for (int64_t image = 0; image < conv->batch && columns.begin < columns.end; image++) {
            for (int64_t row = rows.begin; row < rows.end; row++) {
                const int64_t from =
                    (image * down->input + rows.origin + row * down->stride) * across->input +
                    columns.origin + columns.begin * across->stride;
                const int64_t to = (image * down->output + row) * across->output + columns.begin;
                float sums[CHANNEL_BLOCK] = {0};
                tr_isa_in_use->depthwise->accumulate(self->x + from * channels + channel,
                                                     tr_min(across->stride, across->input) * channels,
                                                     self->other + to * channels + channel, channels, sums, 0,
                                                     columns.end - columns.begin, count);
                tr_binary_f32(TR_BINARY_ADD, TR_TWO_VECTORS, total, sums, total, count);
            }
        }
    }
}

void tr_depthwise_filter_gradient(tr_team team, const tr_convolution *conv, const float *x, const float *dy,
                                  float *dfilter) {
    job self = {conv, x, dy, dfilter, NULL};
    tr_parallel_for(team, tr_tap_count(conv) * tr_ceil_div(conv->in_channels, CHANNEL_BLOCK),
                    conv->batch * tr_output_pixels(conv) * 12, sum_taps, &self);
}
