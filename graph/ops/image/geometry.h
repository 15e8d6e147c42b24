/* Batches of images, [batch, height, width, channels], and how resized pixels map to their sources. */
#pragma once

#include "graph/ops/op.h"

enum {
    TR_IMAGE_BATCH,
    TR_IMAGE_HEIGHT,
    TR_IMAGE_WIDTH,
    TR_IMAGE_CHANNELS,
    TR_IMAGE_RANK
};

#define TR_PIXEL_TYPES "{int8, uint8, int16, uint16, int32, int64, half, bfloat16, float, double}"

static inline void *tr_image_row(const tr_tensor *images, int64_t image, int64_t y) {
    const int64_t *dims = images->shape.dims;
    return tr_tensor_at(images,
                        (image * dims[TR_IMAGE_HEIGHT] + y) * dims[TR_IMAGE_WIDTH] * dims[TR_IMAGE_CHANNELS]);
}

/* Gives output 0 the shape of input 0, with the height and width that input `size_input` spells. */
tr_status *tr_shape_with_size(tr_shapes *shapes, int size_input);
/* Rules that take any rank: for (images, size), and for (gradients, original images). */
tr_status *tr_shape_of_resized(tr_shapes *shapes);
tr_status *tr_shape_of_original(tr_shapes *shapes);

/* Fails if either lacks rows or columns, or the source lacks channels. */
tr_status *tr_check_resize(const tr_tensor *source, const tr_tensor *resized);

typedef struct {
    bool align_corners, half_pixel_centers;
} tr_alignment;

/* A `prepare` for params that are a tr_alignment. */
tr_status *tr_alignment_prepare(const tr_node *node, void *params);

/* Parts of the declaration of an op with such params. */
#define TR_ALIGNMENT_ATTRS "; align_corners: bool = false; half_pixel_centers: bool = false"
#define TR_ALIGNED_RESIZE                                                                                    \
    .flags = TR_OP_TAKES_ANY_RANK, .params_size = sizeof(tr_alignment), .prepare = tr_alignment_prepare

/* Source pixels to one resized pixel. This and what follows from it is float, to round as TensorFlow does. */
static inline float tr_resize_scale(const tr_alignment *alignment, int64_t source, int64_t resized) {
    const int ends = alignment->align_corners && resized > 1;
    return (float)(source - ends) / (float)(resized - ends);
}

static inline float tr_sample_position(const tr_alignment *alignment, float scale, int64_t pixel) {
    return alignment->half_pixel_centers ? ((float)pixel + 0.5f) * scale - 0.5f : (float)pixel * scale;
}

/* A whole position, moved into [0, size). NaN gives 0. */
static inline int64_t tr_clamp_pixel(float position, int64_t size) {
    return position >= (float)size ? size - 1 : position > 0 ? tr_min((int64_t)position, size - 1) : 0;
}
