/* Lays a right operand out in panels, as the tiles read it. */
#include "base/memory.h"
#include "graph/math/gemm/methods.h"
#include "graph/math/isa.h"

#include <string.h>

void tr_pack_block(const tr_product_loops *loops, const float *b, int64_t stride, int64_t step, int64_t depth,
                   int64_t columns, float *panels) {
    if (stride == 1) {
        loops->pack(b, step, depth, columns, panels, depth * loops->panel_width);
        return;
    }
    for (int64_t column = 0; column < columns; column += loops->panel_width) {
        const int64_t count = tr_min(loops->panel_width, columns - column),
                      width = tr_round_to_lanes(count, loops->lanes);
        float *panel = panels + column * depth;
        if (count < width) memset(panel, 0, (size_t)(width * depth) * sizeof(float));
        if (step == 1) {
            tr_transpose_32(b + column * stride, stride, panel, width, count, depth);
            continue;
        }
        for (int64_t k = 0; k < depth; k++)
            for (int64_t j = 0; j < count; j++) panel[k * width + j] = b[(column + j) * stride + k * step];
    }
}

int64_t tr_packed_count(int64_t depth, int64_t columns) {
    return depth * tr_round_to_lanes(columns, tr_isa_in_use->product->lanes);
}

static void pack_panels(void *context, int64_t begin, int64_t end) {
    const tr_product *job = context;
    const tr_product_loops *loops = tr_isa_in_use->product;
    for (int64_t first = begin * loops->panel_width; first < end * loops->panel_width;
         first += loops->panel_width)
        tr_pack_block(loops, (const float *)job->b + first * job->b_stride, job->b_stride, job->b_step,
                      job->depth, tr_min(loops->panel_width, job->columns - first),
                      (float *)job->c + first * job->depth);
}

void tr_pack_f32(tr_team team, const float *b, int64_t b_stride, int64_t b_step, int64_t depth,
                 int64_t columns, float *packed) {
    const int width = tr_isa_in_use->product->panel_width;
    tr_product job = {
        .columns = columns, .depth = depth, .b = b, .b_stride = b_stride, .b_step = b_step, .c = packed};
    if (depth > 0) tr_parallel_for(team, tr_ceil_div(columns, width), depth * width / 2, pack_panels, &job);
}

static void unpack_panels(void *context, int64_t begin, int64_t end) {
    const tr_product *job = context;
    const tr_product_loops *loops = tr_isa_in_use->product;
    for (int64_t first = begin * loops->panel_width; first < end * loops->panel_width;
         first += loops->panel_width) {
        const int64_t count = tr_min(loops->panel_width, job->columns - first),
                      width = tr_round_to_lanes(count, loops->lanes);
        const float *panel = (const float *)job->b + first * job->depth;
        float *to = (float *)job->c + first * job->b_stride;
        if (job->b_stride != 1)
            tr_transpose_32(panel, width, to, job->b_stride, job->depth, count);
        else
            for (int64_t k = 0; k < job->depth; k++)
                memcpy(to + k * job->b_step, panel + k * width, (size_t)count * sizeof(float));
    }
}

void tr_unpack_f32(tr_team team, const float *packed, int64_t b_stride, int64_t b_step, int64_t depth,
                   int64_t columns, float *b) {
    const int width = tr_isa_in_use->product->panel_width;
    tr_product job = {
        .columns = columns, .depth = depth, .b = packed, .b_stride = b_stride, .b_step = b_step, .c = b};
    tr_parallel_for(team, tr_ceil_div(columns, width), depth * width / 2, unpack_panels, &job);
}
