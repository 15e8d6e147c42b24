/* Colour spaces, and changes of hue, saturation and contrast. */
#include "base/convert.h"
#include "graph/ops/op.h"

#include <math.h>

enum {
    BATCH_PIXELS = 256
};

static double clamp_to_unit(double x) {
    return x < 0 ? 0 : x > 1 ? 1 : x;
}

static double largest(const double *rgb) {
    const double first = rgb[0] > rgb[1] ? rgb[0] : rgb[1];
    return first > rgb[2] ? first : rgb[2];
}

static double smallest(const double *rgb) {
    const double first = rgb[0] < rgb[1] ? rgb[0] : rgb[1];
    return first < rgb[2] ? first : rgb[2];
}

/* In turns. Grey has 0. */
static double hue_of(const double *rgb) {
    const double value = largest(rgb), range = value - smallest(rgb);
    if (!(range > 0)) return 0;
    const double sixths = rgb[0] == value   ? (rgb[1] - rgb[2]) / range
                          : rgb[1] == value ? (rgb[2] - rgb[0]) / range + 2
                                            : (rgb[0] - rgb[1]) / range + 4;
    return sixths < 0 ? sixths / 6 + 1 : sixths / 6;
}

/* The colour of that hue whose channels span [low, high]. */
static void paint(double *rgb, double hue, double low, double high) {
    rgb[0] = low + (high - low) * clamp_to_unit(fabs(hue * 6 - 3) - 1);
    rgb[1] = low + (high - low) * clamp_to_unit(2 - fabs(hue * 6 - 2));
    rgb[2] = low + (high - low) * clamp_to_unit(2 - fabs(hue * 6 - 4));
}

static void rgb_to_hsv(double *pixel) {
    const double value = largest(pixel), range = value - smallest(pixel);
    pixel[0] = hue_of(pixel);
    pixel[1] = value > 0 ? range / value : 0;
    pixel[2] = value;
}

static void hsv_to_rgb(double *pixel) {
    paint(pixel, pixel[0], pixel[2] * (1 - pixel[1]), pixel[2]);
}

static void turn_hue(double *pixel, double turns) {
    const double hue = hue_of(pixel) + turns;
    paint(pixel, hue - floor(hue), smallest(pixel), largest(pixel));
}

static void scale_saturation(double *pixel, double factor) {
    rgb_to_hsv(pixel);
    pixel[1] = clamp_to_unit(pixel[1] * factor);
    hsv_to_rgb(pixel);
}

typedef enum {
    TO_HSV,
    TO_RGB,
    TURN_HUE,
    SCALE_SATURATION
} recoloring;

static void recolor_pixels(void *context, int64_t begin, int64_t end) {
    const tr_call *call = context;
    const tr_tensor *in = call->in[0];
    const double amount = call->input_count > 1 ? tr_double_at(call->in[1], 0) : 0;
    for (int64_t first = begin; first < end; first += BATCH_PIXELS) {
        const int64_t count = tr_min(BATCH_PIXELS, end - first) * 3;
        double values[BATCH_PIXELS * 3];
        tr_convert(TR_DOUBLE, values, in->dtype, tr_tensor_at(in, first * 3), count);
        for (double *pixel = values; pixel < values + count; pixel += 3) {
            switch ((recoloring)call->node->op->variant) {
            case TO_HSV: rgb_to_hsv(pixel); break;
            case TO_RGB: hsv_to_rgb(pixel); break;
            case TURN_HUE: turn_hue(pixel, amount); break;
            case SCALE_SATURATION: scale_saturation(pixel, amount); break;
            }
        }
        tr_convert(in->dtype, tr_tensor_at(call->out[0], first * 3), TR_DOUBLE, values, count);
    }
}

static tr_status *recolor_run(tr_call *call) {
    tr_parallel_for(call->team, call->in[0]->count / 3, 50, recolor_pixels, call);
    return NULL;
}

static tr_status *adjusted_shape(tr_shapes *shapes) {
    TR_TRY(tr_expect_rank_at_least(shapes->in[0], 3, "images"));
    TR_TRY(tr_expect_rank(shapes->in[1], 0, "the adjustment"));
    return tr_shape_of_first_input(shapes);
}

static tr_status *recolor_shape(tr_shapes *shapes) {
    int64_t channels = 3;
    TR_TRY(tr_expect_rank_at_least(shapes->in[0], 1, "images"));
    TR_TRY(tr_merge_size(&channels, tr_size_at(shapes->in[0], -1), "the number of channels"));
    return shapes->input_count > 1 ? adjusted_shape(shapes) : tr_shape_of_first_input(shapes);
}

/* An item is one channel of one image. */
static void contrast_planes(void *context, int64_t begin, int64_t end) {
    const tr_call *call = context;
    const tr_shape *shape = &call->in[0]->shape;
    const int64_t channels = tr_size_at(shape, -1), pixels = tr_size_at(shape, -2) * tr_size_at(shape, -3);
    const float factor = *(const float *)call->in[1]->data;
    for (int64_t plane = begin; plane < end; plane++) {
        const int64_t first = plane / channels * pixels * channels + plane % channels;
        const float *from = tr_tensor_at(call->in[0], first);
        float *to = tr_tensor_at(call->out[0], first);
        double sum = 0;
        for (int64_t i = 0; i < pixels; i++) sum += from[i * channels];
        const float mean = (float)(sum / (double)pixels);
        for (int64_t i = 0; i < pixels; i++) to[i * channels] = (from[i * channels] - mean) * factor + mean;
    }
}

static tr_status *contrast_floats(tr_call *call) {
    const tr_tensor *images = call->in[0];
    if (images->count == 0) return NULL;
    const int64_t pixels = tr_size_at(&images->shape, -2) * tr_size_at(&images->shape, -3);
    tr_parallel_for(call->team, images->count / pixels, pixels * 4, contrast_planes, call);
    return NULL;
}

static tr_status *contrast_run(tr_call *call) {
    return tr_run_widened(call, call->in[0]->dtype, TR_FLOAT, contrast_floats);
}

#define CONVERSION                                                                                           \
    .inputs = "images: T", .outputs = "output: T", .attrs = "T: {half, bfloat16, float, double} = float"
#define ADJUSTMENT(amount)                                                                                   \
    .inputs = "images: T; " amount ": float", .outputs = "output: T", .attrs = "T: {half, float} = float"

static const tr_op ops[] = {
    {.name = "RGBToHSV", CONVERSION, .shape = recolor_shape, .run = recolor_run, .variant = TO_HSV},
    {.name = "HSVToRGB", CONVERSION, .shape = recolor_shape, .run = recolor_run, .variant = TO_RGB},
    {.name = "AdjustHue",
     ADJUSTMENT("delta"),
     .shape = recolor_shape,
     .run = recolor_run,
     .variant = TURN_HUE},
    {.name = "AdjustSaturation",
     ADJUSTMENT("scale"),
     .shape = recolor_shape,
     .run = recolor_run,
     .variant = SCALE_SATURATION},
    {.name = "AdjustContrastv2", ADJUSTMENT("contrast_factor"), .shape = adjusted_shape, .run = contrast_run},
};
TR_REGISTER_OPS(ops);
