/* A quantized tensor's integers are evenly spaced levels in a range of floats that travels beside it.
 * Where TensorFlow computes in float32, so do we: one level's difference changes a model's answers. */
#pragma once

#include "graph/ops/op.h"

#include <math.h>

typedef struct {
    float min, max;
} tr_range;

/* The least and the greatest integer of a quantized type. */
typedef struct {
    double lowest, highest;
} tr_levels;

static inline tr_levels tr_levels_of(tr_dtype dtype) {
    const double count = ldexp(1, 8 * (int)tr_dtype_size(dtype));
    return dtype == TR_QUINT8 || dtype == TR_QUINT16 ? (tr_levels){0, count - 1}
                                                     : (tr_levels){-count / 2, count / 2 - 1};
}

/* NaN gives the lowest. */
static inline int32_t tr_nearest_level(tr_levels levels, double whole) {
    return (int32_t)(whole > levels.highest   ? levels.highest
                     : whole >= levels.lowest ? whole
                                              : levels.lowest);
}

/* From inputs `first` and `first + 1`. */
static inline tr_range tr_range_at(const tr_call *call, int first, int64_t index) {
    return (tr_range){((const float *)call->in[first]->data)[index],
                      ((const float *)call->in[first + 1]->data)[index]};
}

/* To outputs `first` and `first + 1`. */
static inline void tr_set_range(tr_call *call, int first, int64_t index, tr_range range) {
    ((float *)call->out[first]->data)[index] = range.min;
    ((float *)call->out[first + 1]->data)[index] = range.max;
}

/* Inputs from `first` to the last must be scalars. */
static inline tr_status *tr_expect_scalar_ranges(const tr_shapes *shapes, int first) {
    for (int i = first; i < shapes->input_count; i++)
        TR_TRY(tr_expect_rank(shapes->in[i], 0, "an end of a range"));
    return NULL;
}

/* Ops on quantized tensors read their ranges as in mode MIN_FIRST, where zero is a level. The level of a
 * value lies outside the type if the value lies outside the range. */
static inline double tr_level_of(tr_levels levels, tr_range range, float value) {
    if (range.min == range.max) return levels.lowest;
    const double scale = (levels.highest - levels.lowest) / (range.max - range.min);
    return levels.lowest + round(value * scale) - round(range.min * scale);
}

static inline float tr_value_of(tr_levels levels, tr_range range, double level) {
    if (range.min == range.max) return range.min;
    const double step = (range.max - range.min) / (levels.highest - levels.lowest);
    const float min = roundf(range.min / (float)step) * (float)step;
    return (float)(min + (level - levels.lowest) * step);
}
