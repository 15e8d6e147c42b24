/* The 8-bit floats. Use tr_convert, unless you are it. */
#pragma once

#include "base/dtype.h"

#include <stdint.h>

int tr_float8_fraction_bits(tr_dtype dtype);
void tr_widen_float8(double *to, tr_dtype dtype, const uint8_t *from, int64_t count);
/* To the nearest, ties to even. What is too large becomes infinity, or NaN in a type that has none. */
void tr_narrow_to_float8(tr_dtype dtype, uint8_t *to, const double *from, int64_t count);
