/* An image as the left operand of a product. Patches are read where they lie, in a copy with a border of
 * zeros if there is padding, so nothing is unfolded. */
#include "graph/math/convolution_methods.h"

#include <string.h>

enum {
    AXES = TR_MAX_WINDOW_RANK
};

/* One axis of the bordered copy. Where a window's taps lie far apart, most of a border would go unread, so
 * the copy holds each window's taps in turn instead. */
typedef struct {
    int64_t size, stride, dilation;
    bool unfolded;
} copied_axis;

typedef struct {
    const tr_convolution *conv;
    copied_axis axes[AXES];
    const float *x;
    float *copy;
} bordered;

static int64_t reach_of(const tr_window_axis *axis) {
    return (axis->output - 1) * axis->stride + (axis->size - 1) * axis->dilation + 1;
}

static copied_axis plan_copy(const tr_window_axis *axis) {
    if (reach_of(axis) / axis->size > axis->output)
        return (copied_axis){axis->output * axis->size, axis->size, 1, true};
    return (copied_axis){reach_of(axis), axis->stride, axis->dilation, false};
}

/* Where in the input a place of the copy comes from, or -1 for the border. */
static int64_t source_of(const bordered *self, int i, int64_t place) {
    const tr_window_axis *axis = &self->conv->axes[i];
    if (self->axes[i].unfolded)
        place = place / axis->size * axis->stride + place % axis->size * axis->dilation;
    place -= axis->before;
    return place >= 0 && place < axis->input ? place : -1;
}

static void copy_rows(void *context, int64_t begin, int64_t end) {
    const bordered *self = context;
    const tr_window_axis *axes = self->conv->axes;
    const int64_t channels = self->conv->in_channels, width = self->axes[2].size;
    const size_t pixel = (size_t)channels * sizeof(float);
    for (int64_t row = begin; row < end; row++) {
        const int64_t plane = row / self->axes[1].size, image = plane / self->axes[0].size;
        const int64_t z = source_of(self, 0, plane % self->axes[0].size),
                      y = source_of(self, 1, row % self->axes[1].size);
        float *to = self->copy + row * width * channels;
        if (z < 0 || y < 0) {
            memset(to, 0, (size_t)width * pixel);
            continue;
        }
        const float *from =
            self->x + ((image * axes[0].input + z) * axes[1].input + y) * axes[2].input * channels;
        for (int64_t place = 0, run; place < width; place += run) {
            const int64_t x = source_of(self, 2, place);
            run = x < 0 || self->axes[2].unfolded ? 1 : tr_min(width - place, axes[2].input - x);
            if (x < 0)
                memset(to + place * channels, 0, pixel);
            else
                memcpy(to + place * channels, from + x * channels, (size_t)run * pixel);
        }
    }
}

/* Makes *copy unless the image will do as it is, and describes whichever is to be read. */
static tr_status *add_border(tr_team team, bordered *self, tr_tensor **copy) {
    const tr_convolution *conv = self->conv;
    bool needed = false;
    for (int i = 0; i < AXES; i++)
        needed |= conv->axes[i].before != 0 || reach_of(&conv->axes[i]) > conv->axes[i].input;
    for (int i = 0; i < AXES; i++) {
        const tr_window_axis *axis = &conv->axes[i];
        self->axes[i] = needed ? plan_copy(axis)
                               : (copied_axis){axis->input, axis->output > 1 ? axis->stride : 1,
                                               axis->size > 1 ? axis->dilation : 1};
    }
    if (!needed) return NULL;
    const copied_axis *axes = self->axes;
    TR_TRY(tr_tensor_new(
        TR_FLOAT, &TR_SHAPE(conv->batch, axes[0].size, axes[1].size, axes[2].size, conv->in_channels), copy));
    self->copy = (*copy)->data;
    tr_parallel_for(team, conv->batch * axes[0].size * axes[1].size,
                    axes[2].size * conv->in_channels / 2 + 60, copy_rows, self);
    return NULL;
}

/* Joins the last axes into one run as far as they are evenly spaced. Returns how many are left. */
static int join_run(const tr_patches *axes, int64_t *length, int64_t *step) {
    int left = TR_PATCH_AXES;
    for (*length = 1, *step = 1; left > 0; left--) {
        const int64_t size = axes->sizes[left - 1], stride = axes->strides[left - 1];
        if (*length == 1) *step = stride;
        if (size > 1 && stride != *length * *step) break;
        *length *= size;
    }
    return left;
}

static tr_status *multiply_over(tr_team team, tr_patches rows, const tr_patches *terms, tr_product product) {
    int outer_axes = join_run(terms, &rows.segment_depth, &product.a_step);
    if (product.words && product.a_step != 1) { /* their tiles take only runs of adjacent words */
        outer_axes = TR_PATCH_AXES;
        rows.segment_depth = product.a_step = 1;
    }
    const bool rows_are_even = join_run(&rows, &product.rows, &product.a_stride) == 0;
    product.rows = product.depth = 1;
    for (int i = 0; i < TR_PATCH_AXES; i++) {
        product.rows *= rows.sizes[i];
        product.depth *= terms->sizes[i];
    }
    if (rows_are_even && outer_axes == 0) return tr_multiply_f32(team, &product);
    tr_tensor *segments = NULL;
    TR_TRY(tr_tensor_new(TR_INT64, &TR_SHAPE(product.depth / rows.segment_depth), &segments));
    int64_t *offsets = segments->data, filled = 1;
    offsets[0] = 0;
    for (int i = outer_axes - 1; i >= 0; filled *= terms->sizes[i--])
        for (int64_t j = filled; j < filled * terms->sizes[i]; j++)
            offsets[j] = offsets[j - filled] + terms->strides[i];
    rows.segments = offsets;
    product.patches = &rows;
    tr_status *status = tr_multiply_f32(team, &product);
    tr_tensor_release(segments);
    return status;
}

tr_status *tr_multiply_patches(tr_team team, const tr_convolution *conv, const float *x, bool transposed,
                               tr_product product) {
    bordered image = {.conv = conv, .x = x};
    tr_tensor *copy = NULL;
    TR_TRY(add_border(team, &image, &copy));
    product.a = copy ? copy->data : x;

    tr_patches pixels = {.sizes = {conv->batch}};
    tr_patches taps = {.sizes[AXES] = conv->in_channels / conv->groups, .strides[AXES] = 1};
    int64_t stride = conv->in_channels;
    for (int i = AXES - 1; i >= 0; stride *= image.axes[i--].size) {
        pixels.sizes[i + 1] = conv->axes[i].output;
        pixels.strides[i + 1] = conv->axes[i].output > 1 ? stride * image.axes[i].stride : 0;
        taps.sizes[i] = conv->axes[i].size;
        taps.strides[i] = conv->axes[i].size > 1 ? stride * image.axes[i].dilation : 0;
    }
    pixels.strides[0] = stride;
    tr_status *status = transposed ? multiply_over(team, taps, &pixels, product)
                                   : multiply_over(team, pixels, &taps, product);
    tr_tensor_release(copy);
    return status;
}
