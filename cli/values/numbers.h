/* Numbers on their way into and out of tensors. A long double holds any real element exactly. */
#pragma once

#include "base/tensor.h"

/* Of any numeric type or bool; a complex number's real part. */
long double tr_number_at(const tr_tensor *tensor, int64_t index);
/* Floats are rounded. Overflow, or a fraction that an integer would lose, is an error. */
tr_status *tr_set_number(long double value, tr_tensor *tensor, int64_t index);
/* Reads all of `text`: a decimal number, NaN, Infinity, true or false. */
bool tr_read_number(const char *text, long double *out);

/* Converts by the rule of tr_set_number. */
tr_status *tr_convert_exactly(const tr_tensor *tensor, tr_dtype dtype, tr_tensor **out);
/* The type of a complex number's parts; for any other, itself. */
tr_dtype tr_part_type(tr_dtype dtype);

/* The fewest digits that read back as the same element, which must be real and finite. */
void tr_put_number(tr_text *text, const tr_tensor *tensor, int64_t index);
/* An element's place, as "[1,0]". */
tr_shape_words tr_place_text(const tr_shape *shape, int64_t index);
