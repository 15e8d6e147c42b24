/* QuantizeAndDequantize: rounding floats to evenly spaced levels, of which zero is one. */
#include "base/clones.h"
#include "graph/ops/nn/common.h"

#include <float.h>
#include <tgmath.h>

/* An op's `variant`: where it has the range, and the number of bits. */
enum {
    ALL_IN_ATTRS,
    RANGE_IN_INPUTS,
    ALL_IN_INPUTS,
    GRADIENT,
};

enum {
    WAYS = 32 /* running extremes, so that their loop vectorises */
};

static int64_t axis_of(const tr_node *node) {
    return node->op->variant == ALL_IN_ATTRS ? -1 : tr_attr_int(node, "axis");
}

static tr_status *round_trip_shape(tr_shapes *shapes) {
    const int form = shapes->node->op->variant, first = form == GRADIENT ? 2 : 1;
    const int64_t axis = axis_of(shapes->node);
    shapes->out[0] = *shapes->in[0];
    if (form == GRADIENT) TR_TRY(tr_shape_merge(shapes->in[0], shapes->in[1], &shapes->out[0]));
    if (axis < -1 || axis >= TR_MAX_RANK) return tr_invalid("there is no axis %" PRId64, axis);
    TR_TRY(tr_expect_rank_at_least(&shapes->out[0], (int)axis + 1, "input"));
    if (form == ALL_IN_INPUTS) TR_TRY(tr_expect_rank(shapes->in[3], 0, "num_bits"));
    if (form == ALL_IN_ATTRS || (form != GRADIENT && !tr_attr_bool(shapes->node, "range_given"))) return NULL;
    const tr_shape ranges = axis < 0 ? TR_SCALAR : TR_SHAPE(tr_size_at(&shapes->out[0], (int)axis));
    for (int i = 0; i < 2; i++) {
        TR_TRY(tr_expect_shape(shapes->in[first + i], &ranges, "an end of the range"));
        if (form == GRADIENT) shapes->out[1 + i] = ranges;
    }
    return NULL;
}

/* The tensor is seen as [outer, slices, length], and each slice has a range. */
typedef struct {
    const tr_call *call;
    int64_t slices, length;
    double lowest, highest; /* level */
    bool is_given, ties_go_up;
    double (*ranges)[2];
} rounding;

static rounding slices_of(const tr_call *call) {
    const tr_shape *shape = &call->in[0]->shape;
    const int axis = (int)axis_of(call->node);
    return (rounding){call, axis < 0 ? 1 : shape->dims[axis], tr_shape_product(shape, axis + 1, shape->rank)};
}

/* The arithmetic is in the tensor's type, as a level's difference changes a model's answers. The end of the
 * range that needs the larger steps is kept, and the other moves. */
#define LOOPS(type, largest)                                                                                 \
    TR_CLONED static void measure_##type(const rounding *job) {                                              \
        const type *x = job->call->in[0]->data;                                                              \
        for (int64_t run = 0; run < job->call->in[0]->count / job->length; run++, x += job->length) {        \
            double *range = job->ranges[run % job->slices];                                                  \
            type min = (type)range[0], max = (type)range[1];                                                 \
            const int64_t whole = job->length - job->length % WAYS;                                          \
            type mins[WAYS], maxs[WAYS];                                                                     \
            for (int way = 0; whole && way < WAYS; way++) mins[way] = min, maxs[way] = max;                  \
            for (int64_t i = 0; i < whole; i += WAYS)                                                        \
                _Pragma("GCC unroll 4") for (int way = 0; way < WAYS; way++) {                               \
                    mins[way] = x[i + way] < mins[way] ? x[i + way] : mins[way];                             \
                    maxs[way] = x[i + way] > maxs[way] ? x[i + way] : maxs[way];                             \
                }                                                                                            \
            for (int way = 0; whole && way < WAYS; way++) {                                                  \
                min = mins[way] < min ? mins[way] : min;                                                     \
                max = maxs[way] > max ? maxs[way] : max;                                                     \
            }                                                                                                \
            for (int64_t i = whole; i < job->length; i++) {                                                  \
                min = x[i] < min ? x[i] : min;                                                               \
                max = x[i] > max ? x[i] : max;                                                               \
            }                                                                                                \
            range[0] = min, range[1] = max;                                                                  \
        }                                                                                                    \
    }                                                                                                        \
                                                                                                             \
    TR_CLONED static void round_##type(void *context, int64_t begin, int64_t end) {                          \
        const rounding *job = context;                                                                       \
        const type *x = job->call->in[0]->data, low = (type)job->lowest, high = (type)job->highest;          \
        type *y = job->call->out[0]->data;                                                                   \
        while (begin < end) {                                                                                \
            const int64_t run = begin / job->length, stop = tr_min(end, (run + 1) * job->length);            \
            const type min = (type)job->ranges[run % job->slices][0],                                        \
                       max = (type)job->ranges[run % job->slices][1];                                        \
            const type by_min = low * min > 0 ? low / min : (largest),                                       \
                       by_max = high * max > 0 ? high / max : (largest);                                     \
            const bool keeps_min = by_min < by_max;                                                          \
            const type scale = keeps_min ? by_min : by_max, step = keeps_min ? min / low : max / high;       \
            const type least = !job->is_given ? -INFINITY : keeps_min ? min : low * step;                    \
            const type most = !job->is_given ? INFINITY : keeps_min ? high * step : max;                     \
            for (; begin < stop; begin++) {                                                                  \
                const type level = (x[begin] > most ? most : x[begin] < least ? least : x[begin]) * scale;   \
                y[begin] = (job->ties_go_up ? floor(level + (type)0.5) : rint(level)) * step;                \
            }                                                                                                \
        }                                                                                                    \
    }

LOOPS(float, FLT_MAX)
LOOPS(double, DBL_MAX)

static tr_status *read_ranges(tr_call *call, rounding *job) {
    static const char *const names[] = {"input_min", "input_max"};
    TR_TRY(tr_scratch(call, job->slices, sizeof *job->ranges, &job->ranges));
    for (int64_t slice = 0; slice < job->slices; slice++) {
        double *range = job->ranges[slice];
        for (int i = 0; i < 2; i++)
            range[i] = !job->is_given          ? (i ? -INFINITY : INFINITY)
                       : call->input_count > 1 ? tr_double_at(call->in[1 + i], slice)
                                               : tr_attr_float(call->node, names[i]);
        if (job->is_given && !(range[0] <= range[1])) return tr_invalid("input_min is more than input_max");
    }
    return NULL;
}

static tr_status *round_reals(tr_call *call) {
    const tr_node *node = call->node;
    const bool is_signed = tr_attr_bool(node, "signed_input"), is_wide = call->in[0]->dtype == TR_DOUBLE;
    const int64_t bits = call->input_count > 3 ? tr_int_at(call->in[3], 0) : tr_attr_int(node, "num_bits");
    if (bits < 1 || bits > 62 - is_signed) return tr_invalid("num_bits cannot be %" PRId64, bits);
    if (call->in[0]->count == 0) return NULL;
    rounding job = slices_of(call);
    job.highest = ldexp(1, (int)bits - is_signed) - 1;
    job.lowest = is_signed ? -job.highest - !tr_attr_bool(node, "narrow_range") : 0;
    job.is_given = tr_attr_bool(node, "range_given");
    job.ties_go_up = tr_streq(tr_attr_string(node, "round_mode"), "HALF_UP");
    TR_TRY(read_ranges(call, &job));
    if (!job.is_given) (is_wide ? measure_double : measure_float)(&job);
    tr_parallel_for(call->team, call->in[0]->count, 4, is_wide ? round_double : round_float, &job);
    return NULL;
}

static tr_status *round_trip_run(tr_call *call) {
    return tr_run_as_real(call, round_reals);
}

/* The gradient passes inside the range, whose ends get none. */
static tr_status *gradient_run(tr_call *call) {
    const rounding job = slices_of(call);
    tr_tensor *out = call->out[0];
    tr_copy_elements(out->dtype, out->data, call->in[0]->data, out->count);
    for (int i = 1; i <= 2; i++) tr_zero_elements(out->dtype, call->out[i]->data, call->out[i]->count);
    for (int64_t i = 0; i < out->count; i++) {
        const int64_t slice = i / job.length % job.slices;
        const double x = tr_double_at(call->in[1], i);
        if (!(x >= tr_double_at(call->in[2], slice) && x <= tr_double_at(call->in[3], slice)))
            tr_zero_elements(out->dtype, tr_tensor_at(out, i), 1);
    }
    return NULL;
}

#define RANGED "input: T; input_min: T; input_max: T"
#define BITS "signed_input: bool = true; num_bits: int = 8; range_given: bool = false; "
#define AXIS "axis: int = -1; " TR_REAL_TYPE
#define MODES                                                                                                \
    BITS "round_mode: {'HALF_TO_EVEN', 'HALF_UP'} = 'HALF_TO_EVEN'; narrow_range: bool = false; " AXIS
#define FORM(form) TR_OP_TAKES_ANY_RANK, .shape = round_trip_shape, .variant = (form)

static const tr_op ops[] = {
    {"QuantizeAndDequantize", "input: T", "output: T",
     BITS "input_min: float = 0; input_max: float = 0; " TR_REAL_TYPE, FORM(ALL_IN_ATTRS),
     .run = round_trip_run},
    {"QuantizeAndDequantizeV2", RANGED, "output: T", MODES, FORM(RANGE_IN_INPUTS), .run = round_trip_run},
    {"QuantizeAndDequantizeV3", RANGED "; num_bits: int32", "output: T",
     "signed_input: bool = true; range_given: bool = true; narrow_range: bool = false; " AXIS,
     FORM(ALL_IN_INPUTS), .run = round_trip_run},
    {"QuantizeAndDequantizeV4", RANGED, "output: T", MODES, FORM(RANGE_IN_INPUTS), .run = round_trip_run},
    {"QuantizeAndDequantizeV4Grad", "gradients: T; " RANGED,
     "input_backprop: T; input_min_backprop: T; input_max_backprop: T", AXIS, FORM(GRADIENT),
     .run = gradient_run},
};
TR_REGISTER_OPS(ops);
