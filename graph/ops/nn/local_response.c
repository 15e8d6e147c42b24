/* Local response normalisation: x / (bias + alpha * the sum of the squares of nearby channels) ^ beta. */
#include "base/clones.h"
#include "graph/math/scratch.h"
#include "graph/math/vector.h"
#include "graph/ops/op.h"

#include <math.h>

typedef struct {
    int64_t radius;
    float bias, alpha, beta;
} response;

static tr_status *response_prepare(const tr_node *node, void *params) {
    const int64_t radius = tr_attr_int(node, "depth_radius");
    if (radius < 0 || radius > INT32_MAX) return tr_invalid("depth_radius cannot be %" PRId64, radius);
    *(response *)params = (response){radius, tr_attr_float(node, "bias"), tr_attr_float(node, "alpha"),
                                     tr_attr_float(node, "beta")};
    return NULL;
}

static tr_status *response_shape(tr_shapes *shapes) {
    TR_TRY(tr_expect_rank(shapes->in[0], 4, "the input"));
    return tr_shape_of_equal_inputs(shapes);
}

enum {
    BATCH = 1024 /* elements of whole pixels that are taken together, or else one pixel */
};

static int64_t radius_of(const response *how, int64_t channels) {
    return tr_min(how->radius, channels - 1);
}

/* The floats that find_norms needs. */
static int64_t room_for(const response *how, int64_t pixels, int64_t channels) {
    return 2 * (pixels * (channels + radius_of(how, channels)) + radius_of(how, channels));
}

/* The squares are laid out with zeros between the pixels, so that one long window slides over them all. */
TR_CLONED static void find_norms(const response *how, const float *x, int64_t pixels, int64_t channels,
                                 float *room, float *restrict norms) {
    const int64_t radius = radius_of(how, channels), pitch = channels + radius,
                  length = pixels * pitch - radius;
    float *restrict squares = room, *restrict sums = room + length + 2 * radius;
    memset(room, 0, (size_t)room_for(how, pixels, channels) * sizeof *room);
    for (int64_t p = 0; p < pixels; p++)
        for (int64_t c = 0; c < channels; c++)
            squares[radius + p * pitch + c] = x[p * channels + c] * x[p * channels + c];
    for (int64_t shift = 0; shift < 2 * radius; shift += 2)
        for (int64_t i = 0; i < length; i++) sums[i] += squares[i + shift] + squares[i + shift + 1];
    const float bias = how->bias, alpha = how->alpha;
    for (int64_t p = 0; p < pixels; p++)
        for (int64_t c = 0; c < channels; c++)
            norms[p * channels + c] =
                bias + alpha * (sums[p * pitch + c] + squares[p * pitch + c + 2 * radius]);
}

static void raise_to(float *values, int64_t count, float power) {
    if (power == 0.5f) {
        tr_sqrt_f32(values, values, count);
    } else if (power != 1) {
        tr_log_f32(values, values, count);
        tr_binary_f32(TR_BINARY_MUL, TR_SCALAR_RIGHT, values, &power, values, count);
        tr_exp_f32(values, values, count);
    }
}

static tr_status *normalize_pixels(void *context, tr_piece piece) {
    const tr_call *call = context;
    const response *how = call->params;
    const int64_t channels = call->in[0]->shape.dims[3];
    for (int64_t first = piece.begin, pixels; first < piece.end; first += pixels) {
        pixels = tr_min(tr_ceil_div(BATCH, channels), piece.end - first);
        const float *x = tr_tensor_at(call->in[0], first * channels);
        float *y = tr_tensor_at(call->out[0], first * channels);
        find_norms(how, x, pixels, channels, piece.scratch, y);
        raise_to(y, pixels * channels, how->beta);
        tr_binary_f32(TR_BINARY_DIV, TR_TWO_VECTORS, x, y, y, pixels * channels);
    }
    return NULL;
}

static tr_status *normalize(tr_call *call) {
    const int64_t channels = call->in[0]->shape.dims[3];
    if (call->out[0]->count == 0) return NULL;
    return tr_parallel_try(call->team, call->out[0]->count / channels, channels * 3,
                           room_for(call->params, tr_ceil_div(BATCH, channels), channels) *
                               (int64_t)sizeof(float),
                           normalize_pixels, call);
}

static tr_status *response_run(tr_call *call) {
    return tr_run_widened(call, call->in[0]->dtype, TR_FLOAT, normalize);
}

static tr_status *differentiate_pixels(void *context, tr_piece piece) {
    const tr_call *call = context;
    const response *how = call->params;
    const int64_t channels = call->in[0]->shape.dims[3], radius = radius_of(how, channels);
    float *pulls = piece.scratch;
    for (int64_t first = piece.begin * channels; first < piece.end * channels; first += channels) {
        const float *dy = tr_tensor_at(call->in[0], first), *x = tr_tensor_at(call->in[1], first);
        const float *y = tr_tensor_at(call->in[2], first), scale = 2 * how->alpha * how->beta;
        float *dx = tr_tensor_at(call->out[0], first);
        find_norms(how, x, 1, channels, pulls, dx);
        for (int64_t c = 0; c < channels; c++) pulls[c] = scale * y[c] * dy[c] / dx[c];
        raise_to(dx, channels, how->beta);
        tr_binary_f32(TR_BINARY_DIV, TR_TWO_VECTORS, dy, dx, dx, channels);
        for (int64_t shift = -radius; shift <= radius; shift++)
            for (int64_t c = tr_max(0, -shift); c < tr_min(channels, channels - shift); c++)
                dx[c] -= pulls[c + shift] * x[c];
    }
    return NULL;
}

static tr_status *differentiate(tr_call *call) {
    const int64_t channels = call->in[0]->shape.dims[3];
    if (call->out[0]->count == 0) return NULL;
    return tr_parallel_try(call->team, call->out[0]->count / channels, channels * 12,
                           room_for(call->params, 1, channels) * (int64_t)sizeof(float), differentiate_pixels,
                           call);
}

static tr_status *gradient_run(tr_call *call) {
    return tr_run_widened(call, call->in[0]->dtype, TR_FLOAT, differentiate);
}

#define RESPONSE                                                                                             \
    .outputs = "output: T",                                                                                  \
    .attrs = "depth_radius: int = 5; bias: float = 1; alpha: float = 1; beta: float = 0.5; "                 \
             "T: {half, bfloat16, float} = float",                                                           \
    .params_size = sizeof(response), .prepare = response_prepare, .shape = response_shape

static const tr_op ops[] = {
    {.name = "LRN", .inputs = "input: T", RESPONSE, .run = response_run},
    {.name = "LRNGrad",
     .inputs = "input_grads: T; input_image: T; output_image: T",
     RESPONSE,
     .run = gradient_run},
};
TR_REGISTER_OPS(ops);
