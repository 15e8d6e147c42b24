#include "proto/tfrecord.h"

#include "base/limits.h"
#include "proto/crc32c.h"

#include <inttypes.h>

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
