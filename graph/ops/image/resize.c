/* Resizing by nearest neighbour, by cubic convolution and by area. */
#include "base/convert.h"
#include "graph/ops/image/filter.h"

#include <math.h>

static int64_t nearest_source(const tr_alignment *alignment, int64_t source, int64_t resized, int64_t pixel) {
    const float centre = alignment->half_pixel_centers ? 0.5f : 0;
    const float position = ((float)pixel + centre) * tr_resize_scale(alignment, source, resized);
    return tr_clamp_pixel(alignment->align_corners ? roundf(position) : floorf(position), source);
}

typedef struct {
    const tr_call *call;
    const int64_t *columns; /* the source of each */
} nearest_job;

static void copy_nearest_rows(void *context, int64_t begin, int64_t end) {
    const nearest_job *job = context;
    const tr_tensor *in = job->call->in[0], *out = job->call->out[0];
    const int64_t source_height = in->shape.dims[TR_IMAGE_HEIGHT];
    const int64_t height = out->shape.dims[TR_IMAGE_HEIGHT], width = out->shape.dims[TR_IMAGE_WIDTH];
    const int64_t pixel_bytes = in->shape.dims[TR_IMAGE_CHANNELS] * (int64_t)tr_dtype_size(in->dtype);
    for (int64_t row = begin; row < end; row++) {
        const int64_t y = nearest_source(job->call->params, source_height, height, row % height);
        const char *from = tr_image_row(in, row / height, y);
        char *to = (char *)out->data + row * width * pixel_bytes;
        for (int64_t x = 0; x < width; x++)
            memcpy(to + x * pixel_bytes, from + job->columns[x] * pixel_bytes, (size_t)pixel_bytes);
    }
}

static tr_status *nearest_run(tr_call *call) {
    const tr_tensor *in = call->in[0], *out = call->out[0];
    TR_TRY(tr_check_resize(in, out));
    if (out->count == 0) return NULL;
    const int64_t width = out->shape.dims[TR_IMAGE_WIDTH],
                  rows = tr_shape_product(&out->shape, 0, TR_IMAGE_WIDTH);
    int64_t *columns = NULL;
    TR_TRY(tr_scratch(call, width, sizeof *columns, &columns));
    for (int64_t x = 0; x < width; x++)
        columns[x] = nearest_source(call->params, in->shape.dims[TR_IMAGE_WIDTH], width, x);
    tr_parallel_for(call->team, rows, width * 8 + out->count / rows / 4, copy_nearest_rows,
                    &(nearest_job){call, columns});
    return NULL;
}

static tr_status *design_nearest(tr_call *call, tr_filter *filter) {
    TR_TRY(tr_filter_reserve(call, filter, 1));
    for (int64_t i = 0; i < filter->resized_size; i++)
        tr_filter_add(filter, i, nearest_source(call->params, filter->source_size, filter->resized_size, i),
                      1);
    return NULL;
}

static tr_status *nearest_gradient_run(tr_call *call) {
    const tr_tensor *gradients = NULL, *out = call->out[0];
    const int64_t *source = out->shape.dims, *resized = call->in[0]->shape.dims;
    const int64_t height = resized[TR_IMAGE_HEIGHT], width = resized[TR_IMAGE_WIDTH],
                  channels = resized[TR_IMAGE_CHANNELS];
    if (source[TR_IMAGE_HEIGHT] == 0 || source[TR_IMAGE_WIDTH] == 0)
        return tr_invalid("size must be positive");
    if (out->dtype == TR_FLOAT) return tr_run_filter_gradient(call);
    double *sums = NULL;
    TR_TRY(tr_input_as(call, 0, TR_DOUBLE, &gradients));
    TR_TRY(tr_scratch_zeros(call, out->count, sizeof *sums, &sums));
    for (int64_t pixel = 0; pixel * channels < gradients->count; pixel++) {
        const int64_t y =
            nearest_source(call->params, source[TR_IMAGE_HEIGHT], height, pixel / width % height);
        const int64_t x = nearest_source(call->params, source[TR_IMAGE_WIDTH], width, pixel % width);
        const double *from = tr_tensor_at(gradients, pixel * channels);
        double *to =
            sums +
            ((pixel / width / height * source[TR_IMAGE_HEIGHT] + y) * source[TR_IMAGE_WIDTH] + x) * channels;
        for (int64_t c = 0; c < channels; c++) to[c] += from[c];
    }
    tr_convert(out->dtype, out->data, TR_DOUBLE, sums, out->count);
    return NULL;
}

/* Keys' kernel, for a distance of at most 2. */
static float cubic_weight(double a, double x) {
    return (float)(x <= 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : ((a * x - 5 * a) * x + 8 * a) * x - 4 * a);
}

/* With half-pixel centres, taps beyond the edge are dropped; without, they repeat it. */
static tr_status *design_bicubic(tr_call *call, tr_filter *filter) {
    const float steps = 1024; /* TensorFlow rounds positions to this many in a pixel */
    const tr_alignment *alignment = call->params;
    const float scale = tr_resize_scale(alignment, filter->source_size, filter->resized_size);
    TR_TRY(tr_filter_reserve(call, filter, 4));
    for (int64_t i = 0; i < filter->resized_size; i++) {
        const float position = tr_sample_position(alignment, scale, i), whole = floorf(position);
        const float fraction = rintf((position - whole) * steps) / steps;
        for (int tap = -1; tap <= 2; tap++) {
            const int64_t source = (int64_t)whole + tap;
            const int64_t inside = tr_max(0, tr_min(source, filter->source_size - 1));
            if (alignment->half_pixel_centers && source != inside) continue;
            const double sharpness = alignment->half_pixel_centers ? -0.5 : -0.75;
            tr_filter_add(filter, i, inside, cubic_weight(sharpness, fabsf((float)tap - fraction)));
        }
        if (alignment->half_pixel_centers) tr_filter_normalize(filter, i);
    }
    return NULL;
}

static tr_status *design_area(tr_call *call, tr_filter *filter) {
    const float scale = tr_resize_scale(call->params, filter->source_size, filter->resized_size);
    TR_TRY(tr_filter_reserve(call, filter, (int64_t)scale + 3));
    for (int64_t i = 0; i < filter->resized_size; i++) {
        const float begin = (float)i * scale, end = (float)(i + 1) * scale;
        if (scale == 0) tr_filter_add(filter, i, 0, 1);
        for (int64_t source = (int64_t)begin; source < (int64_t)ceilf(end); source++) {
            const float covered = fminf(end, (float)(source + 1)) - fmaxf(begin, (float)source);
            tr_filter_add(filter, i, tr_min(source, filter->source_size - 1), covered);
        }
        tr_filter_normalize(filter, i);
    }
    return NULL;
}

static const tr_filter_kind nearest = {design_nearest}, bicubic = {design_bicubic}, area = {design_area};

static const tr_op ops[] = {
    {.name = "ResizeNearestNeighbor",
     .inputs = "images: T; size: int32",
     .outputs = "resized_images: T",
     .attrs = "T: " TR_PIXEL_TYPES TR_ALIGNMENT_ATTRS,
     TR_ALIGNED_RESIZE,
     .shape = tr_shape_of_resized,
     .run = nearest_run},
    {.name = "ResizeNearestNeighborGrad",
     .inputs = "grads: T; size: int32",
     .outputs = "output: T",
     .attrs = "T: {uint8, int8, int32, half, bfloat16, float, double}" TR_ALIGNMENT_ATTRS,
     TR_ALIGNED_RESIZE,
     .shape = tr_shape_of_resized,
     .run = nearest_gradient_run,
     .detail = &nearest},
    {.name = "ResizeBicubic",
     .inputs = "images: T; size: int32",
     .outputs = "resized_images: float",
     .attrs = "T: " TR_PIXEL_TYPES TR_ALIGNMENT_ATTRS,
     TR_ALIGNED_RESIZE,
     .shape = tr_shape_of_resized,
     .run = tr_run_filter,
     .detail = &bicubic},
    {.name = "ResizeBicubicGrad",
     .inputs = "grads: float; original_image: T",
     .outputs = "output: T",
     .attrs = "T: {float, double}" TR_ALIGNMENT_ATTRS,
     TR_ALIGNED_RESIZE,
     .shape = tr_shape_of_original,
     .run = tr_run_filter_gradient,
     .detail = &bicubic},
    {.name = "ResizeArea",
     .inputs = "images: T; size: int32",
     .outputs = "resized_images: float",
     .attrs = "T: " TR_PIXEL_TYPES "; align_corners: bool = false",
     TR_ALIGNED_RESIZE,
     .shape = tr_shape_of_resized,
     .run = tr_run_filter,
     .detail = &area},
};
TR_REGISTER_OPS(ops);
