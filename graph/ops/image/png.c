/* PNG, through libpng. It reports failure by a long jump, so all state lives outside the frames that the
 * jump leaves. */
#include "graph/ops/image/codec.h"

#include "base/memory.h"
#include "graph/ops/strings/elements.h"

#include <endian.h>
#include <png.h>

typedef struct {
    png_structp codec;
    png_infop info;
    tr_status *failure;
} png_state;

static void escape(png_structp codec, const char *message) {
    ((png_state *)png_get_error_ptr(codec))->failure = tr_invalid("bad PNG image: %s", message);
    png_longjmp(codec, 1);
}

static void ignore_warning(png_structp codec, const char *message) {
    (void)codec;
    (void)message;
}

static void take_bytes(png_structp codec, png_bytep to, size_t size) {
    tr_bytes *rest = png_get_io_ptr(codec);
    if (size > rest->size) png_error(codec, "the file ends early");
    memcpy(to, rest->data, size);
    *rest = (tr_bytes){rest->data + size, rest->size - size};
}

static int natural_channels(const png_state *self) {
    if (png_get_color_type(self->codec, self->info) != PNG_COLOR_TYPE_PALETTE)
        return png_get_channels(self->codec, self->info);
    return png_get_valid(self->codec, self->info, PNG_INFO_tRNS) ? 4 : 3;
}

static void ask_for_format(const png_state *self, int channels, tr_dtype dtype) {
    png_structp codec = self->codec;
    const bool has_color = png_get_color_type(codec, self->info) & PNG_COLOR_MASK_COLOR;
    png_set_expand(codec);
    if (channels % 2 == 0)
        png_set_add_alpha(codec, UINT16_MAX, PNG_FILLER_AFTER);
    else
        png_set_strip_alpha(codec);
    if (has_color && channels < 3) png_set_rgb_to_gray(codec, PNG_ERROR_ACTION_NONE, 0.299, 0.587);
    if (!has_color && channels >= 3) png_set_gray_to_rgb(codec);
    if (dtype == TR_UINT16)
        png_set_expand_16(codec);
    else
        png_set_strip_16(codec);
}

static void swap_to_host_order(tr_tensor *image) {
    uint16_t *samples = image->data;
    for (int64_t i = 0; i < image->count; i++) samples[i] = be16toh(samples[i]);
}

static tr_status *read_image(png_state *self, int channels, tr_dtype dtype, tr_tensor **out) {
    png_read_info(self->codec, self->info);
    const int64_t height = png_get_image_height(self->codec, self->info);
    const int64_t width = png_get_image_width(self->codec, self->info);
    if (channels == 0) channels = natural_channels(self);
    TR_TRY(tr_image_new(dtype, &TR_SHAPE(height, width, channels), out));
    ask_for_format(self, channels, dtype);
    const int passes = png_set_interlace_handling(self->codec);
    png_read_update_info(self->codec, self->info);
    if (png_get_rowbytes(self->codec, self->info) != tr_tensor_bytes(*out) / (size_t)height)
        return tr_invalid("cannot give the PNG image %d channels", channels);
    for (int pass = 0; pass < passes; pass++)
        for (int64_t y = 0; y < height; y++)
            png_read_row(self->codec, tr_tensor_at(*out, y * width * channels), NULL);
    png_read_end(self->codec, NULL);
    if (dtype == TR_UINT16) swap_to_host_order(*out);
    return NULL;
}

static tr_status *read_or_escape(png_state *self, int channels, tr_dtype dtype, tr_tensor **out) {
    if (setjmp(png_jmpbuf(self->codec))) return self->failure;
    return read_image(self, channels, dtype, out);
}

tr_status *tr_decode_png(tr_bytes file, int channels, tr_dtype dtype, tr_tensor **out) {
    png_state self = {0};
    self.codec = png_create_read_struct(PNG_LIBPNG_VER_STRING, &self, escape, ignore_warning);
    self.info = png_create_info_struct(self.codec);
    png_set_read_fn(self.codec, &file, take_bytes);
    tr_status *status = self.info ? read_or_escape(&self, channels, dtype, out) : tr_no_memory("a PNG codec");
    png_destroy_read_struct(&self.codec, &self.info, NULL);
    return status;
}

static void write_image(png_state *self, const tr_tensor *images, int64_t index) {
    static const int color_types[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GA, PNG_COLOR_TYPE_RGB,
                                      PNG_COLOR_TYPE_RGBA};
    const int64_t *dims = images->shape.dims + images->shape.rank - 3;
    png_set_IHDR(self->codec, self->info, (png_uint_32)tr_min(dims[1], INT32_MAX),
                 (png_uint_32)tr_min(dims[0], INT32_MAX), images->dtype == TR_UINT16 ? 16 : 8,
                 color_types[dims[2] - 1], PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
                 PNG_FILTER_TYPE_DEFAULT);
    png_write_info(self->codec, self->info);
    if (BYTE_ORDER == LITTLE_ENDIAN) png_set_swap(self->codec);
    for (int64_t y = 0; y < dims[0]; y++)
        png_write_row(self->codec, tr_tensor_at(images, (index * dims[0] + y) * dims[1] * dims[2]));
    png_write_end(self->codec, NULL);
}

static tr_status *write_or_escape(png_state *self, const tr_tensor *images, int64_t index) {
    if (setjmp(png_jmpbuf(self->codec))) return self->failure;
    write_image(self, images, index);
    return NULL;
}

tr_status *tr_encode_png(const tr_tensor *images, int64_t index, int compression, tr_string *out) {
    const int largest_memory_level = 9;
    char *data = NULL;
    size_t size = 0;
    FILE *file = open_memstream(&data, &size);
    if (!file) return tr_no_memory("a PNG file");
    png_state self = {0};
    self.codec = png_create_write_struct(PNG_LIBPNG_VER_STRING, &self, escape, ignore_warning);
    self.info = png_create_info_struct(self.codec);
    png_init_io(self.codec, file);
    png_set_compression_level(self.codec, compression);
    png_set_compression_mem_level(self.codec, largest_memory_level);
    tr_status *status = self.info ? write_or_escape(&self, images, index) : tr_no_memory("a PNG codec");
    png_destroy_write_struct(&self.codec, &self.info);
    fclose(file);
    if (!status) status = data ? tr_string_assign(out, (tr_bytes){data, size}) : tr_no_memory("a PNG file");
    free(data);
    return status;
}
