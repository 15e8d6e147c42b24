#include "mailbox/link/stream.h"

#include "base/shm.h"

#include <inttypes.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers and tensors travel as they lie in memory");

enum {
    SMALL_BLOB_BYTES = 32 << 10 /* copying one is cheaper than a frame of its own */
};

size_t tr_stream_size(const tr_packet *packet) {
    size_t size = (3 + (size_t)packet->blobs.count) * sizeof(uint64_t);
    for (int i = 0; i < packet->blobs.count; i++) size += tr_tensor_bytes(packet->blobs.items[i]);
    return size;
}

static void add_number(tr_text *text, uint64_t number) {
    tr_text_add(text, &number, sizeof number);
}

static bool goes_whole(const tr_tensor *blob, const tr_stream_cuts *cuts) {
    const tr_shm *region = cuts->spares_regions ? tr_shm_of(blob) : NULL;
    return tr_tensor_bytes(blob) <= cuts->whole || (region && region->is_ours);
}

bool tr_stream_write(tr_stream_writer *writer, const tr_packet *packet, const tr_stream_cuts *cuts,
                     tr_text *copied, tr_stretch *stretch) {
    *stretch = (tr_stretch){0};
    if (!writer->begun) {
        add_number(copied, packet->header.step);
        add_number(copied, packet->record);
        add_number(copied, (uint64_t)packet->blobs.count);
        writer->begun = true;
    }
    while (writer->blob < packet->blobs.count && !stretch->blob && copied->size < cuts->copied) {
        const tr_tensor *blob = packet->blobs.items[writer->blob];
        const size_t size = tr_tensor_bytes(blob), left = size - writer->offset;
        if (!writer->offset) add_number(copied, size);
        if (size <= SMALL_BLOB_BYTES)
            tr_text_add(copied, blob->data, size);
        else
            *stretch = (tr_stretch){blob, writer->offset,
                                    left < cuts->stretch || goes_whole(blob, cuts) ? left : cuts->stretch};
        writer->offset += stretch->blob ? stretch->size : size;
        if (writer->offset == size) *writer = (tr_stream_writer){true, writer->blob + 1, 0};
    }
    return writer->blob == packet->blobs.count;
}

/* True once all of `size` is there. */
static bool fill(tr_stream_reader *reader, void *place, size_t size, tr_bytes *bytes) {
    const size_t wanted = size - reader->filled, taken = wanted < bytes->size ? wanted : bytes->size;
    memcpy((char *)place + reader->filled, bytes->data, taken);
    *bytes = (tr_bytes){bytes->data + taken, bytes->size - taken};
    reader->filled = taken == wanted ? 0 : reader->filled + taken;
    return taken == wanted;
}

static tr_status *add_blob(tr_packet *packet, size_t size) {
    tr_tensor *blob = NULL;
    TR_TRY(tr_tensor_new(TR_UINT8, &TR_SHAPE((int64_t)size), &blob));
    tr_vec_push(&packet->blobs, blob);
    return NULL;
}

static tr_status *use_number(tr_stream_reader *reader) {
    const uint64_t number = reader->number;
    if (reader->numbers == 0) reader->packet = tr_msg_new(&tr_packet_type, number, 0);
    if (reader->numbers == 1) reader->packet->record = number;
    if (reader->numbers == 2) reader->blobs_left = number;
    if (reader->numbers < 3) {
        reader->numbers++;
        return reader->blobs_left < INT32_MAX ? NULL : tr_invalid("a packet of %" PRIu64 " blobs", number);
    }
    if (number > (uint64_t)TR_MAX_TENSOR_BYTES) return tr_invalid("a blob of %" PRIu64 " bytes", number);
    reader->blobs_left--;
    reader->blob_size = number;
    return number ? NULL : add_blob(reader->packet, 0);
}

static tr_status *fill_blob(tr_stream_reader *reader, tr_bytes *bytes) {
    tr_packet *packet = reader->packet;
    if (!reader->filled) TR_TRY(add_blob(packet, reader->blob_size));
    if (fill(reader, packet->blobs.items[packet->blobs.count - 1]->data, reader->blob_size, bytes))
        reader->blob_size = 0;
    return NULL;
}

static bool is_complete(const tr_stream_reader *reader) {
    return reader->numbers == 3 && !reader->blobs_left && !reader->blob_size;
}

static tr_packet *take_if_complete(tr_stream_reader *reader) {
    tr_packet *packet = is_complete(reader) ? reader->packet : NULL;
    if (packet) *reader = (tr_stream_reader){0};
    return packet;
}

tr_status *tr_stream_read(tr_stream_reader *reader, tr_bytes bytes, tr_packet **out) {
    *out = NULL;
    while (bytes.size) {
        if (is_complete(reader)) return tr_invalid("%zu bytes past the end of a packet", bytes.size);
        if (reader->blob_size)
            TR_TRY(fill_blob(reader, &bytes));
        else if (fill(reader, &reader->number, sizeof reader->number, &bytes))
            TR_TRY(use_number(reader));
    }
    *out = take_if_complete(reader);
    return NULL;
}

bool tr_stream_awaits_blob(const tr_stream_reader *reader, size_t size) {
    return size > SMALL_BLOB_BYTES && size == reader->blob_size && !reader->filled;
}

tr_packet *tr_stream_take_blob(tr_stream_reader *reader, tr_tensor *blob) {
    tr_vec_push(&reader->packet->blobs, blob);
    reader->blob_size = 0;
    return take_if_complete(reader);
}
