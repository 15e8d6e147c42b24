#include "proto/npy.h"

#include "base/convert.h"
#include "base/memory.h"
#include "base/number.h"
#include "proto/tensor_proto.h"
#include "proto/text_tokens.h"
#include "proto/utf8.h"
#include "proto/wire.h"

#include <inttypes.h>

static const char magic[] = "\x93NUMPY";

enum {
    MAGIC_SIZE = sizeof magic - 1,
    HEADER_ALIGNMENT = 64,
};

/* NumPy's letter for each type. For reading, the first of a letter and size counts. */
static const struct {
    char letter;
    tr_dtype dtype;
} types[] = {
    {'f', TR_HALF},   {'f', TR_FLOAT},  {'f', TR_DOUBLE},    {'i', TR_INT8},       {'i', TR_INT16},
    {'i', TR_INT32},  {'i', TR_INT64},  {'u', TR_UINT8},     {'u', TR_UINT16},     {'u', TR_UINT32},
    {'u', TR_UINT64}, {'b', TR_BOOL},   {'c', TR_COMPLEX64}, {'c', TR_COMPLEX128}, {'i', TR_QINT8},
    {'i', TR_QINT16}, {'i', TR_QINT32}, {'u', TR_QUINT8},    {'u', TR_QUINT16},
};

/* ---- The header: a Python dictionary, whose tokens are also those of the text format ---- */

typedef struct {
    tr_dtype dtype;
    size_t item_size;
    bool is_big_endian, is_unicode, is_fortran;
    tr_shape shape;
} layout;

static tr_status *parse_type(const char *name, layout *out) {
    if (tr_starts_with(name, "|O"))
        return tr_invalid("it holds pickled objects; save array.astype('S') or an array of numbers instead");
    uint32_t size = 0;
    tr_status *err = strlen(name) > 2 ? tr_parse_number(tr_bytes_of(name + 2), TR_UINT32, &size) : NULL;
    const char letter = !err && strlen(name) > 2 ? name[1] : '\0';
    tr_status_free(err);
    out->is_big_endian = name[0] == '>';
    out->is_unicode = letter == 'U';
    out->item_size = (size_t)size * (out->is_unicode ? sizeof(uint32_t) : 1);
    out->dtype = size > 0 && (letter == 'S' || letter == 'U') ? TR_STRING : TR_NO_DTYPE;
    for (size_t i = 0; i < TR_COUNT(types) && !out->dtype; i++)
        if (types[i].letter == letter && tr_dtype_size(types[i].dtype) == size) out->dtype = types[i].dtype;
    return out->dtype ? NULL : tr_invalid("no tensor has its dtype '%.20s'", name);
}

static tr_status *parse_shape(tr_tokens *tokens, tr_shape *out) {
    *out = TR_SCALAR;
    if (!tr_tokens_accept(tokens, '(')) return tr_tokens_expected(tokens, "a shape");
    while (!tr_tokens_accept(tokens, ')')) {
        tr_bytes digits = tokens->token;
        if (digits.size > 0 && digits.data[digits.size - 1] == 'L') digits.size--; /* from Python 2 */
        int64_t size;
        TR_TRY(tr_parse_number(digits, TR_INT64, &size));
        TR_TRY(tr_shape_append(out, size));
        tr_tokens_next(tokens);
        tr_tokens_accept(tokens, ',');
    }
    return NULL;
}

static bool token_is(const tr_tokens *tokens, const char *text) {
    return tr_bytes_equal(tokens->token, tr_bytes_of(text));
}

static tr_status *parse_item(tr_tokens *tokens, const char *key, layout *out) {
    if (!tr_tokens_accept(tokens, ':')) return tr_tokens_expected(tokens, "':'");
    if (tr_streq(key, "shape")) return parse_shape(tokens, &out->shape);
    if (tr_streq(key, "fortran_order")) {
        out->is_fortran = token_is(tokens, "True");
        if (!out->is_fortran && !token_is(tokens, "False"))
            return tr_tokens_expected(tokens, "True or False");
        tr_tokens_next(tokens);
        return NULL;
    }
    if (!tr_streq(key, "descr")) return tr_invalid("its header has the unknown key '%.20s'", key);
    if (token_is(tokens, "[")) return tr_invalid("it holds records; save each field as an array of its own");
    tr_text name = {0};
    tr_status *err = tr_tokens_string(tokens, &name);
    if (!err) err = parse_type(tr_text_string(&name), out);
    tr_text_free(&name);
    return err;
}

static tr_status *parse_header(tr_bytes header, layout *out) {
    tr_tokens tokens = tr_tokens_of(header);
    *out = (layout){.shape = TR_ANY_SHAPE};
    if (!tr_tokens_accept(&tokens, '{')) return tr_invalid("its header is malformed");
    while (!tr_tokens_accept(&tokens, '}')) {
        tr_text key = {0};
        tr_status *err = tr_tokens_string(&tokens, &key);
        if (!err) err = parse_item(&tokens, tr_text_string(&key), out);
        tr_text_free(&key);
        if (err) return err;
        tr_tokens_accept(&tokens, ',');
    }
    return out->dtype && out->shape.rank >= 0 ? NULL : tr_invalid("its header lacks the dtype or the shape");
}

static tr_status *take_header(tr_bytes *rest, layout *out) {
    tr_bytes start, length, header;
    uint32_t size = 0;
    if (!tr_take_bytes(rest, MAGIC_SIZE + 2, &start) || memcmp(start.data, magic, MAGIC_SIZE) != 0)
        return tr_invalid("it is not in NumPy's .npy format");
    const int version = (unsigned char)start.data[MAGIC_SIZE];
    if (version < 1 || version > 3) return tr_invalid("it has the unknown format version %d", version);
    if (!tr_take_bytes(rest, version == 1 ? 2 : 4, &length)) return tr_invalid("it is cut short");
    memcpy(&size, length.data, length.size);
    return tr_take_bytes(rest, size, &header) ? parse_header(header, out) : tr_invalid("it is cut short");
}

/* ---- The elements ---- */

static tr_status *decode_string(const layout *from, tr_bytes item, tr_string *to) {
    tr_text utf8 = {0};
    bool valid = true;
    for (size_t at = 0; from->is_unicode && at < item.size; at += sizeof(uint32_t)) {
        uint32_t code;
        memcpy(&code, item.data + at, sizeof code);
        valid &= tr_put_utf8(&utf8, from->is_big_endian ? __builtin_bswap32(code) : code);
    }
    tr_bytes value = from->is_unicode ? tr_text_bytes(&utf8) : item;
    while (value.size > 0 && value.data[value.size - 1] == '\0') value.size--;
    tr_string_set(to, value);
    tr_text_free(&utf8);
    return valid ? NULL : tr_invalid("a string is not valid Unicode");
}

static void decode_number(const layout *from, const char *item, char *to) {
    /* A complex number's parts are reversed each on its own. Sizes are powers of two. */
    const size_t part = from->item_size / (tr_kind_of(from->dtype) == TR_KIND_COMPLEX ? 2 : 1);
    for (size_t i = 0; i < from->item_size; i++) to[i] = item[from->is_big_endian ? i ^ (part - 1) : i];
}

/* Where an element lies when the first axis varies fastest. */
static int64_t fortran_place(const tr_shape *shape, int64_t index) {
    int64_t place = 0;
    for (int axis = shape->rank; axis-- > 0; index /= shape->dims[axis])
        place = place * shape->dims[axis] + index % shape->dims[axis];
    return place;
}

static tr_status *decode_elements(const layout *from, tr_bytes data, tr_tensor *tensor) {
    if (from->dtype != TR_STRING && !from->is_big_endian && !from->is_fortran) {
        tr_copy_elements(from->dtype, tensor->data, data.data, tensor->count);
        return NULL;
    }
    for (int64_t i = 0; i < tensor->count; i++) {
        const char *item =
            data.data + (size_t)(from->is_fortran ? fortran_place(&from->shape, i) : i) * from->item_size;
        if (from->dtype == TR_STRING)
            TR_TRY(decode_string(from, (tr_bytes){item, from->item_size}, tr_tensor_at(tensor, i)));
        else
            decode_number(from, item, tr_tensor_at(tensor, i));
    }
    return NULL;
}

tr_status *tr_npy_decode(tr_bytes file, tr_tensor **out) {
    layout from = {0};
    TR_TRY(take_header(&file, &from));
    const int64_t count = tr_shape_count(&from.shape);
    size_t size;
    if (count < 0 || __builtin_mul_overflow((size_t)count, from.item_size, &size) || size != file.size)
        return tr_invalid("its %zu bytes of data are not the %s%s that its header tells of", file.size,
                          tr_dtype_name(from.dtype), tr_shape_text(&from.shape).text);
    TR_TRY(tr_tensor_new(from.dtype, &from.shape, out));
    tr_strings_begin();
    tr_status *err = tr_strings_end(decode_elements(&from, file, *out));
    tr_normalize_bools(*out);
    if (err) tr_tensors_release(out, 1);
    return err;
}

/* ---- Writing ---- */

static void put_header(char letter, size_t item_size, const tr_shape *shape, tr_text *out) {
    tr_text header = {0};
    tr_text_printf(&header, "{'descr': '<%c%zu', 'fortran_order': False, 'shape': (", letter, item_size);
    for (int axis = 0; axis < shape->rank; axis++) tr_text_printf(&header, "%" PRId64 ",", shape->dims[axis]);
    tr_text_printf(&header, ")}");
    const size_t unpadded = MAGIC_SIZE + 2 + sizeof(uint16_t) + header.size + 1;
    tr_text_printf(&header, "%*s\n", (int)(-unpadded % HEADER_ALIGNMENT), "");
    tr_text_add(out, magic, MAGIC_SIZE);
    tr_text_add(out, "\1\0", 2);
    tr_text_add(out, &(uint16_t){(uint16_t)header.size}, sizeof(uint16_t));
    tr_text_add(out, header.data, header.size);
    tr_text_free(&header);
}

/* Takes the tensor. */
static tr_status *put_data(tr_tensor *tensor, tr_text *out) {
    tr_status *err = tr_text_reserve(out, tr_tensor_bytes(tensor));
    if (!err) tr_text_add(out, tensor->data, tr_tensor_bytes(tensor));
    tr_tensor_release(tensor);
    return err;
}

static tr_status *encode_strings(const tr_tensor *tensor, tr_text *out) {
    int64_t longest = 1;
    for (int64_t i = 0; i < tensor->count; i++) {
        const tr_bytes value = tr_string_at(tensor, i);
        if (value.size > 0 && value.data[value.size - 1] == '\0')
            return tr_invalid("string %" PRId64 " ends with a NUL, which NumPy would drop", i);
        longest = tr_max(longest, (int64_t)value.size);
    }
    tr_tensor *padded;
    TR_TRY(tr_tensor_zeros(TR_UINT8, &TR_SHAPE(tensor->count, longest), &padded));
    for (int64_t i = 0; i < tensor->count; i++) {
        const tr_bytes value = tr_string_at(tensor, i);
        tr_copy_elements(TR_UINT8, tr_tensor_at(padded, i * longest), value.data, (int64_t)value.size);
    }
    put_header('S', (size_t)longest, &tensor->shape, out);
    return put_data(padded, out);
}

/* A type that NumPy lacks is written as one that holds all its values. */
static tr_dtype numpy_type(tr_dtype dtype) {
    if (dtype == TR_BFLOAT16 || tr_dtype_is_float8(dtype)) return TR_FLOAT;
    return dtype == TR_INT4 ? TR_INT8 : dtype == TR_UINT4 ? TR_UINT8 : dtype;
}

tr_status *tr_npy_encode(const tr_tensor *tensor, tr_text *out) {
    if (tr_kind_of(tensor->dtype) == TR_KIND_OBJECT)
        return tr_error(TR_UNIMPLEMENTED, "NumPy has no form for a %s tensor", tr_dtype_name(tensor->dtype));
    if (tensor->dtype == TR_STRING) return encode_strings(tensor, out);
    tr_tensor *stored;
    TR_TRY(tr_tensor_cast(tensor, numpy_type(tensor->dtype), &stored));
    for (size_t i = 0; i < TR_COUNT(types); i++)
        if (types[i].dtype == stored->dtype)
            put_header(types[i].letter, tr_dtype_size(stored->dtype), &stored->shape, out);
    return put_data(stored, out);
}
