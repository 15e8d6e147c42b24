/* Text is turned into the binary form, so that one unpacker serves both. Below, a NULL type or field is one
 * that we do not know: it is parsed, and nothing is written. */
#include "proto/text_format.h"

#include "base/limits.h"
#include "base/number.h"
#include "proto/file.h"
#include "proto/schema/saved_model.pb-c.h"
#include "proto/text_tokens.h"
#include "proto/wire.h"

#include <errno.h>
#include <stdlib.h>

/* The current word with a NUL; empty if it is no word, or too long for a name or a number. */
static void copy_word(const tr_tokens *tokens, char word[TR_MAX_TEXT_WORD_BYTES + 1]) {
    const size_t size = tokens->kind == TR_TOKEN_WORD && tokens->token.size <= TR_MAX_TEXT_WORD_BYTES
                            ? tokens->token.size
                            : 0;
    memcpy(word, tokens->token.data, size);
    word[size] = '\0';
}

/* ---- Numbers. Each gives the value as the wire holds it. ---- */

static bool parse_real(const char *word, bool negative, ProtobufCType type, uint64_t *bits) {
    char *end;
    const double magnitude = strtod_l(word, &end, tr_plain_locale()),
                 value = negative ? -magnitude : magnitude;
    if (type == PROTOBUF_C_TYPE_FLOAT)
        memcpy(bits, &(float){(float)value}, sizeof(float));
    else
        memcpy(bits, &value, sizeof value);
    return end > word && (!*end || tr_streq(end, "f") || tr_streq(end, "F"));
}

static bool parse_integer(const char *word, bool negative, ProtobufCType type, uint64_t *bits) {
    char *end;
    errno = 0;
    const uint64_t magnitude = strtoull(word, &end, 0);
    if (end == word || *end || errno) return false;
    *bits = negative ? -magnitude : magnitude;
    switch (type) {
    case PROTOBUF_C_TYPE_BOOL: return *bits <= 1;
    case PROTOBUF_C_TYPE_ENUM:
    case PROTOBUF_C_TYPE_INT32: return magnitude <= (uint64_t)INT32_MAX + negative;
    case PROTOBUF_C_TYPE_INT64: return magnitude <= (uint64_t)INT64_MAX + negative;
    case PROTOBUF_C_TYPE_UINT32:
    case PROTOBUF_C_TYPE_FIXED32: return !negative && magnitude <= UINT32_MAX;
    default: return !negative;
    }
}

static bool parse_named_value(const char *word, const ProtobufCFieldDescriptor *field, uint64_t *bits) {
    if (field->type == PROTOBUF_C_TYPE_BOOL) {
        *bits = tr_streq(word, "true") || tr_streq(word, "True") || tr_streq(word, "t");
        return *bits || tr_streq(word, "false") || tr_streq(word, "False") || tr_streq(word, "f");
    }
    if (field->type != PROTOBUF_C_TYPE_ENUM) return false;
    const ProtobufCEnumValue *named = protobuf_c_enum_descriptor_get_value_by_name(field->descriptor, word);
    if (named) *bits = (uint64_t)named->value;
    return named != NULL;
}

static tr_status *read_number(tr_tokens *tokens, const ProtobufCFieldDescriptor *field, tr_text *out) {
    const bool negative = tr_tokens_accept(tokens, '-');
    if (tokens->kind != TR_TOKEN_WORD) return tr_tokens_expected(tokens, "a value");
    if (field) {
        char word[TR_MAX_TEXT_WORD_BYTES + 1];
        copy_word(tokens, word);
        tr_wire_field wire = {field->id, tr_wire_type_of(field->type)};
        const bool is_real = field->type == PROTOBUF_C_TYPE_FLOAT || field->type == PROTOBUF_C_TYPE_DOUBLE;
        bool valid = !negative && parse_named_value(word, field, &wire.value);
        if (!valid)
            valid = is_real ? parse_real(word, negative, field->type, &wire.value)
                            : parse_integer(word, negative, field->type, &wire.value);
        if (!valid)
            return tr_tokens_blame(
                tokens, tr_invalid("'%s%.40s' is no value for %s", negative ? "-" : "", word, field->name));
        TR_TRY(tr_text_reserve(out, sizeof wire));
        tr_put_field(out, &wire);
    }
    tr_tokens_next(tokens);
    return NULL;
}

/* ---- Fields ---- */

static tr_status *read_fields(tr_tokens *tokens, const ProtobufCMessageDescriptor *type, char closer,
                              int depth, tr_text *out);

static bool at_submessage(const tr_tokens *tokens) {
    return tokens->kind == TR_TOKEN_SYMBOL && (*tokens->token.data == '{' || *tokens->token.data == '<');
}

static tr_status *read_submessage(tr_tokens *tokens, const ProtobufCMessageDescriptor *type, int depth,
                                  tr_text *out) {
    if (depth >= TR_MAX_PROTO_DEPTH)
        return tr_tokens_blame(tokens,
                               tr_invalid("messages are nested more than %d deep", TR_MAX_PROTO_DEPTH));
    if (tr_tokens_accept(tokens, '{')) return read_fields(tokens, type, '}', depth + 1, out);
    if (tr_tokens_accept(tokens, '<')) return read_fields(tokens, type, '>', depth + 1, out);
    return tr_tokens_expected(tokens, "'{'");
}

static tr_status *read_value(tr_tokens *tokens, const ProtobufCFieldDescriptor *field, int depth,
                             tr_text *out) {
    const bool is_message = field ? field->type == PROTOBUF_C_TYPE_MESSAGE : at_submessage(tokens);
    const bool has_length = field ? tr_wire_type_of(field->type) == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED
                                  : is_message || tokens->kind == TR_TOKEN_STRING;
    if (!has_length) return read_number(tokens, field, out);
    tr_text payload = {0};
    tr_status *err = is_message ? read_submessage(tokens, field ? field->descriptor : NULL, depth, &payload)
                                : tr_tokens_string(tokens, &payload);
    if (!err && field) err = tr_append_bytes_field(out, field->id, tr_text_bytes(&payload));
    tr_text_free(&payload);
    return err;
}

/* What follows a field's name: one value, or a list in brackets. */
static tr_status *read_values(tr_tokens *tokens, const ProtobufCFieldDescriptor *field, int depth,
                              tr_text *out) {
    const bool has_colon = tr_tokens_accept(tokens, ':');
    const bool is_list =
        (!field || field->label == PROTOBUF_C_LABEL_REPEATED) && tr_tokens_accept(tokens, '[');
    if (!has_colon && !is_list && !at_submessage(tokens)) return tr_tokens_expected(tokens, "':' or '{'");
    if (!is_list) return read_value(tokens, field, depth, out);
    if (tr_tokens_accept(tokens, ']')) return NULL;
    do {
        TR_TRY(read_value(tokens, field, depth, out));
    } while (tr_tokens_accept(tokens, ','));
    return tr_tokens_accept(tokens, ']') ? NULL : tr_tokens_expected(tokens, "',' or ']'");
}

/* An Any's contents, `[host/type] { ... }`, or an extension. The only Any that we look into is an asset. */
static tr_status *read_bracketed(tr_tokens *tokens, const ProtobufCMessageDescriptor *type, int depth,
                                 tr_text *out) {
    tr_text url = {0};
    for (; tokens->kind == TR_TOKEN_WORD || (tokens->kind == TR_TOKEN_SYMBOL && *tokens->token.data == '/');
         tr_tokens_next(tokens))
        tr_text_add(&url, tokens->token.data, tokens->token.size);
    const bool is_any = type == &tensorflow__any__descriptor;
    const bool is_asset = is_any && tr_ends_with(tr_text_string(&url), "/tensorflow.AssetFileDef");
    if (is_any) tr_put_bytes_field(out, 1, tr_text_bytes(&url));
    tr_text_free(&url);
    if (!tr_tokens_accept(tokens, ']')) return tr_tokens_expected(tokens, "']'");
    static const ProtobufCFieldDescriptor asset = {.name = "value",
                                                   .id = 2,
                                                   .label = PROTOBUF_C_LABEL_NONE,
                                                   .type = PROTOBUF_C_TYPE_MESSAGE,
                                                   .descriptor = &tensorflow__asset_file_def__descriptor};
    return read_values(tokens, is_asset ? &asset : NULL, depth, out);
}

/* `seen` has a bit for each field. None of our messages has more than 64. */
static tr_status *read_named(tr_tokens *tokens, const ProtobufCMessageDescriptor *type, uint64_t *seen,
                             int depth, tr_text *out) {
    if (tokens->kind != TR_TOKEN_WORD)
        return tr_tokens_expected(tokens, depth ? "a field or '}'" : "a field");
    char name[TR_MAX_TEXT_WORD_BYTES + 1];
    copy_word(tokens, name);
    const ProtobufCFieldDescriptor *field =
        type ? protobuf_c_message_descriptor_get_field_by_name(type, name) : NULL;
    if (!field && type && type->n_fields > 0 && tokens->is_strict)
        return tr_tokens_blame(tokens, tr_invalid("%s has no field '%s'", type->short_name, name));
    if (field && field->label != PROTOBUF_C_LABEL_REPEATED) {
        const uint64_t bit = UINT64_C(1) << (field - type->fields);
        if (*seen & bit) return tr_tokens_blame(tokens, tr_invalid("%s is given twice", name));
        *seen |= bit;
    }
    tr_tokens_next(tokens);
    return read_values(tokens, field, depth, out);
}

static tr_status *read_fields(tr_tokens *tokens, const ProtobufCMessageDescriptor *type, char closer,
                              int depth, tr_text *out) {
    uint64_t seen = 0;
    while (closer ? !tr_tokens_accept(tokens, closer) : tokens->kind != TR_TOKEN_END) {
        TR_TRY(tr_tokens_accept(tokens, '[') ? read_bracketed(tokens, type, depth, out)
                                             : read_named(tokens, type, &seen, depth, out));
        if (!tr_tokens_accept(tokens, ',')) tr_tokens_accept(tokens, ';');
    }
    return NULL;
}

static tr_status *to_binary(const ProtobufCMessageDescriptor *type, tr_bytes text, bool is_strict,
                            tr_text *out) {
    tr_tokens tokens = tr_tokens_of(tr_without_bom(text));
    tokens.is_strict = is_strict;
    return read_fields(&tokens, type, '\0', 0, out);
}

static tr_status *unpack(const ProtobufCMessageDescriptor *type, tr_bytes text, bool is_strict,
                         tr_arena *arena, void *out) {
    tr_text binary = {0};
    tr_status *err = to_binary(type, text, is_strict, &binary);
    if (!err) err = tr_message_unpack(type, tr_text_bytes(&binary), arena, out);
    tr_text_free(&binary);
    return err;
}

tr_status *tr_text_format_to_binary(const ProtobufCMessageDescriptor *type, tr_bytes text, tr_text *out) {
    return to_binary(type, text, false, out);
}

tr_status *tr_text_format_unpack(const ProtobufCMessageDescriptor *type, tr_bytes text, tr_arena *arena,
                                 void *out) {
    return unpack(type, text, false, arena, out);
}

tr_status *tr_text_format_unpack_strictly(const ProtobufCMessageDescriptor *type, tr_bytes text,
                                          tr_arena *arena, void *out) {
    return unpack(type, text, true, arena, out);
}
