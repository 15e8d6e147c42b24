/* Summaries of images and sounds: the first few of a batch, each as a file. */
#include "graph/ops/image/codec.h"
#include "graph/ops/signal/wav.h"
#include "graph/ops/summaries/summary.h"

#include <math.h>

/* The fields of Summary.Image and of Summary.Audio. Both begin with three numbers. */
enum {
    SAMPLE_RATE = 1,
    ENCODED = 4,
    CONTENT_TYPE = 5
};

typedef struct {
    uint32_t field;
    const char *noun;
    int64_t most;
    int64_t numbers[3];
} medium;

/* Takes `status`, from making the file, and clears that. */
static tr_status *add_file(const medium *kind, tr_bytes tag, int64_t index, tr_status *status,
                           tr_string *file, tr_text *out) {
    const bool is_audio = kind->field == TR_SUMMARY_AUDIO;
    tr_text name = {0}, content = {0};
    tr_text_add(&name, tag.data, tag.size);
    tr_text_printf(&name, "/%s", kind->noun);
    if (kind->most > 1) tr_text_printf(&name, "/%" PRId64, index);
    for (uint32_t i = 0; i < TR_COUNT(kind->numbers); i++) {
        const bool is_real = is_audio && i + 1 == SAMPLE_RATE;
        const tr_wire_field number = {i + 1,
                                      is_real ? PROTOBUF_C_WIRE_TYPE_32BIT : PROTOBUF_C_WIRE_TYPE_VARINT,
                                      (uint64_t)kind->numbers[i]};
        if (number.value) tr_put_field(&content, &number);
    }
    if (!status) status = tr_append_bytes_field(&content, ENCODED, tr_string_bytes(file));
    if (is_audio) tr_put_bytes_field(&content, CONTENT_TYPE, tr_bytes_of("audio/wav"));
    const tr_wire_field field = tr_message_field(kind->field, &content);
    if (!status) status = tr_summary_add(out, tr_text_bytes(&name), &field, 1);
    tr_text_free(&name);
    tr_text_free(&content);
    tr_string_clear(file);
    return status;
}

static bool is_finite_pixel(const float *pixel, int64_t channels) {
    for (int64_t i = 0; i < channels; i++)
        if (!isfinite(pixel[i])) return false;
    return true;
}

/* The largest value becomes 255. If any is negative, zero becomes 128 instead of 0. */
static void scale_image(const float *values, const uint8_t *bad_color, tr_tensor *out) {
    const int64_t channels = out->shape.dims[2];
    float least = INFINITY, most = -INFINITY;
    for (int64_t at = 0; at < out->count; at += channels) {
        for (int64_t i = 0; i < channels && is_finite_pixel(values + at, channels); i++) {
            least = fminf(least, values[at + i]);
            most = fmaxf(most, values[at + i]);
        }
    }
    const float reach = fmaxf(fabsf(least), fabsf(most)), offset = least < 0 ? 128 : 0;
    const float scale = reach < 1e-6F ? 0 : (least < 0 ? 127.F : 255.F) / reach;
    uint8_t *levels = out->data;
    for (int64_t at = 0; at < out->count; at += channels) {
        const bool is_good = is_finite_pixel(values + at, channels);
        for (int64_t i = 0; i < channels; i++)
            levels[at + i] =
                is_good ? (uint8_t)fminf(values[at + i] * scale + offset, UINT8_MAX) : bad_color[i];
    }
}

tr_status *tr_summarise_images(tr_call *call, int first, tr_text *out) {
    const tr_tensor *images = call->in[first + 1];
    const tr_tensor *bad_color =
        call->input_count > first + 2 ? call->in[first + 2] : tr_attr_tensor(call->node, "bad_color");
    TR_TRY(tr_expect_rank(&call->in[first]->shape, 0, "tag"));
    TR_TRY(tr_expect_rank(&images->shape, 4, "the images"));
    const int64_t *sizes = images->shape.dims;
    if (sizes[3] != 1 && sizes[3] != 3 && sizes[3] != 4)
        return tr_invalid("an image must have 1, 3 or 4 channels");
    if (!sizes[1] || !sizes[2]) return tr_invalid("the images are empty");
    tr_tensor *levels = NULL;
    if (images->dtype != TR_UINT8 && images->count) {
        if (bad_color->dtype != TR_UINT8 || bad_color->count < sizes[3])
            return tr_invalid("bad_color must have a uint8 for each channel");
        TR_TRY(tr_input_as(call, first + 1, TR_FLOAT, &images));
        TR_TRY(tr_temporary(call, TR_UINT8, &TR_SHAPE(sizes[1], sizes[2], sizes[3]), &levels));
    }
    const medium kind = {
        TR_SUMMARY_IMAGE, "image", tr_attr_int(call->node, "max_images"), {sizes[1], sizes[2], sizes[3]}};
    for (int64_t i = 0; i < tr_min(sizes[0], kind.most); i++) {
        tr_string file = {0};
        if (levels) scale_image(tr_tensor_at(images, i * levels->count), bad_color->data, levels);
        tr_status *status = tr_encode_png(levels ? levels : images, levels ? 0 : i, -1, &file);
        TR_TRY(add_file(&kind, tr_string_at(call->in[first], 0), i, status, &file, out));
    }
    return NULL;
}

tr_status *tr_summarise_audio(tr_call *call, int first, tr_text *out) {
    const tr_tensor *sounds = call->in[first + 1];
    float rate = tr_attr_float(call->node, "sample_rate");
    TR_TRY(tr_expect_rank(&call->in[first]->shape, 0, "tag"));
    TR_TRY(tr_expect_rank_at_least(&sounds->shape, 2, "the sounds"));
    TR_TRY(tr_expect_rank_at_most(&sounds->shape, 3, "the sounds"));
    if (call->input_count > first + 2) {
        TR_TRY(tr_expect_rank(&call->in[first + 2]->shape, 0, "sample_rate"));
        rate = *(const float *)call->in[first + 2]->data;
    }
    if (!(rate > 0 && rate < 0x1p31F)) return tr_invalid("sample_rate is out of range");
    const int64_t frames = sounds->shape.dims[1],
                  channels = sounds->shape.rank == 3 ? sounds->shape.dims[2] : 1;
    medium kind = {TR_SUMMARY_AUDIO, "audio", tr_attr_int(call->node, "max_outputs"), {0, channels, frames}};
    memcpy(&kind.numbers[0], &rate, sizeof rate);
    if (!sounds->count && tr_min(sounds->shape.dims[0], kind.most) > TR_MAX_EMPTY_ELEMENTS)
        return tr_invalid("there are too many sounds without samples");
    for (int64_t i = 0; i < tr_min(sounds->shape.dims[0], kind.most); i++) {
        tr_string file = {0};
        tr_status *status = tr_encode_wav(tr_tensor_at(sounds, i * frames * channels), frames, channels,
                                          tr_max(lrintf(rate), 1), &file);
        TR_TRY(add_file(&kind, tr_string_at(call->in[first], 0), i, status, &file, out));
    }
    return NULL;
}
