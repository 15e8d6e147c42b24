/* How Winograd's method cuts a convolution. The output is cut into tiles, and the filter into chunks of as
 * many taps as a transform takes. Each tile reads a square of the input for each chunk. At each point of the
 * transformed squares there is one product, whose depth is the chunks' channels. */
#pragma once

#include "graph/math/convolution.h"

/* Along an axis that is not transformed, a tile is one output and a chunk is one tap. */
typedef struct {
    tr_window_axis window;
    int tile, taps;
    int64_t tiles, chunks;
    int64_t strides[3]; /* from place to place, by tr_conv_role */
} tr_tiled_axis;

typedef struct {
    const tr_convolution *conv;
    const tr_winograd_loops *loops;
    tr_tiled_axis axes[TR_MAX_WINDOW_RANK]; /* reordered, so that the transformed ones are last */
    int points;
    int64_t tiles, chunks, depth;
} tr_winograd_tiling;

/* The kind must suit the convolution. */
tr_winograd_tiling tr_tile_for_winograd(const tr_convolution *conv, int kind);

/* A tile, or a chunk. */
typedef struct {
    int64_t image, along[TR_MAX_WINDOW_RANK];
} tr_tiling_place;

tr_tiling_place tr_tile_at(const tr_winograd_tiling *self, int64_t index);
void tr_next_tile(const tr_winograd_tiling *self, tr_tiling_place *tile);
/* After the last comes the first, which is zeroed. */
void tr_next_chunk(const tr_winograd_tiling *self, tr_tiling_place *chunk);

tr_square tr_input_square(const tr_winograd_tiling *self, const tr_tiling_place *tile,
                          const tr_tiling_place *chunk);
tr_square tr_output_square(const tr_winograd_tiling *self, const tr_tiling_place *tile);
/* A chunk's taps. Their channels are all the pairs of an input's and an output's. */
tr_square tr_filter_square(const tr_winograd_tiling *self, int64_t chunk);
