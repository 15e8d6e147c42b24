/* The strides, padding and output sizes of sliding windows, for convolutions and pooling. */
#pragma once

#include "graph/math/window.h"
#include "graph/ops/node.h"

typedef enum {
    TR_PADDING_VALID,
    TR_PADDING_SAME,
    TR_PADDING_EXPLICIT,
} tr_padding;

/* What a node's attributes say. Its tensors have rank + 2 axes: batch, channels and the spatial ones. */
typedef struct {
    int rank;
    bool channels_first;
    tr_padding padding;
    int64_t batch_stride, channel_stride;    /* for the op to check: few take any but 1 */
    tr_window_axis axes[TR_MAX_WINDOW_RANK]; /* only strides, dilations and explicit padding are set */
} tr_window;

/* Reads those that the op declares of data_format, padding, explicit_paddings, strides, and dilations or
 * rates. Undeclared strides are 1. */
tr_status *tr_window_from_attrs(const tr_node *node, int rank, tr_window *out);
/* From one stride for each of a tensor's axes, in the window's layout. */
tr_status *tr_window_set_strides(tr_window *window, const int64_t *strides, int64_t count);

/* Lays a window of `size` taps over spatial axis `axis` of an input. Either size may be TR_UNKNOWN_SIZE, and
 * then the output's may be. Fails if the output's size would be negative, or anything overflows. */
tr_status *tr_window_slide(const tr_window *window, int axis, int64_t input, int64_t size,
                           tr_window_axis *out);

/* Where a tensor has its channels, and a spatial axis. */
static inline int tr_channel_axis(const tr_window *window) {
    return window->channels_first ? 1 : window->rank + 1;
}

static inline int tr_spatial_axis(const tr_window *window, int axis) {
    return axis + (window->channels_first ? 2 : 1);
}
