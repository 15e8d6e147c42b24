#include "proto/wire.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the file formats copy numbers as they lie");

enum {
    MAX_VARINT_BYTES = 10
};

bool tr_take_bytes(tr_bytes *rest, uint64_t size, tr_bytes *out) {
    if (size > rest->size) return false;
    *out = (tr_bytes){rest->data, size};
    if (size > 0) *rest = (tr_bytes){rest->data + size, rest->size - size};
    return true;
}

bool tr_take_varint(tr_bytes *rest, uint64_t *out) {
    uint64_t value = 0;
    for (size_t i = 0; i < rest->size && i < MAX_VARINT_BYTES; i++) {
        const uint8_t byte = (uint8_t)rest->data[i];
        value |= (uint64_t)(byte & 0x7f) << 7 * i;
        if (byte & 0x80) continue;
        *rest = (tr_bytes){rest->data + i + 1, rest->size - i - 1};
        *out = value;
        return true;
    }
    return false;
}

static bool take_fixed(tr_bytes *rest, size_t size, uint64_t *out) {
    tr_bytes bits;
    if (!tr_take_bytes(rest, size, &bits)) return false;
    memcpy(out, bits.data, size);
    return true;
}

bool tr_take_wire_number(tr_bytes *rest, ProtobufCWireType type, uint64_t *out) {
    if (type == PROTOBUF_C_WIRE_TYPE_VARINT) return tr_take_varint(rest, out);
    return take_fixed(rest, type == PROTOBUF_C_WIRE_TYPE_32BIT ? 4 : 8, out);
}

bool tr_take_field(tr_bytes *rest, tr_wire_field *out) {
    uint64_t tag, size;
    if (!tr_take_varint(rest, &tag) || tag > UINT32_MAX || tag >> 3 == 0) return false;
    *out = (tr_wire_field){.number = (uint32_t)(tag >> 3), .type = (ProtobufCWireType)(tag & 7)};
    switch (out->type) {
    case PROTOBUF_C_WIRE_TYPE_VARINT:
    case PROTOBUF_C_WIRE_TYPE_32BIT:
    case PROTOBUF_C_WIRE_TYPE_64BIT: return tr_take_wire_number(rest, out->type, &out->value);
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
        return tr_take_varint(rest, &size) && tr_take_bytes(rest, size, &out->payload);
    default: return false;
    }
}

void tr_put_varint(tr_text *text, uint64_t value) {
    uint8_t bytes[MAX_VARINT_BYTES];
    size_t size = 0;
    for (; value >= 0x80; value >>= 7) bytes[size++] = (uint8_t)(value | 0x80);
    bytes[size++] = (uint8_t)value;
    tr_text_add(text, bytes, size);
}

void tr_put_wire_number(tr_text *text, ProtobufCWireType type, uint64_t value) {
    if (type == PROTOBUF_C_WIRE_TYPE_VARINT)
        tr_put_varint(text, value);
    else
        tr_text_add(text, &value, type == PROTOBUF_C_WIRE_TYPE_32BIT ? 4 : 8);
}

void tr_put_field(tr_text *text, const tr_wire_field *field) {
    tr_put_varint(text, (uint64_t)field->number << 3 | field->type);
    const bool has_payload = field->type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
    tr_put_wire_number(text, has_payload ? PROTOBUF_C_WIRE_TYPE_VARINT : field->type,
                       has_payload ? field->payload.size : field->value);
    if (has_payload) tr_text_add(text, field->payload.data, field->payload.size);
}

void tr_put_bytes_field(tr_text *text, uint32_t number, tr_bytes payload) {
    tr_put_field(text, &(tr_wire_field){number, PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED, .payload = payload});
}

tr_status *tr_append_bytes_field(tr_text *text, uint32_t number, tr_bytes payload) {
    TR_TRY(tr_text_reserve(text, 2 * (size_t)MAX_VARINT_BYTES + payload.size));
    tr_put_bytes_field(text, number, payload);
    return NULL;
}

ProtobufCWireType tr_wire_type_of(ProtobufCType type) {
    switch (type) {
    case PROTOBUF_C_TYPE_FLOAT:
    case PROTOBUF_C_TYPE_FIXED32:
    case PROTOBUF_C_TYPE_SFIXED32: return PROTOBUF_C_WIRE_TYPE_32BIT;
    case PROTOBUF_C_TYPE_DOUBLE:
    case PROTOBUF_C_TYPE_FIXED64:
    case PROTOBUF_C_TYPE_SFIXED64: return PROTOBUF_C_WIRE_TYPE_64BIT;
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_BYTES:
    case PROTOBUF_C_TYPE_MESSAGE: return PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
    default: return PROTOBUF_C_WIRE_TYPE_VARINT;
    }
}
