/* Convolutions that keep each channel to itself, or to a narrow group, over one or two axes. */
#include "graph/math/convolution_methods.h"
#include "graph/math/isa.h"

#include <string.h>

enum {
    /* A filter's gradient is summed in bands of rows, which the shapes alone fix. */
    LEAST_BAND_PIXELS = 64,
    MOST_BANDS = 128,
    JOINED_PIXELS = 16,
    JOINED_FLOATS = 8192,
};

typedef struct {
    const tr_convolution *conv;
    const float *x, *filter;
    float *y;
    const tr_finish *finish;
} job;

bool tr_has_narrow_groups(const tr_convolution *conv) {
    const int64_t width = conv->in_channels / conv->groups, lanes = tr_isa_in_use->product->lanes;
    return conv->groups > 1 && (width == 4 || width == 8) && width <= lanes &&
           conv->in_channels % lanes == 0 && conv->out_channels == conv->in_channels && tr_is_planar(conv);
}

/* [vector of channels][tap][r][lane]: the weight from that lane's input to the output whose number differs by
 * XOR with r. */
tr_status *tr_cross_filter(const tr_convolution *conv, const float *filter, tr_tensor **out) {
    const int64_t channels = conv->in_channels, width = channels / conv->groups,
                  depth = tr_filter_depth(conv);
    const int lanes = tr_isa_in_use->product->lanes;
    TR_TRY(tr_tensor_new(TR_FLOAT, &TR_SHAPE(depth * channels), out));
    float *crossed = (*out)->data;
    for (int64_t first = 0; first < channels; first += lanes) {
        for (int64_t term = 0; term < depth; term++) {
            const int64_t r = term & (width - 1);
            const float *tap = filter + (term - r) * channels;
            for (int64_t in = first; in < first + lanes; in++)
                *crossed++ = tap[(in & (width - 1)) * channels + (in ^ r)];
        }
    }
    return NULL;
}

/* With few channels, so many adjacent pixels are taken for one, whose channels then fill whole vectors. */
static bool joins_pixels(const tr_convolution *conv) {
    return conv->in_channels < JOINED_PIXELS && conv->in_channels % tr_isa_in_use->product->lanes &&
           conv->groups == conv->in_channels && conv->axes[2].stride == 1 &&
           conv->axes[2].output >= 4 * JOINED_PIXELS &&
           (tr_tap_count(conv) + 2) * conv->in_channels * JOINED_PIXELS <= JOINED_FLOATS;
}

static const float *repeat_channels(const float *values, int64_t channels, float *room) {
    for (int64_t i = 0; values && i < JOINED_PIXELS * channels; i++)
        room[i] = i < channels ? values[i] : room[i - channels];
    return values ? room : NULL;
}

/* For a run of whole windows, whose count is a multiple of JOINED_PIXELS. */
static void run_joined(tr_depthwise_run run) {
    float room[JOINED_FLOATS];
    const int64_t channels = run.channels, joined = JOINED_PIXELS * channels,
                  taps = run.tap_rows * run.tap_columns;
    for (int64_t tap = 0; tap < taps; tap++)
        repeat_channels(run.filter + tap * channels, channels, room + tap * joined);
    run.filter = room;
    run.finish.scale = repeat_channels(run.finish.scale, channels, room + taps * joined);
    run.finish.bias = repeat_channels(run.finish.bias, channels, room + (taps + 1) * joined);
    run.filter_row_step *= JOINED_PIXELS;
    run.x_pixel_step = run.channels = joined;
    run.pixels /= JOINED_PIXELS;
    tr_isa_in_use->depthwise->run(&run);
}

void tr_depthwise_row(const tr_convolution *conv, int64_t row, tr_row_ring x, const float *filter, float *y,
                      const tr_finish *finish) {
    const tr_window_axis *down = &conv->axes[1], *across = &conv->axes[2];
    const int64_t channels = conv->in_channels, line = across->input * channels;
    const int64_t width = channels / conv->groups;
    const int64_t tap_floats = width > 1 ? width * tr_isa_in_use->product->lanes : channels;
    const tr_depthwise_loops *loops = tr_isa_in_use->depthwise;
    const tr_taps rows = tr_taps_at(down, row);
    const int64_t top = rows.begin < rows.end ? (rows.origin + rows.begin * down->dilation) % x.count : 0;
    /* Up to here, a window that starts inside the image ends inside it. */
    const int64_t inner_end = tr_outputs_of_tap(across, across->size - 1).end;
    tr_depthwise_run run = {.x_row_step = tr_min(down->dilation, down->input) * line,
                            .x_column_step = tr_min(across->dilation, across->input) * channels,
                            .x_pixel_step = tr_min(across->stride, across->input) * channels,
                            .filter_row_step = across->size * tap_floats,
                            .rows_before_wrap = tr_ceil_div(x.count - top, down->dilation),
                            .x_wrap = x.count * line,
                            .channels = channels,
                            .group_width = width,
                            .filter_depth = tr_filter_depth(conv)};
    const bool joins = joins_pixels(conv);
    const bool is_wide = !joins && width == 1 && across->size >= 5 && across->dilation == 1 &&
                         across->stride <= 2 && across->before < across->size;
    if (is_wide) {
        run.x = x.rows + top * line;
        run.filter = filter + rows.begin * across->size * channels;
        run.tap_rows = rows.end - rows.begin;
        run.tap_columns = across->size;
        run.y = y;
        run.pixels = across->output;
        run.finish = *finish;
        run.padding = across->before;
        run.width = across->input;
        run.stride = across->stride;
        loops->run_wide(&run);
    }
    for (int64_t pixel = 0; !is_wide && pixel < across->output; pixel += run.pixels) {
        const tr_taps columns = tr_taps_at(across, pixel);
        run.pixels = columns.begin == 0 && columns.end == across->size ? inner_end - pixel : 1;
        if (joins && run.pixels >= JOINED_PIXELS) run.pixels -= run.pixels % JOINED_PIXELS;
        run.tap_columns = columns.end - columns.begin;
        run.tap_rows = run.tap_columns ? rows.end - rows.begin : 0;
        if (run.tap_rows) {
            run.x = x.rows + top * line + (columns.origin + columns.begin * across->dilation) * channels;
            run.filter = filter + (rows.begin * across->size + columns.begin) * tap_floats;
        }
        run.y = y + pixel * channels;
        run.finish = tr_finish_at(*finish, pixel * channels, 0);
        if (joins && run.pixels >= JOINED_PIXELS)
            run_joined(run);
        else
            (width > 1 ? loops->run_narrow_groups : loops->run)(&run);
    }
    tr_apply_gate(finish, y, channels, across->output, channels);
}

static void convolve_rows(void *context, int64_t begin, int64_t end) {
    const job *self = context;
    const tr_convolution *conv = self->conv;
    const int64_t height = conv->axes[1].output, image = tr_input_pixels(conv) * conv->in_channels;
    for (int64_t row = begin; row < end; row++) {
        const int64_t offset = row * conv->axes[2].output * conv->in_channels;
        const tr_row_ring x = {self->x + row / height * image, conv->axes[1].input};
        const tr_finish finish = tr_finish_at(*self->finish, offset, 0);
        tr_depthwise_row(conv, row % height, x, self->filter, self->y + offset, &finish);
    }
}

void tr_depthwise_convolve(tr_team team, const tr_convolution *conv, const float *x, const float *filter,
                           float *y, const tr_finish *finish) {
    job self = {conv, x, filter, y, finish};
    const int64_t row_cycles =
        conv->axes[2].output * (conv->in_channels / 8 + 1) * (tr_filter_depth(conv) + 2);
    tr_parallel_for(team, conv->batch * conv->axes[1].output, row_cycles, convolve_rows, &self);
}

/* ---- The filter's gradient ---- */

typedef struct {
    const tr_convolution *conv;
    const float *x, *dy;
    int64_t rows, band_rows; /* of dy, over all images */
    float *sums;             /* a filter for each band */
} gradient_job;

/* All taps in turn, while the rows are cached. */
static void add_row(const gradient_job *self, int64_t row, float *sums) {
    const tr_window_axis *down = &self->conv->axes[1], *across = &self->conv->axes[2];
    const int64_t channels = self->conv->in_channels;
    const tr_taps taps = tr_taps_at(down, row % down->output);
    for (int64_t column_tap = 0; column_tap < across->size; column_tap++) {
        const tr_taps readers = tr_outputs_of_tap(across, column_tap);
        for (int64_t row_tap = taps.begin; row_tap < taps.end && readers.begin < readers.end; row_tap++) {
            const int64_t line = row / down->output * down->input + taps.origin + row_tap * down->dilation;
            const int64_t pixel = line * across->input + readers.origin + readers.begin * across->stride;
            tr_isa_in_use->depthwise->sum_products(
                self->x + pixel * channels, tr_min(across->stride, across->input) * channels,
                self->dy + (row * across->output + readers.begin) * channels,
                sums + (row_tap * across->size + column_tap) * channels, readers.end - readers.begin,
                channels);
        }
    }
}

static void sum_bands(void *context, int64_t begin, int64_t end) {
    const gradient_job *self = context;
    const int64_t count = tr_tap_count(self->conv) * self->conv->in_channels;
    memset(self->sums + begin * count, 0, (size_t)((end - begin) * count) * sizeof(float));
    for (int64_t row = begin * self->band_rows; row < tr_min(end * self->band_rows, self->rows); row++)
        add_row(self, row, self->sums + row / self->band_rows * count);
}

tr_status *tr_depthwise_filter_gradient(tr_team team, const tr_convolution *conv, const float *x,
                                        const float *dy, float *dfilter) {
    const int64_t width = conv->axes[2].output, count = tr_tap_count(conv) * conv->in_channels;
    gradient_job self = {conv, x, dy, conv->batch * conv->axes[1].output};
    self.band_rows = tr_max(tr_ceil_div(LEAST_BAND_PIXELS, width), tr_ceil_div(self.rows, MOST_BANDS));
    const int64_t bands = tr_ceil_div(self.rows, self.band_rows);
    tr_tensor *sums = NULL;
    TR_TRY(tr_tensor_new(TR_FLOAT, &TR_SHAPE(bands, count), &sums));
    self.sums = sums->data;
    tr_parallel_for(team, bands, self.band_rows * width * (count / 8 + 1), sum_bands, &self);
    memcpy(dfilter, self.sums, (size_t)count * sizeof(float));
    for (int64_t band = 1; band < bands; band++)
        tr_binary_f32(TR_BINARY_ADD, TR_TWO_VECTORS, dfilter, self.sums + band * count, dfilter, count);
    tr_tensor_release(sums);
    return NULL;
}
