#include "graph/ops/image/geometry.h"

tr_status *tr_shape_with_size(tr_shapes *shapes, int size_input) {
    const tr_shape *images = shapes->in[0];
    tr_shape size;
    int64_t two = 2;
    TR_TRY(tr_expect_rank(images, TR_IMAGE_RANK, "images"));
    TR_TRY(tr_expect_rank(shapes->in[size_input], 1, "size"));
    TR_TRY(tr_merge_size(&two, tr_size_at(shapes->in[size_input], 0), "the length of size"));
    TR_TRY(tr_input_as_shape(shapes, size_input, &size));
    shapes->out[0] = TR_SHAPE(tr_size_at(images, TR_IMAGE_BATCH), tr_size_at(&size, 0), tr_size_at(&size, 1),
                              tr_size_at(images, TR_IMAGE_CHANNELS));
    return NULL;
}

tr_status *tr_shape_of_resized(tr_shapes *shapes) {
    return tr_shape_with_size(shapes, 1);
}

tr_status *tr_shape_of_original(tr_shapes *shapes) {
    const tr_shape *grads = shapes->in[0], *original = shapes->in[1];
    TR_TRY(tr_expect_rank(grads, TR_IMAGE_RANK, "grads"));
    TR_TRY(tr_expect_rank(original, TR_IMAGE_RANK, "original_image"));
    const tr_shape implied = TR_SHAPE(tr_size_at(grads, TR_IMAGE_BATCH), TR_UNKNOWN_SIZE, TR_UNKNOWN_SIZE,
                                      tr_size_at(grads, TR_IMAGE_CHANNELS));
    return tr_shape_merge(&implied, original, &shapes->out[0]);
}

tr_status *tr_check_resize(const tr_tensor *source, const tr_tensor *resized) {
    if (tr_shape_product(&source->shape, TR_IMAGE_HEIGHT, TR_IMAGE_RANK) > 0 &&
        tr_shape_product(&resized->shape, TR_IMAGE_HEIGHT, TR_IMAGE_CHANNELS) > 0)
        return NULL;
    return tr_invalid("cannot resize %s to %s: an image needs rows, columns and channels",
                      tr_shape_text(&source->shape).text, tr_shape_text(&resized->shape).text);
}

tr_status *tr_alignment_prepare(const tr_node *node, void *params) {
    tr_alignment *alignment = params;
    *alignment =
        (tr_alignment){tr_attr_bool(node, "align_corners"), tr_attr_bool(node, "half_pixel_centers")};
    if (alignment->align_corners && alignment->half_pixel_centers)
        return tr_invalid("align_corners and half_pixel_centers exclude each other");
    return NULL;
}
