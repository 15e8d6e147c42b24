/* A transposed convolution, as an ordinary one. Pixels of dx that are a stride apart have one phase, and meet
 * the same taps. So one convolution of dy gives a cell of pixels at a time, with channels for each phase. */
#include "graph/math/convolution_methods.h"
#include "graph/math/vector.h"

#include <string.h>

enum {
    AXES = TR_MAX_WINDOW_RANK
};

bool tr_has_whole_phases(const tr_convolution *conv) {
    for (const tr_window_axis *axis = conv->axes; axis < conv->axes + AXES; axis++)
        if (axis->size % axis->stride || axis->dilation != 1 || axis->before >= axis->size) return false;
    /* Image by image, small ones would wait for the filter. */
    const bool is_large = conv->batch == 1 || tr_output_pixels(conv) >= 8 * TR_TILE_ROWS;
    return is_large && conv->groups == 1 &&
           conv->axes[0].stride * conv->axes[1].stride * conv->axes[2].stride > 1;
}

/* ---- Where the windows tile the input, each pixel has one share, which a product writes in place ---- */

static bool windows_tile(const tr_convolution *conv) {
    for (const tr_window_axis *axis = conv->axes; axis < conv->axes + AXES; axis++)
        if (axis->size != axis->stride || axis->before || axis->input != axis->output * axis->stride)
            return false;
    return conv->axes[2].output >= TR_TILE_ROWS;
}

/* One product for each line of dx. Its columns are a row of taps, with their channels. */
static tr_status *spread_windows(tr_team team, const tr_convolution *conv, const float *filter,
                                 const float *dy, float *dx) {
    const tr_window_axis *axes = conv->axes;
    const int64_t depth = conv->out_channels, columns = axes[2].size * conv->in_channels;
    const int64_t each = tr_packed_count(depth, columns), tap_rows = axes[0].size * axes[1].size;
    tr_tensor *packed = NULL;
    TR_TRY(tr_tensor_new(TR_FLOAT, &TR_SHAPE(tap_rows, each), &packed));
    for (int64_t row = 0; row < tap_rows; row++)
        tr_pack_f32(team, filter + row * columns * depth, depth, 1, depth, columns,
                    tr_tensor_at(packed, row * each));
    const int64_t from = axes[2].output * depth, line = axes[2].output * columns,
                  plane = axes[1].input * line;
    const tr_product_batch lines = {
        .rank = 4,
        .sizes = {conv->batch * axes[0].output, axes[0].size, axes[1].output, axes[1].size},
        .strides = {{axes[1].output * from, 0, axes[0].size * plane},
                    {0, axes[1].size * each, plane},
                    {from, 0, axes[1].size * line},
                    {0, each, line}}};
    tr_status *status = tr_multiply_f32(team, &(tr_product){.rows = axes[2].output,
                                                            .columns = columns,
                                                            .depth = depth,
                                                            .a = dy,
                                                            .a_stride = depth,
                                                            .a_step = 1,
                                                            .b = packed->data,
                                                            .packed = true,
                                                            .c = dx,
                                                            .c_stride = columns,
                                                            .batch = &lines});
    tr_tensor_release(packed);
    return status;
}

/* ---- Where they overlap ---- */

typedef struct {
    const tr_convolution *conv;
    tr_convolution cells; /* of one image. They count from the start of the padding, rounded to a stride */
    const float *made;
    float *dx;
} phasing;

static tr_convolution cells_of(const tr_convolution *conv) {
    tr_convolution cells = {1, conv->out_channels, conv->in_channels, 1};
    for (int i = 0; i < AXES; i++) {
        const tr_window_axis *axis = &conv->axes[i];
        const int64_t taps = axis->size / axis->stride;
        cells.axes[i] =
            (tr_window_axis){.input = axis->output,
                             .output = tr_ceil_div(axis->input + axis->before % axis->stride, axis->stride),
                             .size = taps,
                             .stride = 1,
                             .dilation = 1,
                             .before = taps - 1 - axis->before / axis->stride};
        cells.out_channels *= axis->stride;
    }
    return cells;
}

/* [cell's tap][channel of dy][phase][channel of dx], with the taps turned round. */
static void rearrange_filter(const phasing *self, const float *filter, float *to) {
    const int64_t ins = self->conv->in_channels, outs = self->conv->out_channels,
                  width = self->cells.out_channels;
    for (int64_t tap = 0; tap < tr_tap_count(self->conv); tap++) {
        int64_t cell_tap = 0, phase = 0, later = tr_tap_count(self->conv);
        for (int i = 0; i < AXES; i++) {
            const tr_window_axis *axis = &self->conv->axes[i];
            const int64_t taps = self->cells.axes[i].size;
            later /= axis->size;
            const int64_t place = tap / later % axis->size;
            cell_tap = cell_tap * taps + taps - 1 - place / axis->stride;
            phase = phase * axis->stride + place % axis->stride;
        }
        tr_transpose_32(filter + tap * ins * outs, outs, to + cell_tap * outs * width + phase * ins, width,
                        ins, outs);
    }
}

static void copy_lines(void *context, int64_t begin, int64_t end) {
    const phasing *self = context;
    const tr_window_axis *axes = self->conv->axes, *cells = self->cells.axes;
    const int64_t ins = self->conv->in_channels, run = axes[2].stride * ins, length = axes[2].input * ins;
    for (int64_t line = begin; line < end; line++) {
        const int64_t z = line / axes[1].input + axes[0].before % axes[0].stride,
                      y = line % axes[1].input + axes[1].before % axes[1].stride;
        const int64_t first_cell =
            (z / axes[0].stride * cells[1].output + y / axes[1].stride) * cells[2].output;
        const float *from = self->made + first_cell * self->cells.out_channels +
                            (z % axes[0].stride * axes[1].stride + y % axes[1].stride) * run;
        for (int64_t done = 0, skipped = axes[2].before % axes[2].stride * ins; done < length;
             done += run - skipped, skipped = 0, from += self->cells.out_channels)
            memcpy(self->dx + line * length + done, from + skipped,
                   (size_t)tr_min(run - skipped, length - done) * sizeof(float));
    }
}

/* `room` has space for the filter, and then for an image's cells. */
static tr_status *convolve_images(tr_team team, phasing self, const float *filter, const float *dy,
                                  float *room, int64_t filter_count) {
    const tr_convolution *conv = self.conv;
    const tr_filter_form form = tr_best_filter_form(&self.cells, conv->batch > 1);
    tr_tensor *packed = NULL;
    rearrange_filter(&self, filter, room);
    if (form != TR_FILTER_PLAIN) TR_TRY(tr_pack_filter(team, &self.cells, room, form, &packed));
    self.made = room + filter_count;
    tr_status *status = NULL;
    for (int64_t image = 0; !status && image < conv->batch; image++) {
        status = tr_convolve_f32(team, &self.cells, dy + image * tr_output_pixels(conv) * conv->out_channels,
                                 packed ? packed->data : room, form, room + filter_count, &(tr_finish){0});
        if (!status)
            tr_parallel_for(team, conv->axes[0].input * conv->axes[1].input,
                            conv->axes[2].input * (conv->in_channels / 2 + 8), copy_lines, &self);
        self.dx += tr_input_pixels(conv) * conv->in_channels;
    }
    tr_tensor_release(packed);
    return status;
}

tr_status *tr_convolve_by_phases(tr_team team, const tr_convolution *conv, const float *filter,
                                 const float *dy, float *dx) {
    if (windows_tile(conv)) return spread_windows(team, conv, filter, dy, dx);
    const phasing self = {conv, cells_of(conv), .dx = dx};
    const int64_t filter_count = tr_filter_depth(conv) * conv->out_channels;
    tr_tensor *room = NULL;
    TR_TRY(tr_tensor_new(
        TR_FLOAT, &TR_SHAPE(filter_count + tr_output_pixels(&self.cells) * self.cells.out_channels), &room));
    tr_status *status = convolve_images(team, self, filter, dy, room->data, filter_count);
    tr_tensor_release(room);
    return status;
}
