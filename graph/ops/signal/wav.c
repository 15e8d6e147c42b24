/* Reading and writing WAV files of 16-bit samples. */
#include "graph/ops/signal/wav.h"

#include "graph/ops/op.h"
#include "graph/ops/strings/elements.h"
#include "proto/wire.h"

#include <math.h>

/* The start of the "fmt " chunk. */
typedef struct {
    uint16_t encoding, channels;
    uint32_t rate, bytes_per_second;
    uint16_t bytes_per_frame, bits;
} wav_format;

enum {
    PCM = 1
};

static tr_status *find_chunk(tr_bytes file, const char name[4], tr_bytes *out) {
    tr_bytes head;
    if (!tr_take_bytes(&file, 12, &head) || memcmp(head.data, "RIFF", 4) != 0 ||
        memcmp(head.data + 8, "WAVE", 4) != 0)
        return tr_invalid("the contents are not a WAV file");
    while (tr_take_bytes(&file, 8, &head)) {
        uint32_t size = 0;
        memcpy(&size, head.data + 4, sizeof size);
        if (!tr_take_bytes(&file, size, out)) return tr_invalid("the WAV file is cut short");
        if (memcmp(head.data, name, 4) == 0) return NULL;
        if (!tr_take_bytes(&file, size % 2, &head)) break; /* chunks start at even bytes */
    }
    return tr_invalid("the WAV file has no '%.4s' chunk", name);
}

static tr_status *read_format(tr_bytes file, wav_format *out) {
    tr_bytes chunk = {0};
    TR_TRY(find_chunk(file, "fmt ", &chunk));
    if (chunk.size < sizeof *out) return tr_invalid("the WAV file's format is cut short");
    memcpy(out, chunk.data, sizeof *out);
    if (out->encoding != PCM || out->bits != 16)
        return tr_invalid("the WAV file's samples are not 16-bit PCM");
    if (out->channels == 0 || out->bytes_per_frame != out->channels * sizeof(int16_t) ||
        out->rate > INT32_MAX)
        return tr_invalid("the WAV file's format contradicts itself");
    return NULL;
}

static tr_status *wav_shape(tr_shapes *shapes) {
    const int64_t sizes[] = {tr_attr_int(shapes->node, "desired_samples"),
                             tr_attr_int(shapes->node, "desired_channels")};
    TR_TRY(tr_expect_rank(shapes->in[0], 0, "contents"));
    shapes->out[1] = TR_SCALAR;
    return tr_shape_from(sizes, 2, &shapes->out[0]);
}

/* Missing samples are silence, and missing channels repeat the last. */
static tr_status *wav_run(tr_call *call) {
    wav_format format = {0};
    tr_bytes samples = {0};
    tr_shape shapes[2];
    TR_TRY(tr_call_shapes(call, shapes));
    TR_TRY(read_format(tr_string_at(call->in[0], 0), &format));
    TR_TRY(find_chunk(tr_string_at(call->in[0], 0), "data", &samples));
    const int64_t frames = (int64_t)(samples.size / format.bytes_per_frame);
    if (shapes[0].dims[0] < 0) shapes[0].dims[0] = frames;
    if (shapes[0].dims[1] < 0) shapes[0].dims[1] = format.channels;
    TR_TRY(tr_tensor_zeros(TR_FLOAT, &shapes[0], &call->out[0]));
    call->out[1] = tr_scalar_int(TR_INT32, format.rate);

    float *out = call->out[0]->data;
    for (int64_t frame = 0; frame < tr_min(frames, shapes[0].dims[0]); frame++) {
        for (int64_t channel = 0; channel < shapes[0].dims[1]; channel++) {
            int16_t sample = 0;
            const int64_t at = frame * format.channels + tr_min(channel, format.channels - 1);
            memcpy(&sample, samples.data + (size_t)at * sizeof sample, sizeof sample);
            *out++ = (float)sample / 32768;
        }
    }
    return NULL;
}

typedef struct {
    char riff[4];
    uint32_t riff_size;
    char wave[8];
    uint32_t format_size;
    wav_format format;
    char data[4];
    uint32_t data_size;
} wav_header;

static tr_status *encode_shape(tr_shapes *shapes) {
    TR_TRY(tr_expect_rank(shapes->in[0], 2, "audio"));
    TR_TRY(tr_expect_rank(shapes->in[1], 0, "sample_rate"));
    return tr_shape_of_scalars(shapes);
}

tr_status *tr_encode_wav(const float *samples, int64_t frames, int64_t channels, int64_t rate,
                         tr_string *out) {
    if (rate <= 0 || channels == 0 || channels > INT16_MAX)
        return tr_invalid("a WAV file cannot have %" PRId64 " channels at a rate of %" PRId64, channels,
                          rate);
    const size_t size = (size_t)(frames * channels) * sizeof(int16_t),
                 frame = (size_t)channels * sizeof(int16_t);
    const wav_header header = {
        "RIFF",
        (uint32_t)(size + sizeof header - 8),
        "WAVEfmt ",
        sizeof(wav_format),
        {PCM, (uint16_t)channels, (uint32_t)rate, (uint32_t)((size_t)rate * frame), (uint16_t)frame, 16},
        "data",
        (uint32_t)size};
    char *file = NULL;
    TR_TRY(tr_string_reserve(out, sizeof header + size, &file));
    memcpy(file, &header, sizeof header);
    for (int64_t i = 0; i < frames * channels; i++) {
        const float level = roundf(samples[i] * 32768);
        const int16_t sample = (int16_t)(level > INT16_MAX   ? INT16_MAX
                                         : level < INT16_MIN ? INT16_MIN
                                         : isnan(level)      ? 0
                                                             : level);
        memcpy(file + sizeof header + (size_t)i * sizeof sample, &sample, sizeof sample);
    }
    return NULL;
}

static tr_status *encode_run(tr_call *call) {
    const int64_t *sizes = call->in[0]->shape.dims;
    return tr_encode_wav(call->in[0]->data, sizes[0], sizes[1], tr_int_at(call->in[1], 0),
                         call->out[0]->data);
}

static const tr_op ops[] = {
    {"EncodeWav", "audio: float; sample_rate: int32", "contents: string", NULL, TR_OP_TAKES_ANY_RANK,
     .shape = encode_shape, .run = encode_run},
    {.name = "DecodeWav",
     .inputs = "contents: string",
     .outputs = "audio: float; sample_rate: int32",
     .attrs = "desired_channels: int = -1; desired_samples: int = -1",
     .flags = TR_OP_TAKES_ANY_RANK | TR_OP_CHECKS_ITSELF,
     .shape = wav_shape,
     .run = wav_run},
};
TR_REGISTER_OPS(ops);
