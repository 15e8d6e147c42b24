/* The float64 convolution and its gradients, as products of unfolded patches. Where groups are narrow, as one
 * plain loop. */
#include "base/clones.h"
#include "base/memory.h"
#include "graph/math/convolution_methods.h"
#include "graph/math/gemm/methods.h"

#include <string.h>

typedef struct {
    const tr_convolution *conv;
    double *const *tensors;
    tr_conv_role wanted;
} job;

/* The terms that one tap makes between one input pixel and one output pixel. */
static inline void add_terms(const job *self, double *x, double *filter, double *y) {
    const tr_convolution *conv = self->conv;
    if (conv->groups == conv->in_channels && conv->groups == conv->out_channels) {
        double *const operands[] = {[TR_CONV_INPUT] = x, [TR_CONV_FILTER] = filter, [TR_CONV_OUTPUT] = y};
        double *restrict sums = operands[self->wanted];
        const double *a = self->wanted == TR_CONV_INPUT ? y : x,
                     *b = self->wanted == TR_CONV_FILTER ? y : filter;
        for (int64_t i = 0; i < conv->groups; i++) sums[i] += a[i] * b[i];
        return;
    }
    const int64_t ins = conv->in_channels / conv->groups, outs = conv->out_channels / conv->groups;
    for (int64_t group = 0; group < conv->groups; group++, x += ins, y += outs, filter += outs) {
        for (int64_t i = 0; i < ins; i++) {
            double *weights = filter + i * conv->out_channels;
            switch (self->wanted) {
            case TR_CONV_INPUT:
                for (int64_t o = 0; o < outs; o++) x[i] += weights[o] * y[o];
                break;
            case TR_CONV_FILTER:
                for (int64_t o = 0; o < outs; o++) weights[o] += x[i] * y[o];
                break;
            case TR_CONV_OUTPUT:
                for (int64_t o = 0; o < outs; o++) y[o] += x[i] * weights[o];
                break;
            }
        }
    }
}

TR_CLONED __attribute__((flatten)) static void add_tap(const job *self, int64_t image, int64_t tap) {
    const tr_convolution *conv = self->conv;
    const tr_window_axis *axes = conv->axes;
    const tr_taps planes = tr_outputs_of_tap(&axes[0], tap / axes[2].size / axes[1].size);
    const tr_taps rows = tr_outputs_of_tap(&axes[1], tap / axes[2].size % axes[1].size);
    const tr_taps columns = tr_outputs_of_tap(&axes[2], tap % axes[2].size);
    double *filter =
        self->tensors[TR_CONV_FILTER] + tap * (conv->in_channels / conv->groups) * conv->out_channels;
    for (int64_t z = planes.begin; z < planes.end; z++) {
        for (int64_t y = rows.begin; y < rows.end; y++) {
            const int64_t from_line =
                (image * axes[0].input + planes.origin + z * axes[0].stride) * axes[1].input + rows.origin +
                y * axes[1].stride;
            const int64_t to_line = (image * axes[0].output + z) * axes[1].output + y;
            for (int64_t x = columns.begin; x < columns.end; x++) {
                const int64_t from = from_line * axes[2].input + columns.origin + x * axes[2].stride;
                add_terms(self, self->tensors[TR_CONV_INPUT] + from * conv->in_channels, filter,
                          self->tensors[TR_CONV_OUTPUT] +
                              (to_line * axes[2].output + x) * conv->out_channels);
            }
        }
    }
}

/* An item is a tap of a filter that is wanted, or else an image. */
static void run_items(void *context, int64_t begin, int64_t end) {
    const job *self = context;
    const tr_convolution *conv = self->conv;
    const bool by_taps = self->wanted == TR_CONV_FILTER;
    const int64_t length = by_taps ? conv->in_channels / conv->groups * conv->out_channels
                           : self->wanted == TR_CONV_INPUT ? tr_input_pixels(conv) * conv->in_channels
                                                           : tr_output_pixels(conv) * conv->out_channels;
    memset(self->tensors[self->wanted] + begin * length, 0,
           (size_t)((end - begin) * length) * sizeof(double));
    for (int64_t item = begin; item < end; item++)
        for (int64_t other = 0; other < (by_taps ? conv->batch : tr_tap_count(conv)); other++)
            add_tap(self, by_taps ? other : item, by_taps ? item : other);
}

/* ---- Products ---- */

/* Output pixels from `first` on. A patch is [group, tap, channel]. */
typedef struct {
    const job *whole;
    int64_t first;
    double *patches;
} unfolding;

/* Which input pixel a tap of an output pixel reads, or -1 for padding. */
static int64_t pixel_under(const tr_convolution *conv, int64_t output, int64_t tap) {
    int64_t pixel = 0, stride = 1;
    for (int i = TR_MAX_WINDOW_RANK - 1; i >= 0; stride *= conv->axes[i--].input) {
        const tr_window_axis *axis = &conv->axes[i];
        const int64_t place = tr_take_part(&output, axis->output) * axis->stride +
                              tr_take_part(&tap, axis->size) * axis->dilation - axis->before;
        if (place < 0 || place >= axis->input) return -1;
        pixel += place * stride;
    }
    return pixel + output * stride;
}

/* Copies the input into patches, or for its gradient adds them to it. */
static void move_patches(void *context, int64_t begin, int64_t end) {
    const unfolding *self = context;
    const tr_convolution *conv = self->whole->conv;
    const int64_t taps = tr_tap_count(conv), ins = conv->in_channels / conv->groups;
    for (int64_t i = begin; i < end; i++) {
        for (int64_t tap = 0; tap < taps; tap++) {
            const int64_t pixel = pixel_under(conv, self->first + i, tap);
            for (int64_t group = 0; group < conv->groups; group++) {
                double *patch = self->patches + ((i * conv->groups + group) * taps + tap) * ins;
                double *x =
                    self->whole->tensors[TR_CONV_INPUT] + tr_max(pixel, 0) * conv->in_channels + group * ins;
                if (self->whole->wanted == TR_CONV_INPUT)
                    for (int64_t c = 0; pixel >= 0 && c < ins; c++) x[c] += patch[c];
                else if (pixel < 0)
                    memset(patch, 0, (size_t)ins * sizeof *patch);
                else
                    memcpy(patch, x, (size_t)ins * sizeof *patch);
            }
        }
    }
}

/* One for each group. The strides count elements. */
typedef struct {
    double *data;
    int64_t rows, columns, down, across, next_group;
} matrices;

static matrices transposed(matrices m) {
    return (matrices){m.data, m.columns, m.rows, m.across, m.down, m.next_group};
}

static tr_status *multiply_groups(tr_team team, int64_t count, matrices a, matrices b, matrices c) {
    const tr_product_batch groups = {
        .rank = 1, .sizes = {count}, .strides = {{a.next_group, b.next_group, c.next_group}}};
    return tr_multiply(team, TR_DOUBLE,
                       &(tr_product){.rows = c.rows,
                                     .columns = c.columns,
                                     .depth = a.columns,
                                     .a = a.data,
                                     .a_stride = a.down,
                                     .a_step = a.across,
                                     .b = b.data,
                                     .b_stride = b.across,
                                     .b_step = b.down,
                                     .c = c.data,
                                     .c_stride = c.down,
                                     .batch = &groups});
}

/* Gives y, the patches' gradient, or their share of the filter's in `share`. */
static tr_status *multiply_patches(tr_team team, const unfolding *self, int64_t pixels, double *share) {
    const tr_convolution *conv = self->whole->conv;
    const tr_conv_role wanted = self->whole->wanted;
    double *const *tensors = self->whole->tensors;
    const int64_t depth = tr_filter_depth(conv), width = conv->out_channels, outs = width / conv->groups;
    const matrices patches = {self->patches, pixels, depth, depth * conv->groups, 1, depth};
    const matrices filter = {
        wanted == TR_CONV_FILTER ? share : tensors[TR_CONV_FILTER], depth, outs, width, 1, outs};
    const matrices y = {tensors[TR_CONV_OUTPUT] + self->first * width, pixels, outs, width, 1, outs};
    if (wanted == TR_CONV_FILTER) return multiply_groups(team, conv->groups, transposed(patches), y, filter);
    if (wanted == TR_CONV_INPUT) return multiply_groups(team, conv->groups, y, transposed(filter), patches);
    return multiply_groups(team, conv->groups, patches, filter, y);
}

static tr_status *convolve_by_products(tr_team team, const job *whole) {
    enum {
        UNFOLDED_NUMBERS = 1 << 18,
        FEWEST_PIXELS = 64
    };
    const tr_convolution *conv = whole->conv;
    const tr_conv_role wanted = whole->wanted;
    const int64_t patch_size = tr_tap_count(conv) * conv->in_channels,
                  all = conv->batch * tr_output_pixels(conv);
    const int64_t most = tr_min(all, tr_max(UNFOLDED_NUMBERS / patch_size, FEWEST_PIXELS));
    const int64_t share_size = wanted == TR_CONV_FILTER ? tr_filter_depth(conv) * conv->out_channels : 0;
    tr_tensor *room = NULL;
    TR_TRY(tr_tensor_new(TR_DOUBLE, &TR_SHAPE(share_size + most * patch_size), &room));
    double *share = room->data, *sums = whole->tensors[wanted];
    tr_zero_elements(TR_DOUBLE, sums,
                     wanted == TR_CONV_INPUT ? conv->batch * tr_input_pixels(conv) * conv->in_channels
                                             : share_size);
    tr_status *status = NULL;
    for (unfolding piece = {whole, 0, share + share_size}; piece.first < all && !status;
         piece.first += most) {
        const int64_t pixels = tr_min(most, all - piece.first);
        if (wanted != TR_CONV_INPUT) tr_parallel_for(team, pixels, patch_size, move_patches, &piece);
        status = multiply_patches(team, &piece, pixels, share);
        if (wanted == TR_CONV_INPUT && !status) move_patches(&piece, 0, pixels); /* they overlap */
        for (int64_t i = 0; i < share_size && !status; i++) sums[i] += share[i];
    }
    tr_tensor_release(room);
    return status;
}

tr_status *tr_convolve_f64(tr_team team, const tr_convolution *conv, double *const tensors[3],
                           tr_conv_role wanted) {
    enum {
        FEWEST_COLUMNS = 4
    };
    job self = {conv, tensors, wanted};
    if (conv->out_channels / conv->groups >= FEWEST_COLUMNS) return convolve_by_products(team, &self);
    tr_parallel_for(team, wanted == TR_CONV_FILTER ? tr_tap_count(conv) : conv->batch,
                    tr_output_pixels(conv) * conv->out_channels * 8, run_items, &self);
    return NULL;
}
