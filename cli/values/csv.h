/* Tables in text, as people and spreadsheets write them. */
#pragma once

#include "base/tensor.h"

/* Cells are parted by tabs, semicolons, bars, commas or spaces: the first of these that the last line has.
 * Blank rows are skipped, and for numbers so are leading rows without any. The result is [rows, columns], or
 * `wanted` with a row for each item of its first axis if that fits. A failure gives the line. */
tr_status *tr_tensor_from_csv(tr_bytes text, tr_dtype dtype, const tr_shape *wanted, tr_tensor **out);
