/* Arithmetic on sizes that may be unknown, and the small integer inputs that shape rules read. */
#pragma once

#include "graph/ops/op.h"

/* TR_UNKNOWN_SIZE if either is. They fail on overflow. */
tr_status *tr_add_sizes(int64_t a, int64_t b, int64_t *out);
tr_status *tr_multiply_sizes(int64_t a, int64_t b, int64_t *out);
/* Fails unless `divisor`, which is positive, divides the size. */
tr_status *tr_divide_size(int64_t size, int64_t divisor, const char *what, int64_t *out);

/* Checks that an input is a vector of `length`, which may be unknown, and sets that if the input tells. */
tr_status *tr_expect_vector(const tr_shape *shape, int64_t *length, const char *what);
/* Passes a scalar, and a vector of one. */
tr_status *tr_expect_one_value(const tr_shape *shape, const char *what);

/* Gives a shape of unknown rank this one, if that is known, and unknown sizes. */
tr_status *tr_assume_rank(tr_shape *shape, int64_t rank);
tr_status *tr_insert_axis(tr_shape *shape, int axis, int64_t size);
void tr_remove_axis(tr_shape *shape, int axis);

/* Sets an element of an int32 or int64 tensor. */
static inline void tr_set_index(tr_tensor *tensor, int64_t at, int64_t value) {
    if (tensor->dtype == TR_INT32)
        ((int32_t *)tensor->data)[at] = (int32_t)value;
    else
        ((int64_t *)tensor->data)[at] = value;
}

static inline int64_t tr_index_at(const tr_tensor *tensor, int64_t at) {
    return tensor->dtype == TR_INT32 ? ((const int32_t *)tensor->data)[at]
                                     : ((const int64_t *)tensor->data)[at];
}
