/* Separable resampling: along each axis, a resized pixel is a weighted sum of a run of source pixels. */
#pragma once

#include "graph/ops/image/geometry.h"

/* The weights for one axis. */
typedef struct {
    int axis; /* TR_IMAGE_HEIGHT or TR_IMAGE_WIDTH */
    int64_t source_size, resized_size;
    /* Set by tr_filter_reserve. Each resized pixel has a run, and room for `reach` weights. */
    int64_t reach;
    struct tr_filter_run {
        int64_t first, count;
    } * runs;
    float *weights;
} tr_filter;

/* Makes an empty run for each resized pixel. */
tr_status *tr_filter_reserve(tr_call *call, tr_filter *filter, int64_t reach);
/* A pixel's sources come in order and without gaps; one may come again. */
void tr_filter_add(tr_filter *filter, int64_t pixel, int64_t source, float weight);
/* Makes a pixel's weights sum to one, unless they sum to almost nothing. */
void tr_filter_normalize(tr_filter *filter, int64_t pixel);

/* An op's `detail`. `design` is given the axis and the sizes, and fills in the rest. */
typedef struct {
    tr_status *(*design)(tr_call *call, tr_filter *filter);
} tr_filter_kind;

/* Two `run`s: from input 0 to output 0, and from the gradient of the latter to that of the former. */
tr_status *tr_run_filter(tr_call *call);
tr_status *tr_run_filter_gradient(tr_call *call);
