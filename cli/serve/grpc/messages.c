#include "cli/serve/grpc/grpc.h"

#include "proto/wire.h"

#include <inttypes.h>

/* At least what a sound message takes when it is unpacked, which may be fifty times its bytes. */
static size_t unpacked_size(const ProtobufCMessageDescriptor *type, tr_bytes rest) {
    enum {
        BYTES_A_FIELD = 48 /* its slot in a list, and protobuf-c's note of it */
    };
    size_t size = type->sizeof_message;
    for (tr_wire_field wire; tr_take_field(&rest, &wire); size += BYTES_A_FIELD) {
        const ProtobufCFieldDescriptor *field = protobuf_c_message_descriptor_get_field(type, wire.number);
        if (wire.type != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED) continue;
        if (field && field->type == PROTOBUF_C_TYPE_MESSAGE)
            size += unpacked_size(field->descriptor, wire.payload);
        else if (field && tr_wire_type_of(field->type) == PROTOBUF_C_WIRE_TYPE_VARINT)
            size += sizeof(int64_t) * wire.payload.size;
        else
            size += wire.payload.size;
    }
    return size;
}

tr_status *tr_grpc_unpack(tr_query *query, const ProtobufCMessageDescriptor *type) {
    const tr_bytes body = tr_text_bytes(&query->body);
    TR_TRY(tr_message_check(type, body));
    if (!query->method->is_brief)
        TR_TRY(tr_charge_add(&query->charge, unpacked_size(type, body), "the request"));
    return tr_message_unpack(type, body, &query->unpacked, &query->request);
}

tr_status *tr_grpc_take_spec(tr_query *query, const Tensorflow__Serving__ModelSpec *spec) {
    if (!spec) spec = TR_NEW(model_spec, &query->unpacked);
    query->spec.name =
        tr_arena_text(&query->arena, spec->name, strnlen(spec->name, TR_MAX_KEPT_HEADER_BYTES));
    if (spec->version_choice_case == TENSORFLOW__SERVING__MODEL_SPEC__VERSION_CHOICE_VERSION_LABEL)
        query->spec.label = spec->version_label;
    if (spec->version_choice_case != TENSORFLOW__SERVING__MODEL_SPEC__VERSION_CHOICE_VERSION) return NULL;
    query->spec.version = spec->version->value;
    return query->spec.version < 0
               ? tr_error(TR_NOT_FOUND, "there is no version %" PRId64, query->spec.version)
               : NULL;
}

Tensorflow__Serving__ModelSpec *tr_grpc_spec_of(const tr_version *version, const troupe_signature *signature,
                                                tr_arena *arena) {
    Tensorflow__Serving__ModelSpec *spec = TR_NEW(model_spec, arena);
    spec->name = version->owner->name;
    spec->version_choice_case = TENSORFLOW__SERVING__MODEL_SPEC__VERSION_CHOICE_VERSION;
    spec->version = tr_message_new(&google__protobuf__int64_value__descriptor, arena);
    spec->version->value = version->number;
    if (signature) spec->signature_name = (char *)signature->key;
    return spec;
}

/* query.c charges for a description. */
tr_status *tr_grpc_answer(tr_query *query, const void *message) {
    const size_t size = protobuf_c_message_get_packed_size(message);
    if (size > TR_MAX_PROTO_BYTES)
        return tr_error(TR_RESOURCE_EXHAUSTED, "the answer would be larger than 2 GiB");
    if (query->method->decode) TR_TRY(tr_charge_add(&query->charge, size, "the answer"));
    TR_TRY(tr_text_reserve(&query->answer, TR_GRPC_PREFIX_BYTES + size));
    const uint32_t spelled = htonl((uint32_t)size);
    tr_text_add(&query->answer, "", 1);
    tr_text_add(&query->answer, &spelled, sizeof spelled);
    query->answer.size +=
        protobuf_c_message_pack(message, (uint8_t *)query->answer.data + query->answer.size);
    query->answer.data[query->answer.size] = '\0';
    return NULL;
}
