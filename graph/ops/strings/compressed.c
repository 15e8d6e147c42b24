/* DecodeCompressed. */
#include "graph/ops/strings/elements.h"
#include "proto/stream.h"

#define ZLIB_CONST
#include <zlib.h>

enum {
    LEAST_ROOM = 4096
};

static tr_status *compressed_prepare(const tr_node *node, void *compression) {
    return tr_compression_named(tr_attr_bytes(node, "compression_type"), compression);
}

/* As in TensorFlow, data that is cut short gives what it holds, and gzip data may be several members. */
static tr_status *inflate_all(z_stream *stream, tr_compression compression, tr_text *out) {
    for (;;) {
        if (out->size > TR_MAX_STRING_BYTES) return tr_string_too_long();
        TR_TRY(tr_text_reserve(out, LEAST_ROOM));
        stream->next_out = (Bytef *)out->data + out->size;
        stream->avail_out = (uInt)tr_min((int64_t)(out->capacity - out->size - 1), INT32_MAX);
        const int result = inflate(stream, Z_NO_FLUSH);
        out->size = (size_t)((char *)stream->next_out - out->data);
        if (result == Z_BUF_ERROR || (result == Z_STREAM_END && compression == TR_ZLIB)) return NULL;
        if (result == Z_OK || (result == Z_STREAM_END && inflateReset(stream) == Z_OK)) continue;
        return tr_error(TR_DATA_LOSS, "cannot decompress: %s", stream->msg ? stream->msg : zError(result));
    }
}

static tr_status *decompress(const void *context, tr_bytes text, void *element) {
    const tr_compression compression = *(const tr_compression *)context;
    if (compression == TR_UNCOMPRESSED) return tr_string_assign(element, text);
    if (text.size > TR_MAX_STRING_BYTES) return tr_string_too_long();
    z_stream stream = {.next_in = (const Bytef *)text.data, .avail_in = (uInt)text.size};
    if (inflateInit2(&stream, tr_window_bits(compression)) != Z_OK)
        return tr_error(TR_RESOURCE_EXHAUSTED, "no memory to decompress");
    tr_text out = {0};
    tr_status *status = tr_string_take_text(element, &out, inflate_all(&stream, compression, &out));
    inflateEnd(&stream);
    return status;
}

static tr_status *compressed_run(tr_call *call) {
    return tr_map_strings(call, decompress, call->params);
}

static const tr_op ops[] = {
    {.name = "DecodeCompressed",
     .inputs = "bytes: string",
     .outputs = "output: string",
     .attrs = "compression_type: string = ''",
     .params_size = sizeof(tr_compression),
     .prepare = compressed_prepare,
     .shape = tr_shape_of_first_input,
     .run = compressed_run},
};
TR_REGISTER_OPS(ops);
