/* Convolutions and their gradients, with channels last. Results do not depend on the team. */
#pragma once

#include "base/tensor.h"
#include "graph/math/product.h"
#include "graph/math/window.h"

/* x is [batch, inputs..., in_channels], y is [batch, outputs..., out_channels], and the filter is
 * [taps..., in_channels / groups, out_channels]. None is empty. A depthwise one has a group for each input
 * channel. */
typedef struct {
    int64_t batch, in_channels, out_channels, groups;
    tr_window_axis axes[TR_MAX_WINDOW_RANK]; /* with fewer, the first are TR_UNIT_AXIS */
    int64_t output_gap; /* floats after each pixel of y, which are left alone. See tr_can_space_pixels */
} tr_convolution;

static inline int64_t tr_input_pixels(const tr_convolution *conv) {
    return conv->axes[0].input * conv->axes[1].input * conv->axes[2].input;
}

static inline int64_t tr_output_pixels(const tr_convolution *conv) {
    return conv->axes[0].output * conv->axes[1].output * conv->axes[2].output;
}

static inline int64_t tr_tap_count(const tr_convolution *conv) {
    return conv->axes[0].size * conv->axes[1].size * conv->axes[2].size;
}

/* The terms in each sum. */
static inline int64_t tr_filter_depth(const tr_convolution *conv) {
    return tr_tap_count(conv) * (conv->in_channels / conv->groups);
}

/* Whether it has two axes at most. */
static inline bool tr_is_planar(const tr_convolution *conv) {
    const tr_window_axis *first = &conv->axes[0];
    return first->size == 1 && first->input == 1 && first->output == 1 && first->before == 0;
}

/* Whether it is the product of the image's pixels and the filter. */
static inline bool tr_is_pointwise(const tr_convolution *conv) {
    bool is = conv->groups == 1;
    for (const tr_window_axis *axis = conv->axes; axis < conv->axes + TR_MAX_WINDOW_RANK; axis++)
        is &= axis->size == 1 && axis->stride == 1 && !axis->before && axis->output == axis->input;
    return is;
}

static inline bool tr_is_depthwise(const tr_convolution *conv) {
    return conv->groups > 1 && conv->groups == conv->in_channels && conv->groups == conv->out_channels &&
           tr_is_planar(conv);
}

/* How a filter is held. */
typedef enum {
    TR_FILTER_PLAIN,
    TR_FILTER_PANELS,
    TR_FILTER_CROSSED,  /* for groups that are narrower than a register tile */
    TR_FILTER_WINOGRAD, /* and on, one for each kind of transform. It is in panels too */
    TR_FILTER_FORMS = TR_FILTER_WINOGRAD + TR_WINOGRAD_KINDS
} tr_filter_form;

/* Whether tr_convolve_f32 heeds `output_gap`, where there is no addend. Nothing else does. */
static inline bool tr_can_space_pixels(tr_filter_form form) {
    return form == TR_FILTER_PANELS || form >= TR_FILTER_WINOGRAD;
}

bool tr_form_suits(const tr_convolution *conv, tr_filter_form form);
/* The fastest form for a filter that is packed once for many calls, or for one. */
tr_filter_form tr_best_filter_form(const tr_convolution *conv, bool packed_once);
/* Makes a vector of floats, for any form but the plain one. It suits any height and width. */
tr_status *tr_pack_filter(tr_team team, const tr_convolution *conv, const float *filter, tr_filter_form form,
                          tr_tensor **out);

/* The way back from TR_FILTER_PANELS. */
void tr_unpack_filter(tr_team team, const tr_convolution *conv, const float *packed, float *filter);

/* These fail only for want of memory. */
tr_status *tr_convolve_f32(tr_team team, const tr_convolution *conv, const float *x, const float *filter,
                           tr_filter_form form, float *y, const tr_finish *finish);
/* Of one group. x's channels and the filter are words of that kind, which has one word of x for each of the
 * filter; `conv` counts words. The filter is from tr_pack_words. */
tr_status *tr_convolve_words(tr_team team, const tr_convolution *conv, tr_word_kind kind, const void *x,
                             const float *filter, void *y, const tr_finish *finish);
tr_status *tr_input_gradient_f32(tr_team team, const tr_convolution *conv, const float *filter,
                                 const float *dy, float *dx);
tr_status *tr_filter_gradient_f32(tr_team team, const tr_convolution *conv, const float *x, const float *dy,
                                  float *dfilter);

/* The three tensors of a convolution. Each is a sum of products of the other two. */
typedef enum {
    TR_CONV_INPUT,
    TR_CONV_FILTER,
    TR_CONV_OUTPUT,
} tr_conv_role;

/* Computes tensors[wanted]: the output, or a gradient. */
tr_status *tr_convolve_f64(tr_team team, const tr_convolution *conv, double *const tensors[3],
                           tr_conv_role wanted);
