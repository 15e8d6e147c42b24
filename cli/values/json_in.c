#include "cli/values/json.h"

#include "base/headroom.h"
#include "cli/values/numbers.h"

#include <sodium.h>

/* ---- Parsing ---- */

/* The key of the object that holds such a number's spelling. */
#define SPELLED "spelled number"

static bool is_beyond_jansson(tr_bytes word) {
    enum {
        SAFE_DIGITS = 18
    };
    if (word.size > 0 && *word.data == '-') word = (tr_bytes){word.data + 1, word.size - 1};
    size_t digits = 0;
    while (digits < word.size && word.data[digits] >= '0' && word.data[digits] <= '9') digits++;
    return (digits == word.size && digits > SAFE_DIGITS) || tr_bytes_equal(word, tr_bytes_of("NaN")) ||
           tr_bytes_equal(word, tr_bytes_of("Infinity"));
}

/* The size of the string, word or single mark that begins there. */
static size_t token_size(const char *start, const char *end) {
    const char *at = start;
    if (*start == '"') {
        for (at++; at < end && *at != '"'; at++) at += *at == '\\' && at + 1 < end;
        return (size_t)(at - start) + (at < end);
    }
    while (at < end && !strchr("[]{},:\" \t\r\n", *at)) at++;
    return at > start ? (size_t)(at - start) : 1;
}

static tr_status *make_strict(tr_bytes text, tr_text *strict) {
    static const char spelled[] = "{\"" SPELLED "\":\"";
    for (size_t at = 0; at < text.size;) {
        const tr_bytes token = {text.data + at, token_size(text.data + at, text.data + text.size)};
        const bool is_spelled = is_beyond_jansson(token);
        TR_TRY(tr_text_reserve(strict, token.size + 2 * sizeof spelled));
        if (is_spelled) tr_text_add(strict, spelled, strlen(spelled));
        tr_text_add(strict, token.data, token.size);
        if (is_spelled) tr_text_add(strict, "\"}", 2);
        at += token.size;
    }
    return NULL;
}

/* Jansson does not survive every failure of malloc, so its needs are reckoned first. */
static tr_status *need_room_to_load(tr_bytes text) {
    enum {
        BYTES_A_BYTE = 4,
        BYTES_AN_ITEM = 96,
        BYTES_A_CONTAINER = 320
    };
    size_t room = BYTES_A_BYTE * text.size;
    for (const char *at = text.data; at < text.data + text.size; at += token_size(at, text.data + text.size))
        room += *at == ',' || *at == ':' ? BYTES_AN_ITEM : *at == '[' || *at == '{' ? BYTES_A_CONTAINER : 0;
    TR_TRY(tr_need_memory(room, "the JSON"));
    tr_count_allocation(room);
    return NULL;
}

static tr_status *load(tr_bytes strict, json_t **out) {
    TR_TRY(need_room_to_load(strict));
    json_error_t error;
    *out = json_loadb(strict.data, strict.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, &error);
    if (*out) return NULL;
    return tr_invalid("not JSON: %s, at line %d, column %d", error.text, error.line, error.column);
}

tr_status *tr_json_parse(tr_bytes text, json_t **out) {
    tr_text strict = {0};
    tr_status *err = make_strict(text, &strict);
    if (!err) err = load((tr_bytes){tr_text_string(&strict), strict.size}, out);
    tr_text_free(&strict);
    return err;
}

static const char *spelling_of(const json_t *json) {
    return json_string_value(json_object_get(json, SPELLED));
}

bool tr_json_is_element(const json_t *json) {
    if (!json_is_object(json)) return !json_is_array(json);
    return json_object_size(json) == 1 && (spelling_of(json) || json_is_string(json_object_get(json, "b64")));
}

bool tr_json_is_whole_number(const json_t *json) {
    const char *spelling = spelling_of(json);
    return json_is_integer(json) || (spelling && !strpbrk(spelling, "NI"));
}

/* ---- To a tensor ---- */

static tr_status *store_string(const json_t *json, tr_string *to) {
    if (json_is_string(json)) {
        tr_string_set(to, (tr_bytes){json_string_value(json), json_string_length(json)});
        return NULL;
    }
    const json_t *coded = json_object_get(json, "b64");
    if (!json_is_string(coded)) return tr_invalid("expected a string in quotes, or {\"b64\": ...}");
    size_t size = json_string_length(coded);
    tr_tensor *bytes;
    TR_TRY(tr_tensor_new(TR_UINT8, &TR_SHAPE((int64_t)size), &bytes));
    const bool valid = sodium_base642bin(bytes->data, size, json_string_value(coded), size, "\r\n", &size,
                                         NULL, sodium_base64_VARIANT_ORIGINAL) == 0;
    if (valid) tr_string_set(to, (tr_bytes){bytes->data, size});
    tr_tensor_release(bytes);
    return valid ? NULL : tr_invalid("the base64 is malformed");
}

static tr_status *store_element(const json_t *json, tr_tensor *tensor, int64_t index) {
    if (tensor->dtype == TR_STRING) return store_string(json, tr_tensor_at(tensor, index));
    const char *spelling = json_is_string(json) ? json_string_value(json) : spelling_of(json);
    long double value = json_is_true(json);
    if (json_is_integer(json))
        value = json_integer_value(json);
    else if (json_is_real(json))
        value = json_real_value(json);
    else if (!json_is_boolean(json) && !(spelling && tr_read_number(spelling, &value)))
        return tr_invalid("expected a number");
    return tr_set_number(value, tensor, index);
}

/* Without a tensor it only checks the nesting, so that ragged lists cannot ask for more memory than they
 * fill. */
static tr_status *walk(const json_t *json, const tr_shape *shape, int axis, tr_tensor *tensor,
                       int64_t *next) {
    const bool is_element = axis == shape->rank;
    if (json_is_array(json) == is_element ||
        (!is_element && (int64_t)json_array_size(json) != shape->dims[axis]))
        return tr_invalid("its lists are ragged: the first ones give the shape %s",
                          tr_shape_text(shape).text);
    for (size_t i = 0; i < json_array_size(json); i++)
        TR_TRY(walk(json_array_get(json, i), shape, axis + 1, tensor, next));
    if (!is_element || !tensor) return NULL;
    tr_status *err = store_element(json, tensor, *next);
    if (err && shape->rank > 0) err = tr_status_wrap(err, "at %s", tr_place_text(shape, *next).text);
    ++*next;
    return err;
}

static tr_status *join_parts(const tr_tensor *parts, tr_dtype dtype, tr_tensor **out) {
    tr_shape shape = parts->shape;
    if (shape.rank == 0 || shape.dims[--shape.rank] != 2)
        return tr_invalid("write a complex number as [real, imaginary]");
    return tr_tensor_from(dtype, &shape, parts->data, out);
}

tr_status *tr_tensor_from_json(const json_t *json, tr_dtype dtype, tr_tensor **out) {
    tr_shape shape = TR_SCALAR;
    for (const json_t *first = json; json_is_array(first); first = json_array_get(first, 0))
        TR_TRY(tr_shape_append(&shape, (int64_t)json_array_size(first)));
    int64_t next = 0;
    tr_tensor *read;
    TR_TRY(walk(json, &shape, 0, NULL, &next));
    TR_TRY(tr_tensor_new(tr_part_type(dtype), &shape, &read));
    tr_strings_begin();
    tr_status *err = tr_strings_end(walk(json, &shape, 0, read, &next));
    if (!err)
        err = read->dtype == dtype ? tr_convert_exactly(read, dtype, out) : join_parts(read, dtype, out);
    tr_tensor_release(read);
    return err;
}
