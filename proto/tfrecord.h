/* TFRecord files: each record is its length, a checksum of that, its bytes, and a checksum of those. */
#pragma once

#include "proto/stream.h"

/* Takes the next record, which is valid until the stream is next used. At the end of the file, out->data is
 * NULL. A record that is damaged or cut short is DATA_LOSS. */
tr_status *tr_record_read(tr_stream *stream, tr_bytes *out);

typedef struct tr_record_writer tr_record_writer;

tr_status *tr_record_writer_open(const char *path, tr_compression compression, tr_record_writer **out);
/* A failure is kept for the close to report. */
void tr_record_write(tr_record_writer *self, tr_bytes record);
/* Frees the writer. The file appears now, unless this fails. */
tr_status *tr_record_writer_close(tr_record_writer *self);
