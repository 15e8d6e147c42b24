/* Convolutions by Winograd's method: squares of the image are transformed, one product is taken at each point
 * of a square, and the results are transformed into tiles of the output. */
#include "graph/math/convolution_methods.h"
#include "graph/math/isa.h"
#include "graph/math/scratch.h"
#include "graph/math/winograd_tiling.h"

#include <string.h>

enum {
    SKEW = 16, /* floats between points, or they would all share a few sets of the cache */
    /* A thread takes a block of tiles through all three steps in its own cache, if the filter is small. */
    BLOCK_FLOATS = 1 << 16,
    LEAST_BLOCK_TILES = 2 * TR_TILE_ROWS,
    SMALL_FILTER_FLOATS = 1 << 18,
    SHARED_FLOATS = 1 << 19, /* otherwise the team takes each step together, over this much or more */
    LEAST_SHARED_TILES = 16 * TR_TILE_ROWS,
};

typedef struct {
    tr_winograd_tiling tiling;
    int64_t outs, blocks;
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

static winograd plan(const tr_convolution *conv, int kind) {
    return (winograd){tr_tile_for_winograd(conv, kind), conv->out_channels};
}

/* ---- The filter ---- */

static int64_t packed_stride(const winograd *self) {
    return tr_packed_count(self->tiling.depth, self->outs) + SKEW;
}

/* An item is one chunk of one panel. */
static void pack_chunks(void *context, int64_t begin, int64_t end) {
    const winograd *self = context;
    const tr_winograd_tiling *tiling = &self->tiling;
    const int64_t ins = tiling->conv->in_channels, panel_width = tr_isa_in_use->product->panel_width;
    for (int64_t item = begin; item < end; item++) {
        const int64_t column = item / tiling->chunks * panel_width, chunk = item % tiling->chunks;
        tr_square taps = tr_filter_square(tiling, chunk);
        taps.channels = tr_min(panel_width, self->outs - column);
        const int64_t width = tr_packed_count(1, taps.channels);
        float *to = self->result + column * tiling->depth + chunk * ins * width;
        for (int64_t k = 0; k < ins; k++)
            tiling->loops->filter(self->filter + k * self->outs + column, &taps, to + k * width,
                                  packed_stride(self));
    }
}

tr_status *tr_winograd_pack(tr_team team, const tr_convolution *conv, int kind, const float *filter,
                            tr_tensor **out) {
    winograd self = plan(conv, kind);
    const int points = self.tiling.points;
    const tr_shape shape = TR_SHAPE(points * packed_stride(&self));
    const bool is_ragged = tr_packed_count(1, self.outs) > self.outs;
    TR_TRY(is_ragged ? tr_tensor_zeros(TR_FLOAT, &shape, out) : tr_tensor_new(TR_FLOAT, &shape, out));
    self.filter = filter;
    self.result = (*out)->data;
    for (int point = 1; point <= points; point++)
        memset(self.result + point * packed_stride(&self) - SKEW, 0, SKEW * sizeof(float));
    const int64_t panel_width = tr_isa_in_use->product->panel_width;
    tr_parallel_for(team, tr_ceil_div(self.outs, panel_width) * self.tiling.chunks,
                    points * panel_width * conv->in_channels, pack_chunks, &self);
    return NULL;
}

/* ---- Blocks ---- */

static void transform_inputs(void *context, int64_t begin, int64_t end) {
    const block *part = context;
    const tr_winograd_tiling *tiling = &part->whole->tiling;
    tr_tiling_place tile = tr_tile_at(tiling, part->first + begin), chunk = {0};
    float *points = part->inputs + begin * tiling->depth;
    for (int64_t i = begin; i < end; i++, tr_next_tile(tiling, &tile)) {
        for (int64_t j = 0; j < tiling->chunks; j++, tr_next_chunk(tiling, &chunk)) {
            const tr_square square = tr_input_square(tiling, &tile, &chunk);
            tiling->loops->input(part->whole->x, &square, points, part->input_stride);
            points += square.channels;
        }
    }
}

static void transform_outputs(void *context, int64_t begin, int64_t end) {
    const block *part = context;
    const winograd *self = part->whole;
    const tr_winograd_loops *loops = self->tiling.loops;
    tr_tiling_place tile = tr_tile_at(&self->tiling, part->first + begin);
    for (int64_t i = begin; i < end; i++, tr_next_tile(&self->tiling, &tile)) {
        const tr_square square = tr_output_square(&self->tiling, &tile);
        float *points = part->outputs + i * square.channels;
        if (self->dy) {
            loops->output_gradient(self->dy, &square, points, part->output_stride);
            continue;
        }
        loops->output(points, part->output_stride, self->result, &square, self->finish);
        const int64_t corner = square.origin + square.first_column * square.column_stride;
        for (int row = square.first_row; self->finish->gate && row < square.end_row; row++)
            tr_apply_gate(self->finish, self->result + corner + row * square.row_stride, square.column_stride,
                          square.end_column - square.first_column, square.channels);
    }
}

static int64_t floats_a_tile(const winograd *self) {
    return self->tiling.points * (self->tiling.depth + self->outs);
}

static int64_t block_floats(const winograd *self) {
    return tr_ceil_div(self->tiling.tiles, self->blocks) * floats_a_tile(self) +
           (int64_t)self->tiling.points * 2 * SKEW;
}

/* Blocks are of even sizes. */
static block block_at(const winograd *self, int64_t index, float *room) {
    const int64_t least = self->tiling.tiles / self->blocks, larger = self->tiling.tiles % self->blocks;
    block part = {self, index * least + tr_min(index, larger), least + (index < larger), room};
    part.input_stride = part.count * self->tiling.depth + SKEW;
    part.output_stride = part.count * self->outs + SKEW;
    part.outputs = room + self->tiling.points * part.input_stride;
    return part;
}

static tr_status *convolve_block(tr_team team, block part) {
    const winograd *self = part.whole;
    const int64_t depth = self->tiling.depth, outs = self->outs;
    tr_parallel_for(team, part.count, self->tiling.points * depth / 2, transform_inputs, &part);
    const tr_product_batch points = {
        .rank = 1,
        .sizes = {self->tiling.points},
        .strides = {{part.input_stride, packed_stride(self), part.output_stride}}};
    const tr_product product = {.rows = part.count,
                                .columns = outs,
                                .depth = depth,
                                .a = part.inputs,
                                .a_stride = depth,
                                .a_step = 1,
                                .b = self->filter,
                                .packed = true,
                                .c = part.outputs,
                                .c_stride = outs,
                                .batch = &points};
    TR_TRY(tr_multiply_f32(team, &product));
    tr_parallel_for(team, part.count, self->tiling.points * outs / 2, transform_outputs, &part);
    return NULL;
}

static tr_status *convolve_blocks_alone(void *context, tr_piece piece) {
    for (int64_t index = piece.begin; index < piece.end; index++)
        TR_TRY(convolve_block((tr_team){0}, block_at(context, index, piece.scratch)));
    return NULL;
}

static tr_status *share_blocks(winograd *self, int64_t more_floats, tr_tensor **room) {
    self->blocks =
        tr_ceil_div(self->tiling.tiles, tr_max(LEAST_SHARED_TILES, SHARED_FLOATS / floats_a_tile(self)));
    return tr_tensor_new(TR_FLOAT, &TR_SHAPE(more_floats + block_floats(self)), room);
}

tr_status *tr_winograd_convolve(tr_team team, const tr_convolution *conv, int kind, const float *x,
                                const float *packed, float *y, const tr_finish *finish) {
    winograd self = plan(conv, kind);
    self.x = x;
    self.filter = packed;
    self.result = y;
    self.finish = finish;
    const int64_t threads = tr_max(team.threads, 1);
    const int64_t block_tiles =
        tr_max(BLOCK_FLOATS / floats_a_tile(&self) / TR_TILE_ROWS * TR_TILE_ROWS, LEAST_BLOCK_TILES);
    self.blocks = tr_ceil_div(self.tiling.tiles, block_tiles);
    if (self.tiling.points * packed_stride(&self) <= SMALL_FILTER_FLOATS && self.blocks >= 4 * (threads - 1))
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

static int64_t sums_stride(const winograd *self) {
    return self->tiling.depth * self->outs + SKEW;
}

/* An item is one input channel of one chunk. */
static void transform_sums(void *context, int64_t begin, int64_t end) {
    const winograd *self = context;
    const int64_t ins = self->tiling.conv->in_channels;
    for (int64_t item = begin; item < end; item++) {
        tr_square taps = tr_filter_square(&self->tiling, item / ins);
        taps.channels = self->outs;
        self->tiling.loops->filter_gradient(self->filter + item * self->outs, sums_stride(self),
                                            self->result + item % ins * self->outs, &taps);
    }
}

tr_status *tr_winograd_filter_gradient(tr_team team, const tr_convolution *conv, int kind, const float *x,
                                       const float *dy, float *dfilter) {
    winograd self = plan(conv, kind);
    const int64_t depth = self.tiling.depth, outs = self.outs,
                  sum_floats = self.tiling.points * sums_stride(&self);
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
        tr_parallel_for(team, part.count, self.tiling.points * depth / 2, transform_inputs, &part);
        tr_parallel_for(team, part.count, self.tiling.points * outs / 2, transform_outputs, &part);
        const tr_product_batch points = {
            .rank = 1,
            .sizes = {self.tiling.points},
            .strides = {{part.input_stride, part.output_stride, sums_stride(&self)}}};
        const tr_product product = {.rows = depth,
                                    .columns = outs,
                                    .depth = part.count,
                                    .a = part.inputs,
                                    .a_stride = 1,
                                    .a_step = depth,
                                    .b = part.outputs,
                                    .b_stride = 1,
                                    .b_step = outs,
                                    .c = sums,
                                    .c_stride = outs,
                                    .batch = &points,
                                    .finish.addend = index > 0 ? sums : NULL};
        status = tr_multiply_f32(team, &product);
    }
    if (!status) tr_parallel_for(team, depth, self.tiling.points * outs / 2, transform_sums, &self);
    tr_tensor_release(room);
    return status;
}
