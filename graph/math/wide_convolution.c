/* The float64 convolution and its gradients, as one plain loop. */
#include "graph/math/convolution_methods.h"

#include <string.h>

typedef struct {
    const tr_convolution *conv;
    double *const *tensors;
    tr_conv_role wanted;
} job;

/* The terms that one tap makes between one input pixel and one output pixel. */
static void add_terms(const job *self, double *x, double *filter, double *y) {
    const tr_convolution *conv = self->conv;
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

static void add_tap(const job *self, int64_t image, int64_t tap) {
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

void tr_convolve_f64(tr_team team, const tr_convolution *conv, double *const tensors[3],
                     tr_conv_role wanted) {
    job self = {conv, tensors, wanted};
    tr_parallel_for(team, wanted == TR_CONV_FILTER ? tr_tap_count(conv) : conv->batch,
                    tr_output_pixels(conv) * conv->out_channels * 8, run_items, &self);
}
