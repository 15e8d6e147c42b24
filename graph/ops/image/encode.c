/* The ops that encode images. */
#include "graph/ops/image/codec.h"
#include "graph/ops/op.h"

enum {
    LONGEST_JPEG_SIDE = 65500
};

typedef struct {
    tr_jpeg_writing writing;
    int64_t channels; /* that the format asks for, if any */
} jpeg_encoding;

static tr_status *jpeg_prepare(const tr_node *node, void *params) {
    const int64_t quality = tr_attr_int(node, "quality");
    const char *format = tr_attr_string(node, "format");
    if (quality < 0 || quality > 100) return tr_invalid("quality must lie in [0, 100]");
    jpeg_encoding *how = params;
    how->channels = !*format ? TR_UNKNOWN_SIZE : tr_streq(format, "rgb") ? 3 : 1;
    how->writing = (tr_jpeg_writing){.quality = (int)quality,
                                     .progressive = tr_attr_bool(node, "progressive"),
                                     .optimize = tr_attr_bool(node, "optimize_size"),
                                     .downsample_chroma = tr_attr_bool(node, "chroma_downsampling"),
                                     .density_in_cm = tr_streq(tr_attr_string(node, "density_unit"), "cm"),
                                     .x_density = (uint16_t)tr_attr_int(node, "x_density"),
                                     .y_density = (uint16_t)tr_attr_int(node, "y_density"),
                                     .xmp = tr_attr_bytes(node, "xmp_metadata")};
    return NULL;
}

static tr_status *jpeg_shape(tr_shapes *shapes) {
    TR_TRY(tr_expect_rank(shapes->in[0], 3, "image"));
    return tr_shape_of_scalars(shapes);
}

static tr_status *encode_jpeg(tr_call *call, const jpeg_encoding *how) {
    int64_t channels = call->in[0]->shape.dims[2];
    if (channels != 1 && channels != 3) return tr_invalid("a JPEG image can have 1 or 3 channels");
    if (tr_max(call->in[0]->shape.dims[0], call->in[0]->shape.dims[1]) > LONGEST_JPEG_SIDE)
        return tr_error(TR_INTERNAL, "a side of a JPEG image can have at most %d pixels", LONGEST_JPEG_SIDE);
    TR_TRY(tr_merge_size(&channels, how->channels, "the channels of the image and of its format"));
    return tr_encode_jpeg(call->in[0], &how->writing, call->out[0]->data);
}

static tr_status *jpeg_run(tr_call *call) {
    return encode_jpeg(call, call->params);
}

/* The other settings are EncodeJpeg's defaults. */
static tr_status *variable_quality_run(tr_call *call) {
    TR_TRY(tr_expect_rank(&call->in[1]->shape, 0, "quality"));
    const int64_t quality = tr_int_at(call->in[1], 0);
    if (quality < 0 || quality > 100) return tr_invalid("quality must lie in [0, 100]");
    const tr_jpeg_writing writing = {(int)quality, .downsample_chroma = true, .x_density = 300,
                                     .y_density = 300};
    return encode_jpeg(call, &(jpeg_encoding){writing, TR_UNKNOWN_SIZE});
}

static tr_status *png_prepare(const tr_node *node, void *params) {
    const int64_t level = tr_attr_int(node, "compression");
    if (level < -1 || level > 9) return tr_invalid("compression must lie in [-1, 9]");
    *(int *)params = (int)level;
    return NULL;
}

static tr_status *png_shape(tr_shapes *shapes) {
    TR_TRY(tr_expect_rank_at_least(shapes->in[0], 3, "image"));
    return tr_shape_from(shapes->in[0]->dims, shapes->in[0]->rank - 3, &shapes->out[0]);
}

static tr_status *png_run(tr_call *call) {
    const tr_tensor *images = call->in[0];
    if (images->count == 0 || tr_size_at(&images->shape, -1) > 4)
        return tr_invalid("PNG needs pixels of 1 to 4 channels, but the shape is %s",
                          tr_shape_text(&images->shape).text);
    for (int64_t i = 0; i < call->out[0]->count; i++)
        TR_TRY(tr_encode_png(images, i, *(const int *)call->params, tr_tensor_at(call->out[0], i)));
    return NULL;
}

static const tr_op ops[] = {
    {.name = "EncodeJpeg",
     .inputs = "image: uint8",
     .outputs = "contents: string",
     .attrs = "format: {'', 'grayscale', 'rgb'} = ''; quality: int = 95; progressive: bool = false; "
              "optimize_size: bool = false; chroma_downsampling: bool = true; "
              "density_unit: {'in', 'cm'} = 'in'; x_density: int = 300; y_density: int = 300; "
              "xmp_metadata: string = ''",
     .flags = TR_OP_TAKES_ANY_RANK,
     .params_size = sizeof(jpeg_encoding),
     .prepare = jpeg_prepare,
     .shape = jpeg_shape,
     .run = jpeg_run},
    {"EncodeJpegVariableQuality", "images: uint8; quality: int32", "contents: string", NULL,
     TR_OP_TAKES_ANY_RANK, .shape = jpeg_shape, .run = variable_quality_run},
    {.name = "EncodePng",
     .inputs = "image: T",
     .outputs = "contents: string",
     .attrs = "compression: int = -1; T: {uint8, uint16} = uint8",
     .params_size = sizeof(int),
     .prepare = png_prepare,
     .shape = png_shape,
     .run = png_run},
};
TR_REGISTER_OPS(ops);
