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

/* Reads one record without decoding it. False at the end of the file. */
static bool skip_record(GifFileType *gif, GifRecordType *type) {
    GifByteType *block = NULL;
    int ignored;
    if (!DGifGetRecordType(gif, type) || *type == TERMINATE_RECORD_TYPE) return false;
    const bool is_frame = *type == IMAGE_DESC_RECORD_TYPE;
    bool is_read = is_frame ? DGifGetImageDesc(gif) && DGifGetCode(gif, &ignored, &block)
                            : DGifGetExtension(gif, &ignored, &block);
    while (is_read && block) is_read = (is_frame ? DGifGetCodeNext : DGifGetExtensionNext)(gif, &block);
    return is_read;
}

/* Some releases of giflib also count the frame that a file was cut in. */
static int count_whole_frames(tr_bytes file) {
    int code = 0, count = 0;
    GifFileType *gif = DGifOpen(&file, take_bytes, &code);
    for (GifRecordType type; gif && skip_record(gif, &type);) count += type == IMAGE_DESC_RECORD_TYPE;
    if (gif) DGifCloseFile(gif, &code);
    return count;
}

/* As in TensorFlow, a file that is cut short gives the frames that are whole, if there are any. */
static tr_status *read_frames(GifFileType *gif, tr_bytes file, bool first_frame_only, tr_tensor **out) {
    const bool is_whole = DGifSlurp(gif) == GIF_OK;
    int count = gif->ImageCount;
    if (!is_whole)
        count = gif->Error == D_GIF_ERR_READ_FAILED ? (int)tr_min(count, count_whole_frames(file)) : 0;
    if (!is_whole && !count) return bad_gif(gif->Error);
    if (first_frame_only) count = (int)tr_min(count, 1);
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
    tr_bytes rest = file;
    GifFileType *gif = DGifOpen(&rest, take_bytes, &code);
    if (!gif) return bad_gif(code);
    tr_status *status = read_frames(gif, file, first_frame_only, out);
    DGifCloseFile(gif, &code);
    return status;
}
