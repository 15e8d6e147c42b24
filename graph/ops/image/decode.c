/* The ops that decode images. They go by a file's first bytes, so most take formats besides their own. */
#include "base/convert.h"
#include "graph/ops/image/codec.h"
#include "graph/ops/op.h"

typedef enum {
    FORMAT_ANY,
    FORMAT_JPEG,
    FORMAT_PNG,
    FORMAT_GIF,
    FORMAT_BMP
} format;

typedef struct {
    format named; /* by the op */
    int channels;
    bool animated; /* a GIF keeps its axis of frames */
    tr_jpeg_reading jpeg;
} decoding;

static tr_status *read_jpeg_attrs(const tr_node *node, tr_jpeg_reading *out) {
    const int64_t ratio = tr_attr_int(node, "ratio");
    const char *method = tr_attr_string(node, "dct_method");
    const bool exact = tr_streq(method, "INTEGER_ACCURATE");
    if (ratio != 1 && ratio != 2 && ratio != 4 && ratio != 8) return tr_invalid("ratio must be 1, 2, 4 or 8");
    if (*method && !exact && !tr_streq(method, "INTEGER_FAST"))
        return tr_invalid("there is no dct_method '%s'", method);
    *out = (tr_jpeg_reading){.shrink = (int)ratio,
                             .exact_transform = exact,
                             .plain_upscaling = !tr_attr_bool(node, "fancy_upscaling"),
                             .pad_truncated = tr_attr_bool(node, "try_recover_truncated"),
                             .least_fraction = tr_attr_float(node, "acceptable_fraction")};
    return NULL;
}

static tr_status *decode_prepare(const tr_node *node, void *params) {
    decoding *how = params;
    const format named = (format)node->op->variant;
    const int64_t channels = named == FORMAT_GIF ? 3 : tr_attr_int(node, "channels");
    if (channels < 0 || channels == 2 || channels > 4) return tr_invalid("channels must be 0, 1, 3 or 4");
    *how = (decoding){named, (int)channels, named == FORMAT_GIF || tr_attr_bool(node, "expand_animations"),
                      .jpeg = {.shrink = 1, .least_fraction = 1}};
    return named == FORMAT_JPEG ? read_jpeg_attrs(node, &how->jpeg) : NULL;
}

static tr_status *decode_shape(tr_shapes *shapes) {
    const decoding *how = shapes->params;
    const int64_t channels = how->channels ? how->channels : TR_UNKNOWN_SIZE;
    if (how->named == FORMAT_GIF)
        shapes->out[0] = TR_SHAPE(TR_UNKNOWN_SIZE, TR_UNKNOWN_SIZE, TR_UNKNOWN_SIZE, channels);
    if (!how->animated) shapes->out[0] = TR_SHAPE(TR_UNKNOWN_SIZE, TR_UNKNOWN_SIZE, channels);
    if (shapes->input_count > 1 && !tr_shape_compatible(shapes->in[1], &TR_SHAPE(4)))
        return tr_invalid("crop_window must be a vector of four");
    return tr_expect_rank(shapes->in[0], 0, "contents");
}

static bool begins_with(tr_bytes file, const char *magic) {
    return file.size >= strlen(magic) && memcmp(file.data, magic, strlen(magic)) == 0;
}

static tr_status *decode_file(const tr_call *call, tr_tensor **out) {
    const decoding *how = call->params;
    const tr_bytes file = tr_string_at(call->in[0], 0);
    if (begins_with(file, "BM") && (how->named == FORMAT_BMP || how->named == FORMAT_ANY))
        return tr_decode_bmp(file, how->channels, out);
    if (how->named == FORMAT_BMP) return tr_invalid("contents is not a BMP image");
    if (begins_with(file, "\xff\xd8\xff")) return tr_decode_jpeg(file, how->channels, &how->jpeg, out);
    if (call->input_count > 1) return tr_invalid("contents is not a JPEG image");
    if (begins_with(file, "\x89PNG\r\n\x1a\n"))
        return tr_decode_png(file, how->channels, tr_output_type(call, 0) == TR_UINT8 ? TR_UINT8 : TR_UINT16,
                             out);
    if (!begins_with(file, "GIF8"))
        return tr_invalid("contents is not an image in a format that the op reads");
    if (how->channels != 0 && how->channels != 3) return tr_invalid("a GIF image has 3 channels");
    return tr_decode_gif(file, how->named == FORMAT_ANY && !how->animated, out);
}

/* Adds or drops the axis of frames, as the op promises. */
static tr_status *promised_shape(const decoding *how, const tr_shape *decoded, tr_shape *out) {
    const int64_t *dims = decoded->dims;
    *out = *decoded;
    if (decoded->rank == 3 && how->named == FORMAT_GIF) *out = TR_SHAPE(1, dims[0], dims[1], dims[2]);
    if (decoded->rank == 3 || how->animated) return NULL;
    *out = TR_SHAPE(dims[1], dims[2], dims[3]);
    return dims[0] == 1 ? NULL : tr_invalid("the GIF image has several frames, but the op gives one");
}

/* To the range of the output's type: [0, 1] for floats. */
static void rescale(const tr_tensor *image, tr_tensor *out) {
    tr_convert(out->dtype, out->data, image->dtype, image->data, image->count);
    if (out->dtype == TR_UINT16) {
        for (int64_t i = 0; i < out->count; i++) ((uint16_t *)out->data)[i] <<= 8;
        return;
    }
    const float unit = 1.f / (image->dtype == TR_UINT8 ? UINT8_MAX : UINT16_MAX);
    for (int64_t i = 0; i < out->count; i++) ((float *)out->data)[i] *= unit;
}

static tr_status *crop(tr_call *call, const tr_tensor *image) {
    const int32_t *window = call->in[1]->data;
    const int64_t top = window[0], left = window[1], height = window[2], width = window[3],
                  *dims = image->shape.dims;
    if (top < 0 || left < 0 || height <= 0 || width <= 0 || top + height > dims[0] || left + width > dims[1])
        return tr_invalid("crop_window is not within the image of shape %s",
                          tr_shape_text(&image->shape).text);
    TR_TRY(tr_make_output(call, 0, &TR_SHAPE(height, width, dims[2])));
    for (int64_t y = 0; y < height; y++)
        memcpy(tr_tensor_at(call->out[0], y * width * dims[2]),
               tr_tensor_at(image, ((top + y) * dims[1] + left) * dims[2]), (size_t)(width * dims[2]));
    return NULL;
}

static tr_status *decode_run(tr_call *call) {
    tr_tensor *image = NULL;
    tr_status *status = decode_file(call, &image);
    tr_hold(call, image);
    TR_TRY(status);
    if (call->input_count > 1) return crop(call, image);
    tr_shape shape;
    TR_TRY(promised_shape(call->params, &image->shape, &shape));
    if (image->dtype == tr_output_type(call, 0)) return tr_reshape_output(call, 0, image, &shape);
    TR_TRY(tr_make_output(call, 0, &shape));
    rescale(image, call->out[0]);
    return NULL;
}

#define DECODES(format)                                                                                      \
    .flags = TR_OP_TAKES_ANY_RANK, .params_size = sizeof(decoding), .prepare = decode_prepare,               \
    .shape = decode_shape, .run = decode_run, .variant = (format)
#define JPEG_ATTRS                                                                                           \
    "channels: int = 0; ratio: int = 1; fancy_upscaling: bool = true; try_recover_truncated: bool = false; " \
    "acceptable_fraction: float = 1; dct_method: string = ''"

static tr_status *measure_shape(tr_shapes *shapes) {
    shapes->out[0] = TR_SHAPE(3);
    return tr_expect_rank(shapes->in[0], 0, "contents");
}

static tr_status *measure_run(tr_call *call) {
    tr_tensor *sizes = NULL;
    TR_TRY(tr_measure_jpeg(tr_string_at(call->in[0], 0), &sizes));
    return tr_tensor_cast(tr_hold(call, sizes), tr_output_type(call, 0), &call->out[0]);
}

static const tr_op ops[] = {
    {"ExtractJpegShape", "contents: string", "image_shape: output_type",
     "output_type: {int32, int64} = int32", TR_OP_TAKES_ANY_RANK | TR_OP_MAKES_OUTPUTS,
     .shape = measure_shape, .run = measure_run},
    {.name = "DecodeImage",
     .inputs = "contents: string",
     .outputs = "image: dtype",
     .attrs = "channels: int = 0; dtype: {uint8, uint16, float} = uint8; expand_animations: bool = true",
     DECODES(FORMAT_ANY)},
    {.name = "DecodeJpeg",
     .inputs = "contents: string",
     .outputs = "image: uint8",
     .attrs = JPEG_ATTRS,
     DECODES(FORMAT_JPEG)},
    {.name = "DecodeAndCropJpeg",
     .inputs = "contents: string; crop_window: int32",
     .outputs = "image: uint8",
     .attrs = JPEG_ATTRS,
     DECODES(FORMAT_JPEG)},
    {.name = "DecodePng",
     .inputs = "contents: string",
     .outputs = "image: dtype",
     .attrs = "channels: int = 0; dtype: {uint8, uint16} = uint8",
     DECODES(FORMAT_PNG)},
    {.name = "DecodeGif", .inputs = "contents: string", .outputs = "image: uint8", DECODES(FORMAT_GIF)},
    {.name = "DecodeBmp",
     .inputs = "contents: string",
     .outputs = "image: uint8",
     .attrs = "channels: int = 0",
     DECODES(FORMAT_BMP)},
};
TR_REGISTER_OPS(ops);
