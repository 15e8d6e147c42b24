/* Between floats and quantized integers, with one range for the tensor or one for each slice along an axis.
 */
#include "base/convert.h"
#include "graph/ops/quantized/levels.h"

#include <float.h>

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

/* How many adjacent elements share a range. */
static int64_t run_length(const quantizer *self, const tr_tensor *input) {
    return tr_shape_product(&input->shape, (int)self->axis + 1, input->shape.rank);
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

static int32_t level_of(const quantizer *self, const mapping *map, float value) {
    /* The greatest float32 that is an int32. */
    const tr_levels reach = {self->levels.lowest,
                             self->levels.highest < INT32_MAX ? self->levels.highest : 0x1p31 - 128};
    if (self->mode == MIN_FIRST) return tr_nearest_level(reach, roundf(value * map->scale) + map->shift);
    const float inside = value < map->range.min   ? map->range.min
                         : value > map->range.max ? map->range.max
                                                  : value;
    const float level = (inside - map->origin) * map->scale + map->shift;
    return tr_nearest_level(reach, self->ties_to_even ? rintf(level) : roundf(level));
}

static tr_status *quantize_run(tr_call *call) {
    const quantizer *self = call->params;
    const tr_tensor *input = call->in[0];
    const int64_t slices = call->in[1]->count, length = run_length(self, input);
    int32_t *levels = NULL;
    TR_TRY(tr_scratch(call, input->count, sizeof *levels, &levels));
    for (int64_t slice = 0; slice < slices; slice++) {
        const tr_range asked = tr_range_at(call, 1, slice);
        if (asked.max < asked.min) return tr_invalid("max_range is less than min_range");
        const mapping map = to_levels(self, asked);
        tr_set_range(call, 1, slice, map.range);
        for (int64_t begin = slice * length; begin < input->count; begin += slices * length)
            for (int64_t i = begin; i < begin + length; i++)
                levels[i] = level_of(self, &map, ((const float *)input->data)[i]);
    }
    tr_convert(call->out[0]->dtype, call->out[0]->data, TR_INT32, levels, input->count);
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

static tr_status *dequantize_floats(tr_call *call) {
    const quantizer *self = call->params;
    const tr_tensor *input = call->in[0];
    const int64_t slices = call->in[1]->count, length = run_length(self, input);
    float *values = call->out[0]->data;
    tr_convert(TR_FLOAT, values, input->dtype, input->data, input->count);
    for (int64_t slice = 0; slice < slices; slice++) {
        const mapping map = to_values(self, tr_range_at(call, 1, slice));
        for (int64_t begin = slice * length; begin < input->count; begin += slices * length)
            for (int64_t i = begin; i < begin + length; i++)
                values[i] = (values[i] - map.shift) * map.scale + map.origin;
    }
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
