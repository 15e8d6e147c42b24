/* From JSON to tensors. The elements go straight to their places, and the shape is learnt on the way. */
#include "cli/values/json.h"

#include "base/memory.h"
#include "base/number.h"
#include "cli/values/decimal.h"
#include "cli/values/numbers.h"

#include <math.h>
#include <sodium.h>

/* ---- Elements ---- */

/* Takes either alphabet, with or without padding. */
static tr_status *decode_base64(tr_bytes coded, tr_text *out) {
    while (coded.size > 0 && strchr("=\r\n", coded.data[coded.size - 1])) coded.size--;
    const bool is_for_urls = memchr(coded.data, '-', coded.size) || memchr(coded.data, '_', coded.size);
    out->size = 0;
    TR_TRY(tr_text_reserve(out, coded.size / 4 * 3 + 2));
    if (sodium_base642bin((uint8_t *)out->data, out->capacity, coded.data, coded.size, "\r\n", &out->size,
                          NULL,
                          is_for_urls ? sodium_base64_VARIANT_URLSAFE_NO_PADDING
                                      : sodium_base64_VARIANT_ORIGINAL_NO_PADDING) != 0)
        return tr_invalid("the base64 is malformed");
    return NULL;
}

/* A value of the wrong kind may not be JSON at all, which is then the thing to say. */
static tr_status *refuse_value(tr_json_reader *reader, const char *wanted) {
    TR_TRY(tr_json_skip(reader));
    return tr_invalid("expected %s", wanted);
}

static tr_status *read_string(tr_json_column *self, tr_json_reader *reader) {
    const bool is_coded = tr_json_is_base64(*reader);
    if (!is_coded && tr_json_peek(reader) != '"')
        return refuse_value(reader, "a string in quotes, or {\"b64\": ...}");
    if (is_coded) reader->at = (const char *)memchr(reader->at, ':', (size_t)(reader->end - reader->at)) + 1;
    tr_bytes value;
    tr_text decoded = {0};
    tr_status *err = tr_json_read_string(reader, &self->scratch, &value);
    if (!err && is_coded) {
        err = tr_json_take(reader, '}') ? decode_base64(value, &decoded) : tr_json_expected(reader, "'}'");
        value = tr_text_bytes(&decoded);
    }
    if (!err) tr_string_set(tr_tensor_at(self->elements, self->count), value);
    tr_text_free(&decoded);
    return err;
}

/* Any type and spelling, such as true or "NaN". */
static tr_status *read_any_number(tr_json_column *self, tr_json_reader *reader) {
    const char next = tr_json_peek(reader);
    if (next == '{') return refuse_value(reader, "a number");
    tr_bytes word;
    TR_TRY(next == '"' ? tr_json_read_string(reader, &self->scratch, &word)
                       : tr_json_read_word(reader, &word));
    if (word.data != self->scratch.data) {
        self->scratch.size = 0;
        TR_TRY(tr_text_reserve(&self->scratch, word.size));
        tr_text_add(&self->scratch, word.data, word.size);
    }
    const char *spelling = self->scratch.data;
    long double value;
    if (strlen(spelling) != word.size || !tr_read_number(spelling, &value))
        return tr_invalid("expected a number");
    if (self->elements->dtype == TR_DOUBLE) { /* by way of a long double, it would be rounded twice */
        const double nearest = strtod_l(spelling, NULL, tr_plain_locale());
        if (isnormal(nearest)) value = nearest;
    }
    return tr_set_number(value, self->elements, self->count);
}

/* False leaves it to read_any_number. */
static inline bool store_common_number(const tr_decimal *number, tr_tensor *tensor, int64_t index) {
    if (tensor->dtype == TR_FLOAT) return tr_decimal_to_float(number, (float *)tensor->data + index);
    if (tensor->dtype == TR_DOUBLE) return tr_decimal_to_double(number, (double *)tensor->data + index);
    if (number->exponent != 0 || number->digits >= UINT64_C(1000000000000000000)) return false;
    const int64_t value = number->is_negative ? -(int64_t)number->digits : (int64_t)number->digits;
    switch (tensor->dtype) {
    case TR_INT64: ((int64_t *)tensor->data)[index] = value; return true;
    case TR_INT32: return (((int32_t *)tensor->data)[index] = (int32_t)value) == value;
    case TR_UINT8: return (((uint8_t *)tensor->data)[index] = (uint8_t)value) == value;
    default: return false;
    }
}

/* ---- Lists ---- */

static tr_status *refuse_ragged(const tr_json_column *self) {
    return tr_invalid("its lists are ragged: the first ones give the shape %s",
                      tr_shape_text(&self->shape).text);
}

static inline tr_status *read_element(tr_json_column *self, tr_json_reader *reader) {
    const char next = tr_json_peek(reader);
    if (next == '[' || self->count == self->elements->count) return refuse_ragged(self);
    tr_decimal number;
    const char *after = tr_scan_decimal(reader->at, reader->end, &number);
    if (after && store_common_number(&number, self->elements, self->count))
        reader->at = after;
    else
        TR_TRY(self->dtype == TR_STRING ? read_string(self, reader) : read_any_number(self, reader));
    self->count++;
    return NULL;
}

/* On failure, `place` gets the indices that lead to the fault. */
static tr_status *read_list(tr_json_column *self, tr_json_reader *reader, int axis, tr_shape *place) {
    if (!tr_json_take(reader, '[')) {
        TR_TRY(tr_json_skip(reader));
        return refuse_ragged(self);
    }
    int64_t size = 0;
    if (!tr_json_take(reader, ']')) {
        do {
            tr_status *err = axis + 1 == self->shape.rank ? read_element(self, reader)
                                                          : read_list(self, reader, axis + 1, place);
            if (err) {
                place->rank = (int)tr_max(place->rank, axis + 1);
                place->dims[axis] = size;
                return err;
            }
            size++;
        } while (tr_json_take(reader, ','));
        if (!tr_json_take(reader, ']')) return tr_json_expected(reader, "',' or ']'");
    }
    if (self->shape.dims[axis] == TR_UNKNOWN_SIZE) self->shape.dims[axis] = size;
    return self->shape.dims[axis] == size ? NULL : refuse_ragged(self);
}

/* ---- Columns ---- */

tr_status *tr_json_column_open(tr_dtype dtype, int64_t most_elements, tr_json_column *out) {
    *out = (tr_json_column){dtype};
    if (tr_kind_of(dtype) == TR_KIND_OBJECT || tr_kind_of(dtype) == TR_KIND_NONE)
        return tr_invalid("JSON cannot hold a %s", tr_dtype_name(dtype));
    return tr_tensor_new(tr_part_type(dtype), &TR_SHAPE(most_elements), &out->elements);
}

tr_status *tr_json_column_add(tr_json_column *self, tr_json_reader *reader) {
    for (tr_json_reader ahead = *reader; self->rows == 0 && tr_json_take(&ahead, '[');)
        TR_TRY(tr_shape_append(&self->shape, TR_UNKNOWN_SIZE));
    self->rows++;
    tr_shape place = TR_SCALAR;
    tr_strings_begin();
    tr_status *err =
        tr_strings_end(self->shape.rank ? read_list(self, reader, 0, &place) : read_element(self, reader));
    return err && place.rank > 0 ? tr_status_wrap(err, "at %s", tr_shape_text(&place).text) : err;
}

tr_status *tr_json_column_tensor(const tr_json_column *self, bool has_rows, tr_tensor **out) {
    tr_shape shape = has_rows ? TR_SHAPE(self->rows) : TR_SCALAR;
    TR_TRY(tr_shape_extend(&shape, &self->shape, 0, self->shape.rank));
    if (self->dtype == self->elements->dtype) return tr_tensor_view(self->elements, 0, &shape, out);
    if (shape.rank == has_rows || shape.dims[--shape.rank] != 2)
        return tr_invalid("write a complex number as [real, imaginary]");
    return tr_tensor_from(self->dtype, &shape, self->elements->data, out);
}

void tr_json_column_close(tr_json_column *self) {
    tr_tensors_release(&self->elements, 1);
    tr_text_free(&self->scratch);
}

tr_status *tr_json_read_tensor(tr_json_reader *reader, tr_dtype dtype, int64_t most_elements,
                               tr_tensor **out) {
    tr_json_column column;
    tr_status *err = tr_json_column_open(dtype, most_elements, &column);
    if (!err) err = tr_json_column_add(&column, reader);
    if (!err) err = tr_json_column_tensor(&column, false, out);
    tr_json_column_close(&column);
    return err;
}

tr_status *tr_tensor_from_json(tr_bytes text, tr_dtype dtype, tr_tensor **out) {
    tr_json_reader reader = tr_json_reader_of(text), ahead = reader;
    TR_TRY(tr_json_read_tensor(&reader, dtype, tr_json_measure(&ahead), out));
    tr_status *err = tr_json_finish(&reader);
    if (err) tr_tensors_release(out, 1);
    return err;
}
