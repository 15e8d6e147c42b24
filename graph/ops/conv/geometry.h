/* From a convolution's attributes and shapes to what graph/math computes. */
#pragma once

#include "graph/math/convolution.h"
#include "graph/ops/conv/window.h"
#include "graph/ops/op.h"

typedef struct {
    tr_window window;
    int batch_axes;
    bool depthwise; /* the filter's last two axes are the input's channels and their multiplier */
    int64_t groups; /* as an attribute declares them, or 0 */
} tr_conv_attrs;

/* A `rank` of 0 is told by the strides. */
tr_status *tr_read_conv_attrs(const tr_node *node, int rank, bool depthwise, tr_conv_attrs *out);

/* Checks the shapes, which may be partial. So may *conv and *output be, then. */
tr_status *tr_conv_geometry(const tr_conv_attrs *attrs, const tr_shape *input, const tr_shape *filter,
                            tr_convolution *conv, tr_shape *output);
