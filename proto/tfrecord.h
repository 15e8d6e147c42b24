/* TFRecord files: each record is its length, a checksum of that, its bytes, and a checksum of those. */
#pragma once

#include "proto/stream.h"

/* Takes the next record, which is valid until the stream is next used. At the end of the file, out->data is
 * NULL. A record that is damaged or cut short is DATA_LOSS. */
tr_status *tr_record_read(tr_stream *stream, tr_bytes *out);
