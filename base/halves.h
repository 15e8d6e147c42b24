/* The CPU's own conversions between float16 and float32, where it has them. They give the bits that
 * convert.h does, but for a signalling NaN, which comes out quiet. Each returns how many elements it has
 * done, from the first. */
#pragma once

#include <stdint.h>

int64_t tr_widen_halves(float *to, const uint16_t *from, int64_t count);
int64_t tr_narrow_to_halves(uint16_t *to, const float *from, int64_t count);

typedef enum {
    TR_HALF_SUM,
    TR_HALF_DIFFERENCE,
    TR_HALF_PRODUCT
} tr_half_operation;

/* Widens, combines and narrows in registers. `to` may be an operand. */
int64_t tr_combine_halves(tr_half_operation operation, uint16_t *to, const uint16_t *x, const uint16_t *y,
                          int64_t count);
