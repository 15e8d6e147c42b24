/* Conversions among the numeric types and bool, as Cast does them. */
#pragma once

#include "base/parallel.h"
#include "base/tensor.h"

/* Rounding is to the nearest, ties to even. */
float tr_half_to_float(uint16_t half);
uint16_t tr_float_to_half(float value);
float tr_bfloat16_to_float(uint16_t bfloat);
uint16_t tr_float_to_bfloat16(float value);

/* Integers wrap, a complex number loses its imaginary part, and a quantized type counts as the integer
 * that stores it. The arrays must not overlap. Does nothing for strings and objects. */
void tr_convert(tr_dtype to_type, void *to, tr_dtype from_type, const void *from, int64_t count);

/* Of as many elements. */
void tr_convert_tensor(tr_team team, tr_tensor *to, const tr_tensor *from);

/* A new reference to the same tensor if it already has that type. Fails for strings and objects. */
tr_status *tr_tensor_cast(const tr_tensor *tensor, tr_dtype dtype, tr_tensor **out);
tr_status *tr_tensor_cast_with(tr_team team, const tr_tensor *tensor, tr_dtype dtype, tr_tensor **out);
