#include "graph/ops/image/codec.h"

tr_status *tr_image_new(tr_dtype dtype, const tr_shape *shape, tr_tensor **out) {
    const int64_t count = tr_shape_count(shape);
    if (count == 0) return tr_invalid("the image is empty");
    if (count < 0 || count > TR_MAX_IMAGE_BYTES / (int64_t)tr_dtype_size(dtype))
        return tr_invalid("an image of shape %s is over the limit of %d bytes", tr_shape_text(shape).text,
                          TR_MAX_IMAGE_BYTES);
    return tr_tensor_zeros(dtype, shape, out);
}
