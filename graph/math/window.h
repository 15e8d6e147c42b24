/* One spatial axis of a sliding window. */
#pragma once

#include "base/memory.h"

enum {
    TR_MAX_WINDOW_RANK = 3
};

/* Tap t of the window at output o reads the input at o * stride + t * dilation - before, where that exists.
 */
typedef struct {
    int64_t input, output;
    int64_t size, stride, dilation;
    int64_t before, after; /* padding */
} tr_window_axis;

/* An axis of size one, for loops that are written for more axes than they are given. */
#define TR_UNIT_AXIS ((tr_window_axis){.input = 1, .output = 1, .size = 1, .stride = 1, .dilation = 1})

typedef struct {
    int64_t origin;     /* where tap 0 would read, which may be outside the input */
    int64_t begin, end; /* the taps that read inside it */
} tr_taps;

static inline tr_taps tr_taps_at(const tr_window_axis *axis, int64_t output) {
    const int64_t origin = output * axis->stride - axis->before, room = tr_max(axis->input - origin, 0);
    const int64_t missed = tr_max(-origin, 0), step = axis->dilation;
    const int64_t end = tr_min(axis->size, step == 1 ? room : tr_ceil_div(room, step));
    return (tr_taps){origin, tr_min(end, step == 1 ? missed : tr_ceil_div(missed, step)), end};
}

/* The outputs for which one tap reads inside the input. */
static inline tr_taps tr_outputs_of_tap(const tr_window_axis *axis, int64_t tap) {
    const tr_window_axis swapped = {.input = axis->input,
                                    .size = axis->output,
                                    .stride = axis->dilation,
                                    .dilation = axis->stride,
                                    .before = axis->before};
    return tr_taps_at(&swapped, tap);
}
