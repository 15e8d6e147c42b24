/* Convolutions that each feed only the next. Where an image between two would outgrow the caches, it is never
 * whole: each thread makes a row of it when the next layer wants one. The results are the same either way. */
#pragma once

#include "graph/math/convolution.h"

enum {
    TR_MOST_STACKED = 8,
    /* With fewer pixels in a row, a product would wait for its weights. */
    TR_NARROWEST_STREAMED = 12,
};

/* The arguments of tr_convolve_f32. */
typedef struct {
    tr_convolution conv;
    const float *filter;
    tr_filter_form form;
    tr_finish finish;
    /* NULL but for a first layer with one tap, in panels: a factor for each channel of each image. */
    const float *channel_gate;
} tr_stacked;

/* `y` shares no memory with an operand, but for a lone layer's addend. Fails only for want of memory. */
tr_status *tr_convolve_stack(tr_team team, const tr_stacked *layers, int count, const float *x, float *y);
