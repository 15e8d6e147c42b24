#define ZLIB_CONST
#include "proto/tfrecord.h"

#include "base/limits.h"
#include "base/memory.h"
#include "proto/crc32c.h"
#include "proto/file.h"

#include <inttypes.h>
#include <zlib.h>

enum {
    LENGTH_SIZE = sizeof(uint64_t),
    CRC_SIZE = sizeof(uint32_t),
    HEADER_SIZE = LENGTH_SIZE + CRC_SIZE,
    DEFLATE_PIECE = 16 << 10,
    DEFLATE_MEMORY_LEVEL = 8, /* zlib's usual one */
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

struct tr_record_writer {
    tr_output_file file;
    bool compresses;
    z_stream deflater;
};

tr_status *tr_record_writer_open(const char *path, tr_compression compression, tr_record_writer **out) {
    tr_output_file file;
    TR_TRY(tr_output_open(path, &file));
    tr_record_writer *self = *out = tr_alloc(sizeof *self);
    *self = (tr_record_writer){file, compression != TR_UNCOMPRESSED};
    if (self->compresses &&
        deflateInit2(&self->deflater, Z_DEFAULT_COMPRESSION, Z_DEFLATED, tr_window_bits(compression),
                     DEFLATE_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        tr_allocated(NULL);
    return NULL;
}

static void deflate_input(tr_record_writer *self, int flush) {
    Bytef piece[DEFLATE_PIECE];
    do {
        self->deflater.next_out = piece;
        self->deflater.avail_out = sizeof piece;
        deflate(&self->deflater, flush);
        tr_output_write(&self->file, piece, sizeof piece - self->deflater.avail_out);
    } while (self->deflater.avail_out == 0);
}

static void put(tr_record_writer *self, const void *bytes, size_t size) {
    if (!self->compresses) {
        tr_output_write(&self->file, bytes, size);
        return;
    }
    for (size_t done = 0; done < size; done += DEFLATE_PIECE) {
        self->deflater.next_in = (const Bytef *)bytes + done;
        self->deflater.avail_in = (uInt)tr_min((int64_t)(size - done), DEFLATE_PIECE);
        deflate_input(self, Z_NO_FLUSH);
    }
}

static void put_with_crc(tr_record_writer *self, tr_bytes bytes) {
    put(self, bytes.data, bytes.size);
    put(self, &(uint32_t){tr_masked_crc_of(bytes)}, CRC_SIZE);
}

void tr_record_write(tr_record_writer *self, tr_bytes record) {
    const uint64_t length = record.size;
    put_with_crc(self, (tr_bytes){(const char *)&length, LENGTH_SIZE});
    put_with_crc(self, record);
}

tr_status *tr_record_writer_close(tr_record_writer *self) {
    if (self->compresses) {
        deflate_input(self, Z_FINISH);
        deflateEnd(&self->deflater);
    }
    tr_status *err = tr_output_commit(&self->file);
    free(self);
    return err;
}
