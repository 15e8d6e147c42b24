/* Python's slicing, as StridedSlice and the ops that assign to a slice spell it. */
#pragma once

#include "graph/ops/array/region.h"

#define TR_SLICE_MASK_ATTRS                                                                                  \
    "begin_mask: int = 0; end_mask: int = 0; ellipsis_mask: int = 0; new_axis_mask: int = 0; "               \
    "shrink_axis_mask: int = 0"

/* Bit i is about entry i of begin, end and strides. */
typedef struct {
    uint32_t begin, end, ellipsis, new_axis, shrink;
} tr_slice_masks;

/* A `prepare` whose parameters are a tr_slice_masks. */
tr_status *tr_slice_masks_prepare(const tr_node *node, void *params);

/* `bounds` are three inputs in a row: begin, end and strides. Gives the shape of the slice of a tensor of
 * shape `whole`, and its region, with the same sizes. */
tr_status *tr_strided_slice_parse(const tr_slice_masks *masks, const tr_shape *whole,
                                  tr_tensor *const *bounds, tr_shape *shape, tr_region *region);

/* Broadcasts `value`, of the same type, into a slice of `target`, which the caller may write. */
tr_status *tr_strided_slice_assign(tr_team team, const tr_slice_masks *masks, tr_tensor *target,
                                   tr_tensor *const *bounds, const tr_tensor *value);
