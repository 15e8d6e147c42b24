#include "graph/math/winograd_tiling.h"

#include "graph/math/convolution_methods.h"
#include "graph/math/isa.h"

#include <math.h>

enum {
    AXES = TR_MAX_WINDOW_RANK,
    LEAST_CHANNELS = 16,
    CYCLES_A_SQUARE = 60, /* to find it, and to call its transform */
};

/* ---- Planning ---- */

/* A filter is packed by its sizes alone, so these decide which axis a transform of one takes. */
static int longest_axis(const tr_convolution *conv) {
    int longest = AXES - 1;
    for (int i = AXES - 2; i >= 0; i--)
        if (conv->axes[i].size > conv->axes[longest].size) longest = i;
    return longest;
}

bool tr_suits_winograd(const tr_convolution *conv, int kind) {
    const tr_winograd_loops *loops = &tr_isa_in_use->winograd[kind];
    const int first = loops->axes == 1 ? longest_axis(conv) : AXES - 2;
    for (const tr_window_axis *axis = conv->axes + first; axis < conv->axes + first + loops->axes; axis++)
        if (axis->stride != 1 || axis->size < loops->taps) return false;
    return conv->groups == 1;
}

/* A dilated filter sees that many images, interleaved. */
static int64_t phases_of(const tr_tiled_axis *axis) {
    return axis->tile > 1 ? tr_min(axis->window.dilation, axis->window.output) : 1;
}

tr_winograd_tiling tr_tile_for_winograd(const tr_convolution *conv, int kind) {
    const tr_winograd_loops *loops = &tr_isa_in_use->winograd[kind];
    tr_winograd_tiling self = {conv, loops, .points = 1, .tiles = conv->batch, .chunks = 1};
    int64_t strides[] = {[TR_CONV_INPUT] = conv->in_channels,
                         [TR_CONV_FILTER] = conv->in_channels * conv->out_channels,
                         [TR_CONV_OUTPUT] = conv->out_channels + conv->output_gap};
    const int last = loops->axes == 1 ? longest_axis(conv) : AXES - 1;
    for (int i = AXES - 1; i >= 0; i--) {
        const int place = i == last ? AXES - 1 : i - (i > last);
        const bool is_transformed = place >= AXES - loops->axes;
        const tr_window_axis *window = &conv->axes[i];
        tr_tiled_axis *axis = &self.axes[place];
        *axis = (tr_tiled_axis){*window, is_transformed ? loops->tile : 1, is_transformed ? loops->taps : 1,
                                .strides = {strides[0], strides[1], strides[2]}};
        axis->tiles = phases_of(axis) * tr_ceil_div(window->output, phases_of(axis) * axis->tile);
        axis->chunks = tr_ceil_div(window->size, axis->taps);
        self.points *= axis->tile + axis->taps - 1;
        self.tiles *= axis->tiles;
        self.chunks *= axis->chunks;
        strides[TR_CONV_INPUT] *= window->input;
        strides[TR_CONV_FILTER] *= window->size;
        strides[TR_CONV_OUTPUT] *= window->output;
    }
    self.depth = self.chunks * conv->in_channels;
    return self;
}

/* With weights that come from memory, which arithmetic partly hides. */
static double product_cycles(const tr_convolution *conv, double depth, int64_t rows) {
    const double weights = depth * (double)conv->out_channels;
    const double arithmetic = weights * (double)rows / (2 * tr_isa_in_use->product->lanes);
    const double traffic = 1.5 * weights;
    return fmax(arithmetic, traffic) + fmin(arithmetic, traffic) / 2;
}

static double winograd_cycles(const tr_convolution *conv, int kind, bool packed_once) {
    const tr_winograd_tiling self = tr_tile_for_winograd(conv, kind);
    const double tiles = (double)self.tiles, depth = (double)self.depth, outs = (double)conv->out_channels;
    const double transformed = tiles * (depth + outs) + (packed_once ? 0 : depth * outs);
    return product_cycles(conv, self.points * depth, self.tiles) +
           transformed * self.points * (self.loops->axes + 1) / 6 +
           tiles * (double)(self.chunks + 1) * CYCLES_A_SQUARE;
}

int tr_best_winograd_kind(const tr_convolution *conv, bool packed_once) {
    int best = -1;
    if (tr_min(conv->in_channels, conv->out_channels) < LEAST_CHANNELS) return best;
    double least =
        0.85 * product_cycles(conv, (double)tr_filter_depth(conv), conv->batch * tr_output_pixels(conv));
    for (int kind = 0; kind < TR_WINOGRAD_KINDS; kind++) {
        const double cycles =
            tr_suits_winograd(conv, kind) ? winograd_cycles(conv, kind, packed_once) : INFINITY;
        if (cycles >= least) continue;
        least = cycles;
        best = kind;
    }
    return best;
}

/* ---- Places ---- */

tr_tiling_place tr_tile_at(const tr_winograd_tiling *self, int64_t index) {
    tr_tiling_place tile;
    for (int i = AXES - 1; i >= 0; index /= self->axes[i--].tiles)
        tile.along[i] = index % self->axes[i].tiles;
    tile.image = index;
    return tile;
}

void tr_next_tile(const tr_winograd_tiling *self, tr_tiling_place *tile) {
    int i = AXES - 1;
    for (; i >= 0 && ++tile->along[i] == self->axes[i].tiles; i--) tile->along[i] = 0;
    tile->image += i < 0;
}

void tr_next_chunk(const tr_winograd_tiling *self, tr_tiling_place *chunk) {
    for (int i = AXES - 1; i >= 0 && ++chunk->along[i] == self->axes[i].chunks; i--) chunk->along[i] = 0;
}

/* ---- Squares ---- */

/* A square along one axis. Offsets count floats. */
typedef struct {
    int64_t origin, stride;
    int first, end; /* of its places, those that exist */
} square_side;

static int places_before(int64_t distance, int64_t step, int side) {
    return distance <= 0 ? 0 : (int)tr_min(step == 1 ? distance : tr_ceil_div(distance, step), side);
}

/* So many places, `step` apart from `start` on, along an axis that has `size`. */
static inline square_side side_from(int64_t start, int64_t step, int count, int64_t size, int64_t stride) {
    const int first = places_before(-start, step, count), end = places_before(size - start, step, count);
    /* Paddings and dilations may be huge. Where they matter no longer, they must not overflow an offset. */
    const int64_t first_pixel = first < end ? start + first * step : 0;
    step = tr_min(step, size);
    return (square_side){(first_pixel - first * step) * stride, step * stride, first, end};
}

static inline int64_t first_output(const tr_tiled_axis *axis, int64_t tile) {
    const int64_t phases = phases_of(axis);
    if (phases == 1) return tile * axis->tile;
    const int64_t in_a_phase = axis->tiles / phases;
    return tile / in_a_phase + tile % in_a_phase * axis->tile * axis->window.dilation;
}

static inline tr_square square_of(const square_side *sides, int64_t origin, int64_t channels) {
    const bool has_plane = sides[0].first < sides[0].end;
    return (tr_square){.origin = origin + sides[0].origin + sides[1].origin + sides[2].origin,
                       .row_stride = sides[1].stride,
                       .column_stride = sides[2].stride,
                       .channels = channels,
                       .first_row = sides[1].first,
                       .end_row = has_plane ? sides[1].end : sides[1].first,
                       .first_column = sides[2].first,
                       .end_column = sides[2].end};
}

tr_square tr_input_square(const tr_winograd_tiling *self, const tr_tiling_place *tile,
                          const tr_tiling_place *chunk) {
    square_side sides[AXES];
    for (int i = 0; i < AXES; i++) {
        const tr_tiled_axis *axis = &self->axes[i];
        const tr_window_axis *window = &axis->window;
        const int64_t start = first_output(axis, tile->along[i]) * window->stride +
                              chunk->along[i] * axis->taps * window->dilation - window->before;
        sides[i] = side_from(start, window->dilation, axis->tile + axis->taps - 1, window->input,
                             axis->strides[TR_CONV_INPUT]);
    }
    const int64_t channels = self->conv->in_channels;
    return square_of(sides, tile->image * tr_input_pixels(self->conv) * channels, channels);
}

tr_square tr_output_square(const tr_winograd_tiling *self, const tr_tiling_place *tile) {
    square_side sides[AXES];
    for (int i = 0; i < AXES; i++) {
        const tr_tiled_axis *axis = &self->axes[i];
        sides[i] = side_from(first_output(axis, tile->along[i]), axis->window.dilation, axis->tile,
                             axis->window.output, axis->strides[TR_CONV_OUTPUT]);
    }
    const int64_t channels = self->conv->out_channels;
    return square_of(sides, tile->image * tr_output_pixels(self->conv) * (channels + self->conv->output_gap),
                     channels);
}

tr_square tr_filter_square(const tr_winograd_tiling *self, int64_t chunk) {
    square_side sides[AXES];
    for (int i = AXES - 1; i >= 0; chunk /= self->axes[i--].chunks) {
        const tr_tiled_axis *axis = &self->axes[i];
        sides[i] = side_from(chunk % axis->chunks * axis->taps, 1, axis->taps, axis->window.size,
                             axis->strides[TR_CONV_FILTER]);
    }
    return square_of(sides, 0, self->conv->in_channels * self->conv->out_channels);
}
