/* A window of each image, with noise where it reaches past the edge. An op's `variant` is its version. */
#include "graph/ops/array/region.h"
#include "graph/ops/image/geometry.h"
#include "graph/ops/random/sampler.h"

#include <math.h>

typedef struct {
    bool centered, normalized;
    enum {
        ZERO,
        UNIFORM,  /* over the image's range */
        GAUSSIAN, /* with each channel's mean and spread, within its range */
    } noise;
} glimpse;

static tr_status *glimpse_prepare(const tr_node *node, void *params) {
    const char *name = tr_attr_string(node, "noise");
    const bool uniform = tr_attr_bool(node, "uniform_noise");
    glimpse *self = params;
    if (!*name) name = uniform ? "uniform" : "gaussian";
    *self = (glimpse){tr_attr_bool(node, "centered"), tr_attr_bool(node, "normalized"),
                      tr_streq(name, "zero")       ? ZERO
                      : tr_streq(name, "gaussian") ? GAUSSIAN
                                                   : UNIFORM};
    return uniform && self->noise != UNIFORM ? tr_invalid("uniform_noise contradicts noise") : NULL;
}

static tr_status *glimpse_shape(tr_shapes *shapes) {
    TR_TRY(tr_shape_with_size(shapes, 1));
    TR_TRY(tr_expect_rank(shapes->in[2], 2, "offsets"));
    TR_TRY(tr_merge_size(&(int64_t){2}, tr_size_at(shapes->in[2], 1), "the coordinates of an offset"));
    return tr_merge_size(&shapes->out[0].dims[TR_IMAGE_BATCH], tr_size_at(shapes->in[2], 0),
                         "the batch sizes");
}

static int64_t window_start(const tr_call *call, int64_t image, int axis) {
    const glimpse *how = call->params;
    const float size = (float)call->in[0]->shape.dims[axis];
    const bool is_first_version = call->node->op->variant == 1;
    float at = (float)tr_double_at(call->in[2], 2 * image + axis - TR_IMAGE_HEIGHT);
    if (how->normalized) at *= size;
    if (how->centered) at = (is_first_version || how->normalized ? at / 2 : at) + size / 2;
    if (is_first_version || (how->centered && how->normalized))
        at -= (float)call->out[0]->shape.dims[axis] / 2;
    return (int64_t)fminf(fmaxf(at, -0x1p40F), 0x1p40F);
}

/* Fills every `step`th value from those of the source. */
static void make_noise(const glimpse *how, tr_philox *stream, const float *source, int64_t source_count,
                       float *out, int64_t count, int64_t step) {
    double least = INFINITY, most = -INFINITY, sum = 0, squares = 0, samples = 0;
    for (int64_t i = 0; i < source_count; i += step, samples++) {
        least = fmin(least, source[i]);
        most = fmax(most, source[i]);
        sum += source[i];
        squares += (double)source[i] * source[i];
    }
    const double mean = sum / samples, spread = sqrt(fmax(squares / samples - mean * mean, 0));
    for (int64_t i = 0; i < count; i += step) {
        uint32_t words[TR_PHILOX_WORDS];
        double normals[2] = {0};
        tr_philox_blocks(stream, 1, words);
        if (how->noise == GAUSSIAN) tr_normal_doubles(words, 1, normals);
        const double value = how->noise == GAUSSIAN ? mean + spread * normals[0]
                                                    : least + (most - least) * tr_unit_float(words[0]);
        out[i] = (float)fmin(fmax(value, least), most);
    }
}

static void extract(tr_call *call, int64_t image) {
    const glimpse *how = call->params;
    const tr_tensor *in = call->in[0];
    tr_tensor *out = call->out[0];
    const int64_t *dims = in->shape.dims, *window = out->shape.dims, channels = dims[TR_IMAGE_CHANNELS];
    const int64_t top = window_start(call, image, TR_IMAGE_HEIGHT),
                  left = window_start(call, image, TR_IMAGE_WIDTH);
    const int64_t y = tr_max(top, 0), rows = tr_min(top + window[TR_IMAGE_HEIGHT], dims[TR_IMAGE_HEIGHT]) - y;
    const int64_t x = tr_max(left, 0),
                  columns = tr_min(left + window[TR_IMAGE_WIDTH], dims[TR_IMAGE_WIDTH]) - x;
    const int64_t count = out->count / window[TR_IMAGE_BATCH], step = how->noise == GAUSSIAN ? channels : 1;
    float *to = tr_image_row(out, image, 0);
    if (rows < window[TR_IMAGE_HEIGHT] || columns < window[TR_IMAGE_WIDTH]) {
        tr_philox stream = {.key = (uint64_t)image, .low = (uint64_t)top << 32, .high = (uint64_t)left};
        tr_zero_elements(TR_FLOAT, to, count);
        for (int64_t c = 0; c < step && how->noise != ZERO && in->count; c++)
            make_noise(how, &stream, (const float *)tr_image_row(in, image, 0) + c,
                       in->count / dims[TR_IMAGE_BATCH], to + c, count, step);
    }
    if (rows <= 0 || columns <= 0) return;
    tr_copy_rows(call->team, TR_FLOAT, (float *)tr_image_row(out, image, y - top) + (x - left) * channels,
                 window[TR_IMAGE_WIDTH] * channels, (const float *)tr_image_row(in, image, y) + x * channels,
                 dims[TR_IMAGE_WIDTH] * channels, rows, columns * channels);
}

static tr_status *glimpse_run(tr_call *call) {
    for (int64_t image = 0; image < call->out[0]->shape.dims[TR_IMAGE_BATCH] && call->out[0]->count; image++)
        extract(call, image);
    return NULL;
}

#define GLIMPSE(name, version)                                                                               \
    {                                                                                                        \
        name, "input: float; size: int32; offsets: float", "glimpse: float",                                 \
            "centered: bool = true; normalized: bool = true; uniform_noise: bool = true; "                   \
            "noise: {'', 'uniform', 'gaussian', 'zero'} = 'uniform'",                                        \
            TR_OP_TAKES_ANY_RANK, .params_size = sizeof(glimpse), .prepare = glimpse_prepare,                \
                                  .shape = glimpse_shape, .run = glimpse_run, .variant = (version)           \
    }

static const tr_op ops[] = {GLIMPSE("ExtractGlimpse", 1), GLIMPSE("ExtractGlimpseV2", 2)};
TR_REGISTER_OPS(ops);
