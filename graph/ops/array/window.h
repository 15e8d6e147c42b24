/* Strided windows on tensors, and the one driver that copies through them. */
#pragma once

#include "graph/ops/call.h"

/* Visits a tensor's elements offset + sum(index[i] * strides[i]), last axis fastest. A stride may be zero
 * or negative. There is room to split each of a tensor's axes in two. */
typedef struct {
    int rank;
    int64_t offset;
    int64_t sizes[2 * TR_MAX_RANK], strides[2 * TR_MAX_RANK];
} tr_window;

/* A window of no axes, on element 0. */
static inline void tr_window_start(tr_window *window) {
    window->rank = 0;
    window->offset = 0;
}

static inline void tr_window_add(tr_window *window, int64_t size, int64_t stride) {
    window->sizes[window->rank] = size;
    window->strides[window->rank++] = stride;
}

/* All of a tensor. An empty one has strides of zero, so that no sum over its huge sizes overflows. */
void tr_window_of(const tr_shape *shape, tr_window *out);
/* A tensor repeated to fill `shape`, to which it must broadcast. */
void tr_window_broadcast(const tr_shape *from, const tr_shape *shape, tr_window *out);
/* `out` has the axes of `window` in another order. */
void tr_window_permute(const tr_window *window, const int *order, tr_window *out);

/* Keeps `size` places along an axis: begin, begin + step and so on. */
static inline void tr_window_narrow(tr_window *window, int axis, int64_t begin, int64_t size, int64_t step) {
    window->offset += begin * window->strides[axis];
    window->sizes[axis] = size;
    if (size > 1) window->strides[axis] *= step;
}

/* The windows have equal sizes. One may be NULL, for a tensor's elements in order. The tensors may be the
 * same if the windows do not overlap. */
void tr_window_copy(tr_team team, tr_tensor *to, const tr_window *to_window, const tr_tensor *from,
                    const tr_window *from_window);
/* Assigns `element` throughout the window; NULL stands for zero. */
void tr_window_fill(tr_team team, tr_tensor *to, const tr_window *window, const void *element);

/* Copies `rows` runs of `width` elements. Strides count elements. */
void tr_copy_rows(tr_team team, tr_dtype dtype, void *to, int64_t to_stride, const void *from,
                  int64_t from_stride, int64_t rows, int64_t width);

/* Makes *out, of a shape with the window's count, from what the window shows: a view if that is one run. */
tr_status *tr_window_read(tr_team team, const tr_tensor *from, const tr_window *window, const tr_shape *shape,
                          tr_tensor **out);
