/* Discrete Fourier transforms of any length, in n log n time. They are in float32 if both ends are. */
#pragma once

#include "graph/ops/op.h"

typedef struct {
    int axis;
    int64_t length; /* of the transform; each line is cut, or padded with zeros, to fit */
    bool inverse;   /* which also divides by the length */
    bool is_half;   /* a line is the first half of a real signal's spectrum */
} tr_fourier;

/* Fills each line of `out` with the first results for that of `in`. Both are of float32, float64 or their
 * complex types. A real `in` is never inverted, and gives at most length / 2 + 1 results. */
tr_status *tr_transform_axis(tr_call *call, tr_fourier transform, const tr_tensor *in, tr_tensor *out);

/* The least that is at least `size`. */
static inline int64_t tr_power_of_two(int64_t size) {
    int64_t power = 1;
    while (power < size) power *= 2;
    return power;
}
