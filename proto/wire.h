/* The protobuf wire format, for readers that walk a message without unpacking it. Checkpoints use the same
 * varints. */
#pragma once

#include "base/text.h"

#include <protobuf-c/protobuf-c.h>

typedef struct {
    uint32_t number;
    ProtobufCWireType type;
    uint64_t value;   /* a varint's, or a fixed field's bits */
    tr_bytes payload; /* a length-prefixed field's */
} tr_wire_field;

/* Each takes from the front of `rest`, and is false if what is there is cut short or malformed. */
bool tr_take_bytes(tr_bytes *rest, uint64_t size, tr_bytes *out);
bool tr_take_varint(tr_bytes *rest, uint64_t *out);
/* One number without its tag, as a packed list has them. */
bool tr_take_wire_number(tr_bytes *rest, ProtobufCWireType type, uint64_t *out);
bool tr_take_field(tr_bytes *rest, tr_wire_field *out);

void tr_put_varint(tr_text *text, uint64_t value);
void tr_put_wire_number(tr_text *text, ProtobufCWireType type, uint64_t value);
void tr_put_field(tr_text *text, const tr_wire_field *field);
void tr_put_bytes_field(tr_text *text, uint32_t number, tr_bytes payload);
/* The same, for a payload whose size an input dictates. */
tr_status *tr_append_bytes_field(tr_text *text, uint32_t number, tr_bytes payload);

/* How one value of that type is written. */
ProtobufCWireType tr_wire_type_of(ProtobufCType type);

/* The code of a failure that came in a message. A number that is no failure's is TR_UNKNOWN. */
static inline tr_code tr_failure_code_of(int32_t number) {
    return number > TR_OK && number <= TR_UNAUTHENTICATED ? (tr_code)number : TR_UNKNOWN;
}
