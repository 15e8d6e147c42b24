/* Colour spaces, and changes of hue, saturation and contrast. */
#include "base/convert.h"
#include "graph/ops/math/define.h"
#include "graph/ops/math/reducer.h"

enum {
    BATCH_PIXELS = 256
};

/* Red, green and blue; or hue in turns, saturation and value. What follows has no branches, and vectorises.
 */
typedef struct {
    double first, second, third;
} pixel;

static inline double clamp_to_unit(double x) {
    const double raised = x < 0 ? 0 : x;
    return raised > 1 ? 1 : raised;
}

static inline double largest(pixel rgb) {
    const double of_two = rgb.first > rgb.second ? rgb.first : rgb.second;
    return of_two > rgb.third ? of_two : rgb.third;
}

static inline double smallest(pixel rgb) {
    const double of_two = rgb.first < rgb.second ? rgb.first : rgb.second;
    return of_two < rgb.third ? of_two : rgb.third;
}

/* Grey has 0. */
static inline double hue_of(pixel rgb) {
    const double value = largest(rgb), range = value - smallest(rgb);
    const double of_others =
        rgb.second == value ? rgb.third - rgb.first + 2 * range : rgb.first - rgb.second + 4 * range;
    const double turns = (rgb.first == value ? rgb.second - rgb.third : of_others) / (6 * range);
    const double positive = turns + (turns < 0 ? 1.0 : 0.0);
    return range > 0 ? positive : 0;
}

/* The colour of that hue whose channels span [low, high]. */
static inline pixel paint(double hue, double low, double high) {
    return (pixel){low + (high - low) * clamp_to_unit(fabs(hue * 6 - 3) - 1),
                   low + (high - low) * clamp_to_unit(2 - fabs(hue * 6 - 2)),
                   low + (high - low) * clamp_to_unit(2 - fabs(hue * 6 - 4))};
}

static inline pixel rgb_to_hsv(pixel rgb) {
    const double value = largest(rgb), saturation = (value - smallest(rgb)) / value;
    return (pixel){hue_of(rgb), value > 0 ? saturation : 0, value};
}

static inline pixel hsv_to_rgb(pixel hsv) {
    return paint(hsv.first, hsv.third * (1 - hsv.second), hsv.third);
}

static inline pixel turn_hue(pixel rgb, double turns) {
    const double hue = hue_of(rgb) + turns;
    return paint(hue - floor(hue), smallest(rgb), largest(rgb));
}

static inline pixel scale_saturation(pixel rgb, double factor) {
    const pixel hsv = rgb_to_hsv(rgb);
    return hsv_to_rgb((pixel){hsv.first, clamp_to_unit(hsv.second * factor), hsv.third});
}

typedef enum {
    TO_HSV,
    TO_RGB,
    TURN_HUE,
    SCALE_SATURATION
} recoloring;

#define RECOLOR(expression)                                                                                  \
    for (int64_t i = 0; i < count; i++) {                                                                    \
        const pixel x = {values[3 * i], values[3 * i + 1], values[3 * i + 2]}, y = (expression);             \
        values[3 * i] = y.first;                                                                             \
        values[3 * i + 1] = y.second;                                                                        \
        values[3 * i + 2] = y.third;                                                                         \
    }                                                                                                        \
    break

TR_CLONED __attribute__((flatten)) static void recolor(recoloring how, double amount, double *values,
                                                       int64_t count) {
    switch (how) {
    case TO_HSV: RECOLOR(rgb_to_hsv(x));
    case TO_RGB: RECOLOR(hsv_to_rgb(x));
    case TURN_HUE: RECOLOR(turn_hue(x, amount));
    case SCALE_SATURATION: RECOLOR(scale_saturation(x, amount));
    }
}

static void recolor_pixels(void *context, int64_t begin, int64_t end) {
    const tr_call *call = context;
    const tr_tensor *in = call->in[0];
    const double amount = call->input_count > 1 ? tr_double_at(call->in[1], 0) : 0;
    for (int64_t first = begin; first < end; first += BATCH_PIXELS) {
        const int64_t count = tr_min(BATCH_PIXELS, end - first);
        double values[BATCH_PIXELS * 3];
        tr_convert(TR_DOUBLE, values, in->dtype, tr_tensor_at(in, first * 3), count * 3);
        recolor((recoloring)call->node->op->variant, amount, values, count);
        tr_convert(in->dtype, tr_tensor_at(call->out[0], first * 3), TR_DOUBLE, values, count * 3);
    }
}

static tr_status *recolor_run(tr_call *call) {
    tr_parallel_for(call->team, call->in[0]->count / 3, 10, recolor_pixels, call);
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

TR_FAST_BINARY_LOOP(stretch, float, float, (x - y) * (float)parameter + y)
static const tr_operation stretch_from_mean = {.binary = {[TR_F32] = stretch}};

static tr_status *contrast_floats(tr_call *call) {
    const tr_tensor *images = call->in[0];
    if (images->count == 0) return NULL;
    tr_shape shape = images->shape;
    const int height_axis = shape.rank - 3;
    shape.dims[height_axis] = shape.dims[height_axis + 1] = 1;
    tr_tensor *means = NULL;
    TR_TRY(tr_temporary(call, TR_FLOAT, &shape, &means));
    TR_TRY(tr_reduce(call, &tr_by_sum, images, 3U << height_axis, means));
    const int64_t pixels = images->count / means->count;
    tr_divide_elements(TR_FLOAT, means->data, means->count, (double)pixels);
    tr_inner_loop loop = tr_pick_loop(&stretch_from_mean, TR_FLOAT, TR_FLOAT);
    loop.parameter = tr_double_at(call->in[1], 0);
    tr_broadcast_binary(call->team, &loop, call->out[0], images, means);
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
