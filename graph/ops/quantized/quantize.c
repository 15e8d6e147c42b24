/* Between floats and quantized integers, with one range for the tensor or one for each slice along an axis.
 */
#include "base/clones.h"
#include "base/convert.h"
#include "graph/ops/quantized/levels.h"

#include <float.h>

enum {
    BLOCK = 1024
};

typedef enum {
    MIN_COMBINED,
    MIN_FIRST,
    SCALED
} mode;

typedef struct {
    mode mode;
    bool ties_to_even, narrow;
    int64_t axis;
    float least_range;
    tr_levels levels;
} quantizer;

/* level = (value - origin) * scale + shift, or the other way round. */
typedef struct {
    tr_range range;
    float origin, scale, shift;
} mapping;

static tr_status *quantizer_prepare(const tr_node *node, void *params) {
    quantizer *self = params;
    const char *name = tr_attr_string(node, "mode");
    *self = (quantizer){.mode = tr_streq(name, "SCALED")      ? SCALED
                                : tr_streq(name, "MIN_FIRST") ? MIN_FIRST
                                                              : MIN_COMBINED,
                        .ties_to_even = tr_streq(tr_attr_string(node, "round_mode"), "HALF_TO_EVEN"),
                        .narrow = tr_attr_bool(node, "narrow_range"),
                        .axis = tr_attr_int(node, "axis"),
                        .least_range = tr_attr_float(node, "ensure_minimum_range"),
                        .levels = tr_levels_of(tr_attr_type(node, "T"))};
    if (self->ties_to_even && self->mode != SCALED) return tr_invalid("only mode SCALED rounds half to even");
    return self->axis < -1 || self->axis >= TR_MAX_RANK ? tr_invalid("there is no axis %" PRId64, self->axis)
                                                        : NULL;
}

static tr_status *quantizer_shape(tr_shapes *shapes) {
    const int axis = (int)((const quantizer *)shapes->params)->axis;
    TR_TRY(tr_expect_rank_at_least(shapes->in[0], axis + 1, "input"));
    tr_shape ranges = axis < 0 ? TR_SCALAR : TR_SHAPE(tr_size_at(shapes->in[0], axis));
    for (int i = 1; i <= 2; i++)
        TR_TRY(tr_status_wrap(tr_shape_merge(&ranges, shapes->in[i], &ranges), "min_range and max_range"));
    for (int i = 0; i < shapes->output_count; i++) shapes->out[i] = i ? ranges : *shapes->in[0];
    return NULL;
}

static mapping to_levels(const quantizer *self, tr_range asked) {
    const tr_levels levels = self->levels;
    const float room = fmaxf(1, fmaxf(fabsf(asked.min), fabsf(asked.max))) * self->least_range,
                min = fminf(0, asked.min);
    const tr_range range = {min, fmaxf(0, fmaxf(asked.max, min + room))};
    if (self->mode == SCALED) {
        const float low = (float)(levels.lowest + self->narrow), high = (float)levels.highest;
        const float scale = fminf(low * range.min > 0 ? low / range.min : FLT_MAX,
                                  high * range.max > 0 ? high / range.max : FLT_MAX);
        return (mapping){{low / scale, high / scale}, .scale = scale};
    }
    const float scale =
        range.max == range.min ? 0 : (float)((levels.highest - levels.lowest) / (range.max - range.min));
    if (self->mode == MIN_COMBINED) return (mapping){range, range.min, scale, (float)levels.lowest};
    return (mapping){range, 0, scale, (float)levels.lowest - roundf(range.min * scale)};
}

/* As roundf, which does not vectorise. */
static inline float round_away(float x) {
    return truncf(x + copysignf(0x1.fffffep-2F, x));
}

static inline int32_t level_of(const quantizer *self, mapping map, float value) {
    /* The greatest float32 that is an int32. */
    const tr_levels reach = {self->levels.lowest,
                             self->levels.highest < INT32_MAX ? self->levels.highest : 0x1p31 - 128};
    const float inside = value < map.range.min   ? map.range.min
                         : value > map.range.max ? map.range.max
                                                 : value;
    const float level = (inside - map.origin) * map.scale + map.shift;
    const float whole = self->mode == MIN_FIRST ? round_away(value * map.scale) + map.shift
                        : self->ties_to_even    ? rintf(level)
                                                : round_away(level);
    return tr_nearest_level(reach, whole);
}

/* The tensors are seen as [outer, slices, length], and each slice has a mapping. */
typedef struct {
    const tr_call *call;
    mapping *maps;
    int64_t slices, length;
} slicing;

static tr_status *slice(tr_call *call, slicing *out) {
    const tr_shape *shape = &call->in[0]->shape;
    const int axis = (int)((const quantizer *)call->params)->axis;
    *out = (slicing){call, NULL, call->in[1]->count, tr_shape_product(shape, axis + 1, shape->rank)};
    return tr_scratch(call, out->slices, sizeof *out->maps, &out->maps);
}

/* Of the element at `begin`. Lowers *end to where the mapping changes. */
static inline mapping mapping_at(const slicing *job, int64_t begin, int64_t *end) {
    const int64_t run = begin / job->length;
    *end = tr_min(*end, (run + 1) * job->length);
    return job->maps[run % job->slices];
}

TR_CLONED static void quantize_elements(void *context, int64_t begin, int64_t end) {
    const slicing *job = context;
    const quantizer self = *(const quantizer *)job->call->params;
    const float *values = job->call->in[0]->data;
    tr_tensor *out = job->call->out[0];
    int32_t levels[BLOCK];
    for (int64_t first = begin; first < end; first += BLOCK) {
        const int64_t last = tr_min(end, first + BLOCK);
        for (int64_t i = first, stop = last; i < last; stop = last)
            for (const mapping map = mapping_at(job, i, &stop); i < stop; i++)
                levels[i - first] = level_of(&self, map, values[i]);
        tr_convert(out->dtype, tr_tensor_at(out, first), TR_INT32, levels, last - first);
    }
}

static tr_status *quantize_run(tr_call *call) {
    slicing job;
    TR_TRY(slice(call, &job));
    for (int64_t i = 0; i < job.slices; i++) {
        const tr_range asked = tr_range_at(call, 1, i);
        if (asked.max < asked.min) return tr_invalid("max_range is less than min_range");
        job.maps[i] = to_levels(call->params, asked);
        tr_set_range(call, 1, i, job.maps[i].range);
    }
    tr_parallel_for(call->team, call->in[0]->count, 2, quantize_elements, &job);
    return NULL;
}

static mapping to_values(const quantizer *self, tr_range range) {
    const float low = (float)self->levels.lowest, high = (float)self->levels.highest;
    if (self->mode == SCALED)
        return (mapping){.scale = low == 0
                                      ? range.max / high
                                      : fmaxf(range.min / (low + (float)self->narrow), range.max / high)};
    const float step = (range.max - range.min) / (high - low);
    if (self->mode == MIN_COMBINED) return (mapping){.origin = range.min, .scale = step, .shift = low};
    const float min = range.max == range.min ? range.min : roundf(range.min / step) * step;
    return (mapping){.origin = min - low * step, .scale = step};
}

TR_CLONED static void dequantize_elements(void *context, int64_t begin, int64_t end) {
    const slicing *job = context;
    const tr_tensor *input = job->call->in[0];
    float *values = job->call->out[0]->data;
    tr_convert(TR_FLOAT, values + begin, input->dtype, tr_tensor_at(input, begin), end - begin);
    for (int64_t i = begin, stop = end; i < end; stop = end)
        for (const mapping map = mapping_at(job, i, &stop); i < stop; i++)
            values[i] = (values[i] - map.shift) * map.scale + map.origin;
}

static tr_status *dequantize_floats(tr_call *call) {
    slicing job;
    TR_TRY(slice(call, &job));
    for (int64_t i = 0; i < job.slices; i++) job.maps[i] = to_values(call->params, tr_range_at(call, 1, i));
    tr_parallel_for(call->team, call->in[0]->count, 1, dequantize_elements, &job);
    return NULL;
}

static tr_status *dequantize_run(tr_call *call) {
    return tr_run_widened(call, tr_output_type(call, 0), TR_FLOAT, dequantize_floats);
}

#define MODES "T: quantizedtype; mode: {'MIN_COMBINED', 'MIN_FIRST', 'SCALED'} = 'MIN_COMBINED'; "
#define QUANTIZER_OP                                                                                         \
    .flags = TR_OP_TAKES_ANY_RANK, .params_size = sizeof(quantizer), .prepare = quantizer_prepare,           \
    .shape = quantizer_shape

static const tr_op ops[] = {
    {.name = "QuantizeV2",
     .inputs = "input: float; min_range: float; max_range: float",
     .outputs = "output: T; output_min: float; output_max: float",
     .attrs = MODES "round_mode: {'HALF_AWAY_FROM_ZERO', 'HALF_TO_EVEN'} = 'HALF_AWAY_FROM_ZERO'; "
                    "narrow_range: bool = false; axis: int = -1; ensure_minimum_range: float = 0.01",
     QUANTIZER_OP,
     .run = quantize_run},
    {.name = "Dequantize",
     .inputs = "input: T; min_range: float; max_range: float",
     .outputs = "output: dtype",
     .attrs = MODES "narrow_range: bool = false; axis: int = -1; dtype: {bfloat16, float} = float",
     QUANTIZER_OP,
     .run = dequantize_run},
};
TR_REGISTER_OPS(ops);
