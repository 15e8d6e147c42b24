/* The ways to make a product, among which product.c and types.c choose, and what they share. */
#pragma once

#include "graph/math/product.h"

/* For `count` products of a batch, none of whose sizes is 0. */
tr_status *tr_multiply_in_tiles(tr_team team, const tr_product *product, int64_t count);
tr_status *tr_multiply_doubles(tr_team team, const tr_product *product, int64_t count);

/* Some rows of a product. `a`, `c` and the finish are where row 0 meets a block of b. */
typedef struct {
    const tr_product *product;
    const float *a;
    int64_t first, end;
    float *c;
    tr_finish finish;
    tr_rescaling rescaling;
} tr_product_rows;

/* `block` describes b and the strides. The rest of it is overwritten. */
void tr_multiply_block(const tr_product_rows *rows, tr_band *block, bool is_packed);

/* A layer on a batch of one. */
bool tr_is_lone_row(const tr_product *product);
void tr_multiply_lone_row(tr_team team, const tr_product *product);

/* Packs `columns` of b, which are `stride` apart, over `depth` terms, which are `step` apart. */
void tr_pack_block(const tr_product_loops *loops, const float *b, int64_t stride, int64_t step, int64_t depth,
                   int64_t columns, float *panels);

static inline int64_t tr_round_to_lanes(int64_t size, int64_t lanes) {
    return (size + lanes - 1) & -lanes;
}

/* Which of `count` parts an index means. Leaves in *index what the other axes need. */
static inline int64_t tr_take_part(int64_t *index, int64_t count) {
    if (count == 1) return 0;
    const int64_t part = *index % count;
    *index /= count;
    return part;
}
