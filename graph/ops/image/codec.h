/* Image files to pixels and back. Decoders give uint8 [height, width, channels], unless they say otherwise;
 * `channels` is 1 to 4, or 0 for as many as the file has. They may set *out even when they fail, and the
 * caller releases it. */
#pragma once

#include "base/tensor.h"

/* Zeroed. Fails if the shape is empty, or past TR_MAX_IMAGE_BYTES. */
tr_status *tr_image_new(tr_dtype dtype, const tr_shape *shape, tr_tensor **out);

typedef struct {
    int shrink; /* 1, 2, 4 or 8 */
    bool exact_transform, plain_upscaling;
    bool pad_truncated;   /* decode a file that ends early as if it ended properly there */
    float least_fraction; /* of the rows; the others may be missing, and are then black */
} tr_jpeg_reading;

tr_status *tr_decode_jpeg(tr_bytes file, int channels, const tr_jpeg_reading *how, tr_tensor **out);
/* Reads only the header. Gives int64 height, width and channels. */
tr_status *tr_measure_jpeg(tr_bytes file, tr_tensor **out);
/* To uint8 or uint16. */
tr_status *tr_decode_png(tr_bytes file, int channels, tr_dtype dtype, tr_tensor **out);
/* To [frames, height, width, 3]. */
tr_status *tr_decode_gif(tr_bytes file, bool first_frame_only, tr_tensor **out);
tr_status *tr_decode_bmp(tr_bytes file, int channels, tr_tensor **out);

typedef struct {
    int quality; /* 0 to 100 */
    bool progressive, optimize, downsample_chroma;
    bool density_in_cm; /* else in inches */
    uint16_t x_density, y_density;
    tr_bytes xmp;
} tr_jpeg_writing;

/* Of uint8 [height, width, 1 or 3]. */
tr_status *tr_encode_jpeg(const tr_tensor *image, const tr_jpeg_writing *how, tr_string *out);
/* Of one image among uint8 or uint16 [..., height, width, 1 to 4]. `compression` is zlib's level. */
tr_status *tr_encode_png(const tr_tensor *images, int64_t index, int compression, tr_string *out);
