/* Reads a file in order, through a buffer, decompressing if asked. It may block, and every failure names the
 * file. Bytes that it hands out are valid until the next peek or line. */
#pragma once

#include "base/text.h"

typedef enum {
    TR_UNCOMPRESSED,
    TR_ZLIB,
    TR_GZIP,
} tr_compression;

/* "", "ZLIB" or "GZIP". */
tr_status *tr_compression_named(tr_bytes name, tr_compression *out);
/* What zlib's inflateInit2 takes for it. */
int tr_window_bits(tr_compression compression);

typedef struct tr_stream tr_stream;

tr_status *tr_stream_open(const char *path, tr_compression compression, tr_stream **out);
/* Accepts NULL. */
void tr_stream_close(tr_stream *self);

/* Gives the bytes that come next, without taking them: at least `least`, or all that the file has left. The
 * buffer grows only as bytes arrive, to at most TR_MAX_PROTO_BYTES. Damaged compressed data is DATA_LOSS. */
tr_status *tr_stream_peek(tr_stream *self, size_t least, tr_bytes *out);
/* Takes bytes that the last peek gave. */
void tr_stream_skip(tr_stream *self, size_t count);
/* Takes so many bytes, or all that are left. */
tr_status *tr_stream_pass_over(tr_stream *self, int64_t count);
/* Takes a line, and gives it without its LF or CRLF. At the end of the file, out->data is NULL. */
tr_status *tr_stream_line(tr_stream *self, tr_bytes *out);

const char *tr_stream_path(const tr_stream *self);
/* The count of bytes taken, after decompression. */
uint64_t tr_stream_offset(const tr_stream *self);
