#include "proto/descriptor.h"

#include "base/memory.h"
#include "base/table.h"
#include "proto/message.h"
#include "proto/schema/descriptor.pb-c.h"
#include "proto/schema/event.pb-c.h"
#include "proto/schema/example.pb-c.h"
#include "proto/schema/saved_model.pb-c.h"

static tr_status *no_field(const char *message, tr_bytes name) {
    return tr_invalid("message '%s' has no field '%s'", message, name.data);
}

/* ---- Our own schemas ---- */

static void collect_types(const ProtobufCMessageDescriptor *type, tr_table *by_name) {
    if (tr_table_put(by_name, tr_bytes_of(type->name), (void *)type)) return;
    for (unsigned i = 0; i < type->n_fields; i++)
        if (type->fields[i].type == PROTOBUF_C_TYPE_MESSAGE)
            collect_types(type->fields[i].descriptor, by_name);
}

static tr_status *describe_own(const char *message, const tr_bytes *names, int count,
                               tr_field_description *out) {
    const ProtobufCMessageDescriptor *const roots[] = {
        &tensorflow__example__descriptor, &tensorflow__sequence_example__descriptor,
        &tensorflow__event__descriptor, &tensorflow__graph_def__descriptor,
        &tensorflow__saved_model__descriptor};
    tr_table by_name = {0};
    for (size_t i = 0; i < TR_COUNT(roots); i++) collect_types(roots[i], &by_name);
    const ProtobufCMessageDescriptor *type = tr_table_find(&by_name, message);
    tr_table_free(&by_name);
    if (!type) return tr_invalid("message '%s' is not built in; give its descriptor_source", message);
    for (int i = 0; i < count; i++) {
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field_by_name(type, names[i].data);
        if (!field) return no_field(message, names[i]);
        out[i] = (tr_field_description){field->id, field->type, field->label == PROTOBUF_C_LABEL_REPEATED,
                                        field->flags & PROTOBUF_C_FIELD_FLAG_PACKED};
    }
    return NULL;
}

/* ---- A descriptor set ---- */

typedef struct {
    const Troupe__MessageDescriptor *message;
    const Troupe__EnumDescriptor *enumeration;
    bool is_proto3;
} found_type;

/* What follows `scope` and a dot in `name`; NULL if it does not begin so. */
static const char *inside(const char *name, const char *scope) {
    if (!*scope) return name;
    return tr_starts_with(name, scope) && name[strlen(scope)] == '.' ? name + strlen(scope) + 1 : NULL;
}

static void search(const char *name, Troupe__MessageDescriptor *const *messages, size_t message_count,
                   Troupe__EnumDescriptor *const *enums, size_t enum_count, found_type *out) {
    for (size_t i = 0; name && i < enum_count; i++)
        if (tr_streq(name, enums[i]->name)) out->enumeration = enums[i];
    for (size_t i = 0; name && i < message_count; i++) {
        const Troupe__MessageDescriptor *each = messages[i];
        if (tr_streq(name, each->name)) out->message = each;
        search(inside(name, each->name), each->nested_type, each->n_nested_type, each->enum_type,
               each->n_enum_type, out);
    }
}

static found_type find_type(const Troupe__FileDescriptorSet *set, const char *name) {
    found_type found = {0};
    for (size_t i = 0; i < set->n_file && !found.message && !found.enumeration; i++) {
        const Troupe__FileDescriptor *file = set->file[i];
        search(inside(name, file->package), file->message_type, file->n_message_type, file->enum_type,
               file->n_enum_type, &found);
        found.is_proto3 = tr_streq(file->syntax, "proto3");
    }
    return found;
}

/* The value that the field names, or else the first. */
static tr_bytes enum_default(const Troupe__FileDescriptorSet *set, const Troupe__FieldDescriptor *field,
                             tr_arena *arena) {
    const Troupe__EnumDescriptor *type =
        find_type(set, field->type_name + (*field->type_name == '.')).enumeration;
    for (size_t i = 0; type && i < type->n_value; i++)
        if (!field->default_value.len ||
            tr_bytes_equal(tr_binary_bytes(field->default_value), tr_bytes_of(type->value[i]->name)))
            return tr_bytes_of(tr_arena_format(arena, "%d", type->value[i]->number));
    return (tr_bytes){0};
}

/* protoc escapes the default of a bytes field as C does, with three octal digits for what has no letter. */
static tr_bytes unescape(tr_bytes text, tr_arena *arena) {
    char *out = tr_arena_alloc(arena, text.size + 1);
    size_t size = 0;
    for (size_t at = 0; at < text.size; at++) {
        const bool is_escaped = text.data[at] == '\\' && at + 1 < text.size;
        int byte = (uint8_t)text.data[at += is_escaped];
        if (is_escaped && byte >= '0' && byte <= '7' && at + 2 < text.size) {
            byte = (byte & 7) << 6 | (text.data[at + 1] & 7) << 3 | (text.data[at + 2] & 7);
            at += 2;
        } else if (is_escaped) {
            byte = byte == 'n' ? '\n' : byte == 'r' ? '\r' : byte == 't' ? '\t' : byte;
        }
        out[size++] = (char)byte;
    }
    return (tr_bytes){out, size};
}

static tr_status *describe_field(const Troupe__FileDescriptorSet *set, const Troupe__FieldDescriptor *field,
                                 bool is_proto3, tr_arena *arena, tr_field_description *out) {
    enum {
        GROUP = 10,
        REPEATED = 3
    };
    /* By the number in a descriptor, from 1. */
    static const ProtobufCType types[] = {
        PROTOBUF_C_TYPE_DOUBLE, PROTOBUF_C_TYPE_FLOAT,   PROTOBUF_C_TYPE_INT64,    PROTOBUF_C_TYPE_UINT64,
        PROTOBUF_C_TYPE_INT32,  PROTOBUF_C_TYPE_FIXED64, PROTOBUF_C_TYPE_FIXED32,  PROTOBUF_C_TYPE_BOOL,
        PROTOBUF_C_TYPE_STRING, PROTOBUF_C_TYPE_MESSAGE, PROTOBUF_C_TYPE_MESSAGE,  PROTOBUF_C_TYPE_BYTES,
        PROTOBUF_C_TYPE_UINT32, PROTOBUF_C_TYPE_ENUM,    PROTOBUF_C_TYPE_SFIXED32, PROTOBUF_C_TYPE_SFIXED64,
        PROTOBUF_C_TYPE_SINT32, PROTOBUF_C_TYPE_SINT64};
    if (field->type < 1 || field->type > (int)TR_COUNT(types) || field->type == GROUP)
        return tr_error(TR_UNIMPLEMENTED, "field '%s' is a group, or of no known type", field->name);
    *out = (tr_field_description){field->number, types[field->type - 1], field->label == REPEATED,
                                  .default_value = tr_binary_bytes(field->default_value)};
    const bool packs = field->options && field->options->has_packed_case ? field->options->packed : is_proto3;
    out->is_packed =
        packs && out->is_repeated && tr_wire_type_of(out->type) != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
    if (out->type == PROTOBUF_C_TYPE_ENUM) out->default_value = enum_default(set, field, arena);
    if (out->type == PROTOBUF_C_TYPE_BYTES) out->default_value = unescape(out->default_value, arena);
    if (out->type == PROTOBUF_C_TYPE_BOOL)
        out->default_value = tr_bytes_of(tr_bytes_equal(out->default_value, tr_bytes_of("true")) ? "1" : "");
    return NULL;
}

tr_status *tr_describe_fields(tr_bytes descriptor_set, const char *message, const tr_bytes *names, int count,
                              tr_arena *arena, tr_field_description *out) {
    if (!descriptor_set.data) return describe_own(message, names, count, out);
    Troupe__FileDescriptorSet *set;
    TR_TRY(tr_status_wrap(
        tr_message_unpack(&troupe__file_descriptor_set__descriptor, descriptor_set, arena, &set),
        "reading the descriptors"));
    const found_type found = find_type(set, message);
    if (!found.message) return tr_invalid("the descriptors have no message '%s'", message);
    for (int i = 0; i < count; i++) {
        size_t at = 0;
        while (at < found.message->n_field && !tr_streq(found.message->field[at]->name, names[i].data)) at++;
        if (at == found.message->n_field) return no_field(message, names[i]);
        TR_TRY(describe_field(set, found.message->field[at], found.is_proto3, arena, &out[i]));
    }
    return NULL;
}
