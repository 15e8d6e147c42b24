/* Strided regions of tensors, and the one driver that copies between them. */
#pragma once

#include "graph/ops/call.h"

/* Visits a tensor's elements offset + sum(index[i] * strides[i]), last axis fastest. A stride may be zero
 * or negative. There is room to split each of a tensor's axes in two. */
typedef struct {
    int rank;
    int64_t offset;
    int64_t sizes[2 * TR_MAX_RANK], strides[2 * TR_MAX_RANK];
} tr_region;

/* A region of no axes, on element 0. */
static inline void tr_region_start(tr_region *region) {
    region->rank = 0;
    region->offset = 0;
}

static inline void tr_region_add(tr_region *region, int64_t size, int64_t stride) {
    region->sizes[region->rank] = size;
    region->strides[region->rank++] = stride;
}

/* All of a tensor. An empty one has strides of zero, so that no sum over its huge sizes overflows. */
void tr_region_of(const tr_shape *shape, tr_region *out);
/* The box of shape `inner` that starts at `corner` in a tensor. */
void tr_region_inside(const tr_shape *shape, const tr_shape *inner, const int64_t *corner, tr_region *out);
/* A tensor repeated to fill `shape`, to which it must broadcast. */
void tr_region_broadcast(const tr_shape *from, const tr_shape *shape, tr_region *out);
/* `out` has the axes of `region` in another order. */
void tr_region_permute(const tr_region *region, const int *order, tr_region *out);

/* Keeps `size` places along an axis: begin, begin + step and so on. */
static inline void tr_region_narrow(tr_region *region, int axis, int64_t begin, int64_t size, int64_t step) {
    region->offset += begin * region->strides[axis];
    region->sizes[axis] = size;
    if (size > 1) region->strides[axis] *= step;
}

/* The same, for a copy. */
tr_region tr_region_part(const tr_region *region, int axis, int64_t begin, int64_t size, int64_t step);

/* The regions have equal sizes. One may be NULL, for a tensor's elements in order. The tensors may be the
 * same if the regions do not overlap. */
void tr_region_copy(tr_team team, tr_tensor *to, const tr_region *to_region, const tr_tensor *from,
                    const tr_region *from_region);
/* Assigns `element` throughout the region; NULL stands for zero. */
void tr_region_fill(tr_team team, tr_tensor *to, const tr_region *region, const void *element);

/* Copies `rows` runs of `width` elements. Strides count elements. */
void tr_copy_rows(tr_team team, tr_dtype dtype, void *to, int64_t to_stride, const void *from,
                  int64_t from_stride, int64_t rows, int64_t width);

/* Makes *out of the places from `begin` up to `end` along an axis. It shares no memory with the whole, which
 * a piece that is sent or kept must not hold on to. */
tr_status *tr_take_piece(tr_team team, const tr_tensor *whole, int axis, int64_t begin, int64_t end,
                         tr_tensor **out);
/* Makes *out, of a shape with the region's count, from what the region holds: a view if that is one run. */
tr_status *tr_region_read(tr_team team, const tr_tensor *from, const tr_region *region, const tr_shape *shape,
                          tr_tensor **out);
