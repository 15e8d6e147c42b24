#include "graph/math/convolution_methods.h"
#include "graph/math/isa.h"

#include <string.h>

enum {
    SHARES_FLOATS = 1 << 20 /* as many images are spread at once as fit, or one */
};

tr_status *tr_filter_gradient_f32(tr_team team, const tr_convolution *conv, const float *x, const float *dy,
                                  float *dfilter) {
    if (tr_is_depthwise(conv)) return tr_depthwise_filter_gradient(team, conv, x, dy, dfilter);
    const int kind = tr_best_winograd_kind(conv, false);
    if (kind >= 0) return tr_winograd_filter_gradient(team, conv, kind, x, dy, dfilter);
    const int64_t columns = conv->out_channels / conv->groups;
    const tr_product_batch groups = {.rank = 1,
                                     .sizes = {conv->groups},
                                     .strides = {{conv->in_channels / conv->groups, columns, columns}}};
    const tr_product product = {.columns = columns,
                                .b = dy,
                                .b_stride = 1,
                                .b_step = conv->out_channels,
                                .c = dfilter,
                                .c_stride = conv->out_channels,
                                .batch = &groups};
    return tr_multiply_patches(team, conv, x, true, product);
}

/* ---- Without strides, the input's gradient is a convolution with the filter turned round ---- */

static tr_status *convolve_back(tr_team team, const tr_convolution *conv, const float *filter,
                                const float *dy, float *dx) {
    tr_convolution back = {conv->batch, conv->out_channels, conv->in_channels, conv->groups};
    for (int i = 0; i < TR_MAX_WINDOW_RANK; i++) {
        const tr_window_axis *axis = &conv->axes[i];
        back.axes[i] = (tr_window_axis){.input = axis->output,
                                        .output = axis->input,
                                        .size = axis->size,
                                        .stride = 1,
                                        .dilation = axis->dilation,
                                        .before = (axis->size - 1) * axis->dilation - axis->before};
    }
    const int64_t taps = tr_tap_count(conv), ins = conv->in_channels / conv->groups,
                  outs = conv->out_channels / conv->groups;
    tr_tensor *turned = NULL;
    TR_TRY(tr_tensor_new(TR_FLOAT, &TR_SHAPE(taps, outs, conv->in_channels), &turned));
    for (int64_t tap = 0; tap < taps; tap++) {
        const float *from = filter + (taps - 1 - tap) * ins * conv->out_channels;
        float *to = (float *)turned->data + tap * ins * conv->out_channels;
        if (ins == 1 && outs == 1)
            memcpy(to, from, (size_t)conv->groups * sizeof(float));
        else
            for (int64_t group = 0; group < conv->groups; group++)
                tr_transpose_32(from + group * outs, conv->out_channels, to + group * ins, conv->in_channels,
                                ins, outs);
    }
    tr_status *status = tr_convolve_f32(team, &back, dy, turned->data, TR_FILTER_PLAIN, dx, &(tr_finish){0});
    tr_tensor_release(turned);
    return status;
}

/* ---- With strides, each input pixel gathers its shares of the outputs that read it ---- */

/* A share is the product of two vectors of channels. */
typedef struct {
    const tr_convolution *conv;
    const float *shares, *factors;
    int64_t pixel_stride, group_stride, tap_stride; /* of the shares */
    int64_t factor_stride;                          /* from tap to tap */
    int64_t groups, channels;                       /* of one group */
    float *dx;
} gathering;

/* The output that reads a place with a tap, or -1. */
static int64_t reader_of(const tr_window_axis *axis, int64_t place, int64_t tap) {
    const int64_t distance = place + axis->before - tap * axis->dilation;
    if (distance < 0 || distance % axis->stride || distance / axis->stride >= axis->output) return -1;
    return distance / axis->stride;
}

static void gather_line(const gathering *self, int64_t output_line, int64_t first_tap, float *dx) {
    const tr_window_axis *across = &self->conv->axes[2];
    const int64_t channels = self->conv->in_channels;
    for (int64_t tap = first_tap; tap < first_tap + across->size; tap++) {
        const tr_taps readers = tr_outputs_of_tap(across, tap - first_tap);
        if (readers.begin == readers.end) continue;
        const float *shares = self->shares +
                              (output_line * across->output + readers.begin) * self->pixel_stride +
                              tap * self->tap_stride;
        float *to = dx + (readers.origin + readers.begin * across->stride) * channels;
        for (int64_t group = 0; group < self->groups; group++)
            tr_isa_in_use->depthwise->add_scaled(shares + group * self->group_stride, self->pixel_stride,
                                                 self->factors + tap * self->factor_stride,
                                                 to + group * self->channels,
                                                 tr_min(across->stride, across->input) * channels,
                                                 readers.end - readers.begin, self->channels);
    }
}

static void gather_lines(void *context, int64_t begin, int64_t end) {
    const gathering *self = context;
    const tr_window_axis *axes = self->conv->axes;
    const int64_t length = axes[2].input * self->conv->in_channels;
    for (int64_t line = begin; line < end; line++) {
        float *dx = self->dx + line * length;
        memset(dx, 0, (size_t)length * sizeof(float));
        const int64_t plane = line / axes[1].input, image = plane / axes[0].input;
        for (int64_t tap = 0; tap < axes[0].size * axes[1].size; tap++) {
            const int64_t z = reader_of(&axes[0], plane % axes[0].input, tap / axes[1].size);
            const int64_t y = reader_of(&axes[1], line % axes[1].input, tap % axes[1].size);
            if (z >= 0 && y >= 0)
                gather_line(self, (image * axes[0].output + z) * axes[1].output + y, tap * axes[2].size, dx);
        }
    }
}

static void gather(tr_team team, gathering *self, int64_t images) {
    const tr_window_axis *axes = self->conv->axes;
    const int64_t cycles = axes[2].input * (self->conv->in_channels / 4 + 4) * axes[1].size;
    tr_parallel_for(team, images * axes[0].input * axes[1].input, cycles, gather_lines, self);
}

static tr_status *multiply_and_gather(tr_team team, const tr_convolution *conv, const float *filter,
                                      const float *dy, float *dx) {
    const int64_t ins = conv->in_channels / conv->groups, outs = conv->out_channels / conv->groups;
    const int64_t pixels = tr_output_pixels(conv), columns = tr_tap_count(conv) * ins,
                  width = columns * conv->groups;
    const int64_t images = tr_min(conv->batch, tr_max(1, SHARES_FLOATS / pixels / width));
    tr_tensor *room = NULL;
    TR_TRY(tr_tensor_new(TR_FLOAT, &TR_SHAPE(images * pixels + 1, width), &room));
    float *shares = room->data, *ones = shares + images * pixels * width;
    for (int64_t i = 0; i < ins; i++) ones[i] = 1;

    const tr_product_batch groups = {.rank = 1, .sizes = {conv->groups}, .strides = {{outs, outs, columns}}};
    tr_product product = {.columns = columns,
                          .depth = outs,
                          .a_stride = conv->out_channels,
                          .a_step = 1,
                          .b = filter,
                          .b_stride = conv->out_channels,
                          .b_step = 1,
                          .c = shares,
                          .c_stride = width,
                          .batch = &groups};
    gathering job = {conv,
                     shares,
                     ones,
                     .pixel_stride = width,
                     .group_stride = columns,
                     .tap_stride = ins,
                     .groups = conv->groups,
                     .channels = ins};
    tr_status *status = NULL;
    for (int64_t image = 0; !status && image < conv->batch; image += images) {
        const int64_t count = tr_min(images, conv->batch - image);
        product.rows = count * pixels;
        product.a = dy + image * pixels * conv->out_channels;
        status = tr_multiply_f32(team, &product);
        job.dx = dx + image * tr_input_pixels(conv) * conv->in_channels;
        if (!status) gather(team, &job, count);
    }
    tr_tensor_release(room);
    return status;
}

tr_status *tr_input_gradient_f32(tr_team team, const tr_convolution *conv, const float *filter,
                                 const float *dy, float *dx) {
    const tr_window_axis *axes = conv->axes;
    const int64_t channels = conv->in_channels;
    /* A few channels would leave most lanes of a convolution idle. */
    const bool fills_lanes = channels >= 8;
    if (axes[0].stride == 1 && axes[1].stride == 1 && axes[2].stride == 1 && fills_lanes)
        return convolve_back(team, conv, filter, dy, dx);
    if (tr_has_whole_phases(conv)) return tr_convolve_by_phases(team, conv, filter, dy, dx);
    if (!tr_is_depthwise(conv)) return multiply_and_gather(team, conv, filter, dy, dx);
    gathering job = {conv,
                     dy,
                     filter,
                     .pixel_stride = channels,
                     .factor_stride = channels,
                     .groups = 1,
                     .channels = channels,
                     .dx = dx};
    gather(team, &job, conv->batch);
    return NULL;
}
