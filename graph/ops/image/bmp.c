/* Uncompressed BMP. As in TensorFlow, the bytes of an 8-bit file are greys, whatever its palette says. */
#include "graph/ops/image/codec.h"

#include <endian.h>
#include <stdlib.h>

enum {
    PIXELS_AT = 10,
    WIDTH_AT = 18,
    HEIGHT_AT = 22,
    BITS_AT = 28,
    COMPRESSION_AT = 30,
    HEADER_SIZE = 34,
    UNCOMPRESSED = 0,
    UNCOMPRESSED_WITH_MASKS = 3,
};

static int64_t field_at(tr_bytes file, size_t offset) {
    uint32_t field = 0;
    memcpy(&field, file.data + offset, sizeof field);
    return (int32_t)le32toh(field);
}

/* From grey, BGR or BGRA. */
static void convert_row(const uint8_t *from, int64_t stored, uint8_t *to, int64_t channels, int64_t width) {
    for (int64_t x = 0; x < width; x++, from += stored, to += channels) {
        for (int c = 0; c < channels && c < 3; c++) to[c] = from[stored == 1 ? 0 : 2 - c];
        if (channels == 4) to[3] = stored == 4 ? from[3] : UINT8_MAX;
    }
}

tr_status *tr_decode_bmp(tr_bytes file, int channels, tr_tensor **out) {
    if (file.size < HEADER_SIZE) return tr_invalid("the BMP image ends within its header");
    const int64_t start = field_at(file, PIXELS_AT), width = field_at(file, WIDTH_AT);
    const int64_t signed_height = field_at(file, HEIGHT_AT), height = llabs(signed_height);
    const int64_t bits = field_at(file, BITS_AT) & UINT16_MAX, compression = field_at(file, COMPRESSION_AT);
    if ((bits != 8 && bits != 24 && bits != 32) ||
        (compression != UNCOMPRESSED && compression != UNCOMPRESSED_WITH_MASKS))
        return tr_invalid("a BMP image must be uncompressed, with 8, 24 or 32 bits to a pixel");
    const int64_t stored = bits / 8, row_size = (width * stored + 3) / 4 * 4;
    if (channels == 0) channels = (int)stored;
    if (channels < 3 && channels != stored)
        return tr_invalid("cannot give the BMP image %d channels", channels);
    if (start < 0 || width <= 0 || height > ((int64_t)file.size - start) / row_size)
        return tr_invalid("the BMP image is shorter than its header says");

    TR_TRY(tr_image_new(TR_UINT8, &TR_SHAPE(height, width, channels), out));
    for (int64_t y = 0; y < height; y++) {
        const int64_t row = signed_height < 0 ? y : height - 1 - y;
        convert_row((const uint8_t *)file.data + start + row * row_size, stored,
                    tr_tensor_at(*out, y * width * channels), channels, width);
    }
    return NULL;
}
