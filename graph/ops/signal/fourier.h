/* Discrete Fourier transforms of any length, in n log n time and in float64. */
#pragma once

#include "graph/ops/op.h"

typedef struct {
    int axis;
    int64_t length; /* of the transform; each line is cut, or padded with zeros, to fit */
    int64_t kept;   /* how many of its results go to the output */
    bool inverse;   /* which also divides by the length */
    bool is_half;   /* a line is the first half of a real signal's spectrum */
} tr_fourier;

/* Replaces *tensor, which is complex128, with a temporary that holds the transform of each line. */
tr_status *tr_transform_axis(tr_call *call, tr_fourier transform, const tr_tensor **tensor);

/* The least that is at least `size`. */
static inline int64_t tr_power_of_two(int64_t size) {
    int64_t power = 1;
    while (power < size) power *= 2;
    return power;
}
