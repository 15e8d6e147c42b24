/* Compressed bodies. */
#include "cli/serve/query.h"

#include <zlib.h>

enum {
    EITHER_FORMAT = 32, /* added to the window's bits */
    LEAST_PIECE = 16 << 10,
};

static tr_status *inflate_all(tr_query *query, z_stream *stream, tr_text *out) {
    const size_t limit =
        query->method->is_brief ? TR_MAX_BRIEF_REQUEST_BYTES : query->server->settings.most_body_bytes;
    while (out->size <= limit) {
        const size_t piece =
            (size_t)tr_min(LEAST_PIECE + (int64_t)out->size / 4, (int64_t)(limit + 1 - out->size));
        TR_TRY(tr_charge_add(&query->charge, piece, "the decompressed body"));
        TR_TRY(tr_text_reserve(out, piece));
        stream->next_out = (Bytef *)out->data + out->size;
        stream->avail_out = (uInt)piece;
        const int result = inflate(stream, Z_NO_FLUSH);
        out->size += piece - stream->avail_out;
        out->data[out->size] = '\0';
        tr_charge_reduce(&query->charge, query->charge.bytes - stream->avail_out);
        if (result == Z_STREAM_END && stream->avail_in == 0) break;
        if (result == Z_MEM_ERROR) return tr_no_memory("decompressing the body");
        if (result == Z_STREAM_END)
            inflateReset(stream); /* another member follows */
        else if (result != Z_OK)
            return tr_invalid("the body does not decompress: %s",
                              stream->msg ? stream->msg : "it is cut short");
    }
    return NULL;
}

tr_status *tr_query_inflate(tr_query *self) {
    z_stream stream = {.next_in = (Bytef *)self->body.data, .avail_in = (uInt)self->body.size};
    if (inflateInit2(&stream, MAX_WBITS + EITHER_FORMAT) != Z_OK)
        return tr_no_memory("decompressing the body");
    tr_text inflated = {0};
    tr_status *err = inflate_all(self, &stream, &inflated);
    inflateEnd(&stream);
    tr_charge_reduce(&self->charge, self->charge.bytes - self->body.size);
    tr_text_free(&self->body);
    self->body = inflated;
    return err;
}
