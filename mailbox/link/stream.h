/* A packet as a stream of bytes: its step, its record, its count of blobs, then each blob's size and bytes.
 * The numbers are 64-bit and little-endian. */
#pragma once

#include "mailbox/link/link.h"

size_t tr_stream_size(const tr_packet *packet);

/* A zeroed one is at the start of a packet. */
typedef struct {
    bool begun;
    int blob;
    size_t offset; /* in that blob; its size has been written unless this is 0 */
} tr_stream_writer;

/* A stretch of a blob, to be sent from where it lies. */
typedef struct {
    const tr_tensor *blob; /* NULL if there is none */
    size_t offset, size;
} tr_stretch;

typedef struct {
    size_t copied, stretch; /* about so many bytes of each make a piece */
    size_t whole;           /* a blob of up to so many is not cut */
    bool spares_regions;    /* nor is one that lies in this process's shared memory */
} tr_stream_cuts;

/* Takes the next piece: numbers and small blobs are appended to `copied`, and *stretch follows them. True if
 * the packet is finished. */
bool tr_stream_write(tr_stream_writer *writer, const tr_packet *packet, const tr_stream_cuts *cuts,
                     tr_text *copied, tr_stretch *stretch);

/* A zeroed one is between packets. */
typedef struct {
    tr_packet *packet;
    int numbers; /* read so far, up to 3 */
    uint64_t blobs_left;
    uint64_t number;
    size_t blob_size; /* 0 unless a blob is being read. It joins the packet with its first byte */
    size_t filled;    /* of the number or the blob */
} tr_stream_reader;

/* Sets *out to the packet if the bytes complete it, and else to NULL. They must not go past its end. */
tr_status *tr_stream_read(tr_stream_reader *reader, tr_bytes bytes, tr_packet **out);

/* Whether the next `size` bytes are all of one large blob. */
bool tr_stream_awaits_blob(const tr_stream_reader *reader, size_t size);
/* Takes that blob in place of its bytes. Returns the packet if it is complete now, and else NULL. */
tr_packet *tr_stream_take_blob(tr_stream_reader *reader, tr_tensor *blob);
