/* The fields of any protobuf messages, to and from tensors. Each has a last axis for a field's values, and
 * `sizes` says how many of those each message has. */
#include "base/convert.h"
#include "base/number.h"
#include "graph/ops/strings/elements.h"
#include "proto/descriptor.h"
#include "proto/file.h"

#define BUILT_IN "local://"
#define INLINE "bytes://"

typedef struct {
    tr_arena arena;
    int count;
    tr_field_description *fields; /* NULL if the descriptors are in a file, which each run reads */
} schema;

/* ---- Values ---- */

static tr_dtype dtype_of(ProtobufCType type) {
    switch (type) {
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_SINT64:
    case PROTOBUF_C_TYPE_SFIXED64: return TR_INT64;
    case PROTOBUF_C_TYPE_UINT32:
    case PROTOBUF_C_TYPE_FIXED32: return TR_UINT32;
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64: return TR_UINT64;
    case PROTOBUF_C_TYPE_FLOAT: return TR_FLOAT;
    case PROTOBUF_C_TYPE_DOUBLE: return TR_DOUBLE;
    case PROTOBUF_C_TYPE_BOOL: return TR_BOOL;
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_BYTES:
    case PROTOBUF_C_TYPE_MESSAGE: return TR_STRING;
    default: return TR_INT32;
    }
}

/* A tensor may also be the wider type of its field's kind. */
static bool suits(ProtobufCType type, tr_dtype dtype) {
    const tr_dtype own = dtype_of(type);
    return dtype == own || (type != PROTOBUF_C_TYPE_ENUM && tr_kind_of(dtype) == tr_kind_of(own) &&
                            tr_dtype_size(dtype) == sizeof(uint64_t));
}

static bool is_zigzag(ProtobufCType type) {
    return type == PROTOBUF_C_TYPE_SINT32 || type == PROTOBUF_C_TYPE_SINT64;
}

static tr_status *store_value(ProtobufCType type, const tr_wire_field *value, tr_tensor *out, int64_t at) {
    if (out->dtype == TR_STRING) return tr_string_assign(tr_tensor_at(out, at), value->payload);
    uint64_t bits = type == PROTOBUF_C_TYPE_SINT32 ? (uint32_t)value->value : value->value;
    if (is_zigzag(type)) bits = bits >> 1 ^ (0 - (bits & 1));
    if (type == PROTOBUF_C_TYPE_BOOL) bits = bits != 0;
    union {
        uint64_t bits;
        float real32;
        double real64;
        uint32_t word;
    } number = {bits};
    tr_convert(out->dtype, tr_tensor_at(out, at), dtype_of(type), &number, 1);
    return NULL;
}

static tr_wire_field load_value(const tr_field_description *field, const tr_tensor *values, int64_t at) {
    tr_wire_field out = {field->number, tr_wire_type_of(field->type)};
    const tr_dtype own = dtype_of(field->type);
    if (own == TR_STRING) {
        out.payload = tr_string_at(values, at);
        return out;
    }
    tr_tensor *number = tr_scalar_int(own, 0);
    tr_convert(own, number->data, values->dtype, tr_tensor_at(values, at), 1);
    if (tr_kind_of(own) == TR_KIND_SIGNED)
        out.value = (uint64_t)tr_int_at(number, 0);
    else
        memcpy(&out.value, number->data, tr_dtype_size(own));
    tr_tensor_release(number);
    if (is_zigzag(field->type)) out.value = out.value << 1 ^ (0 - (out.value >> 63));
    return out;
}

/* ---- Schemas ---- */

static tr_status *describe(const tr_node *node, tr_bytes descriptors, schema *self) {
    const tr_attr *names = tr_attr_list(node, "field_names", TR_ATTR_STRING);
    const tr_dtype *types = node->output_count > 1 ? node->output_types + 1 : node->input_types + 1;
    self->count = names->count;
    self->fields = tr_arena_array(&self->arena, (size_t)names->count, sizeof *self->fields);
    TR_TRY(tr_describe_fields(descriptors, tr_attr_string(node, "message_type"), names->strings, names->count,
                              &self->arena, self->fields));
    for (int i = 0; i < self->count; i++)
        if (!suits(self->fields[i].type, types[i]))
            return tr_invalid("field '%s' is not %s", names->strings[i].data, tr_dtype_name(types[i]));
    return NULL;
}

static tr_status *schema_prepare(const tr_node *node, void *params) {
    const tr_bytes source = tr_attr_bytes(node, "descriptor_source");
    const char *format = tr_attr_string(node, "message_format");
    if (tr_attr_list(node, "field_names", TR_ATTR_STRING)->count !=
        node->input_count + node->output_count - 2)
        return tr_invalid("it needs a type for each of field_names");
    if (!node->placed) return NULL;
    if (*format && !tr_streq(format, "binary"))
        return tr_error(tr_streq(format, "text") ? TR_UNIMPLEMENTED : TR_INVALID_ARGUMENT,
                        "message_format must be 'binary'");
    if (!source.size || tr_streq(source.data, BUILT_IN)) return describe(node, (tr_bytes){0}, params);
    return tr_starts_with(source.data, INLINE) ? describe(node, tr_bytes_from(source, strlen(INLINE)), params)
                                               : NULL;
}

static void schema_release(void *params) {
    tr_arena_free(&((schema *)params)->arena);
}

/* An op's `detail`. */
typedef struct {
    tr_status *(*run)(tr_call *call, const schema *fields);
} direction;

static tr_status *run_with_file(tr_call *call) {
    schema read = {0};
    const char *path = NULL;
    tr_bytes descriptors;
    tr_status *status = tr_path_from(tr_attr_bytes(call->node, "descriptor_source"), &read.arena, &path);
    if (!status) status = tr_read_file_into(path, TR_MAX_PROTO_BYTES, &read.arena, &descriptors);
    if (!status) status = describe(call->node, descriptors, &read);
    if (!status) status = ((const direction *)call->node->op->detail)->run(call, &read);
    tr_arena_free(&read.arena);
    return status;
}

static tr_status *schema_run(tr_call *call) {
    const schema *self = call->params;
    if (!self->fields) return tr_continue(call, TR_ON_FILES, run_with_file);
    return ((const direction *)call->node->op->detail)->run(call, self);
}

/* ---- Decoding ---- */

static tr_status *decode_shape(tr_shapes *shapes) {
    for (int i = 0; i < shapes->output_count; i++) {
        shapes->out[i] = *shapes->in[0];
        TR_TRY(tr_shape_append(&shapes->out[i], i ? TR_UNKNOWN_SIZE : shapes->output_count - 1));
    }
    return NULL;
}

static tr_status *malformed(void) {
    return tr_error(TR_DATA_LOSS, "it is malformed");
}

/* Counts a value in *size, and stores it in that row of `out` unless that is NULL. */
static tr_status *add_value(const tr_field_description *field, const tr_wire_field *value, int32_t *size,
                            tr_tensor *out, int64_t row) {
    *size = field->is_repeated ? *size + 1 : 1;
    return out ? store_value(field->type, value, out, row * tr_size_at(&out->shape, -1) + *size - 1) : NULL;
}

static tr_status *add_values(const tr_field_description *field, tr_wire_field found, int32_t *size,
                             tr_tensor *out, int64_t row) {
    const ProtobufCWireType type = tr_wire_type_of(field->type);
    if (found.type == type) return add_value(field, &found, size, out, row);
    while (found.type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED && found.payload.size) {
        tr_wire_field value = {0};
        if (!tr_take_wire_number(&found.payload, type, &value.value)) return malformed();
        TR_TRY(add_value(field, &value, size, out, row));
    }
    return NULL;
}

static tr_status *walk(tr_call *call, const schema *self, int64_t row) {
    int32_t *sizes = tr_tensor_at(call->out[0], row * self->count);
    tr_zero_elements(TR_INT32, sizes, self->count);
    for (tr_bytes rest = tr_string_at(call->in[0], row); rest.size;) {
        tr_wire_field found;
        if (rest.size > TR_MAX_PROTO_BYTES || !tr_take_field(&rest, &found)) return malformed();
        for (int i = 0; i < self->count; i++)
            if (self->fields[i].number == found.number)
                TR_TRY(add_values(&self->fields[i], found, &sizes[i], call->out[1 + i], row));
    }
    return NULL;
}

static tr_status *make_values(tr_call *call, const schema *self, int field) {
    const tr_bytes fallback = self->fields[field].default_value;
    tr_shape shape = call->in[0]->shape;
    int64_t most = 1;
    for (int64_t row = 0; row < call->in[0]->count; row++)
        most = tr_max(most, tr_int_at(call->out[0], row * self->count + field));
    TR_TRY(tr_shape_append(&shape, most));
    TR_TRY(tr_tensor_zeros(tr_output_type(call, 1 + field), &shape, &call->out[1 + field]));
    if (!fallback.size) return NULL;
    tr_tensor *out = call->out[1 + field];
    const tr_dtype own = out->dtype == TR_BOOL ? TR_INT32 : dtype_of(self->fields[field].type);
    tr_tensor *value = tr_hold(call, own == TR_STRING ? tr_scalar_string(fallback) : tr_scalar_int(own, 0));
    if (own != TR_STRING) {
        TR_TRY(tr_parse_number(fallback, own, value->data));
        TR_TRY(tr_tensor_cast(value, out->dtype, &value));
        tr_hold(call, value);
    }
    tr_fill_elements(out->dtype, out->data, value->data, out->count);
    return NULL;
}

/* The first walk counts the values, and the second stores them. */
static tr_status *decode(tr_call *call, const schema *self) {
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; pass && i < self->count; i++) TR_TRY(make_values(call, self, i));
        for (int64_t row = 0; row < call->in[0]->count; row++)
            TR_TRY(tr_status_wrap(walk(call, self, row), "message %" PRId64, row));
    }
    return NULL;
}

/* ---- Encoding ---- */

static tr_status *encode_shape(tr_shapes *shapes) {
    tr_shape batch = TR_ANY_SHAPE;
    for (int i = 0; i < shapes->input_count; i++) {
        tr_shape own = *shapes->in[i];
        TR_TRY(tr_expect_rank_at_least(&own, 1, i ? "a field's values" : "sizes"));
        if (own.rank > 0) own.rank--;
        TR_TRY(tr_shape_merge(&batch, &own, &batch));
    }
    shapes->out[0] = batch;
    return tr_merge_size(&(int64_t){shapes->input_count - 1}, tr_size_at(shapes->in[0], -1),
                         "the counts of fields and of sizes");
}

static tr_status *put_values(const tr_field_description *field, const tr_tensor *values, int64_t row,
                             int64_t size, tr_text *out) {
    enum {
        MOST_BYTES = 20 /* of a tag and a number */
    };
    const int64_t width = tr_size_at(&values->shape, -1);
    if (size < 0 || size > width)
        return tr_invalid("a size of %" PRId64 " is not in [0, %" PRId64 "]", size, width);
    tr_text packed = {0};
    tr_status *status = NULL;
    for (int64_t i = 0; i < size && !status; i++) {
        const tr_wire_field value = load_value(field, values, row * width + i);
        status = tr_text_reserve(field->is_packed ? &packed : out, MOST_BYTES + value.payload.size);
        if (!status && field->is_packed) tr_put_wire_number(&packed, value.type, value.value);
        if (!status && !field->is_packed) tr_put_field(out, &value);
    }
    if (!status && packed.size) status = tr_append_bytes_field(out, field->number, tr_text_bytes(&packed));
    tr_text_free(&packed);
    return status;
}

static int compare_numbers(const void *a, const void *b) {
    const uint32_t left = (*(const tr_field_description *const *)a)->number,
                   right = (*(const tr_field_description *const *)b)->number;
    return (left > right) - (left < right);
}

static tr_status *encode(tr_call *call, const schema *self) {
    const tr_field_description **sorted = NULL;
    TR_TRY(tr_scratch(call, self->count, sizeof(void *), &sorted));
    for (int i = 0; i < self->count; i++) sorted[i] = &self->fields[i];
    qsort(sorted, (size_t)self->count, sizeof(void *), compare_numbers);
    for (int64_t row = 0; row < call->out[0]->count; row++) {
        tr_text message = {0};
        tr_status *status = NULL;
        for (int i = 0; i < self->count && !status; i++) {
            const int64_t field = sorted[i] - self->fields;
            status = put_values(sorted[i], call->in[1 + field], row,
                                tr_int_at(call->in[0], row * self->count + field), &message);
        }
        TR_TRY(tr_string_take_text(tr_tensor_at(call->out[0], row), &message, status));
    }
    return NULL;
}

/* They are stateful because they may read a file. */
#define SCHEMA_ATTRS                                                                                         \
    "message_type: string; field_names: list(string); descriptor_source: string = 'local://'; "
#define WITH_SCHEMA(rule, work)                                                                              \
    TR_OP_STATEFUL | TR_OP_TAKES_ANY_RANK, .params_size = sizeof(schema), .prepare = schema_prepare,         \
                                           .release = schema_release, .shape = rule, .run = schema_run,      \
                                           .detail = &(const direction) {                                    \
        work                                                                                                 \
    }

static const tr_op ops[] = {
    {"DecodeProtoV2", "bytes: string", "sizes: int32; values: output_types",
     SCHEMA_ATTRS "output_types: list(type) >= 0; message_format: string = 'binary'; sanitize: bool = false",
     WITH_SCHEMA(decode_shape, decode)},
    {"EncodeProto", "sizes: int32; values: Tinput_types", "bytes: string",
     SCHEMA_ATTRS "Tinput_types: list(type) >= 1", WITH_SCHEMA(encode_shape, encode)},
};
TR_REGISTER_OPS(ops);
