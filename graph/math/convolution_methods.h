/* The ways of convolving that convolution.c and convolution_gradients.c choose among. */
#pragma once

#include "graph/math/convolution.h"

/* Sums the terms of a product whose left operand is the image's patches: one row for each output pixel or,
 * transposed, one for each tap and channel. The rest of `product` is the caller's. */
tr_status *tr_multiply_patches(tr_team team, const tr_convolution *conv, const float *x, bool transposed,
                               tr_product product);

/* Rows of one image. Row r is at place r % count, so a whole image is one too. */
typedef struct {
    const float *rows;
    int64_t count;
} tr_row_ring;

/* These two also take narrow groups, whose filter is crossed. `y` and the finish are the row's. */
void tr_depthwise_row(const tr_convolution *conv, int64_t row, tr_row_ring x, const float *filter, float *y,
                      const tr_finish *finish);
void tr_depthwise_convolve(tr_team team, const tr_convolution *conv, const float *x, const float *filter,
                           float *y, const tr_finish *finish);
tr_status *tr_depthwise_filter_gradient(tr_team team, const tr_convolution *conv, const float *x,
                                        const float *dy, float *dfilter);

/* For the gradient of the input, where each window is a whole number of strides. */
bool tr_has_whole_phases(const tr_convolution *conv);
tr_status *tr_convolve_by_phases(tr_team team, const tr_convolution *conv, const float *filter,
                                 const float *dy, float *dx);

bool tr_has_narrow_groups(const tr_convolution *conv);
tr_status *tr_cross_filter(const tr_convolution *conv, const float *filter, tr_tensor **out);

/* `kind` is below TR_WINOGRAD_KINDS. The best is -1 where the plain method is faster, or the only one. */
bool tr_suits_winograd(const tr_convolution *conv, int kind);
int tr_best_winograd_kind(const tr_convolution *conv, bool packed_once);
tr_status *tr_winograd_pack(tr_team team, const tr_convolution *conv, int kind, const float *filter,
                            tr_tensor **out);
tr_status *tr_winograd_convolve(tr_team team, const tr_convolution *conv, int kind, const float *x,
                                const float *packed, float *y, const tr_finish *finish);
tr_status *tr_winograd_filter_gradient(tr_team team, const tr_convolution *conv, int kind, const float *x,
                                       const float *dy, float *dfilter);
