/* Drawing the outlines of boxes. */
#include "base/convert.h"
#include "graph/ops/image/geometry.h"

#include <math.h>

static const float usual_colors[][4] = {
    {1, 1, 0, 1},     {0, 0, 1, 1},   {1, 0, 0, 1},   {0, 1, 0, 1}, {0.5, 0, 0.5, 1},
    {0.5, 0.5, 0, 1}, {0.5, 0, 0, 1}, {0, 0, 0.5, 1}, {0, 1, 1, 1}, {1, 0, 1, 1},
};

static tr_status *draw_shape(tr_shapes *shapes) {
    const tr_shape *images = shapes->in[0], *boxes = shapes->in[1];
    TR_TRY(tr_expect_rank(images, TR_IMAGE_RANK, "images"));
    TR_TRY(tr_expect_rank(boxes, 3, "boxes"));
    TR_TRY(tr_merge_size(&(int64_t){4}, tr_size_at(boxes, 2), "the coordinates of a box"));
    TR_TRY(tr_merge_size(&(int64_t){tr_size_at(images, 0)}, tr_size_at(boxes, 0), "the batch sizes"));
    if (shapes->input_count > 2) TR_TRY(tr_expect_rank(shapes->in[2], 2, "colors"));
    const int64_t channels = tr_size_at(images, TR_IMAGE_CHANNELS);
    if (channels == 0 || channels == 2 || channels > 4)
        return tr_invalid("an image must have 1, 3 or 4 channels");
    return tr_shape_of_first_input(shapes);
}

/* Paints the part of a line, from one corner to another, that is in the image. */
static void paint(tr_tensor *images, int64_t image, const int64_t corners[4], const void *color) {
    const int64_t *dims = images->shape.dims,
                  size = dims[TR_IMAGE_CHANNELS] * (int64_t)tr_dtype_size(images->dtype);
    for (int64_t y = tr_max(corners[0], 0); y <= tr_min(corners[2], dims[TR_IMAGE_HEIGHT] - 1); y++)
        for (int64_t x = tr_max(corners[1], 0); x <= tr_min(corners[3], dims[TR_IMAGE_WIDTH] - 1); x++)
            memcpy((char *)tr_image_row(images, image, y) + x * size, color, (size_t)size);
}

static void outline(tr_tensor *images, int64_t image, const float *box, const float *color) {
    int64_t at[4];
    float pixel[4];
    for (int i = 0; i < 4; i++) {
        const float position = box[i] * (float)(images->shape.dims[TR_IMAGE_HEIGHT + i % 2] - 1);
        at[i] = (int64_t)fminf(fmaxf(position, -1), 0x1p62F);
    }
    if (at[0] > at[2] || at[1] > at[3]) return;
    tr_convert(images->dtype, pixel, TR_FLOAT, color, images->shape.dims[TR_IMAGE_CHANNELS]);
    for (int side = 0; side <= 2; side += 2) {
        paint(images, image, (int64_t[]){at[side], at[1], at[side], at[3]}, pixel);
        paint(images, image, (int64_t[]){at[0], at[side + 1], at[2], at[side + 1]}, pixel);
    }
}

static tr_status *draw_run(tr_call *call) {
    const tr_tensor *boxes = call->in[1],
                    *colors = call->input_count > 2 && call->in[2]->count ? call->in[2] : NULL;
    const int64_t count = boxes->shape.dims[1], channels = call->in[0]->shape.dims[TR_IMAGE_CHANNELS];
    if (colors && colors->shape.dims[1] < channels)
        return tr_invalid("colors has fewer channels than the images");
    TR_TRY(tr_output_from_input(call, 0, 0));
    for (int64_t i = 0; i < boxes->count / 4 && call->out[0]->count; i++) {
        /* The first usual color starts with white, for gray images. */
        const float *color = usual_colors[channels == 1 ? 0 : i % count % (int64_t)TR_COUNT(usual_colors)];
        if (colors) color = tr_tensor_at(colors, i % count % colors->shape.dims[0] * colors->shape.dims[1]);
        outline(call->out[0], i / count, tr_tensor_at(boxes, i * 4), color);
    }
    return NULL;
}

#define DRAWS                                                                                                \
    "output: T", "T: {float, half} = float", TR_OP_TAKES_ANY_RANK | TR_OP_MAKES_OUTPUTS,                     \
        .shape = draw_shape, .run = draw_run

static const tr_op ops[] = {
    {"DrawBoundingBoxes", "images: T; boxes: float", DRAWS},
    {"DrawBoundingBoxesV2", "images: T; boxes: float; colors: float", DRAWS},
};
TR_REGISTER_OPS(ops);
