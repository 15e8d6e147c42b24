#include "graph/ir/canonical.h"

#include "base/vec.h"
#include "proto/message.h"
#include "proto/schema/graph.pb-c.h"
#include "proto/wire.h"

static int by_text(const void *a, const void *b) {
    return tr_bytes_compare(*(const tr_bytes *)a, *(const tr_bytes *)b);
}

static void add_canonical(const ProtobufCMessageDescriptor *type, tr_bytes message, tr_text *out);

/* Appends one field, and says whether its place among the others matters. */
static bool add_canonical_field(const ProtobufCMessageDescriptor *type, tr_wire_field field, tr_text *out) {
    const ProtobufCFieldDescriptor *known = protobuf_c_message_descriptor_get_field(type, field.number);
    if (!known) return false;
    const ProtobufCMessageDescriptor *inner =
        known->type == PROTOBUF_C_TYPE_MESSAGE ? known->descriptor : NULL;
    tr_text payload = {0};
    if (inner) {
        add_canonical(inner, field.payload, &payload);
        field.payload = tr_text_bytes(&payload);
    }
    tr_put_field(out, &field);
    tr_text_free(&payload);
    return !inner ||
           !(tr_ends_with(inner->short_name, "Entry") || inner == &tensorflow__node_def__descriptor);
}

/* The message without the fields that we do not know, and with its maps and nodes sorted. */
static void add_canonical(const ProtobufCMessageDescriptor *type, tr_bytes message, tr_text *out) {
    TR_VEC(tr_bytes) unordered = {0};
    for (tr_wire_field field = {0}; message.size && tr_take_field(&message, &field);
         field = (tr_wire_field){0}) {
        tr_text text = {0};
        if (add_canonical_field(type, field, &text)) {
            tr_text_add(out, text.data, text.size);
            tr_text_free(&text);
        }
        if (text.data) tr_vec_push(&unordered, tr_text_bytes(&text));
    }
    if (unordered.count) qsort(unordered.items, (size_t)unordered.count, sizeof(tr_bytes), by_text);
    for (int i = 0; i < unordered.count; i++) {
        tr_text_add(out, unordered.items[i].data, unordered.items[i].size);
        free((char *)unordered.items[i].data);
    }
    tr_vec_free(&unordered);
}

/* Unpacking first bounds the depth. */
tr_status *tr_canonical_function(tr_bytes definition, tr_text *out) {
    tr_arena scratch = {0};
    Tensorflow__FunctionDef *def = NULL;
    tr_status *status = tr_message_unpack(&tensorflow__function_def__descriptor, definition, &scratch, &def);
    if (!status) add_canonical(&tensorflow__function_def__descriptor, definition, out);
    tr_arena_free(&scratch);
    return status;
}
