/* Fused batch normalisation and its gradient. The loops see a matrix whose columns each belong to one
 * channel: with channels last a row is a pixel, and with channels first a whole image. */
#include "base/clones.h"
#include "graph/ops/op.h"
#include "graph/ops/roles.h"

#include <math.h>

enum {
    MOST_BLOCKS = 16, /* of rows, summed apart so that the threads do not show in the result */
    LEAST_BLOCK_ELEMENTS = 1 << 15,
};

typedef struct {
    int rank;
    bool channels_first, training;
    float epsilon, momentum; /* the latter is the weight of this batch in the running statistics */
} batch_norm;

static tr_status *norm_prepare(const tr_node *node, void *params) {
    const char *format = tr_attr_string(node, "data_format");
    *(batch_norm *)params =
        (batch_norm){(int)strlen(format), format[1] == 'C', tr_attr_bool(node, "is_training"),
                     tr_attr_float(node, "epsilon"), tr_attr_float(node, "exponential_avg_factor")};
    return NULL;
}

/* Output 0 is like input 0. Inputs in [first, end) and outputs 1 and 2 have an element for each channel. */
static tr_status *per_channel_shapes(tr_shapes *shapes, int first, int end) {
    const batch_norm *how = shapes->params;
    const int axis = how->channels_first ? 1 : how->rank - 1;
    TR_TRY(tr_expect_rank(shapes->in[0], how->rank, "x"));
    TR_TRY(tr_shape_from(shapes->in[0]->rank < 0 ? NULL : shapes->in[0]->dims, how->rank, &shapes->out[0]));
    int64_t *channels = &shapes->out[0].dims[axis];
    for (int i = first; i < end; i++) {
        TR_TRY(tr_expect_rank(shapes->in[i], 1, "a scale, offset or statistic"));
        TR_TRY(tr_merge_size(channels, tr_size_at(shapes->in[i], 0), "the number of channels"));
    }
    shapes->out[1] = shapes->out[2] = TR_SHAPE(*channels);
    return NULL;
}

static tr_status *norm_shape(tr_shapes *shapes) {
    const batch_norm *how = shapes->params;
    TR_TRY(per_channel_shapes(shapes, 1, how->training && how->momentum == 1 ? 3 : 5));
    shapes->out[3] = shapes->out[4] = shapes->out[1];
    return NULL;
}

static tr_status *gradient_shape(tr_shapes *shapes) {
    TR_TRY(per_channel_shapes(shapes, 2, 5));
    shapes->out[3] = shapes->out[4] = TR_SHAPE(0);
    return tr_shape_merge(&shapes->out[0], shapes->in[1], &shapes->out[0]);
}

typedef struct {
    int64_t rows, columns, channels;
    int64_t repeats; /* adjacent columns of one channel */
} layout;

/* For an input that is not empty. */
static layout layout_of(const tr_call *call) {
    const tr_tensor *x = call->in[0];
    const int64_t channels = call->out[1]->count;
    const bool channels_first = ((const batch_norm *)call->params)->channels_first;
    const int64_t columns = channels_first ? x->count / x->shape.dims[0] : channels;
    return (layout){x->count / columns, columns, channels, columns / channels};
}

/* Replaces a value for each channel with one for each column. */
static tr_status *to_columns(tr_call *call, layout size, const float **values) {
    if (size.repeats == 1) return NULL;
    float *columns = NULL;
    TR_TRY(tr_scratch(call, size.columns, sizeof *columns, &columns));
    for (int64_t i = 0; i < size.columns; i++) columns[i] = (*values)[i / size.repeats];
    *values = columns;
    return NULL;
}

/* (values - centre) * factor, with a centre and a factor for each channel. */
typedef struct {
    const float *values, *centre, *factor;
} term;

/* The sums of a - its centre, and of that times b - its centre. */
typedef struct {
    layout size;
    term a, b;
    int64_t blocks;
    double *sums, *products; /* for each block and column; in the end, for each channel */
} moments;

TR_CLONED static void sum_blocks(void *context, int64_t begin, int64_t end) {
    const moments *job = context;
    const int64_t rows = job->size.rows, columns = job->size.columns;
    for (int64_t block = begin; block < end; block++) {
        double *restrict sums = job->sums + block * columns, *restrict products =
                                                                 job->products + block * columns;
        for (int64_t row = rows * block / job->blocks; row < rows * (block + 1) / job->blocks; row++) {
            const float *a = job->a.values + row * columns, *b = job->b.values + row * columns;
            for (int64_t i = 0; i < columns; i++) {
                const double deviation = a[i] - job->a.centre[i];
                sums[i] += deviation;
                products[i] += deviation * (b[i] - job->b.centre[i]);
            }
        }
    }
}

static void fold_into_channels(const moments *job, double *partials) {
    const layout size = job->size;
    for (int64_t c = 0; c < size.channels; c++) {
        double total = 0;
        for (int64_t block = 0; block < job->blocks; block++)
            for (int64_t i = 0; i < size.repeats; i++)
                total += partials[block * size.columns + c * size.repeats + i];
        partials[c] = total;
    }
}

static tr_status *find_moments(tr_call *call, moments *job) {
    const layout size = job->size;
    const int64_t count = size.rows * size.columns;
    job->blocks = tr_min(tr_min(size.rows, MOST_BLOCKS), tr_ceil_div(count, LEAST_BLOCK_ELEMENTS));
    TR_TRY(to_columns(call, size, &job->a.centre));
    TR_TRY(to_columns(call, size, &job->b.centre));
    TR_TRY(tr_scratch_zeros(call, job->blocks * size.columns, sizeof(double), &job->sums));
    TR_TRY(tr_scratch_zeros(call, job->blocks * size.columns, sizeof(double), &job->products));
    tr_parallel_for(call->team, job->blocks, count / job->blocks, sum_blocks, job);
    fold_into_channels(job, job->sums);
    fold_into_channels(job, job->products);
    return NULL;
}

/* out = a + b + offset, where b may be absent. */
typedef struct {
    layout size;
    term a, b;
    const float *offset;
    float *out;
} mixture;

TR_CLONED static void mix_rows(void *context, int64_t begin, int64_t end) {
    const mixture job = *(const mixture *)context;
    const int64_t columns = job.size.columns;
    for (int64_t first = begin * columns; first < end * columns; first += columns) {
        float *restrict out = job.out + first;
        for (int64_t i = 0; i < columns; i++)
            out[i] = (job.a.values[first + i] - job.a.centre[i]) * job.a.factor[i] + job.offset[i];
        if (!job.b.values) continue;
        for (int64_t i = 0; i < columns; i++)
            out[i] += (job.b.values[first + i] - job.b.centre[i]) * job.b.factor[i];
    }
}

static tr_status *mix_into_output(tr_call *call, mixture job) {
    const float **per_channel[] = {&job.a.centre, &job.a.factor, &job.b.centre, &job.b.factor, &job.offset};
    for (size_t i = 0; i < TR_COUNT(per_channel); i++)
        if (*per_channel[i]) TR_TRY(to_columns(call, job.size, per_channel[i]));
    job.out = call->out[0]->data;
    tr_parallel_for(call->team, job.size.rows, 4 + job.size.columns / 2, mix_rows, &job);
    return NULL;
}

/* Sets the batch's mean and variance, outputs 3 and 4, and the running ones, outputs 1 and 2. */
static tr_status *learn_statistics(tr_call *call, layout size) {
    const float *x = call->in[0]->data, momentum = ((const batch_norm *)call->params)->momentum;
    float *mean = call->out[3]->data, *variance = call->out[4]->data;
    float *running_mean = call->out[1]->data, *running_variance = call->out[2]->data;
    /* Sums around a sample lose no precision to a mean that dwarfs the spread. */
    for (int64_t c = 0; c < size.channels; c++) mean[c] = x[c * size.repeats];
    moments found = {size, {x, mean}, {x, mean}};
    TR_TRY(find_moments(call, &found));
    const double samples = (double)(size.rows * size.repeats);
    for (int64_t c = 0; c < size.channels; c++) {
        const double shift = found.sums[c] / samples;
        running_mean[c] = mean[c] = (float)(mean[c] + shift);
        variance[c] = (float)(found.products[c] / samples - shift * shift);
        running_variance[c] = (float)(variance[c] * samples / fmax(samples - 1, 1));
    }
    for (int i = 0; i < 2 && momentum != 1; i++) {
        const float *old = call->in[3 + i]->data;
        float *running = call->out[1 + i]->data;
        for (int64_t c = 0; c < size.channels; c++)
            running[c] = (1 - momentum) * old[c] + momentum * running[c];
    }
    return NULL;
}

static void fill_statistics(tr_call *call, int last_output, float value) {
    for (int i = 1; i <= last_output; i++)
        tr_fill_elements(TR_FLOAT, call->out[i]->data, &value, call->out[i]->count);
}

static tr_status *normalize(tr_call *call) {
    const batch_norm *how = call->params;
    if (call->output_count > 5) call->out[5] = tr_scalar_int(TR_FLOAT, 0);
    if (call->in[0]->count == 0) {
        fill_statistics(call, 4, NAN);
        return NULL;
    }
    const layout size = layout_of(call);
    if (how->training) TR_TRY(learn_statistics(call, size));
    for (int i = 0; i < 4 && !how->training; i++)
        tr_copy_elements(TR_FLOAT, call->out[1 + i]->data, call->in[3 + i % 2]->data, size.channels);

    const float *scale = call->in[1]->data, *mean = call->out[3]->data, *variance = call->out[4]->data;
    float *factor = NULL;
    TR_TRY(tr_scratch(call, size.channels, sizeof *factor, &factor));
    for (int64_t c = 0; c < size.channels; c++) factor[c] = scale[c] / sqrtf(variance[c] + how->epsilon);
    return mix_into_output(call,
                           (mixture){size, {call->in[0]->data, mean, factor}, .offset = call->in[2]->data});
}

static tr_status *norm_run(tr_call *call) {
    return tr_run_widened(call, call->in[0]->dtype, TR_FLOAT, normalize);
}

static tr_status *differentiate(tr_call *call) {
    const batch_norm *how = call->params;
    if (call->in[0]->count == 0) {
        fill_statistics(call, 2, 0);
        return NULL;
    }
    const layout size = layout_of(call);
    const float *dy = call->in[0]->data, *x = call->in[1]->data, *scale = call->in[2]->data;
    const float *mean = call->in[3]->data, *variance = call->in[4]->data;
    float *zeros = NULL, *scale_gradient = call->out[1]->data, *offset_gradient = call->out[2]->data;
    TR_TRY(tr_scratch_zeros(call, 4 * size.channels, sizeof(float), &zeros));
    float *dy_mean = zeros + size.channels, *dy_factor = dy_mean + size.channels,
          *x_factor = dy_factor + size.channels;
    moments found = {size, {dy, zeros}, {x, mean}};
    TR_TRY(find_moments(call, &found));

    const double samples = (double)(size.rows * size.repeats);
    for (int64_t c = 0; c < size.channels; c++) {
        const double spread = (double)variance[c] + how->epsilon, precision = 1 / sqrt(spread);
        offset_gradient[c] = (float)found.sums[c];
        scale_gradient[c] = (float)(found.products[c] * precision);
        dy_mean[c] = (float)(found.sums[c] / samples);
        dy_factor[c] = (float)(scale[c] * precision);
        x_factor[c] = (float)(-scale[c] * precision * found.products[c] / samples / spread);
    }
    /* Outside training the statistics are constants, and no gradient flows through them. */
    if (!how->training)
        return mix_into_output(call, (mixture){size, {dy, zeros, dy_factor}, .offset = zeros});
    return mix_into_output(call, (mixture){size, {dy, dy_mean, dy_factor}, {x, mean, x_factor}, zeros});
}

static tr_status *gradient_run(tr_call *call) {
    return tr_run_widened(call, call->in[0]->dtype, TR_FLOAT, differentiate);
}

#define INPUTS(U) "x: T; scale: " U "; offset: " U "; mean: " U "; variance: " U
#define OUTPUTS(U)                                                                                           \
    "y: T; batch_mean: " U "; batch_variance: " U "; reserve_space_1: " U "; reserve_space_2: " U
#define GRADIENTS(U) "x_backprop: T; scale_backprop: " U "; offset_backprop: " U
#define MIXED_TYPES "T: {half, bfloat16, float}; U: {float}; "
#define FORMAT_2D "data_format: {'NHWC', 'NCHW'} = 'NHWC'; "
#define ANY_FORMAT "data_format: {'NHWC', 'NCHW', 'NDHWC', 'NCDHW'} = 'NHWC'; "
#define SETTINGS "epsilon: float = 0.0001; is_training: bool = true"
#define AVERAGING "; exponential_avg_factor: float = 1"
#define PREPARED .flags = TR_OP_TAKES_ANY_RANK, .params_size = sizeof(batch_norm), .prepare = norm_prepare

static const tr_op ops[] = {
    {.name = "FusedBatchNorm",
     .inputs = INPUTS("T"),
     .outputs = OUTPUTS("T"),
     .attrs = "T: {float}; " FORMAT_2D SETTINGS AVERAGING,
     PREPARED,
     .shape = norm_shape,
     .run = norm_run,
     .role = TR_ROLE_BATCH_NORM},
    {.name = "FusedBatchNormV2",
     .inputs = INPUTS("U"),
     .outputs = OUTPUTS("U"),
     .attrs = MIXED_TYPES FORMAT_2D SETTINGS AVERAGING,
     PREPARED,
     .shape = norm_shape,
     .run = norm_run,
     .role = TR_ROLE_BATCH_NORM},
    {.name = "FusedBatchNormV3",
     .inputs = INPUTS("U"),
     .outputs = OUTPUTS("U") "; reserve_space_3: U",
     .attrs = MIXED_TYPES ANY_FORMAT SETTINGS AVERAGING,
     PREPARED,
     .shape = norm_shape,
     .run = norm_run,
     .role = TR_ROLE_BATCH_NORM},
    {.name = "FusedBatchNormGrad",
     .inputs = "y_backprop: T; x: T; scale: T; reserve_space_1: T; reserve_space_2: T",
     .outputs = GRADIENTS("T") "; reserve_space_3: T; reserve_space_4: T",
     .attrs = "T: {float}; " FORMAT_2D SETTINGS,
     PREPARED,
     .shape = gradient_shape,
     .run = gradient_run},
    {.name = "FusedBatchNormGradV2",
     .inputs = "y_backprop: T; x: T; scale: float; reserve_space_1: U; reserve_space_2: U",
     .outputs = GRADIENTS("U") "; reserve_space_3: U; reserve_space_4: U",
     .attrs = MIXED_TYPES FORMAT_2D SETTINGS,
     PREPARED,
     .shape = gradient_shape,
     .run = gradient_run},
    {.name = "FusedBatchNormGradV3",
     .inputs =
         "y_backprop: T; x: T; scale: float; reserve_space_1: U; reserve_space_2: U; reserve_space_3: U",
     .outputs = GRADIENTS("U") "; reserve_space_4: U; reserve_space_5: U",
     .attrs = MIXED_TYPES ANY_FORMAT SETTINGS,
     PREPARED,
     .shape = gradient_shape,
     .run = gradient_run},
};
TR_REGISTER_OPS(ops);
