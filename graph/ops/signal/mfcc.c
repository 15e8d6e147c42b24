/* Mel-frequency cepstral coefficients, which speech models take, from a spectrogram. */
#include "graph/ops/op.h"

#include <math.h>

typedef struct {
    double lowest, highest; /* in hertz */
    int64_t bands, coefficients;
} cepstrum;

/* Bands are triangles, evenly spaced in mels. A bin lies on the falling side of one and the rising side of
 * the next. */
typedef struct {
    int64_t rising; /* the band; one past the last, and the one before the first, are thrown away */
    double share;   /* the part that goes to the falling band */
} bin_weight;

typedef struct {
    int64_t first, end; /* the bins in use */
    bin_weight *weights;
    double *cosines, *energies;
} filter_bank;

static tr_status *mfcc_prepare(const tr_node *node, void *params) {
    cepstrum *self = params;
    *self =
        (cepstrum){tr_attr_float(node, "lower_frequency_limit"), tr_attr_float(node, "upper_frequency_limit"),
                   tr_attr_int(node, "filterbank_channel_count"), tr_attr_int(node, "dct_coefficient_count")};
    if (!(self->lowest >= 0 && self->lowest < self->highest))
        return tr_invalid("the frequency limits must be non-negative and in order");
    if (self->coefficients < 1 || self->coefficients > self->bands || self->bands > INT32_MAX)
        return tr_invalid("%" PRId64 " channels cannot give %" PRId64 " coefficients", self->bands,
                          self->coefficients);
    return NULL;
}

static tr_status *mfcc_shape(tr_shapes *shapes) {
    TR_TRY(tr_expect_rank(shapes->in[0], 3, "spectrogram"));
    TR_TRY(tr_expect_rank(shapes->in[1], 0, "sample_rate"));
    shapes->out[0] = TR_SHAPE(tr_size_at(shapes->in[0], 0), tr_size_at(shapes->in[0], 1),
                              ((const cepstrum *)shapes->params)->coefficients);
    return NULL;
}

static double mels(double hertz) {
    return 1127 * log1p(hertz / 700);
}

static tr_status *weigh_bins(tr_call *call, int64_t bins, filter_bank *bank) {
    const cepstrum *self = call->params;
    const double rate = tr_double_at(call->in[1], 0), hertz_per_bin = rate / 2 / (double)tr_max(bins - 1, 1);
    if (bins < 2 || rate <= 0 || self->highest / hertz_per_bin >= (double)bins)
        return tr_invalid("%" PRId64 " bins at %" PRId64
                          " samples a second do not reach upper_frequency_limit",
                          bins, (int64_t)rate);
    bank->first = (int64_t)(1.5 + self->lowest / hertz_per_bin);
    bank->end = (int64_t)(self->highest / hertz_per_bin) + 1;
    TR_TRY(tr_scratch(call, bins, sizeof *bank->weights, &bank->weights));
    const double spacing = (mels(self->highest) - mels(self->lowest)) / (double)(self->bands + 1);
    for (int64_t i = bank->first; i < bank->end; i++) {
        const double place = (mels((double)i * hertz_per_bin) - mels(self->lowest)) / spacing;
        const double rising = fmin(fmax(floor(place), 0), (double)self->bands);
        bank->weights[i] = (bin_weight){(int64_t)rising, rising + 1 - place};
    }
    return NULL;
}

static void frame_coefficients(const cepstrum *self, const filter_bank *bank, const float *powers,
                               float *out) {
    memset(bank->energies, 0, (size_t)(self->bands + 2) * sizeof(double));
    double *bands = bank->energies + 1;
    for (int64_t i = bank->first; i < bank->end; i++) {
        const bin_weight weight = bank->weights[i];
        const double magnitude = sqrt((double)powers[i]);
        bands[weight.rising - 1] += magnitude * weight.share;
        bands[weight.rising] += magnitude * (1 - weight.share);
    }
    for (int64_t j = 0; j < self->bands; j++) bands[j] = log(bands[j] < 1e-12 ? 1e-12 : bands[j]);
    for (int64_t i = 0; i < self->coefficients; i++) {
        double sum = 0;
        for (int64_t j = 0; j < self->bands; j++) sum += bank->cosines[i * self->bands + j] * bands[j];
        out[i] = (float)sum;
    }
}

static tr_status *mfcc_run(tr_call *call) {
    const cepstrum *self = call->params;
    const int64_t bins = call->in[0]->shape.dims[2];
    if (call->out[0]->count == 0) return NULL;
    filter_bank bank = {0};
    TR_TRY(weigh_bins(call, bins, &bank));
    TR_TRY(tr_scratch(call, self->coefficients * self->bands, sizeof(double), &bank.cosines));
    TR_TRY(tr_scratch(call, self->bands + 2, sizeof(double), &bank.energies));
    const double bands = (double)self->bands;
    for (int64_t i = 0; i < self->coefficients; i++)
        for (int64_t j = 0; j < self->bands; j++)
            bank.cosines[i * self->bands + j] =
                sqrt(2 / bands) * cos(M_PI * (double)i * ((double)j + 0.5) / bands);
    for (int64_t frame = 0; frame * bins < call->in[0]->count; frame++)
        frame_coefficients(self, &bank, tr_tensor_at(call->in[0], frame * bins),
                           tr_tensor_at(call->out[0], frame * self->coefficients));
    return NULL;
}

static const tr_op ops[] = {
    {.name = "Mfcc",
     .inputs = "spectrogram: float; sample_rate: int32",
     .outputs = "output: float",
     .attrs = "upper_frequency_limit: float = 4000; lower_frequency_limit: float = 20; "
              "filterbank_channel_count: int = 40; dct_coefficient_count: int = 13",
     .flags = TR_OP_TAKES_ANY_RANK,
     .params_size = sizeof(cepstrum),
     .prepare = mfcc_prepare,
     .shape = mfcc_shape,
     .run = mfcc_run},
};
TR_REGISTER_OPS(ops);
