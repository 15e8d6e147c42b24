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

TR_CLONED static void find_norms(const response *how, const float *x, int64_t channels,
                                 float *restrict norms) {
    const int64_t radius = tr_min(how->radius, channels - 1);
    for (int64_t c = 0; c < channels; c++) norms[c] = 0;
    for (int64_t shift = -radius; shift <= radius; shift++)
        for (int64_t c = tr_max(0, -shift); c < tr_min(channels, channels - shift); c++)
            norms[c] += x[c + shift] * x[c + shift];
    for (int64_t c = 0; c < channels; c++) norms[c] = how->bias + how->alpha * norms[c];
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

static void normalize_pixels(void *context, int64_t begin, int64_t end) {
    const tr_call *call = context;
    const response *how = call->params;
    const int64_t channels = call->in[0]->shape.dims[3];
    for (int64_t pixel = begin; pixel < end; pixel++) {
        const float *x = tr_tensor_at(call->in[0], pixel * channels);
        float *y = tr_tensor_at(call->out[0], pixel * channels);
        find_norms(how, x, channels, y);
        raise_to(y, channels, how->beta);
        tr_binary_f32(TR_BINARY_DIV, TR_TWO_VECTORS, x, y, y, channels);
    }
}

static tr_status *normalize(tr_call *call) {
    const int64_t channels = call->in[0]->shape.dims[3];
    if (channels)
        tr_parallel_for(call->team, call->in[0]->count / channels, channels * 6, normalize_pixels, call);
    return NULL;
}

static tr_status *response_run(tr_call *call) {
    return tr_run_widened(call, call->in[0]->dtype, TR_FLOAT, normalize);
}

static tr_status *differentiate_pixels(void *context, tr_piece piece) {
    const tr_call *call = context;
    const response *how = call->params;
    const int64_t channels = call->in[0]->shape.dims[3], radius = tr_min(how->radius, channels - 1);
    float *restrict pulls = piece.scratch;
    for (int64_t first = piece.begin * channels; first < piece.end * channels; first += channels) {
        const float *dy = tr_tensor_at(call->in[0], first), *x = tr_tensor_at(call->in[1], first);
        const float *y = tr_tensor_at(call->in[2], first), scale = 2 * how->alpha * how->beta;
        float *dx = tr_tensor_at(call->out[0], first);
        find_norms(how, x, channels, dx);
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
                           channels * (int64_t)sizeof(float), differentiate_pixels, call);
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
