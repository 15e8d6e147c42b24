/* Rounding floats to the levels that quantization would leave, as models do that were trained for it. */
#include "base/clones.h"
#include "graph/ops/quantized/levels.h"

enum {
    RANGE_IN_ATTRS,
    RANGE_IN_INPUTS,
    RANGE_PER_CHANNEL
};

typedef struct {
    float lowest, highest; /* level */
    tr_range range;
} fake_quantizer;

static tr_status *fake_prepare(const tr_node *node, void *params) {
    const int64_t bits = tr_attr_int(node, "num_bits");
    const tr_range range = {tr_attr_float(node, "min"), tr_attr_float(node, "max")};
    if (bits < 2 || bits > 16) return tr_invalid("num_bits must be in [2, 16], but is %" PRId64, bits);
    if (node->op->variant == RANGE_IN_ATTRS && !(range.min < range.max))
        return tr_invalid("min must be less than max");
    *(fake_quantizer *)params =
        (fake_quantizer){tr_attr_bool(node, "narrow_range"), (float)((1 << bits) - 1), range};
    return NULL;
}

static tr_status *fake_shape(tr_shapes *shapes) {
    shapes->out[0] = *shapes->in[0];
    if (shapes->node->op->variant != RANGE_PER_CHANNEL) return tr_expect_scalar_ranges(shapes, 1);
    TR_TRY(tr_expect_rank_at_least(shapes->in[0], 1, "inputs"));
    tr_shape channels = TR_SHAPE(tr_size_at(shapes->in[0], -1));
    for (int i = 1; i <= 2; i++)
        TR_TRY(tr_status_wrap(tr_shape_merge(&channels, shapes->in[i], &channels), "min and max"));
    return NULL;
}

/* The range, moved a little to make zero a level. */
static tr_range nudge(const fake_quantizer *self, tr_range range) {
    const float step = (range.max - range.min) / (self->highest - self->lowest);
    const float zero = roundf(fminf(fmaxf(self->lowest - range.min / step, self->lowest), self->highest));
    return (tr_range){(self->lowest - zero) * step, (self->highest - zero) * step};
}

static bool is_unset(tr_range range) {
    return range.min == 0 && range.max == 0;
}

/* What rounding needs of each of some consecutive elements. */
enum {
    LOWEST,
    HIGHEST,
    SCALE,
    BELOW_ZERO,
    STEP,
    TERMS,
    SHORTEST_PERIOD = 256,
};

typedef struct {
    const tr_tensor *x, *y;
    float *terms;   /* [TERMS, period] */
    int64_t period; /* whole rows of channels */
} rounding;

static void set_terms(const fake_quantizer *self, tr_range range, float *terms, int64_t period) {
    const float steps = self->highest - self->lowest;
    const tr_range kept = is_unset(range) ? range : nudge(self, range);
    terms[LOWEST * period] = kept.min;
    terms[HIGHEST * period] = kept.max;
    terms[SCALE * period] = is_unset(range) ? 0 : steps / (range.max - range.min);
    terms[BELOW_ZERO * period] = floorf(-kept.min * terms[SCALE * period] + 0.5F);
    terms[STEP * period] = (range.max - range.min) / steps;
}

TR_CLONED static void round_periods(void *context, int64_t begin, int64_t end) {
    const rounding *job = context;
    const int64_t period = job->period;
    const float *restrict terms = job->terms;
    for (int64_t first = begin * period; first < end * period; first += period) {
        const float *restrict x = tr_tensor_at(job->x, first);
        float *restrict y = tr_tensor_at(job->y, first);
        for (int64_t i = 0, count = tr_min(period, job->x->count - first); i < count; i++) {
            const float lowest = terms[LOWEST * period + i], highest = terms[HIGHEST * period + i],
                        scale = terms[SCALE * period + i];
            const float lowered = x[i] > highest ? highest : x[i], inside = x[i] < lowest ? lowest : lowered;
            const float rounded = floorf((inside - lowest) * scale - terms[BELOW_ZERO * period + i] + 0.5F) *
                                  terms[STEP * period + i];
            y[i] = scale == 0 ? 0 : rounded;
        }
    }
}

static tr_status *fake_run(tr_call *call) {
    const fake_quantizer *self = call->params;
    const int64_t count = call->in[0]->count, channels = call->input_count > 1 ? call->in[1]->count : 1;
    if (count == 0) return NULL;
    rounding job = {call->in[0], call->out[0],
                    .period = tr_ceil_div(tr_min(count, SHORTEST_PERIOD), channels) * channels};
    TR_TRY(tr_scratch(call, TERMS * job.period, sizeof *job.terms, &job.terms));
    for (int64_t i = 0; i < channels; i++)
        set_terms(self, call->input_count > 1 ? tr_range_at(call, 1, i) : self->range, job.terms + i,
                  job.period);
    for (float *terms = job.terms; terms < job.terms + TERMS * job.period; terms += job.period)
        for (int64_t i = channels; i < job.period; i++) terms[i] = terms[i - channels];
    tr_parallel_for(call->team, tr_ceil_div(count, job.period), job.period / 2, round_periods, &job);
    return NULL;
}

/* The gradients come before the forward op's inputs. */
static tr_status *gradient_shape(tr_shapes *shapes) {
    tr_shapes forward = *shapes;
    forward.in++;
    forward.input_count--;
    TR_TRY(fake_shape(&forward));
    for (int i = 1; i < shapes->output_count; i++) shapes->out[i] = *shapes->in[i + 1];
    return tr_shape_merge(shapes->in[0], shapes->in[1], &shapes->out[0]);
}

/* A value's gradient goes to the end of the range that it was clamped to, if any. */
static tr_status *gradient_run(tr_call *call) {
    const fake_quantizer *self = call->params;
    const bool has_range = call->input_count > 2;
    const int64_t channels = has_range ? call->in[2]->count : 1;
    const float *gradients = call->in[0]->data, *x = call->in[1]->data;
    float *out = call->out[0]->data;
    for (int64_t channel = 0; channel < channels; channel++) {
        const tr_range range = has_range ? tr_range_at(call, 2, channel) : self->range;
        const tr_range kept = is_unset(range) ? (tr_range){-INFINITY, INFINITY} : nudge(self, range);
        double below = 0, above = 0;
        for (int64_t i = channel; i < call->out[0]->count; i += channels) {
            out[i] = x[i] >= kept.min && x[i] <= kept.max ? gradients[i] : 0;
            below += x[i] < kept.min ? gradients[i] : 0;
            above += x[i] > kept.max ? gradients[i] : 0;
        }
        if (has_range) tr_set_range(call, 1, channel, (tr_range){(float)below, (float)above});
    }
    return NULL;
}

#define FAKE_GRADIENT(form)                                                                                  \
    TR_OP_TAKES_ANY_RANK, .params_size = sizeof(fake_quantizer), .prepare = fake_prepare,                    \
                          .shape = gradient_shape, .run = gradient_run, .variant = (form)
#define RANGE_GRADIENTS                                                                                      \
    "gradients: float; inputs: float; min: float; max: float",                                               \
        "backprops_wrt_input: float; backprop_wrt_min: float; backprop_wrt_max: float"
#define BITS "num_bits: int = 8; narrow_range: bool = false"
#define FAKE_OP                                                                                              \
    .outputs = "outputs: float", .flags = TR_OP_TAKES_ANY_RANK, .params_size = sizeof(fake_quantizer),       \
    .prepare = fake_prepare, .shape = fake_shape, .run = fake_run

static const tr_op ops[] = {
    {.name = "FakeQuantWithMinMaxArgs",
     .inputs = "inputs: float",
     .attrs = "min: float = -6; max: float = 6; " BITS,
     FAKE_OP,
     .variant = RANGE_IN_ATTRS},
    {.name = "FakeQuantWithMinMaxVars",
     .inputs = "inputs: float; min: float; max: float",
     .attrs = BITS,
     FAKE_OP,
     .variant = RANGE_IN_INPUTS},
    {.name = "FakeQuantWithMinMaxVarsPerChannel",
     .inputs = "inputs: float; min: float; max: float",
     .attrs = BITS,
     FAKE_OP,
     .variant = RANGE_PER_CHANNEL},
    {"FakeQuantWithMinMaxArgsGradient", "gradients: float; inputs: float", "backprops: float",
     "min: float = -6; max: float = 6; " BITS, FAKE_GRADIENT(RANGE_IN_ATTRS)},
    {"FakeQuantWithMinMaxVarsGradient", RANGE_GRADIENTS, BITS, FAKE_GRADIENT(RANGE_IN_INPUTS)},
    {"FakeQuantWithMinMaxVarsPerChannelGradient", RANGE_GRADIENTS, BITS, FAKE_GRADIENT(RANGE_PER_CHANNEL)},
};
TR_REGISTER_OPS(ops);
