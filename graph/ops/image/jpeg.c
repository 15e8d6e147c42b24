/* JPEG, through libjpeg. It reports failure by a long jump, so all state lives outside the frames that the
 * jump leaves. */
#include "graph/ops/image/codec.h"

#include "base/memory.h"
#include "graph/ops/strings/elements.h"

#include <setjmp.h>
#include <stdio.h>

#include <jpeglib.h> /* needs stdio.h */

#include <jerror.h>

typedef struct {
    struct jpeg_error_mgr manager;
    jmp_buf escape;
    bool pad_truncated;
    char message[JMSG_LENGTH_MAX];
} failure;

static void escape(j_common_ptr codec) {
    failure *self = (failure *)codec->err;
    codec->err->format_message(codec, self->message);
    longjmp(self->escape, 1);
}

/* Other warnings are about damage that libjpeg gets past. */
static void escape_if_truncated(j_common_ptr codec, int level) {
    if (level < 0 && codec->err->msg_code == JWRN_JPEG_EOF && !((failure *)codec->err)->pad_truncated)
        escape(codec);
}

static struct jpeg_error_mgr *catch_failures(failure *self) {
    jpeg_std_error(&self->manager);
    self->manager.error_exit = escape;
    self->manager.emit_message = escape_if_truncated;
    return &self->manager;
}

/* A scan takes a few bytes of the file and a pass over the whole image. */
static void limit_scans(j_common_ptr codec) {
    if (((j_decompress_ptr)codec)->input_scan_number <= TR_MAX_JPEG_SCANS) return;
    failure *self = (failure *)codec->err;
    snprintf(self->message, sizeof self->message, "it has more than %d scans", TR_MAX_JPEG_SCANS);
    longjmp(self->escape, 1);
}

typedef struct {
    struct jpeg_decompress_struct codec;
    struct jpeg_progress_mgr progress;
    failure failure;
    tr_bytes file;
    int channels;
    const tr_jpeg_reading *how; /* NULL to read only the sizes */
    tr_tensor **out;
} reader;

/* Adobe's files hold the inks inverted. */
static void inks_to_rgb(const uint8_t *cmyk, bool inverted, uint8_t *rgb, int64_t width) {
    const int flip = inverted ? 0 : UINT8_MAX;
    for (int64_t x = 0; x < width; x++)
        for (int c = 0; c < 3; c++)
            rgb[x * 3 + c] = (uint8_t)((cmyk[x * 4 + c] ^ flip) * (cmyk[x * 4 + 3] ^ flip) / UINT8_MAX);
}

static void read_rows(j_decompress_ptr codec, tr_tensor *image) {
    const int64_t width = codec->output_width, row_size = width * image->shape.dims[2];
    JSAMPARRAY inks = NULL;
    if (codec->out_color_space == JCS_CMYK)
        inks = codec->mem->alloc_sarray((j_common_ptr)codec, JPOOL_IMAGE, codec->output_width * 4, 1);
    while (codec->output_scanline < codec->output_height) {
        JSAMPROW row = tr_tensor_at(image, codec->output_scanline * row_size);
        jpeg_read_scanlines(codec, inks ? inks : &row, 1);
        if (inks) inks_to_rgb(inks[0], codec->saw_Adobe_marker, row, width);
    }
}

static tr_status *read_image(reader *self) {
    j_decompress_ptr codec = &self->codec;
    jpeg_create_decompress(codec);
    codec->progress = &self->progress;
    jpeg_mem_src(codec, (const unsigned char *)self->file.data, self->file.size);
    jpeg_read_header(codec, TRUE);
    if (!self->how)
        return tr_tensor_from(TR_INT64, &TR_SHAPE(3),
                              (int64_t[]){codec->image_height, codec->image_width, codec->num_components},
                              self->out);
    const int64_t channels = self->channels ? self->channels : tr_min(codec->num_components, 3);
    if (channels != 1 && channels != 3) return tr_invalid("a JPEG image can have 1 or 3 channels");
    /* A progressive file takes memory for its full size, however much it is shrunk. */
    if ((int64_t)codec->image_height * codec->image_width * codec->num_components > TR_MAX_IMAGE_BYTES)
        return tr_invalid("a JPEG image of %u by %u is over the limit of %d bytes", codec->image_width,
                          codec->image_height, TR_MAX_IMAGE_BYTES);

    const bool has_inks = codec->jpeg_color_space == JCS_CMYK || codec->jpeg_color_space == JCS_YCCK;
    codec->out_color_space = channels == 1 ? JCS_GRAYSCALE : has_inks ? JCS_CMYK : JCS_RGB;
    codec->scale_num = 1;
    codec->scale_denom = (unsigned)self->how->shrink;
    codec->dct_method = self->how->exact_transform ? JDCT_ISLOW : JDCT_IFAST;
    codec->do_fancy_upsampling = !self->how->plain_upscaling;
    jpeg_start_decompress(codec);
    TR_TRY(tr_image_new(TR_UINT8, &TR_SHAPE(codec->output_height, codec->output_width, channels), self->out));
    read_rows(codec, *self->out);
    return NULL;
}

static tr_status *read_or_escape(reader *self) {
    if (setjmp(self->failure.escape) == 0) return read_image(self);
    const float rows = (float)self->codec.output_scanline, height = (float)self->codec.output_height;
    if (*self->out && rows >= self->how->least_fraction * height) return NULL;
    return tr_invalid("cannot decode the JPEG image: %s", self->failure.message);
}

tr_status *tr_decode_jpeg(tr_bytes file, int channels, const tr_jpeg_reading *how, tr_tensor **out) {
    reader self = {.progress.progress_monitor = limit_scans,
                   .failure.pad_truncated = how && how->pad_truncated,
                   .file = file,
                   .channels = channels,
                   .how = how,
                   .out = out};
    *out = NULL;
    self.codec.err = catch_failures(&self.failure);
    tr_status *status = read_or_escape(&self);
    jpeg_destroy_decompress(&self.codec);
    return status;
}

tr_status *tr_measure_jpeg(tr_bytes file, tr_tensor **out) {
    return tr_decode_jpeg(file, 0, NULL, out);
}

typedef struct {
    struct jpeg_compress_struct codec;
    failure failure;
    const tr_tensor *image;
    const tr_jpeg_writing *how;
    FILE *file;
} writer;

static void write_xmp(j_compress_ptr codec, tr_bytes xmp) {
    static const char label[] = "http://ns.adobe.com/xap/1.0/";
    jpeg_write_m_header(codec, JPEG_APP0 + 1,
                        (unsigned)tr_min((int64_t)(sizeof label + xmp.size), INT32_MAX));
    for (size_t i = 0; i < sizeof label; i++) jpeg_write_m_byte(codec, label[i]);
    for (size_t i = 0; i < xmp.size; i++) jpeg_write_m_byte(codec, xmp.data[i]);
}

static void write_image(writer *self) {
    j_compress_ptr codec = &self->codec;
    const tr_jpeg_writing *how = self->how;
    const int64_t *dims = self->image->shape.dims;
    jpeg_create_compress(codec);
    jpeg_stdio_dest(codec, self->file);
    codec->image_height = (JDIMENSION)tr_min(dims[0], INT32_MAX);
    codec->image_width = (JDIMENSION)tr_min(dims[1], INT32_MAX);
    codec->input_components = (int)dims[2];
    codec->in_color_space = dims[2] == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(codec);
    jpeg_set_quality(codec, how->quality, TRUE);
    if (how->progressive) jpeg_simple_progression(codec);
    if (!how->downsample_chroma) codec->comp_info[0].h_samp_factor = codec->comp_info[0].v_samp_factor = 1;
    codec->optimize_coding = how->optimize;
    codec->density_unit = how->density_in_cm ? 2 : 1;
    codec->X_density = how->x_density;
    codec->Y_density = how->y_density;

    jpeg_start_compress(codec, TRUE);
    if (how->xmp.size) write_xmp(codec, how->xmp);
    for (int64_t y = 0; y < dims[0]; y++)
        jpeg_write_scanlines(codec, &(JSAMPROW){tr_tensor_at(self->image, y * dims[1] * dims[2])}, 1);
    jpeg_finish_compress(codec);
}

static tr_status *write_or_escape(writer *self) {
    if (setjmp(self->failure.escape))
        return tr_invalid("cannot encode the JPEG image: %s", self->failure.message);
    write_image(self);
    return NULL;
}

tr_status *tr_encode_jpeg(const tr_tensor *image, const tr_jpeg_writing *how, tr_string *out) {
    char *data = NULL;
    size_t size = 0;
    writer self = {.image = image, .how = how, .file = open_memstream(&data, &size)};
    if (!self.file) return tr_no_memory("a JPEG file");
    self.codec.err = catch_failures(&self.failure);
    tr_status *status = write_or_escape(&self);
    jpeg_destroy_compress(&self.codec);
    fclose(self.file);
    if (!status) status = data ? tr_string_assign(out, (tr_bytes){data, size}) : tr_no_memory("a JPEG file");
    free(data);
    return status;
}
