#include "graph/ops/linalg/side_by_side.h"

#include "base/clones.h"
#include "base/memory.h"

enum {
    LANES = 256,
    TERMS = 256, /* that are summed apart, which keeps a long sum's digits */
};

TR_CLONED static void multiply_lanes(void *context, int64_t begin, int64_t end) {
    const tr_product *product = context;
    const int64_t tiles = tr_ceil_div(product->columns, LANES);
    for (int64_t item = begin; item < end; item++) {
        const tr_operand_strides at = tr_product_batch_offsets(product->batch, item / tiles);
        const int64_t column = item % tiles * LANES, lanes = tr_min(LANES, product->columns - column);
        float part[LANES], *total = (float *)product->c + at.c + column;
        for (int64_t term = 0; term < product->depth; term++) {
            const float *a = (const float *)product->a + at.a + term * product->a_step + column;
            const float *b = (const float *)product->b + at.b + term * product->b_step + column;
            float *restrict sums = term < TERMS ? total : part;
            if (term % TERMS)
                for (int64_t i = 0; i < lanes; i++) sums[i] += a[i] * b[i];
            else
                for (int64_t i = 0; i < lanes; i++) sums[i] = a[i] * b[i];
            if (term >= TERMS && (term % TERMS == TERMS - 1 || term == product->depth - 1))
                for (int64_t i = 0; i < lanes; i++) total[i] += sums[i];
        }
    }
}

void tr_multiply_side_by_side(tr_team team, const tr_product *product) {
    tr_parallel_for(team, tr_product_batch_count(product->batch) * tr_ceil_div(product->columns, LANES),
                    20 + product->depth * (4 + tr_min(product->columns, LANES) / 4), multiply_lanes,
                    (void *)product);
}
