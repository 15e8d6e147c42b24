/* The loops of pooling, over [images, three spatial axes, channels]. Every layout and rank fits that: with
 * channels first, each channel is an image of its own. No window may lie wholly in the padding. */
#pragma once

#include "base/parallel.h"
#include "base/tensor.h"
#include "graph/math/window.h"

typedef struct {
    int64_t images, channels;
    tr_window_axis axes[TR_MAX_WINDOW_RANK];
} tr_pooling;

typedef enum {
    TR_POOL_MAX,      /* its gradient goes to the first tap that holds it */
    TR_POOL_TIED_MAX, /* its gradient goes whole to every tap that all but equals it */
    TR_POOL_AVERAGE,
} tr_pooling_kind;

/* The tensors are float32 or float64, and for a maximum may be int64. */
void tr_pooling_forward(tr_team team, const tr_pooling *pool, tr_pooling_kind kind, const tr_tensor *input,
                        tr_tensor *pooled);
/* An average needs no `input`. */
void tr_pooling_backward(tr_team team, const tr_pooling *pool, tr_pooling_kind kind, const tr_tensor *input,
                         const tr_tensor *pooled_gradient, tr_tensor *input_gradient);
/* Whether `input_gradient` may be `input`. */
bool tr_pooling_routes_in_place(const tr_pooling *pool, tr_pooling_kind kind, tr_dtype dtype);
/* For each window and channel, the index in the input of the first tap with the maximum. Any real type. */
void tr_pooling_locate(tr_team team, const tr_pooling *pool, const tr_tensor *input, int64_t *indices);
