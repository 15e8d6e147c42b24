/* Examples, from protobuf's JSON form to the binary one. */
#include "base/headroom.h"
#include "base/number.h"
#include "graph/ops/strings/elements.h"
#include "proto/wire.h"

#include <jansson.h>
#include <sodium/utils.h>

/* Of a Feature. Every other message here has its one field, or a map entry its key, as number 1. */
enum {
    BYTES_LIST = 1,
    FLOAT_LIST,
    INT64_LIST,
    ONLY_FIELD = 1,
    ENTRY_VALUE = 2,
};

enum {
    PARSED_PER_BYTE = 128 /* the most memory that jansson takes */
};

/* Takes `status`, from making `inner`, and frees that. */
static tr_status *nest(tr_status *status, tr_text *inner, uint32_t number, tr_text *out) {
    if (!status) status = tr_append_bytes_field(out, number, tr_text_bytes(inner));
    tr_text_free(inner);
    return status;
}

/* The member of an object that may have no other. *out is NULL if it is absent or null. */
static tr_status *only_member(json_t *object, const char *name, json_t **out) {
    *out = json_object_get(object, name);
    if (!json_is_object(object) || json_object_size(object) > (*out != NULL))
        return tr_invalid("there must be an object with nothing but '%s'", name);
    if (json_is_null(*out)) *out = NULL;
    return NULL;
}

static tr_bytes text_of(const json_t *string) {
    return (tr_bytes){json_string_value(string), json_string_length(string)};
}

/* Base64 in either alphabet, padded or not. */
static tr_status *put_bytes(const json_t *value, tr_text *out) {
    if (!json_is_string(value)) return tr_invalid("bytes must be a string of base64");
    tr_bytes text = text_of(value);
    while (text.size && text.data[text.size - 1] == '=') text.size--;
    tr_text decoded = {0};
    TR_TRY(tr_text_reserve(&decoded, text.size + 1));
    const int alphabet = strpbrk(text.data, "-_") ? sodium_base64_VARIANT_URLSAFE_NO_PADDING
                                                  : sodium_base64_VARIANT_ORIGINAL_NO_PADDING;
    const bool failed = sodium_base642bin((uint8_t *)decoded.data, text.size, text.data, text.size, NULL,
                                          &decoded.size, NULL, alphabet);
    return nest(failed ? tr_invalid("'%.*s' is not base64", tr_quoted_size(text), text.data) : NULL, &decoded,
                ONLY_FIELD, out);
}

/* A number may be in quotes. */
static tr_status *put_number(const json_t *value, uint32_t list, tr_text *out) {
    float real = (float)json_number_value(value);
    int64_t whole = json_integer_value(value);
    if (json_is_string(value)) {
        TR_TRY(list == FLOAT_LIST ? tr_parse_number(text_of(value), TR_FLOAT, &real)
                                  : tr_parse_number(text_of(value), TR_INT64, &whole));
    } else if (!json_is_number(value)) {
        return tr_invalid("a value is no number");
    } else if (list == INT64_LIST && json_is_real(value)) {
        const double written = json_real_value(value);
        whole = written >= -0x1p63 && written < 0x1p63 ? (int64_t)written : 0;
        if ((double)whole != written) return tr_invalid("a value is no int64");
    }
    if (list == FLOAT_LIST)
        tr_text_add(out, &real, sizeof real);
    else
        tr_put_varint(out, (uint64_t)whole);
    return NULL;
}

static tr_status *put_list(json_t *holder, uint32_t list, tr_text *out) {
    json_t *values = NULL;
    TR_TRY(only_member(holder, "value", &values));
    if (values && !json_is_array(values)) return tr_invalid("'value' must be an array");
    tr_text packed = {0};
    tr_status *status = NULL;
    for (size_t i = 0; i < json_array_size(values) && !status; i++)
        status = list == BYTES_LIST ? put_bytes(json_array_get(values, i), out)
                                    : put_number(json_array_get(values, i), list, &packed);
    return packed.size ? nest(status, &packed, ONLY_FIELD, out) : status;
}

static tr_status *put_feature(json_t *feature, tr_text *out) {
    static const char *const names[][2] = {
        {"bytesList", "bytes_list"}, {"floatList", "float_list"}, {"int64List", "int64_list"}};
    if (!json_is_object(feature) || json_object_size(feature) > 1)
        return tr_invalid("it must be an object with one list");
    for (uint32_t i = 0; i < 2 * TR_COUNT(names); i++) {
        json_t *holder = json_object_get(feature, names[i / 2][i % 2]);
        tr_text list = {0};
        if (json_is_null(holder)) return NULL;
        if (holder) return nest(put_list(holder, BYTES_LIST + i / 2, &list), &list, BYTES_LIST + i / 2, out);
    }
    return json_object_size(feature) ? tr_invalid("its list must be a bytesList, a floatList or an int64List")
                                     : NULL;
}

static tr_status *put_features(json_t *features, tr_text *out) {
    json_t *map = NULL;
    TR_TRY(only_member(features, "feature", &map));
    if (map && !json_is_object(map)) return tr_invalid("'feature' must be an object");
    for (void *at = json_object_iter(map); at; at = json_object_iter_next(map, at)) {
        const char *key = json_object_iter_key(at);
        tr_text entry = {0}, feature = {0};
        tr_put_bytes_field(&entry, ONLY_FIELD, tr_bytes_of(key));
        tr_status *status =
            nest(put_feature(json_object_iter_value(at), &feature), &feature, ENTRY_VALUE, &entry);
        TR_TRY(tr_status_wrap(nest(status, &entry, ONLY_FIELD, out), "feature '%s'", key));
    }
    return NULL;
}

static tr_status *convert(const void *context, tr_bytes text, void *element) {
    (void)context;
    TR_TRY(tr_need_memory(text.size * PARSED_PER_BYTE, "an Example's JSON"));
    json_error_t error;
    json_t *example = json_loadb(text.size ? text.data : "", text.size, 0, &error), *features = NULL;
    if (!example) return tr_invalid("an Example is not JSON: %s, at column %d", error.text, error.column);
    tr_text inner = {0}, binary = {0};
    tr_status *status = only_member(example, "features", &features);
    if (!status && features) status = nest(put_features(features, &inner), &inner, ONLY_FIELD, &binary);
    json_decref(example);
    return tr_string_take_text(element, &binary, status);
}

static tr_status *decode_run(tr_call *call) {
    return tr_map_strings(call, convert, NULL);
}

static const tr_op ops[] = {
    {"DecodeJSONExample", "json_examples: string", "binary_examples: string", NULL, TR_OP_TAKES_ANY_RANK,
     .shape = tr_shape_of_first_input, .run = decode_run},
};
TR_REGISTER_OPS(ops);
