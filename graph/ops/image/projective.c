/* Warping images by projective transforms, each of which maps an output pixel to its source. */
#include "base/convert.h"
#include "graph/ops/image/geometry.h"

#include <math.h>

enum {
    TRANSFORM_SIZE = 8 /* a 3 by 3 matrix, whose last element is 1 */
};

/* What lies beyond an image's edge. */
typedef enum {
    BEYOND_CONSTANT,
    BEYOND_NEAREST,
    BEYOND_REFLECT,
    BEYOND_WRAP
} beyond;

typedef struct {
    bool bilinear;
    beyond beyond;
} warping;

static tr_status *warp_prepare(const tr_node *node, void *params) {
    static const char *const modes[] = {"CONSTANT", "NEAREST", "REFLECT", "WRAP"};
    const char *interpolation = tr_attr_string(node, "interpolation"),
               *mode = tr_attr_string(node, "fill_mode");
    const bool bilinear = tr_streq(interpolation, "BILINEAR");
    if (!bilinear && !tr_streq(interpolation, "NEAREST"))
        return tr_invalid("there is no interpolation '%s'", interpolation);
    for (size_t i = 0; i < TR_COUNT(modes); i++) {
        if (!tr_streq(mode, modes[i])) continue;
        *(warping *)params = (warping){bilinear, (beyond)i};
        return NULL;
    }
    return tr_invalid("there is no fill_mode '%s'", mode);
}

static tr_status *warp_shape(tr_shapes *shapes) {
    int64_t size = TRANSFORM_SIZE, count = tr_size_at(shapes->in[0], TR_IMAGE_BATCH);
    TR_TRY(tr_expect_rank(shapes->in[1], 2, "transforms"));
    TR_TRY(tr_merge_size(&size, tr_size_at(shapes->in[1], 1), "the size of a transform"));
    if (tr_size_at(shapes->in[1], 0) != 1)
        TR_TRY(tr_merge_size(&count, tr_size_at(shapes->in[1], 0), "the number of transforms"));
    if (shapes->input_count > 3) TR_TRY(tr_expect_rank(shapes->in[3], 0, "fill_value"));
    return tr_shape_with_size(shapes, 2);
}

static float reflect(float x, float size) {
    x = fmodf(x, 2 * size);
    if (x < 0) return x < -size ? x + 2 * size : -x - 1;
    return x >= size ? 2 * size - x - 1 : x;
}

static float wrap(float x, float size) {
    return x < 0 ? x + size * (truncf(-x / (size - 1)) + 1) : x - size * truncf(x / (size - 1));
}

static float bring_inside(float x, int64_t size, beyond mode) {
    const float last = (float)(size - 1);
    if (mode == BEYOND_CONSTANT || (x >= 0 && x <= last)) return x;
    if (mode == BEYOND_REFLECT) x = reflect(x, (float)size);
    if (mode == BEYOND_WRAP) x = wrap(x, (float)size);
    return fminf(fmaxf(x, 0), last);
}

typedef struct {
    const tr_call *call;
    const tr_tensor *fill; /* one pixel, of the images' type */
} warp_job;

/* For whole coordinates. */
static const void *pixel_or_fill(const warp_job *job, int64_t image, float y, float x) {
    const tr_tensor *images = job->call->in[0];
    const int64_t height = images->shape.dims[TR_IMAGE_HEIGHT], width = images->shape.dims[TR_IMAGE_WIDTH];
    if (!(y >= 0 && y < (double)height && x >= 0 && x < (double)width)) return job->fill->data;
    return tr_tensor_at(images, ((image * height + (int64_t)y) * width + (int64_t)x) * job->fill->count);
}

/* The images are float here. */
static void interpolate(const warp_job *job, int64_t image, float y, float x, float *out) {
    const float top = floorf(y), left = floorf(x), bottom = top + 1, right = left + 1;
    const float *top_left = pixel_or_fill(job, image, top, left),
                *top_right = pixel_or_fill(job, image, top, right);
    const float *bottom_left = pixel_or_fill(job, image, bottom, left);
    const float *bottom_right = pixel_or_fill(job, image, bottom, right);
    for (int64_t c = 0; c < job->fill->count; c++)
        out[c] = (bottom - y) * ((right - x) * top_left[c] + (x - left) * top_right[c]) +
                 (y - top) * ((right - x) * bottom_left[c] + (x - left) * bottom_right[c]);
}

static void warp_pixels(void *context, int64_t begin, int64_t end) {
    const warp_job *job = context;
    const warping *how = job->call->params;
    const tr_tensor *transforms = job->call->in[1], *out = job->call->out[0];
    const int64_t *source = job->call->in[0]->shape.dims;
    const int64_t height = out->shape.dims[TR_IMAGE_HEIGHT], width = out->shape.dims[TR_IMAGE_WIDTH];
    for (int64_t pixel = begin; pixel < end; pixel++) {
        const int64_t image = pixel / width / height;
        const float *m =
            tr_tensor_at(transforms, transforms->shape.dims[0] == 1 ? 0 : image * TRANSFORM_SIZE);
        const float row = (float)(pixel / width % height), column = (float)(pixel % width);
        const float depth = m[6] * column + m[7] * row + 1;
        const float x =
            bring_inside((m[0] * column + m[1] * row + m[2]) / depth, source[TR_IMAGE_WIDTH], how->beyond);
        const float y =
            bring_inside((m[3] * column + m[4] * row + m[5]) / depth, source[TR_IMAGE_HEIGHT], how->beyond);
        void *to = tr_tensor_at(out, pixel * job->fill->count);
        if (depth == 0)
            memcpy(to, job->fill->data, tr_tensor_bytes(job->fill));
        else if (how->bilinear)
            interpolate(job, image, y, x, to);
        else
            memcpy(to, pixel_or_fill(job, image, roundf(y), roundf(x)), tr_tensor_bytes(job->fill));
    }
}

static tr_status *warp(tr_call *call) {
    const tr_tensor *out = call->out[0];
    const int64_t channels = out->shape.dims[TR_IMAGE_CHANNELS];
    /* The fill is rounded to the node's type even where the images were widened. */
    const float asked = call->input_count > 3 ? *(const float *)call->in[3]->data : 0;
    uint64_t rounded = 0, element = 0;
    tr_convert(tr_output_type(call, 0), &rounded, TR_FLOAT, &asked, 1);
    tr_convert(out->dtype, &element, tr_output_type(call, 0), &rounded, 1);
    tr_tensor *fill = NULL;
    TR_TRY(tr_temporary(call, out->dtype, &TR_SHAPE(channels), &fill));
    tr_fill_elements(out->dtype, fill->data, &element, channels);
    tr_parallel_for(call->team, out->count / channels, 60 + channels * 4, warp_pixels,
                    &(warp_job){call, fill});
    return NULL;
}

static tr_status *warp_run(tr_call *call) {
    if (tr_shape_product(&call->out[0]->shape, TR_IMAGE_HEIGHT, TR_IMAGE_CHANNELS) == 0)
        return tr_invalid("output_shape must be positive");
    if (call->out[0]->count == 0) return NULL;
    if (!((const warping *)call->params)->bilinear) return warp(call);
    return tr_run_widened(call, call->in[0]->dtype, TR_FLOAT, warp);
}

#define WARP                                                                                                 \
    .outputs = "transformed_images: dtype",                                                                  \
    .attrs = "dtype: {uint8, int32, int64, half, bfloat16, float, double}; interpolation: string; "          \
             "fill_mode: string = 'CONSTANT'",                                                               \
    .flags = TR_OP_TAKES_ANY_RANK, .params_size = sizeof(warping), .prepare = warp_prepare,                  \
    .shape = warp_shape, .run = warp_run

static const tr_op ops[] = {
    {.name = "ImageProjectiveTransformV2",
     .inputs = "images: dtype; transforms: float; output_shape: int32",
     WARP},
    {.name = "ImageProjectiveTransformV3",
     .inputs = "images: dtype; transforms: float; output_shape: int32; fill_value: float",
     WARP},
};
TR_REGISTER_OPS(ops);
