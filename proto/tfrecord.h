/* TFRecord files: each record is its length, a checksum of that, its bytes, and a checksum of those. */
#pragma once

#include "proto/file.h"
#include "proto/stream.h"

/* Takes the next record, which is valid until the stream is next used. At the end of the file, out->data is
 * NULL. A record that is damaged or cut short is DATA_LOSS. */
tr_status *tr_record_read(tr_stream *stream, tr_bytes *out);

/* Appends a record, with its length and checksums. */
tr_status *tr_record_append(tr_text *out, tr_bytes record);

/* Its file takes its name only when it is committed. */
typedef struct tr_record_writer tr_record_writer;

tr_status *tr_record_writer_open(const char *path, tr_compression compression, tr_record_writer **out);
/* A failure is kept for the commit to report. */
void tr_record_write(tr_record_writer *self, tr_bytes record);
/* Frees the writer, and clears *self. */
tr_status *tr_record_writer_commit(tr_record_writer **self);
/* Accepts NULL. */
void tr_record_writer_abandon(tr_record_writer *self);
