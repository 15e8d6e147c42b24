/* AudioSpectrogram: the spectrum of each window of a sound. */
#include "graph/ops/signal/fourier.h"

#include <complex.h>
#include <math.h>

typedef struct {
    int64_t window, stride;
    bool squared;
} spectrogram;

static tr_status *spectrogram_prepare(const tr_node *node, void *params) {
    spectrogram *self = params;
    *self = (spectrogram){tr_attr_int(node, "window_size"), tr_attr_int(node, "stride"),
                          tr_attr_bool(node, "magnitude_squared")};
    if (self->window < 2 || self->window > TR_MAX_FFT_LENGTH)
        return tr_invalid("window_size must be in [2, %d]", TR_MAX_FFT_LENGTH);
    return self->stride < 1 ? tr_invalid("stride must be positive") : NULL;
}

static tr_status *spectrogram_shape(tr_shapes *shapes) {
    const spectrogram *self = shapes->params;
    TR_TRY(tr_expect_rank(shapes->in[0], 2, "input"));
    const int64_t samples = tr_size_at(shapes->in[0], 0);
    const int64_t frames =
        samples < self->window ? tr_min(samples, 0) : 1 + (samples - self->window) / self->stride;
    shapes->out[0] = TR_SHAPE(tr_size_at(shapes->in[0], 1), frames, tr_power_of_two(self->window) / 2 + 1);
    return NULL;
}

/* Cuts the samples into frames under a Hann window. */
static tr_status *cut_frames(tr_call *call, int64_t channels, int64_t frames, const tr_tensor **out) {
    const spectrogram *self = call->params;
    const float *samples = call->in[0]->data;
    double *hann = NULL;
    tr_tensor *cut = NULL;
    TR_TRY(tr_scratch(call, self->window, sizeof *hann, &hann));
    TR_TRY(tr_temporary(call, TR_DOUBLE, &TR_SHAPE(channels, frames, self->window), &cut));
    for (int64_t i = 0; i < self->window; i++)
        hann[i] = 0.5 - 0.5 * cos(2 * M_PI * (double)i / (double)self->window);
    double *next = cut->data;
    for (int64_t channel = 0; channel < channels; channel++)
        for (int64_t frame = 0; frame < frames; frame++)
            for (int64_t i = 0; i < self->window; i++)
                *next++ = hann[i] * samples[(frame * self->stride + i) * channels + channel];
    *out = cut;
    return NULL;
}

static tr_status *spectrogram_run(tr_call *call) {
    const spectrogram *self = call->params;
    tr_tensor *out = call->out[0];
    if (out->count == 0) return NULL;
    const tr_tensor *frames = NULL;
    TR_TRY(cut_frames(call, out->shape.dims[0], out->shape.dims[1], &frames));
    tr_tensor *spectra = NULL;
    TR_TRY(tr_temporary(call, TR_COMPLEX128, &out->shape, &spectra));
    TR_TRY(tr_transform_axis(call, (tr_fourier){2, tr_power_of_two(self->window)}, frames, spectra));
    const double complex *bins = spectra->data;
    for (int64_t i = 0; i < out->count; i++) {
        const double power = creal(bins[i]) * creal(bins[i]) + cimag(bins[i]) * cimag(bins[i]);
        ((float *)out->data)[i] = (float)(self->squared ? power : sqrt(power));
    }
    return NULL;
}

static const tr_op ops[] = {
    {.name = "AudioSpectrogram",
     .inputs = "input: float",
     .outputs = "spectrogram: float",
     .attrs = "window_size: int; stride: int; magnitude_squared: bool = false",
     .flags = TR_OP_TAKES_ANY_RANK,
     .params_size = sizeof(spectrogram),
     .prepare = spectrogram_prepare,
     .shape = spectrogram_shape,
     .run = spectrogram_run},
};
TR_REGISTER_OPS(ops);
