/* Bilinear resizing, of whole images and of boxes in them. */
#include "graph/ops/image/filter.h"

#include <math.h>

/* Where a resized pixel falls along one axis. */
typedef struct {
    int64_t before, after;
    float fraction;
    bool outside;
} sample;

static sample sample_at(float position, int64_t size) {
    const float whole = floorf(position);
    return (sample){tr_clamp_pixel(whole, size), tr_clamp_pixel(ceilf(position), size), position - whole};
}

static sample resized_sample(const tr_alignment *alignment, int64_t source, int64_t resized, int64_t pixel) {
    return sample_at(tr_source_position(alignment, tr_resize_scale(alignment, source, resized), pixel),
                     source);
}

static inline void blend_pixel(const float *top, const float *bottom, float down, sample x, int64_t channels,
                               float *restrict out) {
    const int64_t left = x.before * channels, right = x.after * channels;
    for (int64_t c = 0; c < channels; c++) {
        const float upper = top[left + c] + (top[right + c] - top[left + c]) * x.fraction;
        const float lower = bottom[left + c] + (bottom[right + c] - bottom[left + c]) * x.fraction;
        out[c] = upper + (lower - upper) * down;
    }
}

static const float *row_of(const tr_tensor *images, int64_t image, int64_t y) {
    const int64_t *dims = images->shape.dims;
    return tr_tensor_at(images,
                        (image * dims[TR_IMAGE_HEIGHT] + y) * dims[TR_IMAGE_WIDTH] * dims[TR_IMAGE_CHANNELS]);
}

typedef struct {
    const tr_call *call;
    const tr_tensor *images; /* float */
    const sample *columns;
} resize_job;

static void resize_rows(void *context, int64_t begin, int64_t end) {
    const resize_job *job = context;
    const tr_tensor *out = job->call->out[0];
    const int64_t height = out->shape.dims[TR_IMAGE_HEIGHT], width = out->shape.dims[TR_IMAGE_WIDTH];
    const int64_t channels = out->shape.dims[TR_IMAGE_CHANNELS];
    for (int64_t row = begin; row < end; row++) {
        const sample y =
            resized_sample(job->call->params, job->images->shape.dims[TR_IMAGE_HEIGHT], height, row % height);
        const float *top = row_of(job->images, row / height, y.before);
        const float *bottom = row_of(job->images, row / height, y.after);
        float *to = tr_tensor_at(out, row * width * channels);
        if (channels == 3) /* the usual count, for which the loop is unrolled */
            for (int64_t x = 0; x < width; x++)
                blend_pixel(top, bottom, y.fraction, job->columns[x], 3, to + x * 3);
        else
            for (int64_t x = 0; x < width; x++)
                blend_pixel(top, bottom, y.fraction, job->columns[x], channels, to + x * channels);
    }
}

static tr_status *resize_run(tr_call *call) {
    const tr_tensor *images = NULL, *out = call->out[0];
    TR_TRY(tr_check_resize(call->in[0], out));
    if (out->count == 0) return NULL;
    TR_TRY(tr_input_as(call, 0, TR_FLOAT, &images));
    if (tr_shape_equal(&images->shape, &out->shape))
        return tr_reshape_output(call, 0, images, &images->shape);

    const int64_t width = out->shape.dims[TR_IMAGE_WIDTH],
                  rows = tr_shape_product(&out->shape, 0, TR_IMAGE_WIDTH);
    sample *columns = NULL;
    TR_TRY(tr_scratch(call, width, sizeof *columns, &columns));
    for (int64_t x = 0; x < width; x++)
        columns[x] = resized_sample(call->params, images->shape.dims[TR_IMAGE_WIDTH], width, x);
    tr_parallel_for(call->team, rows, out->count / rows * 3, resize_rows,
                    &(resize_job){call, images, columns});
    return NULL;
}

static tr_status *design_linear(tr_call *call, tr_filter *filter) {
    TR_TRY(tr_filter_reserve(call, filter, 2));
    for (int64_t i = 0; i < filter->resized_size; i++) {
        const sample at = resized_sample(call->params, filter->source_size, filter->resized_size, i);
        tr_filter_add(filter, i, at.before, 1 - at.fraction);
        tr_filter_add(filter, i, at.after, at.fraction);
    }
    return NULL;
}

static const tr_filter_kind linear = {design_linear};

typedef struct {
    bool nearest;
    float outside_value;
} cropping;

static tr_status *crop_prepare(const tr_node *node, void *params) {
    *(cropping *)params = (cropping){tr_streq(tr_attr_string(node, "method"), "nearest"),
                                     tr_attr_float(node, "extrapolation_value")};
    return NULL;
}

static tr_status *crop_shape(tr_shapes *shapes) {
    const tr_shape *boxes = shapes->in[1], *indices = shapes->in[2];
    int64_t count = 0, corners = 4;
    if (tr_shape_count(boxes) != 0 || tr_shape_count(indices) != 0) {
        TR_TRY(tr_expect_rank(boxes, 2, "boxes"));
        TR_TRY(tr_expect_rank(indices, 1, "box_ind"));
        TR_TRY(tr_merge_size(&corners, tr_size_at(boxes, 1), "the coordinates of a box"));
        count = tr_size_at(boxes, 0);
        TR_TRY(tr_merge_size(&count, tr_size_at(indices, 0), "the number of boxes"));
    }
    TR_TRY(tr_shape_with_size(shapes, 3));
    shapes->out[0].dims[TR_IMAGE_BATCH] = count;
    return NULL;
}

/* A box is (top, left, bottom, right), in fractions of the image. */
static sample crop_sample(const resize_job *job, const float *box, int axis, int64_t pixel) {
    const int64_t size = job->images->shape.dims[axis], crop_size = job->call->out[0]->shape.dims[axis];
    const float from = box[axis - TR_IMAGE_HEIGHT], to = box[axis - TR_IMAGE_HEIGHT + 2],
                last = (float)(size - 1);
    const float position = crop_size > 1
                               ? from * last + (float)pixel * ((to - from) * last / (float)(crop_size - 1))
                               : 0.5f * (from + to) * last;
    if (!(position >= 0 && position <= last)) return (sample){.outside = true};
    return sample_at(((const cropping *)job->call->params)->nearest ? roundf(position) : position, size);
}

static void crop_rows(void *context, int64_t begin, int64_t end) {
    const resize_job *job = context;
    const cropping *how = job->call->params;
    const tr_tensor *out = job->call->out[0];
    const int64_t height = out->shape.dims[TR_IMAGE_HEIGHT], width = out->shape.dims[TR_IMAGE_WIDTH];
    const int64_t channels = out->shape.dims[TR_IMAGE_CHANNELS];
    for (int64_t row = begin; row < end; row++) {
        const float *box = tr_tensor_at(job->call->in[1], row / height * 4);
        const int64_t image = tr_int_at(job->call->in[2], row / height);
        const sample y = crop_sample(job, box, TR_IMAGE_HEIGHT, row % height);
        const float *top = row_of(job->images, image, y.before),
                    *bottom = row_of(job->images, image, y.after);
        for (int64_t column = 0; column < width; column++) {
            const sample x = crop_sample(job, box, TR_IMAGE_WIDTH, column);
            float *to = tr_tensor_at(out, (row * width + column) * channels);
            if (x.outside || y.outside)
                tr_fill_elements(TR_FLOAT, to, &how->outside_value, channels);
            else if (how->nearest)
                tr_copy_elements(TR_FLOAT, to, top + x.before * channels, channels);
            else
                blend_pixel(top, bottom, y.fraction, x, channels, to);
        }
    }
}

static tr_status *check_boxes(const tr_tensor *boxes, const tr_tensor *indices, int64_t batch) {
    for (int64_t i = 0; i < indices->count; i++) {
        const int64_t image = tr_int_at(indices, i);
        if (image < 0 || image >= batch)
            return tr_error(TR_OUT_OF_RANGE, "box %" PRId64 " is in image %" PRId64 " of a batch of %" PRId64,
                            i, image, batch);
    }
    for (int64_t i = 0; i < boxes->count; i++)
        if (!isfinite(((const float *)boxes->data)[i]))
            return tr_invalid("box %" PRId64 " is not finite", i / 4);
    return NULL;
}

static tr_status *crop_run(tr_call *call) {
    const tr_tensor *images = NULL, *out = call->out[0];
    TR_TRY(tr_check_resize(call->in[0], out));
    TR_TRY(check_boxes(call->in[1], call->in[2], call->in[0]->shape.dims[TR_IMAGE_BATCH]));
    if (out->count == 0) return NULL;
    TR_TRY(tr_input_as(call, 0, TR_FLOAT, &images));
    const int64_t rows = tr_shape_product(&out->shape, 0, TR_IMAGE_WIDTH);
    tr_parallel_for(call->team, rows, out->count / rows * 4, crop_rows, &(resize_job){call, images});
    return NULL;
}

static const tr_op ops[] = {
    {.name = "ResizeBilinear",
     .inputs = "images: T; size: int32",
     .outputs = "resized_images: float",
     .attrs = "T: " TR_PIXEL_TYPES TR_ALIGNMENT_ATTRS,
     TR_ALIGNED_RESIZE,
     .shape = tr_shape_of_resized,
     .run = resize_run},
    {.name = "ResizeBilinearGrad",
     .inputs = "grads: float; original_image: T",
     .outputs = "output: T",
     .attrs = "T: {half, bfloat16, float, double}" TR_ALIGNMENT_ATTRS,
     TR_ALIGNED_RESIZE,
     .shape = tr_shape_of_original,
     .run = tr_run_filter_gradient,
     .detail = &linear},
    {.name = "CropAndResize",
     .inputs = "image: T; boxes: float; box_ind: int32; crop_size: int32",
     .outputs = "crops: float",
     .attrs = "T: " TR_PIXEL_TYPES
              "; method: {'bilinear', 'nearest'} = 'bilinear'; extrapolation_value: float = 0",
     .flags = TR_OP_TAKES_ANY_RANK,
     .params_size = sizeof(cropping),
     .prepare = crop_prepare,
     .shape = crop_shape,
     .run = crop_run},
};
TR_REGISTER_OPS(ops);
