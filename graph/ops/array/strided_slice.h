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

/* Broadcasts `value`, of the same type, into a slice of `target`, which the caller may write. `bounds` are
 * begin, end and strides. */
tr_status *tr_strided_slice_assign(tr_team team, const tr_slice_masks *masks, tr_tensor *target,
                                   tr_tensor *const *bounds, const tr_tensor *value);
