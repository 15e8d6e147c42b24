#pragma once

#include "graph/math/tiles.h"
#include "graph/math/variants/functions.h"

/* Finishes a vector of sums, `offset` elements into a result, and stores up to `count` of them. */
INLINE void store_finished(float *result, int64_t offset, int64_t column, floats sums, int64_t count,
                           const tr_finish *finish) {
    if (finish->scale) sums = scaled_by(sums, load_up_to(finish->scale + column, count));
    if (finish->bias) sums += load_up_to(finish->bias + column, count);
    if (finish->addend) sums += load_up_to(finish->addend + offset, count);
    if (finish->clamps) sums = clamp(sums, finish->low, finish->high);
    store_up_to(result + offset, sums, count);
}
