/* 3x3 and 5x5 convolutions by Winograd's method: squares of the image are transformed, one product is taken
 * at each point of a square, and the results are transformed into tiles of the output. */
#include "graph/math/convolution_methods.h"
#include "graph/math/isa.h"
#include "graph/math/scratch.h"

#include <math.h>
#include <string.h>

enum {
    LEAST_CHANNELS = 16,
    SKEW = 16, /* floats between points, or they would all share a few sets of the cache */
    /* A thread takes a block of tiles through all three steps in its own cache, if the filter is small. */
    BLOCK_FLOATS = 1 << 16,
    LEAST_BLOCK_TILES = 2 * TR_TILE_ROWS,
    SMALL_FILTER_FLOATS = 1 << 18,
    SHARED_FLOATS = 1 << 19, /* otherwise the team takes each step together, over this much or more */
    LEAST_SHARED_TILES = 16 * TR_TILE_ROWS,
    ITEM_SUMS = 64,
};

typedef struct {
    const tr_convolution *conv;
    const tr_winograd_loops *loops;
    int tile, side, points; /* the sides of an output tile and of its input square, and that one's area */
    int64_t tiles_down, tiles_across, tiles, blocks;
    const float *x, *dy, *filter;
    float *result;
    const tr_finish *finish;
} winograd;

/* Some tiles, transformed: [point][tile][channel] for each side of the product. */
typedef struct {
    const winograd *whole;
    int64_t first, count;
    float *inputs, *outputs;
    int64_t input_stride, output_stride;
} block;

/* A dilated filter sees that many images, interleaved. */
static int64_t tiles_along(const tr_window_axis *axis, int tile) {
    const int64_t phases = tr_min(axis->dilation, axis->output);
    return phases * tr_ceil_div(axis->output, phases * tile);
}

static winograd plan(const tr_convolution *conv, int tile) {
    const int taps = (int)conv->axes[2].size, side = tile + taps - 1;
    const int kind = taps == 5 ? TR_WINOGRAD_2_OF_5 : tile == 2 ? TR_WINOGRAD_2_OF_3 : TR_WINOGRAD_4_OF_3;
    winograd self = {.conv = conv,
                     .loops = &tr_isa_in_use->winograd[kind],
                     .tile = tile,
                     .side = side,
                     .points = side * side,
                     .tiles_down = tiles_along(&conv->axes[1], tile),
                     .tiles_across = tiles_along(&conv->axes[2], tile)};
    self.tiles = conv->batch * self.tiles_down * self.tiles_across;
    return self;
}

/* ---- Choosing ---- */

bool tr_suits_winograd(const tr_convolution *conv, int tile) {
    const tr_window_axis *down = &conv->axes[1], *across = &conv->axes[2];
    return conv->groups == 1 && tr_is_planar(conv) && down->stride == 1 && across->stride == 1 &&
           down->size == across->size && (down->size == 3 || (down->size == 5 && tile == 2));
}

/* Of `count` products with weights that come from memory, which arithmetic partly hides. */
static double product_cycles(const tr_convolution *conv, int count, int64_t rows) {
    const double weights = (double)count * (double)conv->in_channels * (double)conv->out_channels;
    const double arithmetic = weights * (double)rows / (2 * tr_isa_in_use->product->lanes);
    const double traffic = 1.5 * weights;
    return fmax(arithmetic, traffic) + fmin(arithmetic, traffic) / 2;
}

int tr_best_winograd_tile(const tr_convolution *conv, bool packed_once) {
    if (!tr_suits_winograd(conv, 2) || tr_min(conv->in_channels, conv->out_channels) < LEAST_CHANNELS)
        return 0;
    int best = 0;
    double least = 0.85 * product_cycles(conv, (int)tr_tap_count(conv), conv->batch * tr_output_pixels(conv));
    for (int tile = 2; tile <= 4 && tr_suits_winograd(conv, tile); tile += 2) {
        const winograd self = plan(conv, tile);
        double transformed = (double)self.tiles * (double)(conv->in_channels + conv->out_channels);
        if (!packed_once) transformed += (double)conv->in_channels * (double)conv->out_channels;
        const double cycles = product_cycles(conv, self.points, self.tiles) + transformed * self.points / 2;
        if (cycles < least) {
            least = cycles;
            best = tile;
        }
    }
    return best;
}

/* ---- The filter ---- */

static int64_t packed_stride(const tr_convolution *conv) {
    return tr_packed_count(conv->in_channels, conv->out_channels) + SKEW;
}

/* An item is one input channel of one panel. */
static void pack_rows(void *context, int64_t begin, int64_t end) {
    const winograd *self = context;
    const int64_t ins = self->conv->in_channels, outs = self->conv->out_channels,
                  stride = packed_stride(self->conv);
    const int64_t panel_width = tr_isa_in_use->product->panel_width;
    for (int64_t item = begin; item < end; item++) {
        const int64_t column = item / ins * panel_width, k = item % ins,
                      count = tr_min(panel_width, outs - column);
        float *to = self->result + column * ins + k * tr_packed_count(1, count);
        self->loops->filter(self->filter + k * outs + column, ins * outs, to, stride, count);
    }
}

tr_status *tr_winograd_pack(tr_team team, const tr_convolution *conv, int tile, const float *filter,
                            tr_tensor **out) {
    winograd self = plan(conv, tile);
    const tr_shape shape = TR_SHAPE(self.points * packed_stride(conv));
    const bool is_ragged = tr_packed_count(1, conv->out_channels) > conv->out_channels;
    TR_TRY(is_ragged ? tr_tensor_zeros(TR_FLOAT, &shape, out) : tr_tensor_new(TR_FLOAT, &shape, out));
    self.filter = filter;
    self.result = (*out)->data;
    for (int point = 1; point <= self.points; point++)
        memset(self.result + point * packed_stride(conv) - SKEW, 0, SKEW * sizeof(float));
    const int64_t panel_width = tr_isa_in_use->product->panel_width;
    tr_parallel_for(team, tr_ceil_div(conv->out_channels, panel_width) * conv->in_channels,
                    self.points * panel_width, pack_rows, &self);
    return NULL;
}

/* ---- Blocks ---- */

/* A square along one axis of an image. */
typedef struct {
    int64_t start, step, size; /* in pixels */
    int first, end;            /* of its places, those that are in the image */
} square_side;

static int places_before(int64_t distance, int64_t step, int side) {
    return distance <= 0 ? 0 : (int)tr_min(step == 1 ? distance : tr_ceil_div(distance, step), side);
}

static square_side side_of(const winograd *self, const tr_window_axis *axis, int64_t index, int64_t count,
                           bool is_input) {
    const int side = is_input ? self->side : self->tile;
    square_side out = {index * self->tile, axis->dilation, is_input ? axis->input : axis->output};
    if (out.step > 1) {
        const int64_t in_a_phase = count / tr_min(out.step, axis->output);
        out.start = index / in_a_phase + index % in_a_phase * self->tile * out.step;
    }
    out.start -= is_input ? axis->before : 0;
    out.first = places_before(-out.start, out.step, side);
    out.end = places_before(out.size - out.start, out.step, side);
    /* Paddings and dilations may be huge. Where they matter no longer, they must not overflow an offset. */
    const int64_t first_pixel = out.first < out.end ? out.start + out.first * out.step : 0;
    out.step = tr_min(out.step, out.size);
    out.start = first_pixel - out.first * out.step;
    return out;
}

/* The square of the input that a tile reads, or the one of the output that it writes. */
static tr_square square_of(const winograd *self, int64_t tile, tr_conv_role role) {
    const tr_convolution *conv = self->conv;
    const bool in = role == TR_CONV_INPUT;
    const int64_t channels = in ? conv->in_channels : conv->out_channels;
    const int64_t line = tile / self->tiles_across, image = line / self->tiles_down;
    const square_side down = side_of(self, &conv->axes[1], line % self->tiles_down, self->tiles_down, in);
    const square_side across =
        side_of(self, &conv->axes[2], tile % self->tiles_across, self->tiles_across, in);
    return (tr_square){.origin = ((image * down.size + down.start) * across.size + across.start) * channels,
                       .row_stride = down.step * across.size * channels,
                       .column_stride = across.step * channels,
                       .channels = channels,
                       .first_row = down.first,
                       .end_row = down.end,
                       .first_column = across.first,
                       .end_column = across.end};
}

static void transform_inputs(void *context, int64_t begin, int64_t end) {
    const block *part = context;
    const winograd *self = part->whole;
    for (int64_t i = begin; i < end; i++) {
        const tr_square square = square_of(self, part->first + i, TR_CONV_INPUT);
        self->loops->input(self->x, &square, part->inputs + i * square.channels, part->input_stride);
    }
}

static void transform_outputs(void *context, int64_t begin, int64_t end) {
    const block *part = context;
    const winograd *self = part->whole;
    for (int64_t i = begin; i < end; i++) {
        const tr_square square = square_of(self, part->first + i, TR_CONV_OUTPUT);
        float *points = part->outputs + i * square.channels;
        if (self->dy) {
            self->loops->output_gradient(self->dy, &square, points, part->output_stride);
            continue;
        }
        self->loops->output(points, part->output_stride, self->result, &square, self->finish);
        const int64_t corner = square.origin + square.first_column * square.column_stride;
        for (int row = square.first_row; self->finish->gate && row < square.end_row; row++)
            tr_apply_gate(self->finish, self->result + corner + row * square.row_stride, square.column_stride,
                          square.end_column - square.first_column, square.channels);
    }
}

static int64_t floats_a_tile(const winograd *self) {
    return self->points * (self->conv->in_channels + self->conv->out_channels);
}

static int64_t block_floats(const winograd *self) {
    return tr_ceil_div(self->tiles, self->blocks) * floats_a_tile(self) + (int64_t)self->points * 2 * SKEW;
}

/* Blocks are of even sizes. */
static block block_at(const winograd *self, int64_t index, float *room) {
    const int64_t least = self->tiles / self->blocks, larger = self->tiles % self->blocks;
    block part = {self, index * least + tr_min(index, larger), least + (index < larger), room};
    part.input_stride = part.count * self->conv->in_channels + SKEW;
    part.output_stride = part.count * self->conv->out_channels + SKEW;
    part.outputs = room + self->points * part.input_stride;
    return part;
}

static tr_status *convolve_block(tr_team team, block part) {
    const winograd *self = part.whole;
    const int64_t ins = self->conv->in_channels, outs = self->conv->out_channels;
    tr_parallel_for(team, part.count, self->points * ins / 2, transform_inputs, &part);
    const tr_product_batch points = {
        .rank = 1,
        .sizes = {self->points},
        .strides = {{part.input_stride, packed_stride(self->conv), part.output_stride}}};
    const tr_product product = {.rows = part.count,
                                .columns = outs,
                                .depth = ins,
                                .a = part.inputs,
                                .a_stride = ins,
                                .a_step = 1,
                                .b = self->filter,
                                .packed = true,
                                .c = part.outputs,
                                .c_stride = outs,
                                .batch = &points};
    TR_TRY(tr_multiply_f32(team, &product));
    tr_parallel_for(team, part.count, self->points * outs / 2, transform_outputs, &part);
    return NULL;
}

static tr_status *convolve_blocks_alone(void *context, tr_piece piece) {
    for (int64_t index = piece.begin; index < piece.end; index++)
        TR_TRY(convolve_block((tr_team){0}, block_at(context, index, piece.scratch)));
    return NULL;
}

static tr_status *share_blocks(winograd *self, int64_t more_floats, tr_tensor **room) {
    self->blocks = tr_ceil_div(self->tiles, tr_max(LEAST_SHARED_TILES, SHARED_FLOATS / floats_a_tile(self)));
    return tr_tensor_new(TR_FLOAT, &TR_SHAPE(more_floats + block_floats(self)), room);
}

tr_status *tr_winograd_convolve(tr_team team, const tr_convolution *conv, int tile, const float *x,
                                const float *packed, float *y, const tr_finish *finish) {
    winograd self = plan(conv, tile);
    self.x = x;
    self.filter = packed;
    self.result = y;
    self.finish = finish;
    const int64_t threads = tr_max(team.threads, 1);
    const int64_t block_tiles =
        tr_max(BLOCK_FLOATS / floats_a_tile(&self) / TR_TILE_ROWS * TR_TILE_ROWS, LEAST_BLOCK_TILES);
    self.blocks = tr_ceil_div(self.tiles, block_tiles);
    if (self.points * packed_stride(conv) <= SMALL_FILTER_FLOATS && self.blocks >= 4 * (threads - 1))
        return tr_parallel_try(team, self.blocks, block_floats(&self),
                               block_floats(&self) * (int64_t)sizeof(float), convolve_blocks_alone, &self);
    tr_tensor *room = NULL;
    TR_TRY(share_blocks(&self, 0, &room));
    tr_status *status = NULL;
    for (int64_t index = 0; !status && index < self.blocks; index++)
        status = convolve_block(team, block_at(&self, index, room->data));
    tr_tensor_release(room);
    return status;
}

/* ---- The filter's gradient: the same products, summed over the tiles instead ---- */

static int64_t sums_stride(const tr_convolution *conv) {
    return conv->in_channels * conv->out_channels + SKEW;
}

/* An item is whole vectors, since part of one may round otherwise, and the cuts depend on the team. */
static void transform_sums(void *context, int64_t begin, int64_t end) {
    const winograd *self = context;
    const int64_t all = self->conv->in_channels * self->conv->out_channels, first = begin * ITEM_SUMS;
    self->loops->filter_gradient(self->filter + first, sums_stride(self->conv), self->result + first, all,
                                 tr_min(end * ITEM_SUMS, all) - first);
}

tr_status *tr_winograd_filter_gradient(tr_team team, const tr_convolution *conv, int tile, const float *x,
                                       const float *dy, float *dfilter) {
    winograd self = plan(conv, tile);
    const int64_t ins = conv->in_channels, outs = conv->out_channels,
                  sum_floats = self.points * sums_stride(conv);
    tr_tensor *room = NULL;
    TR_TRY(share_blocks(&self, sum_floats, &room));
    float *sums = room->data;
    self.x = x;
    self.dy = dy;
    self.filter = sums;
    self.result = dfilter;
    tr_status *status = NULL;
    for (int64_t index = 0; !status && index < self.blocks; index++) {
        block part = block_at(&self, index, sums + sum_floats);
        tr_parallel_for(team, part.count, self.points * ins / 2, transform_inputs, &part);
        tr_parallel_for(team, part.count, self.points * outs / 2, transform_outputs, &part);
        const tr_product_batch points = {
            .rank = 1,
            .sizes = {self.points},
            .strides = {{part.input_stride, part.output_stride, sums_stride(conv)}}};
        const tr_product product = {.rows = ins,
                                    .columns = outs,
                                    .depth = part.count,
                                    .a = part.inputs,
                                    .a_stride = 1,
                                    .a_step = ins,
                                    .b = part.outputs,
                                    .b_stride = 1,
                                    .b_step = outs,
                                    .c = sums,
                                    .c_stride = outs,
                                    .batch = &points,
                                    .finish.addend = index > 0 ? sums : NULL};
        status = tr_multiply_f32(team, &product);
    }
    if (!status)
        tr_parallel_for(team, tr_ceil_div(ins * outs, ITEM_SUMS), self.points * ITEM_SUMS / 2, transform_sums,
                        &self);
    tr_tensor_release(room);
    return status;
}
