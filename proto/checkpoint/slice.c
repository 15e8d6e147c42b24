#include "proto/checkpoint/slice.h"

#include "base/memory.h"
#include "proto/checkpoint.h"

#include <inttypes.h>

enum {
    ALL = -1 /* as a length */
};

tr_slice tr_slice_whole(const tr_shape *shape) {
    tr_slice slice = {*shape};
    for (int i = 0; i < shape->rank; i++) slice.is_all[i] = true;
    return slice;
}

static tr_status *narrow(tr_slice *slice, int axis, int64_t start, int64_t length) {
    const int64_t size = slice->shape.dims[axis];
    if (start < 0 || length < 0 || start > size || length > size - start)
        return tr_invalid("%" PRId64 " elements from %" PRId64
                          " do not fit in dimension %d, of size %" PRId64,
                          length, start, axis, size);
    slice->start[axis] = start;
    slice->shape.dims[axis] = length;
    slice->is_all[axis] = false;
    return NULL;
}

/* ---- Text ---- */

static bool take_symbol(tr_bytes *rest, char symbol) {
    if (rest->size == 0 || *rest->data != symbol) return false;
    *rest = (tr_bytes){rest->data + 1, rest->size - 1};
    return true;
}

/* Takes a number and the separator after it, or nothing. A separator of NUL asks for none. */
static bool take_number(tr_bytes *rest, char separator, int64_t *out) {
    size_t digits = 0;
    for (*out = 0; digits < rest->size && rest->data[digits] >= '0' && rest->data[digits] <= '9'; digits++)
        if (__builtin_mul_overflow(*out, 10, out) ||
            __builtin_add_overflow(*out, rest->data[digits] - '0', out))
            return false;
    if (digits == 0) return false;
    tr_bytes after = {rest->data + digits, rest->size - digits};
    if (separator && !take_symbol(&after, separator)) return false;
    *rest = after;
    return true;
}

static tr_status *parse(tr_bytes rest, tr_shape *whole, tr_slice *out) {
    int64_t size, start, length;
    *whole = TR_SCALAR;
    while (take_number(&rest, ' ', &size)) TR_TRY(tr_shape_append(whole, size));
    *out = tr_slice_whole(whole);
    bool valid = whole->rank > 0 && tr_shape_count(whole) >= 0;
    for (int axis = 0; valid && axis < whole->rank; axis++) {
        valid = axis == 0 || take_symbol(&rest, ':');
        if (!valid || take_symbol(&rest, '-')) continue;
        valid = take_number(&rest, ',', &start) && take_number(&rest, '\0', &length) && length > 0;
        if (valid) TR_TRY(narrow(out, axis, start, length));
    }
    return valid && rest.size == 0
               ? NULL
               : tr_invalid("expected sizes and then an extent for each, as in '10 4 5,5:-'");
}

tr_status *tr_slice_parse(tr_bytes text, tr_shape *whole, tr_slice *out) {
    return tr_status_wrap(parse(text, whole, out), "slice '%.*s'", (int)tr_min((int64_t)text.size, 200),
                          text.data);
}

tr_status *tr_checkpoint_slice_shape(tr_bytes slice, tr_shape *out) {
    tr_shape whole;
    tr_slice parsed;
    TR_TRY(tr_slice_parse(slice, &whole, &parsed));
    *out = parsed.shape;
    return NULL;
}

/* ---- Messages ---- */

tr_status *tr_slice_of_value(tr_bytes text, const tr_shape *value, tr_shape *whole, tr_slice *out) {
    TR_TRY(tr_slice_parse(text, whole, out));
    if (tr_shape_equal(&out->shape, value)) return NULL;
    return tr_invalid("its slice has shape %s, but its value %s", tr_shape_text(&out->shape).text,
                      tr_shape_text(value).text);
}

tr_status *tr_slice_from_proto(const Tensorflow__TensorSliceProto *proto, const tr_shape *whole,
                               tr_slice *out) {
    *out = tr_slice_whole(whole);
    if (proto->n_extent != (size_t)whole->rank)
        return tr_invalid("a slice of %zu dimensions is not part of shape %s", proto->n_extent,
                          tr_shape_text(whole).text);
    for (int axis = 0; axis < whole->rank; axis++) {
        const Tensorflow__TensorSliceProto__Extent *extent = proto->extent[axis];
        if (extent->has_length_case) TR_TRY(narrow(out, axis, extent->start, extent->length));
    }
    return NULL;
}

Tensorflow__TensorSliceProto *tr_slice_to_proto(const tr_slice *slice, tr_arena *arena) {
    Tensorflow__TensorSliceProto *proto = tr_message_new(&tensorflow__tensor_slice_proto__descriptor, arena);
    proto->n_extent = (size_t)slice->shape.rank;
    proto->extent = tr_arena_array(arena, proto->n_extent, sizeof *proto->extent);
    for (int axis = 0; axis < slice->shape.rank; axis++) {
        proto->extent[axis] = tr_message_new(&tensorflow__tensor_slice_proto__extent__descriptor, arena);
        if (slice->is_all[axis]) continue;
        proto->extent[axis]->start = slice->start[axis];
        proto->extent[axis]->has_length_case = TENSORFLOW__TENSOR_SLICE_PROTO__EXTENT__HAS_LENGTH_LENGTH;
        proto->extent[axis]->length = slice->shape.dims[axis];
    }
    return proto;
}

/* ---- Keys, in a code whose bytes sort as the values do ---- */

static void put_byte(tr_text *key, unsigned byte) {
    tr_text_add(key, &(uint8_t){(uint8_t)byte}, 1);
}

/* Its count of bytes, then those. */
static void put_small_count(tr_text *key, int count) {
    put_byte(key, count > 0);
    if (count > 0) put_byte(key, (unsigned)count);
}

/* 0x00 and 0xFF are followed by their complement, which leaves 00 01 to end it. */
static void put_name(tr_text *key, tr_bytes name) {
    for (size_t i = 0; i < name.size; i++) {
        const uint8_t byte = (uint8_t)name.data[i];
        put_byte(key, byte);
        if (byte == 0x00 || byte == 0xFF) put_byte(key, byte ^ 0xFFu);
    }
    tr_text_add(key, "\0\1", 2);
}

/* Big-endian in as few bytes as hold it at seven bits each, with one leading bit flipped for each byte. */
static void put_signed(tr_text *key, int64_t value) {
    const __uint128_t magnitude = (uint64_t)(value < 0 ? ~value : value);
    int size = 1;
    while (magnitude >> (7 * size - 1)) size++;
    const __uint128_t coded = (__uint128_t)value ^ (((__uint128_t)1 << size) - 1) << 7 * size;
    while (size-- > 0) put_byte(key, (uint8_t)(coded >> 8 * size));
}

tr_bytes tr_slice_key(tr_bytes name, const tr_slice *slice, tr_arena *arena) {
    tr_text key = {0};
    put_small_count(&key, 0);
    put_name(&key, name);
    put_small_count(&key, slice->shape.rank);
    for (int axis = 0; axis < slice->shape.rank; axis++) {
        put_signed(&key, slice->start[axis]);
        put_signed(&key, slice->is_all[axis] ? ALL : slice->shape.dims[axis]);
    }
    tr_arena_on_free(arena, free, key.data);
    return tr_text_bytes(&key);
}

/* ---- Elements ---- */

bool tr_slice_intersect(const tr_slice *a, const tr_slice *b, tr_slice *out) {
    out->shape.rank = a->shape.rank;
    for (int axis = 0; axis < a->shape.rank; axis++) {
        const int64_t end =
            tr_min(a->start[axis] + a->shape.dims[axis], b->start[axis] + b->shape.dims[axis]);
        out->start[axis] = tr_max(a->start[axis], b->start[axis]);
        out->shape.dims[axis] = end - out->start[axis];
        out->is_all[axis] = false;
        if (out->shape.dims[axis] <= 0) return false;
    }
    return true;
}

/* Where, in a tensor that holds `outer`, an element of `inner` lies. */
static int64_t offset_in(const tr_slice *outer, const tr_slice *inner, int64_t element) {
    int64_t offset = 0, stride = 1;
    for (int axis = inner->shape.rank; axis-- > 0;) {
        offset += (inner->start[axis] - outer->start[axis] + element % inner->shape.dims[axis]) * stride;
        element /= inner->shape.dims[axis];
        stride *= outer->shape.dims[axis];
    }
    return offset;
}

void tr_slice_copy(tr_tensor *to, const tr_slice *to_slice, const tr_tensor *from,
                   const tr_slice *from_slice) {
    tr_slice shared;
    if (!tr_slice_intersect(to_slice, from_slice, &shared)) return;
    const int64_t count = tr_shape_count(&shared.shape);
    const int64_t row = shared.shape.rank ? shared.shape.dims[shared.shape.rank - 1] : 1;
    for (int64_t first = 0; first < count; first += row)
        tr_copy_elements(to->dtype, tr_tensor_at(to, offset_in(to_slice, &shared, first)),
                         tr_tensor_at(from, offset_in(from_slice, &shared, first)), row);
}
