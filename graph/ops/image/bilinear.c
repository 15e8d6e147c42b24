/* Bilinear resizing, of whole images and of boxes in them. */
#include "base/clones.h"
#include "base/convert.h"
#include "graph/math/scratch.h"
#include "graph/ops/image/filter.h"
#include "graph/ops/nn/common.h"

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
    return sample_at(tr_sample_position(alignment, tr_resize_scale(alignment, source, resized), pixel),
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

typedef struct {
    const tr_call *call;
    const tr_tensor *images; /* the sources, or the sums of their gradients as doubles */
    const sample *columns;
    const tr_tensor *crops; /* or their gradients */
    tr_tensor *sums;        /* of the gradient that is wanted */
} resize_job;

/* Converts it into `room` if need be. */
static const float *row_of_floats(const tr_tensor *images, int64_t image, int64_t row, float *room) {
    if (images->dtype == TR_FLOAT) return tr_image_row(images, image, row);
    tr_convert(TR_FLOAT, room, images->dtype, tr_image_row(images, image, row),
               tr_shape_product(&images->shape, TR_IMAGE_WIDTH, TR_IMAGE_RANK));
    return room;
}

TR_CLONED static tr_status *resize_rows(void *context, tr_piece piece) {
    const resize_job *job = context;
    const tr_tensor *out = job->call->out[0];
    const int64_t height = out->shape.dims[TR_IMAGE_HEIGHT], width = out->shape.dims[TR_IMAGE_WIDTH];
    const int64_t channels = out->shape.dims[TR_IMAGE_CHANNELS];
    float *room = piece.scratch,
          *more_room = room ? room + job->images->shape.dims[TR_IMAGE_WIDTH] * channels : NULL;
    for (int64_t row = piece.begin; row < piece.end; row++) {
        const sample y =
            resized_sample(job->call->params, job->images->shape.dims[TR_IMAGE_HEIGHT], height, row % height);
        const float *top = row_of_floats(job->images, row / height, y.before, room);
        const float *bottom = row_of_floats(job->images, row / height, y.after, more_room);
        float *to = tr_tensor_at(out, row * width * channels);
        if (channels == 3) /* the usual count, for which the loop is unrolled */
            for (int64_t x = 0; x < width; x++)
                blend_pixel(top, bottom, y.fraction, job->columns[x], 3, to + x * 3);
        else
            for (int64_t x = 0; x < width; x++)
                blend_pixel(top, bottom, y.fraction, job->columns[x], channels, to + x * channels);
    }
    return NULL;
}

static tr_status *sample_columns(tr_call *call, const tr_tensor *source, const tr_tensor *resized,
                                 sample **out) {
    const int64_t width = resized->shape.dims[TR_IMAGE_WIDTH];
    TR_TRY(tr_scratch(call, width, sizeof **out, out));
    for (int64_t x = 0; x < width; x++)
        (*out)[x] = resized_sample(call->params, source->shape.dims[TR_IMAGE_WIDTH], width, x);
    return NULL;
}

static tr_status *resize_run(tr_call *call) {
    const tr_tensor *images = call->in[0], *out = call->out[0];
    TR_TRY(tr_check_resize(images, out));
    if (out->count == 0) return NULL;
    /* Where an image shrinks, only the rows that are read are converted. */
    if (out->shape.dims[TR_IMAGE_HEIGHT] >= images->shape.dims[TR_IMAGE_HEIGHT])
        TR_TRY(tr_input_as(call, 0, TR_FLOAT, &images));
    if (tr_shape_equal(&images->shape, &out->shape))
        return tr_reshape_output(call, 0, images, &images->shape);

    const int64_t rows = tr_shape_product(&out->shape, 0, TR_IMAGE_WIDTH);
    sample *columns = NULL;
    TR_TRY(sample_columns(call, images, out, &columns));
    const int64_t converted =
        images->dtype == TR_FLOAT ? 0 : 2 * tr_shape_product(&images->shape, TR_IMAGE_WIDTH, TR_IMAGE_RANK);
    return tr_parallel_try(call->team, rows, out->count / rows * 3 + converted / 4,
                           converted * (int64_t)sizeof(float), resize_rows,
                           &(resize_job){call, images, columns});
}

TR_CLONED static void spread_pixel(const float *gradient, float share, sample x, int64_t channels,
                                   double *row) {
    for (int64_t c = 0; c < channels; c++)
        row[x.before * channels + c] += gradient[c] * share * (1 - x.fraction);
    for (int64_t c = 0; c < channels; c++) row[x.after * channels + c] += gradient[c] * share * x.fraction;
}

static tr_status *design_bilinear(tr_call *call, tr_filter *filter) {
    TR_TRY(tr_filter_reserve(call, filter, 2));
    for (int64_t i = 0; i < filter->resized_size; i++) {
        const sample place = resized_sample(call->params, filter->source_size, filter->resized_size, i);
        tr_filter_add(filter, i, place.before, 1 - place.fraction);
        tr_filter_add(filter, i, place.after, place.fraction);
    }
    return NULL;
}

static const tr_filter_kind bilinear = {design_bilinear};

static void spread_images(void *context, int64_t begin, int64_t end) {
    const resize_job *job = context;
    const tr_tensor *gradients = job->call->in[0];
    const int64_t *dims = gradients->shape.dims, channels = dims[TR_IMAGE_CHANNELS];
    for (int64_t image = begin; image < end; image++) {
        for (int64_t row = 0; row < dims[TR_IMAGE_HEIGHT]; row++) {
            const sample y = resized_sample(job->call->params, job->images->shape.dims[TR_IMAGE_HEIGHT],
                                            dims[TR_IMAGE_HEIGHT], row);
            const float *from = tr_image_row(gradients, image, row);
            double *top = tr_image_row(job->images, image, y.before),
                   *bottom = tr_image_row(job->images, image, y.after);
            for (int64_t x = 0; x < dims[TR_IMAGE_WIDTH]; x++) {
                spread_pixel(from + x * channels, 1 - y.fraction, job->columns[x], channels, top);
                spread_pixel(from + x * channels, y.fraction, job->columns[x], channels, bottom);
            }
        }
    }
}

/* The filters add in float32, which is too coarse for a float64 gradient. */
static tr_status *gradient_run(tr_call *call) {
    if (call->out[0]->dtype != TR_DOUBLE) return tr_run_filter_gradient(call);
    const tr_tensor *gradients = call->in[0], *out = call->out[0];
    sample *columns = NULL;
    if (out->count == 0) return NULL;
    tr_zero_elements(TR_DOUBLE, out->data, out->count);
    if (gradients->count > 0) {
        const int64_t batch = out->shape.dims[TR_IMAGE_BATCH];
        TR_TRY(sample_columns(call, out, gradients, &columns));
        tr_parallel_for(call->team, batch, gradients->count / batch * 6, spread_images,
                        &(resize_job){call, out, columns});
    }
    return NULL;
}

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
    const int64_t size = job->images->shape.dims[axis], crop_size = job->crops->shape.dims[axis];
    const float from = box[axis - TR_IMAGE_HEIGHT], to = box[axis - TR_IMAGE_HEIGHT + 2],
                last = (float)(size - 1);
    const float position = crop_size > 1
                               ? from * last + (float)pixel * ((to - from) * last / (float)(crop_size - 1))
                               : 0.5f * (from + to) * last;
    if (!(position >= 0 && position <= last)) return (sample){.outside = true};
    return sample_at(((const cropping *)job->call->params)->nearest ? roundf(position) : position, size);
}

TR_CLONED static void crop_rows(void *context, int64_t begin, int64_t end) {
    const resize_job *job = context;
    const cropping *how = job->call->params;
    const tr_tensor *out = job->call->out[0];
    const int64_t height = out->shape.dims[TR_IMAGE_HEIGHT], width = out->shape.dims[TR_IMAGE_WIDTH];
    const int64_t channels = out->shape.dims[TR_IMAGE_CHANNELS];
    for (int64_t row = begin; row < end; row++) {
        const float *box = tr_tensor_at(job->call->in[1], row / height * 4);
        const int64_t image = tr_int_at(job->call->in[2], row / height);
        const sample y = crop_sample(job, box, TR_IMAGE_HEIGHT, row % height);
        const float *top = tr_image_row(job->images, image, y.before),
                    *bottom = tr_image_row(job->images, image, y.after);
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
    tr_parallel_for(call->team, rows, out->count / rows * 4, crop_rows,
                    &(resize_job){call, images, .crops = out});
    return NULL;
}

/* An op's `variant`: what a crop's gradient is for, which is also the number of inputs before the boxes. */
enum {
    FOR_IMAGES = 1,
    FOR_BOXES
};

static tr_status *crop_gradient_shape(tr_shapes *shapes) {
    const int first = shapes->node->op->variant;
    const tr_shape *crops = shapes->in[0];
    tr_shape images = *shapes->in[1];
    if (first == FOR_IMAGES) TR_TRY(tr_input_as_shape(shapes, 3, &images));
    TR_TRY(tr_expect_rank(crops, TR_IMAGE_RANK, "grads"));
    TR_TRY(tr_expect_rank(&images, TR_IMAGE_RANK, "the images"));
    TR_TRY(tr_merge_size(&(int64_t){tr_size_at(crops, -1)}, tr_size_at(&images, -1), "the channels"));
    const tr_shape boxes = TR_SHAPE(tr_size_at(crops, 0), 4);
    TR_TRY(tr_expect_shape(shapes->in[first], &boxes, "boxes"));
    TR_TRY(tr_expect_shape(shapes->in[first + 1], &TR_SHAPE(boxes.dims[0]), "box_ind"));
    shapes->out[0] = first == FOR_IMAGES ? images : boxes;
    return NULL;
}

/* Adds what one pixel of a crop owes to its box's corners, whose shares in it are `along` and the rest. */
static void move_corners(const resize_job *job, int64_t image, sample y, sample x, const float *gradient,
                         const double along[2], double *corners) {
    const int64_t *dims = job->images->shape.dims, channels = dims[TR_IMAGE_CHANNELS];
    const float *top = tr_image_row(job->images, image, y.before),
                *bottom = tr_image_row(job->images, image, y.after);
    double slopes[2] = {0};
    for (int64_t c = 0, left = x.before * channels, right = x.after * channels; c < channels;
         c++, left++, right++) {
        slopes[0] += gradient[c] * ((1 - x.fraction) * (bottom[left] - top[left]) +
                                    x.fraction * (bottom[right] - top[right]));
        slopes[1] += gradient[c] * ((1 - y.fraction) * (top[right] - top[left]) +
                                    y.fraction * (bottom[right] - bottom[left]));
    }
    for (int i = 0; i < 4; i++)
        corners[i] += slopes[i % 2] * (double)(dims[TR_IMAGE_HEIGHT + i % 2] - 1) *
                      (i < 2 ? 1 - along[i] : along[i - 2]);
}

static double share_of(int64_t pixel, int64_t size) {
    return size > 1 ? (double)pixel / (double)(size - 1) : 0.5;
}

static void spread_crop(const resize_job *job, int64_t crop, tr_tensor *sums) {
    const int first = job->call->node->op->variant;
    const int64_t *dims = job->crops->shape.dims, channels = dims[TR_IMAGE_CHANNELS];
    const int64_t image = tr_int_at(job->call->in[first + 1], crop);
    const float *box = tr_tensor_at(job->call->in[first], crop * 4),
                *gradient = tr_image_row(job->crops, crop, 0);
    for (int64_t row = 0; row < dims[TR_IMAGE_HEIGHT]; row++) {
        const sample y = crop_sample(job, box, TR_IMAGE_HEIGHT, row);
        for (int64_t column = 0; column < dims[TR_IMAGE_WIDTH]; column++, gradient += channels) {
            const sample x = crop_sample(job, box, TR_IMAGE_WIDTH, column);
            if (x.outside || y.outside) continue;
            if (first == FOR_BOXES) {
                const double along[] = {share_of(row, dims[TR_IMAGE_HEIGHT]),
                                        share_of(column, dims[TR_IMAGE_WIDTH])};
                move_corners(job, image, y, x, gradient, along, tr_tensor_at(sums, crop * 4));
                continue;
            }
            spread_pixel(gradient, 1 - y.fraction, x, channels, tr_image_row(sums, image, y.before));
            spread_pixel(gradient, y.fraction, x, channels, tr_image_row(sums, image, y.after));
        }
    }
}

/* Crops may overlap, so all those of an image are one thread's. */
static void spread_crops_of_images(void *context, int64_t begin, int64_t end) {
    const resize_job *job = context;
    const tr_tensor *owners = job->call->in[job->call->node->op->variant + 1];
    for (int64_t crop = 0; crop < owners->count; crop++)
        if (tr_int_at(owners, crop) >= begin && tr_int_at(owners, crop) < end)
            spread_crop(job, crop, job->sums);
}

static tr_status *crop_gradient_run(tr_call *call) {
    const int first = call->node->op->variant;
    tr_tensor *out = call->out[0], *sums = NULL;
    TR_TRY(tr_tensor_zeros(TR_DOUBLE, &out->shape, &sums));
    resize_job job = {call, tr_hold(call, sums), .crops = call->in[0], .sums = sums};
    if (first == FOR_BOXES) TR_TRY(tr_input_as(call, 1, TR_FLOAT, &job.images));
    TR_TRY(tr_check_resize(job.images, job.crops));
    TR_TRY(check_boxes(call->in[first], call->in[first + 1], job.images->shape.dims[TR_IMAGE_BATCH]));
    const int64_t batch = job.images->shape.dims[TR_IMAGE_BATCH];
    tr_parallel_for(call->team, batch, 4 * job.crops->count / tr_max(batch, 1), spread_crops_of_images, &job);
    tr_convert(out->dtype, out->data, TR_DOUBLE, sums->data, out->count);
    return NULL;
}

#define CROP_GRADIENT(what)                                                                                  \
    TR_OP_TAKES_ANY_RANK, .params_size = sizeof(cropping), .prepare = crop_prepare,                          \
                          .shape = crop_gradient_shape, .run = crop_gradient_run, .variant = (what)

static const tr_op ops[] = {
    {"CropAndResizeGradImage", "grads: float; boxes: float; box_ind: int32; image_size: int32", "output: T",
     "T: {half, float, double}; method: {'bilinear', 'nearest'} = 'bilinear'", CROP_GRADIENT(FOR_IMAGES)},
    {"CropAndResizeGradBoxes", "grads: float; image: T; boxes: float; box_ind: int32", "output: float",
     "T: " TR_PIXEL_TYPES "; method: {'bilinear'} = 'bilinear'", CROP_GRADIENT(FOR_BOXES)},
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
     .run = gradient_run,
     .detail = &bilinear},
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
