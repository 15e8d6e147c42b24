#include "proto/message.h"

#include "base/headroom.h"
#include "base/limits.h"
#include "base/vec.h"
#include "proto/wire.h"

enum {
    /* From here on memory comes from malloc, which may refuse. */
    LARGE_ALLOCATION = 1 << 20,
};

static bool is_single_message(const ProtobufCFieldDescriptor *field) {
    return field->type == PROTOBUF_C_TYPE_MESSAGE && field->label != PROTOBUF_C_LABEL_REPEATED;
}

/* ---- Checking ---- */

typedef struct {
    const char *start;
    bool needs_merging; /* a single submessage comes in several parts */
    int deepest;
} scan;

static bool has_right_wire_type(const ProtobufCFieldDescriptor *field, const tr_wire_field *wire) {
    const bool packed =
        field->label == PROTOBUF_C_LABEL_REPEATED && wire->type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
    return packed || wire->type == tr_wire_type_of(field->type);
}

static tr_status *check(scan *self, const ProtobufCMessageDescriptor *type, tr_bytes rest, int depth) {
    if (depth > TR_MAX_PROTO_DEPTH)
        return tr_invalid("messages are nested more than %d deep at byte %td", TR_MAX_PROTO_DEPTH,
                          rest.data - self->start);
    self->deepest = (int)tr_max(self->deepest, depth);
    uint64_t seen = 0; /* a bit for each field; sharing one costs only a needless merge */
    while (rest.size > 0) {
        const ptrdiff_t at = rest.data - self->start;
        tr_wire_field wire;
        if (!tr_take_field(&rest, &wire))
            return tr_invalid("a field of %s is cut short or malformed at byte %td", type->short_name, at);
        const ProtobufCFieldDescriptor *field = protobuf_c_message_descriptor_get_field(type, wire.number);
        if (!field) continue;
        if (!has_right_wire_type(field, &wire))
            return tr_invalid("%s.%s has the wrong wire type at byte %td", type->short_name, field->name, at);
        /* protobuf-c would end the string there, and so read another name. */
        if (field->type == PROTOBUF_C_TYPE_STRING && memchr(wire.payload.data, 0, wire.payload.size))
            return tr_invalid("%s.%s holds a NUL at byte %td", type->short_name, field->name, at);
        if (field->type != PROTOBUF_C_TYPE_MESSAGE) continue;

        const uint64_t bit = UINT64_C(1) << (field - type->fields) % 64;
        self->needs_merging |= is_single_message(field) && (seen & bit);
        seen |= bit;
        TR_TRY(check(self, field->descriptor, wire.payload, depth + 1));
    }
    return NULL;
}

/* ---- Merging. The parts of a submessage mean the same as their concatenation. ---- */

static void rewrite(const ProtobufCMessageDescriptor *type, tr_bytes rest, tr_text *out);

static void rewrite_submessage(const ProtobufCFieldDescriptor *field, tr_bytes payload, tr_text *out) {
    tr_text inner = {0};
    rewrite(field->descriptor, payload, &inner);
    tr_put_bytes_field(out, field->id, tr_text_bytes(&inner));
    tr_text_free(&inner);
}

typedef struct {
    bool present;
    tr_text parts;
} gathered;

/* Setting one member of a oneof drops the others. */
static void drop_rivals(const ProtobufCMessageDescriptor *type, const ProtobufCFieldDescriptor *field,
                        gathered *singles) {
    if (!(field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)) return;
    for (unsigned i = 0; i < type->n_fields; i++) {
        if (&type->fields[i] == field || type->fields[i].quantifier_offset != field->quantifier_offset)
            continue;
        tr_text_free(&singles[i].parts);
        singles[i].present = false;
    }
}

/* Copies a checked message, with each single submessage in one part. */
static void rewrite(const ProtobufCMessageDescriptor *type, tr_bytes rest, tr_text *out) {
    gathered *singles = tr_alloc_array(type->n_fields, sizeof *singles);
    for (tr_wire_field wire; tr_take_field(&rest, &wire);) {
        const ProtobufCFieldDescriptor *field = protobuf_c_message_descriptor_get_field(type, wire.number);
        if (field) drop_rivals(type, field, singles);
        if (!field || field->type != PROTOBUF_C_TYPE_MESSAGE) {
            tr_put_field(out, &wire);
        } else if (is_single_message(field)) {
            gathered *single = &singles[field - type->fields];
            single->present = true;
            tr_text_add(&single->parts, wire.payload.data, wire.payload.size);
        } else {
            rewrite_submessage(field, wire.payload, out);
        }
    }
    for (unsigned i = 0; i < type->n_fields; i++) {
        if (singles[i].present) rewrite_submessage(&type->fields[i], tr_text_bytes(&singles[i].parts), out);
        tr_text_free(&singles[i].parts);
    }
    free(singles);
}

/* ---- Unpacking ---- */

typedef struct {
    tr_arena *arena;
    size_t left;
    bool refused;
} budget;

static void *allocate(void *context, size_t size) {
    budget *self = context;
    void *memory = NULL;
    if (size <= self->left && tr_has_memory(size)) {
        self->left -= size;
        memory = size < LARGE_ALLOCATION ? tr_arena_alloc(self->arena, size) : malloc(size);
        if (memory && size >= LARGE_ALLOCATION) {
            tr_count_allocation(size);
            tr_arena_on_free(self->arena, free, memory);
        }
    }
    self->refused |= !memory;
    return memory;
}

static void leave_to_arena(void *context, void *memory) {
    (void)context;
    (void)memory;
}

static tr_status *unpack_checked(const ProtobufCMessageDescriptor *type, tr_bytes bytes, tr_arena *arena,
                                 void *out) {
    budget memory = {arena, TR_MAX_UNPACKED_BYTES + TR_MAX_UNPACKED_PER_BYTE * bytes.size};
    ProtobufCAllocator allocator = {allocate, leave_to_arena, &memory};
    void *message = protobuf_c_message_unpack(type, &allocator, bytes.size, (const uint8_t *)bytes.data);
    if (memory.refused)
        return tr_error(TR_RESOURCE_EXHAUSTED, "a %s of %zu bytes needs too much memory", type->short_name,
                        bytes.size);
    if (!message) return tr_invalid("not a valid %s: a list of numbers is malformed", type->short_name);
    memcpy(out, &message, sizeof message);
    return NULL;
}

tr_status *tr_message_unpack(const ProtobufCMessageDescriptor *type, tr_bytes bytes, tr_arena *arena,
                             void *out) {
    if (bytes.size > TR_MAX_PROTO_BYTES)
        return tr_invalid("a %s of %zu bytes is over the limit of 2 GiB", type->short_name, bytes.size);
    scan found = {bytes.data};
    tr_status *err = check(&found, type, bytes, 0);
    if (err) return tr_status_wrap(err, "not a valid %s", type->short_name);
    if (!found.needs_merging) return unpack_checked(type, bytes, arena, out);

    /* Each level holds a copy of what is inside it, in a text that may be half empty. */
    TR_TRY(tr_need_memory(2 * ((size_t)found.deepest + 3) * bytes.size, "a message that comes in parts"));
    tr_text merged = {0};
    rewrite(type, bytes, &merged);
    err = unpack_checked(type, tr_text_bytes(&merged), arena, out);
    tr_text_free(&merged);
    return err;
}

tr_status *tr_message_check(const ProtobufCMessageDescriptor *type, tr_bytes bytes) {
    return tr_status_wrap(check(&(scan){bytes.data}, type, bytes, 0), "not a valid %s", type->short_name);
}

void *tr_message_new(const ProtobufCMessageDescriptor *type, tr_arena *arena) {
    void *message = tr_arena_alloc(arena, type->sizeof_message);
    protobuf_c_message_init(type, message);
    return message;
}

typedef struct {
    ProtobufCBuffer base;
    tr_text *text;
} text_sink;

static void append(ProtobufCBuffer *sink, size_t size, const uint8_t *bytes) {
    tr_text_add(((text_sink *)sink)->text, bytes, size);
}

tr_status *tr_message_pack(const void *message, tr_text *out) {
    const ProtobufCMessage *base = message;
    const size_t size = protobuf_c_message_get_packed_size(base);
    if (size > TR_MAX_PROTO_BYTES)
        return tr_invalid("a %s of %zu bytes is over the limit of 2 GiB", base->descriptor->short_name, size);
    TR_TRY(tr_text_reserve(out, size));
    text_sink sink = {{append}, out};
    protobuf_c_message_pack_to_buffer(base, &sink.base);
    return NULL;
}
