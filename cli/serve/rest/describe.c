/* Answers that run no step. They are in protobuf's JSON, where a 64-bit integer is a string. */
#include "cli/serve/rest/rest.h"

#include "cli/serve/models/descriptions.h"

#include <inttypes.h>
#include <sodium.h>

static json_t *message_json(const ProtobufCMessage *message);

static json_t *bytes_json(ProtobufCBinaryData bytes) {
    const size_t room = sodium_base64_encoded_len(bytes.len, sodium_base64_VARIANT_ORIGINAL);
    char *coded = tr_alloc(room);
    json_t *json =
        json_string(sodium_bin2base64(coded, room, bytes.data, bytes.len, sodium_base64_VARIANT_ORIGINAL));
    free(coded);
    return json;
}

static json_t *real_json(double value) {
    json_t *json = json_real(value);
    return json ? json : json_string(value > 0 ? "Infinity" : value < 0 ? "-Infinity" : "NaN");
}

/* Reads the value at *at, and steps over it. */
static json_t *value_json(const ProtobufCFieldDescriptor *field, const char **at) {
#define TAKE(type) (*at += sizeof(type), *(type const *)(*at - sizeof(type)))
    switch (field->type) {
    case PROTOBUF_C_TYPE_MESSAGE: return message_json(TAKE(ProtobufCMessage *));
    case PROTOBUF_C_TYPE_STRING: return tr_json_text(TAKE(char *));
    case PROTOBUF_C_TYPE_BYTES: return bytes_json(TAKE(ProtobufCBinaryData));
    case PROTOBUF_C_TYPE_BOOL: return json_boolean(TAKE(protobuf_c_boolean));
    case PROTOBUF_C_TYPE_FLOAT: return real_json(TAKE(float));
    case PROTOBUF_C_TYPE_DOUBLE: return real_json(TAKE(double));
    case PROTOBUF_C_TYPE_INT64: return json_sprintf("%" PRId64, TAKE(int64_t));
    case PROTOBUF_C_TYPE_UINT64: return json_sprintf("%" PRIu64, TAKE(uint64_t));
    case PROTOBUF_C_TYPE_UINT32: return json_integer(TAKE(uint32_t));
    default: break;
    }
    const int32_t number = TAKE(int32_t);
    const ProtobufCEnumValue *named = field->type == PROTOBUF_C_TYPE_ENUM
                                          ? protobuf_c_enum_descriptor_get_value(field->descriptor, number)
                                          : NULL;
    return named ? json_string(named->name) : json_integer(number);
#undef TAKE
}

/* A list of entries with a key and a value is a map. */
static json_t *list_json(const ProtobufCFieldDescriptor *field, const char *at, size_t count) {
    const ProtobufCMessageDescriptor *type =
        field->type == PROTOBUF_C_TYPE_MESSAGE ? field->descriptor : NULL;
    const bool is_map = type && tr_ends_with(type->short_name, "Entry");
    json_t *all = is_map ? json_object() : json_array();
    for (size_t i = 0; i < count; i++) {
        json_t *item = value_json(field, &at);
        if (is_map)
            json_object_set(all, json_string_value(json_object_get(item, "key")),
                            json_object_get(item, "value"));
        else
            json_array_append(all, item);
        json_decref(item);
    }
    return all;
}

/* Fields are shown even at their defaults, but not absent messages or a oneof's other members. */
static json_t *message_json(const ProtobufCMessage *message) {
    json_t *object = json_object();
    for (unsigned i = 0; message && i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        const char *at = (const char *)message + field->offset;
        const void *quantifier = (const char *)message + field->quantifier_offset;
        if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF && *(const uint32_t *)quantifier != field->id)
            continue;
        if (field->label == PROTOBUF_C_LABEL_REPEATED)
            tr_json_set(object, field->name,
                        list_json(field, *(char *const *)at, *(const size_t *)quantifier));
        else if (field->type != PROTOBUF_C_TYPE_MESSAGE || *(void *const *)at)
            tr_json_set(object, field->name, value_json(field, &at));
    }
    return object;
}

static tr_status *put(tr_query *query, json_t *json) {
    tr_put_json(&query->answer, json);
    tr_rest_put(query, "\n");
    return NULL;
}

static tr_status *describe_status(tr_query *query) {
    Tensorflow__Serving__GetModelStatusResponse *status;
    TR_TRY(tr_describe_status(&query->server->registry, query->spec, &query->arena, &status));
    return put(query, message_json(&status->base));
}

static tr_status *describe_metadata(tr_query *query) {
    tr_version *version;
    TR_TRY(tr_registry_find_version(&query->server->registry, query->spec, &version));
    return put(query, json_pack("{s:{s:o,s:s,s:o},s:{s:o}}", "model_spec", "name",
                                tr_json_text(query->spec.name), "signature_name", "", "version",
                                json_sprintf("%" PRId64, version->number), "metadata", "signature_def",
                                message_json(&tr_describe_signatures(version, &query->arena)->base)));
}

static tr_status *describe_metrics(tr_query *query) {
    tr_put_metrics(query->server, &query->answer);
    return NULL;
}

const tr_method tr_rest_status = {"status", .describe = describe_status, .is_brief = true};
const tr_method tr_rest_metadata = {"metadata", .describe = describe_metadata, .is_brief = true};
const tr_method tr_rest_metrics = {"metrics", .describe = describe_metrics, .is_brief = true};

/* ---- Failures ---- */

int tr_http_status_of(const tr_query *query) {
    if (query->is_too_large) return 413;
    switch (query->failure ? query->failure->code : TR_OK) {
    case TR_OK: return 200;
    case TR_INVALID_ARGUMENT:
    case TR_FAILED_PRECONDITION:
    case TR_OUT_OF_RANGE: return 400;
    case TR_UNAUTHENTICATED: return 401;
    case TR_PERMISSION_DENIED: return 403;
    case TR_NOT_FOUND: return 404;
    case TR_ALREADY_EXISTS:
    case TR_ABORTED: return 409;
    case TR_RESOURCE_EXHAUSTED: return 429;
    case TR_CANCELLED: return 499;
    case TR_UNIMPLEMENTED: return 501;
    case TR_UNAVAILABLE: return 503;
    case TR_DEADLINE_EXCEEDED: return 504;
    default: return 500;
    }
}

void tr_rest_put_failure(const tr_status *failure, tr_text *answer) {
    char *message = tr_format("%.*s", TR_MAX_FAILURE_BYTES, failure->message);
    tr_put_json(answer, json_pack("{s:o}", "error", tr_json_text(message)));
    tr_text_add(answer, "\n", 1);
    free(message);
}
