#include "proto/tfrecord.h"

#include "base/limits.h"
#include "base/memory.h"
#include "proto/crc32c.h"

#include <inttypes.h>
#include <zlib.h>

enum {
    LENGTH_SIZE = sizeof(uint64_t),
    CRC_SIZE = sizeof(uint32_t),
    HEADER_SIZE = LENGTH_SIZE + CRC_SIZE,
};

static tr_status *bad_record(const tr_stream *stream, const char *fault) {
    return tr_error(TR_DATA_LOSS, "the record at byte %" PRIu64 " of '%s' %s", tr_stream_offset(stream),
                    tr_stream_path(stream), fault);
}

tr_status *tr_record_read(tr_stream *stream, tr_bytes *out) {
    tr_bytes ahead;
    uint64_t length;
    *out = (tr_bytes){0};
    TR_TRY(tr_stream_peek(stream, HEADER_SIZE, &ahead));
    if (ahead.size == 0) return NULL;
    if (ahead.size < HEADER_SIZE) return bad_record(stream, "is cut short");
    if (!tr_crc_matches((tr_bytes){ahead.data, LENGTH_SIZE}, ahead.data + LENGTH_SIZE))
        return bad_record(stream, tr_stream_offset(stream)
                                      ? "has a damaged length"
                                      : "is damaged, or it is no TFRecord file of that compression");
    memcpy(&length, ahead.data, LENGTH_SIZE);
    if (length > TR_MAX_PROTO_BYTES) return bad_record(stream, "is over the limit of 2 GiB");

    const size_t size = HEADER_SIZE + length + CRC_SIZE;
    TR_TRY(tr_stream_peek(stream, size, &ahead));
    if (ahead.size < size) return bad_record(stream, "is cut short");
    const tr_bytes record = {ahead.data + HEADER_SIZE, length};
    if (!tr_crc_matches(record, record.data + length)) return bad_record(stream, "fails its checksum");
    tr_stream_skip(stream, size);
    *out = record;
    return NULL;
}

/* ---- Writing ---- */

static void add_checked(tr_text *out, const void *bytes, size_t size) {
    tr_text_add(out, bytes, size);
    tr_text_add(out, &(uint32_t){tr_crc_mask(tr_crc32c(0, bytes, size))}, CRC_SIZE);
}

tr_status *tr_record_append(tr_text *out, tr_bytes record) {
    if (record.size > TR_MAX_PROTO_BYTES) return tr_invalid("a record is over the limit of 2 GiB");
    TR_TRY(tr_text_reserve(out, HEADER_SIZE + record.size + CRC_SIZE));
    add_checked(out, &(uint64_t){record.size}, LENGTH_SIZE);
    add_checked(out, record.data, record.size);
    return NULL;
}

struct tr_record_writer {
    tr_output_file file;
    bool compresses;
    z_stream deflater;
    tr_text framed;
    tr_status *failure;
};

tr_status *tr_record_writer_open(const char *path, tr_compression compression, tr_record_writer **out) {
    enum {
        GZIP_WRAPPER = 16,
        MEMORY_LEVEL = 9
    };
    tr_output_file file;
    TR_TRY(tr_output_open(path, &file));
    tr_record_writer *self = *out = tr_alloc(sizeof *self);
    self->file = file;
    self->compresses = compression != TR_UNCOMPRESSED;
    if (self->compresses && deflateInit2(&self->deflater, Z_DEFAULT_COMPRESSION, Z_DEFLATED,
                                         MAX_WBITS + (compression == TR_GZIP ? GZIP_WRAPPER : 0),
                                         MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        self->failure = tr_error(TR_RESOURCE_EXHAUSTED, "no memory to compress '%s'", path);
    return NULL;
}

static void write_framed(tr_record_writer *self, int flush) {
    z_stream *deflater = &self->deflater;
    if (self->failure) return;
    if (!self->compresses) tr_output_write(&self->file, self->framed.data, self->framed.size);
    deflater->next_in = (Bytef *)self->framed.data;
    deflater->avail_in = (uInt)self->framed.size;
    for (deflater->avail_out = 0; self->compresses && !deflater->avail_out;) {
        Bytef piece[8 << 10];
        deflater->next_out = piece;
        deflater->avail_out = sizeof piece;
        deflate(deflater, flush);
        tr_output_write(&self->file, piece, sizeof piece - deflater->avail_out);
        deflater->next_out = NULL;
    }
    self->framed.size = 0;
}

void tr_record_write(tr_record_writer *self, tr_bytes record) {
    if (!self->failure) self->failure = tr_record_append(&self->framed, record);
    write_framed(self, Z_NO_FLUSH);
}

tr_status *tr_record_writer_commit(tr_record_writer **self) {
    write_framed(*self, Z_FINISH);
    tr_status *err = (*self)->failure ? tr_status_copy((*self)->failure) : tr_output_commit(&(*self)->file);
    tr_record_writer_abandon(*self);
    *self = NULL;
    return err;
}

void tr_record_writer_abandon(tr_record_writer *self) {
    if (!self) return;
    if (self->file.stream) tr_output_abandon(&self->file);
    if (self->compresses) deflateEnd(&self->deflater);
    tr_text_free(&self->framed);
    tr_status_free(self->failure);
    free(self);
}
