/* A tensor array: each element is written once, and only before it is read. In the array that holds another's
 * gradient, writes add up instead. */
#pragma once

#include "base/slots.h"

typedef struct {
    tr_object object;
    tr_dtype dtype;
    tr_shape element_shape; /* may be partial */
    bool grows, clears_after_read, shapes_are_identical;
    bool is_gradient, has_sums, closed;
    int64_t split_count; /* how many elements a split wrote, or -1: a gradient joins only those */

    tr_slots values; /* one that is missing but has a shape is zeros */
    /* int64 vectors, which outlast the values for the gradient's sake. Equal ones are mostly shared. */
    tr_slots shapes;
    tr_tensor *latest_shape;
    tr_tensor *was_read; /* bools, at least one for each value */
} tr_tensor_array;

extern const tr_class tr_tensor_array_class;

tr_status *tr_tensor_array_grow(tr_tensor_array *array, int64_t count);
tr_status *tr_tensor_array_write(tr_tensor_array *array, int64_t index, const tr_tensor *value);
/* The caller owns *out. */
tr_status *tr_tensor_array_read(tr_tensor_array *array, int64_t index, tr_tensor **out);
/* Makes a zeroed `gradient` zeros like the elements of `forward`, with `prefix` before their shapes. */
tr_status *tr_tensor_array_start_gradient(tr_tensor_array *gradient, const tr_tensor_array *forward,
                                          const tr_shape *prefix);
void tr_tensor_array_close(tr_tensor_array *array);
