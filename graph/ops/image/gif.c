/* GIF, through giflib. Each frame is painted over the one before. */
#include "graph/ops/image/codec.h"

#include "base/memory.h"

#include <gif_lib.h>

static int take_bytes(GifFileType *gif, GifByteType *to, int wanted) {
    tr_bytes *rest = gif->UserData;
    const size_t size = (size_t)tr_min(wanted, (int64_t)rest->size);
    memcpy(to, rest->data, size);
    *rest = (tr_bytes){rest->data + size, rest->size - size};
    return (int)size;
}

static tr_status *bad_gif(int code) {
    const char *reason = GifErrorString(code);
    return tr_invalid("bad GIF image: %s", reason ? reason : "a frame has no proper size");
}

static tr_status *paint_frame(GifFileType *gif, int frame, tr_tensor *frames) {
    const SavedImage *saved = &gif->SavedImages[frame];
    const GifImageDesc *place = &saved->ImageDesc;
    const ColorMapObject *palette = place->ColorMap ? place->ColorMap : gif->SColorMap;
    if (!palette) return tr_invalid("frame %d of the GIF image has no palette", frame);
    GraphicsControlBlock control;
    DGifSavedExtensionToGCB(gif, frame, &control);

    const int64_t height = frames->shape.dims[1], width = frames->shape.dims[2], size = height * width * 3;
    uint8_t *canvas = tr_tensor_at(frames, frame * size);
    if (frame > 0) memcpy(canvas, canvas - size, (size_t)size);
    for (int64_t y = 0; y < tr_min(place->Height, height - place->Top); y++) {
        for (int64_t x = 0; x < tr_min(place->Width, width - place->Left); x++) {
            const int color = saved->RasterBits[y * place->Width + x];
            if (color == control.TransparentColor) continue;
            if (color >= palette->ColorCount)
                return tr_invalid("frame %d of the GIF image uses a colour beyond its palette", frame);
            memcpy(canvas + ((place->Top + y) * width + place->Left + x) * 3, &palette->Colors[color], 3);
        }
    }
    return NULL;
}

static tr_status *read_frames(GifFileType *gif, bool first_frame_only, tr_tensor **out) {
    if (DGifSlurp(gif) != GIF_OK) return bad_gif(gif->Error);
    const int count = first_frame_only ? (int)tr_min(gif->ImageCount, 1) : gif->ImageCount;
    int64_t height = 0, width = 0;
    for (int i = 0; i < count; i++) {
        height = tr_max(height, gif->SavedImages[i].ImageDesc.Height);
        width = tr_max(width, gif->SavedImages[i].ImageDesc.Width);
    }
    TR_TRY(tr_image_new(TR_UINT8, &TR_SHAPE(count, height, width, 3), out));
    for (int i = 0; i < count; i++) TR_TRY(paint_frame(gif, i, *out));
    return NULL;
}

tr_status *tr_decode_gif(tr_bytes file, bool first_frame_only, tr_tensor **out) {
    int code = 0;
    GifFileType *gif = DGifOpen(&file, take_bytes, &code);
    if (!gif) return bad_gif(code);
    tr_status *status = read_frames(gif, first_frame_only, out);
    DGifCloseFile(gif, &code);
    return status;
}
