/* Reads the protobuf text format (.pbtxt). Fields that our schemas leave out are skipped. A failure is an
 * INVALID_ARGUMENT that gives the line and column. */
#pragma once

#include "proto/message.h"

/* Appends the message's binary form to `out`. */
tr_status *tr_text_format_to_binary(const ProtobufCMessageDescriptor *type, tr_bytes text, tr_text *out);
/* As tr_message_unpack. */
tr_status *tr_text_format_unpack(const ProtobufCMessageDescriptor *type, tr_bytes text, tr_arena *arena,
                                 void *out);
/* For files that people write: a field that the schema lacks is an error, unless it lists none at all. */
tr_status *tr_text_format_unpack_strictly(const ProtobufCMessageDescriptor *type, tr_bytes text,
                                          tr_arena *arena, void *out);
