/* Random crops of an image that cover enough of one of its bounding boxes. */
#include "base/convert.h"
#include "graph/ops/array/sizes.h"
#include "graph/ops/random/sampler.h"

#include <math.h>

enum {
    MOST_ATTEMPTS = 1 << 16
};

typedef struct {
    int64_t top, left, height, width;
} box;

static tr_status *crop_shape(tr_shapes *shapes) {
    TR_TRY(tr_expect_vector(shapes->in[0], &(int64_t){3}, "image_size"));
    TR_TRY(tr_expect_rank(shapes->in[1], 3, "bounding_boxes"));
    TR_TRY(tr_merge_size(&(int64_t){4}, tr_size_at(shapes->in[1], 2), "the coordinates of a box"));
    if (shapes->input_count > 2) TR_TRY(tr_expect_rank(shapes->in[2], 0, "min_object_covered"));
    shapes->out[0] = shapes->out[1] = TR_SHAPE(3);
    shapes->out[2] = TR_SHAPE(1, 1, 4);
    return NULL;
}

static uint64_t crop_blocks(const tr_call *call) {
    return (uint64_t)tr_attr_int(call->node, "max_attempts");
}

static tr_status *read_range(const tr_node *node, const char *name, float most, const float **out) {
    const tr_attr *list = tr_attr_list(node, name, TR_ATTR_FLOAT);
    *out = list->floats;
    if (list->count == 2 && (*out)[0] > 0 && (*out)[1] > 0 && (*out)[0] <= most && (*out)[1] <= most)
        return NULL;
    return tr_invalid("%s must be two numbers in (0, %g]", name, most);
}

/* Rounds to a size that cannot overflow. */
static int64_t pixels(float size) {
    return lrintf(fmaxf(fminf(size, 0x1p31F), 0));
}

/* The arithmetic is float32, to round as TensorFlow does. */
static bool try_crop(tr_philox *stream, box image, const float *areas, float aspect, box *out) {
    const float least = areas[0] * (float)image.width * (float)image.height;
    const float most = areas[1] * (float)image.width * (float)image.height;
    if (areas[0] > areas[1] || !(aspect > 0)) return false;
    int64_t tallest = pixels(sqrtf(most / aspect));
    if (pixels((float)tallest * aspect) > image.width) {
        tallest = (int64_t)(((double)image.width + 0.5 - 1e-7F) / aspect);
        tallest -= pixels((float)tallest * aspect) > image.width;
    }
    tallest = tr_min(tallest, image.height);
    int64_t height = tr_min(pixels(sqrtf(least / aspect)), tallest);
    if (height < tallest) height += (int64_t)tr_philox_below(stream, (uint64_t)(tallest - height + 1), 1);
    height += (float)(pixels((float)height * aspect) * height) < least;
    height -= (float)(pixels((float)height * aspect) * height) > most;
    *out = (box){.height = height, .width = pixels((float)height * aspect)};
    const float area = (float)(out->width * height);
    if (area < least || area > most || out->width > image.width || height > image.height || out->width <= 0)
        return false;
    if (height < image.height)
        out->top = (int64_t)tr_philox_below(stream, (uint64_t)(image.height - height), 1);
    if (out->width < image.width)
        out->left = (int64_t)tr_philox_below(stream, (uint64_t)(image.width - out->width), 1);
    return true;
}

static bool covers(box crop, box image, const float *corners, float fraction) {
    const int64_t top = (int64_t)(corners[0] * (float)image.height),
                  left = (int64_t)(corners[1] * (float)image.width);
    const int64_t bottom = (int64_t)(corners[2] * (float)image.height),
                  right = (int64_t)(corners[3] * (float)image.width);
    const int64_t rows = tr_min(bottom, crop.top + crop.height) - tr_max(top, crop.top);
    const int64_t columns = tr_min(right, crop.left + crop.width) - tr_max(left, crop.left);
    const float area = (float)((bottom - top) * (right - left));
    return area >= 1 && (float)(tr_max(rows, 0) * tr_max(columns, 0)) / area >= fraction;
}

static void report(tr_call *call, box crop, box image) {
    tr_convert(call->out[0]->dtype, call->out[0]->data, TR_INT64, (int64_t[]){crop.top, crop.left, 0}, 3);
    tr_convert(call->out[1]->dtype, call->out[1]->data, TR_INT64, (int64_t[]){crop.height, crop.width, -1},
               3);
    const int64_t corners[] = {crop.top, crop.left, crop.top + crop.height, crop.left + crop.width};
    for (int i = 0; i < 4; i++)
        ((float *)call->out[2]->data)[i] = (float)corners[i] / (float)(i % 2 ? image.width : image.height);
}

/* If no attempt succeeds, the crop is the whole image. */
static tr_status *draw_crop(tr_call *call, tr_philox stream) {
    static const float whole[] = {0, 0, 1, 1};
    const tr_node *node = call->node;
    const box image = {.height = tr_int_at(call->in[0], 0), .width = tr_int_at(call->in[0], 1)};
    const int64_t attempts = tr_attr_int(node, "max_attempts"), count = tr_max(call->in[1]->count, 4);
    const float *boxes = call->in[1]->count ? call->in[1]->data : whole, *aspects = NULL, *areas = NULL;
    const float fraction = call->input_count > 2 ? (float)tr_double_at(call->in[2], 0)
                                                 : tr_attr_float(node, "min_object_covered");
    TR_TRY(read_range(node, "aspect_ratio_range", INFINITY, &aspects));
    TR_TRY(read_range(node, "area_range", 1, &areas));
    if (tr_min(image.height, image.width) <= 0 || tr_max(image.height, image.width) > INT32_MAX)
        return tr_invalid("an image cannot be %" PRId64 " by %" PRId64, image.height, image.width);
    if (attempts <= 0 || !(fraction >= 0))
        return tr_invalid("max_attempts must be positive, and min_object_covered not negative");
    if (boxes == whole && !tr_attr_bool(node, "use_image_if_no_bounding_boxes"))
        return tr_invalid("there are no bounding boxes, and use_image_if_no_bounding_boxes is not set");
    for (int64_t i = 0; i < count; i++)
        if (!(boxes[i] >= 0 && boxes[i] <= 1))
            return tr_invalid("box %" PRId64 " is not within [0, 1]", i / 4);

    box crop = image;
    bool is_found = false;
    for (int64_t attempt = 0; attempt < tr_min(attempts, MOST_ATTEMPTS) && !is_found; attempt++) {
        const float aspect = tr_unit_float(tr_philox_word(&stream)) * (aspects[1] - aspects[0]) + aspects[0];
        if (!try_crop(&stream, image, areas, aspect, &crop)) continue;
        for (int64_t i = 0; i < count && !is_found; i += 4)
            is_found = covers(crop, image, boxes + i, fraction);
    }
    report(call, is_found ? crop : image, image);
    return NULL;
}

const tr_sampler tr_crop_sampler = {crop_shape, crop_blocks, draw_crop};
