/* Products and sums of two quantized tensors. The results are qint32, with a range of their own. */
#include "graph/math/convolution.h"
#include "graph/math/words.h"
#include "graph/ops/conv/window.h"
#include "graph/ops/coordinates.h"
#include "graph/ops/linalg/matrix.h"
#include "graph/ops/quantized/levels.h"

#include <string.h>

static tr_status *check_ranges(tr_shapes *shapes) {
    if (shapes->node->output_types[0] != TR_QINT32) return tr_invalid("the output's type must be qint32");
    shapes->out[1] = shapes->out[2] = TR_SCALAR;
    return tr_expect_scalar_ranges(shapes, 2);
}

static tr_status *convolution_prepare(const tr_node *node, void *params) {
    tr_window *window = params;
    TR_TRY(tr_window_from_attrs(node, 2, window));
    if (window->batch_stride != 1 || window->channel_stride != 1)
        return tr_invalid("the strides over batch and channels must be 1");
    return NULL;
}

static tr_status *lay_out(const tr_window *window, const tr_shape *input, const tr_shape *filter,
                          tr_convolution *out) {
    TR_TRY(tr_expect_rank(input, 4, "input"));
    TR_TRY(tr_expect_rank(filter, 4, "filter"));
    *out = (tr_convolution){
        tr_size_at(input, 0), tr_size_at(input, 3), tr_size_at(filter, 3), 1, {TR_UNIT_AXIS}};
    for (int axis = 0; axis < 2; axis++)
        TR_TRY(tr_window_slide(window, axis, tr_size_at(input, axis + 1), tr_size_at(filter, axis),
                               &out->axes[axis + 1]));
    return tr_merge_size(&out->in_channels, tr_size_at(filter, 2), "the channels of input and filter");
}

static tr_status *convolution_shape(tr_shapes *shapes) {
    tr_convolution conv;
    TR_TRY(check_ranges(shapes));
    TR_TRY(lay_out(shapes->params, shapes->in[0], shapes->in[1], &conv));
    shapes->out[0] = TR_SHAPE(conv.batch, conv.axes[1].output, conv.axes[2].output, conv.out_channels);
    return NULL;
}

static double zero_level(const tr_call *call, int input) {
    return tr_level_of(tr_levels_of(call->in[input]->dtype), tr_range_at(call, 2 + 2 * input, 0), 0);
}

/* No level of an input is further than this from its zero. */
static double reach_of(const tr_call *call, int input) {
    const tr_levels levels = tr_levels_of(call->in[input]->dtype);
    return fabs(zero_level(call, input) - (levels.lowest + levels.highest) / 2) +
           (levels.highest - levels.lowest) / 2;
}

/* The narrowest type whose products can be summed. Sums that may pass the range of qint32 stay at its end, so
 * they are made in float64. */
static tr_dtype type_of_terms(const tr_call *call, int64_t depth) {
    const double a = reach_of(call, 0), b = reach_of(call, 1);
    if (depth == 0 || !(a * b * (double)depth <= INT32_MAX)) return TR_DOUBLE;
    return fmax(a, b) <= INT16_MAX ? TR_INT16 : TR_INT32;
}

/* Gives each level's distance from zero, as int16, int32 or float64. `out` is the address of a pointer. */
static tr_status *centre(tr_call *call, int input, tr_dtype dtype, void *out) {
    const int64_t count = call->in[input]->count;
    const double zero = zero_level(call, input);
    const uint32_t whole = dtype == TR_DOUBLE ? 0 : (uint32_t)(int64_t)zero;
    void *values = NULL;
    TR_TRY(tr_scratch(call, count, tr_dtype_size(dtype), &values));
    tr_convert(dtype, values, call->in[input]->dtype, call->in[input]->data, count);
    for (int64_t i = 0; dtype == TR_INT16 && i < count; i++) ((uint16_t *)values)[i] -= (uint16_t)whole;
    for (int64_t i = 0; dtype == TR_INT32 && i < count; i++) ((uint32_t *)values)[i] -= whole;
    for (int64_t i = 0; dtype == TR_DOUBLE && i < count; i++) ((double *)values)[i] -= zero;
    memcpy(out, &values, sizeof values);
    return NULL;
}

/* With NULL for `sums`, the output has them already. */
static tr_status *give_products(tr_call *call, const double *sums) {
    const tr_levels levels = tr_levels_of(TR_QINT32);
    for (int64_t i = 0; sums && i < call->out[0]->count; i++)
        ((int32_t *)call->out[0]->data)[i] = tr_nearest_level(levels, sums[i]);
    float step = 1;
    for (int input = 0; input < 2; input++) {
        const tr_levels own = tr_levels_of(call->in[input]->dtype);
        const tr_range range = tr_range_at(call, 2 + 2 * input, 0);
        step *= (range.max - range.min) / (float)(own.highest - own.lowest);
    }
    tr_set_range(call, 1, 0, (tr_range){step * (float)levels.lowest, step * (float)levels.highest});
    return NULL;
}

static tr_status *convolve_integers(tr_call *call, tr_convolution conv, tr_dtype dtype) {
    if (conv.in_channels % 2) dtype = TR_INT32; /* a pixel must be whole words */
    const tr_word_kind kind = tr_exact_words(dtype, dtype);
    tr_right_operand filter = {dtype, NULL, tr_filter_depth(&conv), conv.out_channels, 1, conv.out_channels};
    void *image = NULL;
    float *packed = NULL;
    TR_TRY(centre(call, 0, dtype, &image));
    TR_TRY(centre(call, 1, dtype, &filter.data));
    TR_TRY(
        tr_scratch(call, tr_packed_word_count(kind, filter.depth, filter.columns), sizeof *packed, &packed));
    TR_TRY(tr_pack_words(call->team, kind, &filter, packed));
    conv.in_channels = tr_word_count(kind, conv.in_channels);
    TR_TRY(tr_convolve_words(call->team, &conv, kind, image, packed, call->out[0]->data, &(tr_finish){0}));
    return give_products(call, NULL);
}

static tr_status *convolution_run(tr_call *call) {
    tr_convolution conv;
    double *tensors[3] = {0};
    if (call->in[0]->count == 0 || call->in[1]->count == 0)
        return tr_invalid("the input or the filter is empty");
    TR_TRY(lay_out(call->params, &call->in[0]->shape, &call->in[1]->shape, &conv));
    if (call->out[0]->count == 0) return give_products(call, NULL);
    const tr_dtype dtype = type_of_terms(call, tr_filter_depth(&conv));
    if (dtype != TR_DOUBLE) return convolve_integers(call, conv, dtype);
    TR_TRY(centre(call, 0, dtype, &tensors[TR_CONV_INPUT]));
    TR_TRY(centre(call, 1, dtype, &tensors[TR_CONV_FILTER]));
    TR_TRY(tr_scratch(call, call->out[0]->count, sizeof(double), &tensors[TR_CONV_OUTPUT]));
    TR_TRY(tr_convolve_f64(call->team, &conv, tensors, TR_CONV_OUTPUT));
    return give_products(call, tensors[TR_CONV_OUTPUT]);
}

static tr_matrix operand(const tr_node *node, int input, const tr_shape *shape, double *data) {
    const tr_matrix m = {data, TR_DOUBLE, tr_size_at(shape, 0), tr_size_at(shape, 1), tr_size_at(shape, 1),
                         1};
    return tr_attr_bool(node, input ? "transpose_b" : "transpose_a") ? tr_transposed(m) : m;
}

static tr_status *matmul_shape(tr_shapes *shapes) {
    tr_matrix a = operand(shapes->node, 0, shapes->in[0], NULL),
              b = operand(shapes->node, 1, shapes->in[1], NULL);
    TR_TRY(tr_expect_rank(shapes->in[0], 2, "a"));
    TR_TRY(tr_expect_rank(shapes->in[1], 2, "b"));
    TR_TRY(tr_merge_size(&a.columns, b.rows, "the inner sizes"));
    shapes->out[0] = TR_SHAPE(a.rows, b.columns);
    return check_ranges(shapes);
}

static tr_status *matmul_run(tr_call *call) {
    tr_matrix a = operand(call->node, 0, &call->in[0]->shape, NULL),
              b = operand(call->node, 1, &call->in[1]->shape, NULL);
    const tr_dtype dtype = type_of_terms(call, a.columns);
    double *sums = NULL;
    TR_TRY(centre(call, 0, dtype, &a.data));
    TR_TRY(centre(call, 1, dtype, &b.data));
    if (dtype == TR_DOUBLE) TR_TRY(tr_scratch(call, call->out[0]->count, sizeof *sums, &sums));
    const tr_product product = {a.rows,
                                b.columns,
                                a.columns,
                                a.data,
                                b.data,
                                sums ? sums : call->out[0]->data,
                                .a_stride = a.down,
                                .a_step = a.across,
                                .b_stride = b.across,
                                .b_step = b.down,
                                .c_stride = b.columns};
    TR_TRY(tr_multiply(call->team, dtype, &product));
    return give_products(call, sums);
}

static tr_status *broadcast_shape(tr_shapes *shapes) {
    TR_TRY(tr_shape_broadcast(shapes->in[0], shapes->in[1], &shapes->out[0]));
    return check_ranges(shapes);
}

static int64_t source_of(const tr_call *call, int input, int64_t at) {
    return tr_broadcast_source(&call->in[input]->shape, &call->out[0]->shape, at);
}

static tr_status *multiply_run(tr_call *call) {
    double *x = NULL, *y = NULL, *products = NULL;
    TR_TRY(centre(call, 0, TR_DOUBLE, &x));
    TR_TRY(centre(call, 1, TR_DOUBLE, &y));
    TR_TRY(tr_scratch(call, call->out[0]->count, sizeof *products, &products));
    for (int64_t i = 0; i < call->out[0]->count; i++)
        products[i] = x[source_of(call, 0, i)] * y[source_of(call, 1, i)];
    return give_products(call, products);
}

/* An op's `variant`: the bits by which the sum's range exceeds the terms'. */
enum {
    ADD_BITS = 14,
    BIAS_BITS = 17
};

static tr_status *add_run(tr_call *call) {
    const tr_range ranges[] = {tr_range_at(call, 2, 0), tr_range_at(call, 4, 0)};
    const float reach =
        ldexpf(fmaxf(fmaxf(ranges[0].max, -ranges[0].min), fmaxf(ranges[1].max, -ranges[1].min)),
               call->node->op->variant);
    const tr_range range = {-reach, reach};
    const tr_levels levels = tr_levels_of(TR_QINT32),
                    terms[] = {tr_levels_of(call->in[0]->dtype), tr_levels_of(call->in[1]->dtype)};
    /* As in TensorFlow, QuantizedAdd rounds a term's step to whole levels, and QuantizedBiasAdd each value.
     */
    const bool has_whole_steps = call->node->op->variant == ADD_BITS;
    double origins[2], steps[2];
    for (int k = 0; k < 2; k++) {
        origins[k] = tr_level_of(levels, range, tr_value_of(terms[k], ranges[k], 0));
        steps[k] = tr_level_of(levels, range, tr_value_of(terms[k], ranges[k], 1)) - origins[k];
    }
    for (int64_t i = 0; i < call->out[0]->count; i++) {
        double sum = 0;
        for (int k = 0; k < 2; k++) {
            const double level = tr_double_at(call->in[k], source_of(call, k, i));
            sum += has_whole_steps ? origins[k] + level * steps[k]
                                   : tr_level_of(levels, range, tr_value_of(terms[k], ranges[k], level));
        }
        ((int32_t *)call->out[0]->data)[i] = tr_nearest_level(levels, sum);
    }
    tr_set_range(call, 1, 0, range);
    return NULL;
}

#define TYPES "T1: quantizedtype; T2: quantizedtype; "
#define PAIR                                                                                                 \
    "x: T1; y: T2; min_x: float; max_x: float; min_y: float; max_y: float",                                  \
        "z: Toutput; min_z: float; max_z: float", TYPES "Toutput: quantizedtype = qint32",                   \
        TR_OP_TAKES_ANY_RANK, .shape = broadcast_shape

static const tr_op ops[] = {
    {.name = "QuantizedConv2D",
     .inputs = "input: Tinput; filter: Tfilter; min_input: float; max_input: float; min_filter: float; "
               "max_filter: float",
     .outputs = "output: out_type; min_output: float; max_output: float",
     .attrs = "Tinput: quantizedtype; Tfilter: quantizedtype; out_type: quantizedtype = qint32; strides: "
              "list(int); padding: {'SAME', 'VALID'}; dilations: list(int) = [1, 1, 1, 1]",
     .flags = TR_OP_TAKES_ANY_RANK,
     .params_size = sizeof(tr_window),
     .prepare = convolution_prepare,
     .shape = convolution_shape,
     .run = convolution_run},
    {"QuantizedMatMul", "a: T1; b: T2; min_a: float; max_a: float; min_b: float; max_b: float",
     "out: Toutput; min_out: float; max_out: float",
     TYPES "Toutput: quantizedtype = qint32; transpose_a: bool = false; transpose_b: bool = false; "
           "Tactivation: quantizedtype = quint8",
     TR_OP_TAKES_ANY_RANK, .shape = matmul_shape, .run = matmul_run},
    {"QuantizedMul", PAIR, .run = multiply_run},
    {"QuantizedAdd", PAIR, .run = add_run, .variant = ADD_BITS},
    {"QuantizedBiasAdd",
     "input: T1; bias: T2; min_input: float; max_input: float; min_bias: float; max_bias: float",
     "output: out_type; min_out: float; max_out: float", TYPES "out_type: quantizedtype",
     TR_OP_TAKES_ANY_RANK, .shape = broadcast_shape, .run = add_run, .variant = BIAS_BITS},
};
TR_REGISTER_OPS(ops);
