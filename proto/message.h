/* Messages to and from bytes. Never call protobuf-c's own unpack on outside input: it has no limit of depth
 * or memory, and gives no reason when it fails. */
#pragma once

#include "base/arena.h"
#include "base/text.h"

#include <protobuf-c/protobuf-c.h>

/* `out` is the address of a pointer to the descriptor's message, which lives in `arena` and does not point
 * into `bytes`. An absent submessage is NULL, and a map keeps entries with the same key: the last counts.
 * Malformed bytes are an INVALID_ARGUMENT. */
tr_status *tr_message_unpack(const ProtobufCMessageDescriptor *type, tr_bytes bytes, tr_arena *arena,
                             void *out);

/* The checks of tr_message_unpack that need no memory: all but those of packed lists of numbers. */
tr_status *tr_message_check(const ProtobufCMessageDescriptor *type, tr_bytes bytes);

/* An empty message in `arena`. */
void *tr_message_new(const ProtobufCMessageDescriptor *type, tr_arena *arena);

/* Appends any message's bytes to `out`. Fails, adding nothing, past TR_MAX_PROTO_BYTES. */
tr_status *tr_message_pack(const void *message, tr_text *out);

static inline tr_bytes tr_binary_bytes(ProtobufCBinaryData binary) {
    return (tr_bytes){(const char *)binary.data, binary.len};
}

/* Borrows the bytes. */
static inline ProtobufCBinaryData tr_binary_of(tr_bytes bytes) {
    return (ProtobufCBinaryData){bytes.size, (uint8_t *)bytes.data};
}
