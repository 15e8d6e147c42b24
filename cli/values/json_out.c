#include "cli/values/json.h"

#include "base/headroom.h"
#include "base/limits.h"
#include "base/memory.h"
#include "cli/values/numbers.h"

#include <math.h>
#include <sodium.h>

enum {
    /* What shortening leaves. */
    SHOWN_WHOLE = 200,
    SHOWN_AT_EACH_END = 3,
    SHOWN_BYTES = 200,
};

json_t *tr_json_text(const char *text) {
    json_t *json = json_string(text);
    if (json) return json;
    char *ascii = tr_strdup(text);
    for (char *at = ascii; *at; at++)
        if ((uint8_t)*at >= 0x80) *at = '?';
    json = json_string(ascii);
    free(ascii);
    return json;
}

void tr_json_set(json_t *object, const char *key, json_t *value) {
    json_t *valid_key = tr_json_text(key);
    json_object_set_new(object, json_string_value(valid_key), value);
    json_decref(valid_key);
}

json_t *tr_json_shape(const tr_shape *shape) {
    json_t *sizes = shape->rank < 0 ? json_null() : json_array();
    for (int axis = 0; axis < shape->rank; axis++)
        json_array_append_new(sizes, json_integer(shape->dims[axis]));
    return sizes;
}

static char *dump(json_t *json) {
    char *text = json_dumps(json, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    json_decref(json);
    return text;
}

void tr_put_json(tr_text *text, json_t *json) {
    char *dumped = dump(json);
    tr_text_add(text, dumped, strlen(dumped));
    free(dumped);
}

void tr_json_print(json_t *json) {
    char *dumped = dump(json);
    puts(dumped);
    free(dumped);
}

/* ---- A tensor's values ---- */

static json_t *string_json(tr_bytes value, bool is_binary) {
    json_t *json = is_binary ? NULL : json_stringn(value.size ? value.data : "", value.size);
    if (json) return json;
    const size_t room = sodium_base64_encoded_len(value.size, sodium_base64_VARIANT_ORIGINAL);
    char *coded = tr_alloc(room);
    sodium_bin2base64(coded, room, (const uint8_t *)value.data, value.size, sodium_base64_VARIANT_ORIGINAL);
    json = json_pack("{s:s}", "b64", coded);
    free(coded);
    return json;
}

typedef struct {
    tr_text *text;
    const tr_tensor *tensor;
    int rank; /* without the axis of a complex number's parts */
    tr_values_style style;
    bool for_people;
} printer;

static void put_string(const printer *self, tr_bytes value) {
    tr_bytes shown = value;
    if (self->for_people && value.size > SHOWN_BYTES) {
        shown.size = SHOWN_BYTES;
        while (shown.size > 0 && (value.data[shown.size] & 0xC0) == 0x80) shown.size--; /* whole characters */
    }
    tr_put_json(self->text, string_json(shown, self->style == TR_VALUES_SERVED_BINARY));
    if (shown.size < value.size) tr_text_printf(self->text, "... (%zu bytes)", value.size);
}

static void put_element(const printer *self, int64_t index) {
    const tr_tensor *tensor = self->tensor;
    if (tensor->dtype == TR_STRING) {
        put_string(self, tr_string_at(tensor, index));
        return;
    }
    const char *quote = self->style == TR_VALUES_STRICT ? "\"" : "";
    const double value = tr_double_at(tensor, index);
    if (tensor->dtype == TR_BOOL)
        tr_text_add(self->text, value ? "true" : "false", value ? 4 : 5);
    else if (isfinite(value))
        tr_put_number(self->text, tensor, index);
    else if (isnan(value))
        tr_text_printf(self->text, "%sNaN%s", quote, quote);
    else
        tr_text_printf(self->text, "%s%sInfinity%s", quote, value < 0 ? "-" : "", quote);
}

static void put_separator(const printer *self, int axis) {
    if (self->for_people && axis < self->rank - 1)
        tr_text_printf(self->text, ",\n%*s", axis + 1, "");
    else
        tr_text_add(self->text, ", ", 1 + self->for_people);
}

static tr_status *make_room(const printer *self, int axis, int64_t index) {
    enum {
        BYTES_AN_ITEM = 256, /* a number, and the brackets and spaces around it */
        BYTES_A_BYTE = 6,    /* of a string, as in \u0000 */
        COPIES = 4           /* that Jansson may hold of that */
    };
    const bool is_string = axis == self->tensor->shape.rank && self->tensor->dtype == TR_STRING;
    const size_t escaped = is_string ? BYTES_A_BYTE * tr_string_at(self->tensor, index).size : 0;
    TR_TRY(tr_text_reserve(self->text, BYTES_AN_ITEM + escaped));
    return is_string ? tr_need_memory(COPIES * escaped, "a string's JSON") : NULL;
}

/* `index` counts the lists of this depth, or the elements. */
static tr_status *put_list(const printer *self, int axis, int64_t index) {
    const tr_shape *shape = &self->tensor->shape;
    TR_TRY(make_room(self, axis, index));
    if (axis == shape->rank) {
        put_element(self, index);
        return NULL;
    }
    const int64_t size = shape->dims[axis];
    const int at_each_end = axis < self->rank - 2 ? 1 : SHOWN_AT_EACH_END;
    const bool skips = self->for_people && self->tensor->count > SHOWN_WHOLE && size > 2 * at_each_end;
    tr_text_add(self->text, "[", 1);
    for (int64_t i = 0; i < size; i++) {
        if (i > 0) put_separator(self, axis);
        if (skips && i == at_each_end) {
            tr_text_printf(self->text, "...");
            put_separator(self, axis);
            i = size - at_each_end;
        }
        TR_TRY(put_list(self, axis + 1, index * size + i));
    }
    tr_text_add(self->text, "]", 1);
    return NULL;
}

/* An empty tensor may still have vast sizes. */
static int64_t count_empty_lists(const tr_shape *shape) {
    int axis = 0;
    while (axis < shape->rank && shape->dims[axis] > 0) axis++;
    return axis < shape->rank ? tr_shape_product(shape, 0, axis) : 0;
}

/* A complex tensor's parts are read in place. */
tr_status *tr_put_part(tr_text *text, const tr_tensor *tensor, int axes, int64_t index,
                       tr_values_style style) {
    const bool shorten = style == TR_VALUES_FOR_PEOPLE;
    const int rank = tensor->shape.rank;
    if (tr_kind_of(tensor->dtype) == TR_KIND_OBJECT) {
        tr_text_printf(text, "null");
        return NULL;
    }
    if (count_empty_lists(&tensor->shape) > (shorten ? 0 : TR_MAX_PRINTED_EMPTY_LISTS)) {
        tr_text_printf(text, "[]");
        return NULL;
    }
    if (tr_kind_of(tensor->dtype) != TR_KIND_COMPLEX)
        return put_list(&(printer){text, tensor, rank, style, shorten}, axes, index);
    tr_tensor parts = {.dtype = tr_part_type(tensor->dtype),
                       .count = 2 * tensor->count,
                       .data = tensor->data,
                       .shape = tensor->shape};
    TR_TRY(tr_shape_append(&parts.shape, 2));
    return put_list(&(printer){text, &parts, rank, style, shorten}, axes, index);
}

tr_status *tr_put_values(tr_text *text, const tr_tensor *tensor, tr_values_style style) {
    return tr_put_part(text, tensor, 0, 0, style);
}
