#include "proto/tensor_proto.h"

#include "base/convert.h"
#include "base/headroom.h"
#include "base/hold.h"
#include "base/memory.h"
#include "proto/variant_proto.h"
#include "proto/wire.h"

#include <inttypes.h>

tr_status *tr_shape_from_proto(const Tensorflow__TensorShapeProto *proto, tr_shape *out) {
    *out = TR_SCALAR;
    if (!proto) return NULL;
    if (proto->unknown_rank) {
        *out = TR_ANY_SHAPE;
        return proto->n_dim ? tr_invalid("a shape of unknown rank lists %zu sizes", proto->n_dim) : NULL;
    }
    int64_t dims[TR_MAX_RANK];
    for (size_t i = 0; i < proto->n_dim && i < TR_MAX_RANK; i++) dims[i] = proto->dim[i]->size;
    return tr_shape_from(dims, (int64_t)proto->n_dim, out);
}

Tensorflow__TensorShapeProto *tr_shape_to_proto(const tr_shape *shape, tr_arena *arena) {
    Tensorflow__TensorShapeProto *proto = tr_message_new(&tensorflow__tensor_shape_proto__descriptor, arena);
    proto->unknown_rank = shape->rank < 0;
    proto->n_dim = (size_t)tr_max(shape->rank, 0);
    proto->dim = tr_arena_array(arena, proto->n_dim, sizeof *proto->dim);
    for (size_t i = 0; i < proto->n_dim; i++) {
        proto->dim[i] = tr_message_new(&tensorflow__tensor_shape_proto__dim__descriptor, arena);
        proto->dim[i]->size = shape->dims[i];
    }
    return proto;
}

void tr_normalize_bools(tr_tensor *tensor) {
    if (tensor->dtype != TR_BOOL) return;
    uint8_t *flags = tensor->data;
    for (int64_t i = 0; i < tensor->count; i++) flags[i] = flags[i] != 0;
}

/* Strings, or packed variants. The lengths come first, as varints, and then all the bytes. */
static tr_status *read_pieces(tr_bytes content, int depth, tr_tensor *tensor) {
    tr_bytes lengths = content, value;
    uint64_t length;
    bool fits = true;
    for (int64_t i = 0; fits && i < tensor->count; i++) fits = tr_take_varint(&content, &length);
    for (int64_t i = 0; fits && i < tensor->count; i++) {
        fits = tr_take_varint(&lengths, &length) && tr_take_bytes(&content, length, &value);
        if (fits && tensor->dtype == TR_STRING) tr_string_set(tr_tensor_at(tensor, i), value);
        if (fits && tensor->dtype == TR_VARIANT)
            TR_TRY(tr_variant_unpack(value, depth, tr_tensor_at(tensor, i)));
    }
    if (fits && content.size == 0) return NULL;
    return tr_invalid("a tensor's content is not %" PRId64 " %ss", tensor->count,
                      tr_dtype_name(tensor->dtype));
}

static tr_status *read_content(tr_bytes content, int depth, tr_tensor *tensor) {
    if (!tr_dtype_is_plain(tensor->dtype)) return read_pieces(content, depth, tensor);
    if (content.size != tr_tensor_bytes(tensor))
        return tr_invalid("a %s%s tensor needs %zu bytes, but has %zu", tr_dtype_name(tensor->dtype),
                          tr_shape_text(&tensor->shape).text, tr_tensor_bytes(tensor), content.size);
    memcpy(tensor->data, content.data, content.size);
    tr_normalize_bools(tensor);
    return NULL;
}

typedef struct {
    tr_dtype listed_as, stored_as;
    const void *values;
    size_t count;
} value_list;

static value_list list_of(const Tensorflow__TensorProto *proto, tr_dtype dtype) {
    if (tr_dtype_is_float8(dtype))
        return (value_list){dtype, dtype, proto->float8_val.data, proto->float8_val.len};
    switch (dtype) {
    case TR_FLOAT: return (value_list){dtype, dtype, proto->float_val, proto->n_float_val};
    case TR_DOUBLE: return (value_list){dtype, dtype, proto->double_val, proto->n_double_val};
    case TR_INT64: return (value_list){dtype, dtype, proto->int64_val, proto->n_int64_val};
    case TR_UINT32: return (value_list){dtype, dtype, proto->uint32_val, proto->n_uint32_val};
    case TR_UINT64: return (value_list){dtype, dtype, proto->uint64_val, proto->n_uint64_val};
    case TR_COMPLEX64: return (value_list){dtype, dtype, proto->scomplex_val, proto->n_scomplex_val / 2};
    case TR_COMPLEX128: return (value_list){dtype, dtype, proto->dcomplex_val, proto->n_dcomplex_val / 2};
    case TR_STRING: return (value_list){dtype, dtype, proto->string_val, proto->n_string_val};
    case TR_BOOL: return (value_list){TR_INT32, dtype, proto->bool_val, proto->n_bool_val};
    case TR_HALF:
    case TR_BFLOAT16: return (value_list){TR_INT32, TR_UINT16, proto->half_val, proto->n_half_val};
    default: return (value_list){TR_INT32, dtype, proto->int_val, proto->n_int_val};
    }
}

/* Values past the tensor's end are dropped, and the last one stands for any that are missing. */
static tr_status *read_list(const Tensorflow__TensorProto *proto, tr_tensor *tensor) {
    const value_list list = list_of(proto, tensor->dtype);
    const int64_t given = tr_min((int64_t)list.count, tensor->count), missing = tensor->count - given;
    if (given == 0) {
        tr_zero_elements(tensor->dtype, tensor->data, tensor->count);
        return NULL;
    }
    if (tensor->dtype == TR_STRING) {
        if ((double)proto->string_val[given - 1].len * (double)missing > TR_MAX_PROTO_BYTES)
            return tr_error(TR_RESOURCE_EXHAUSTED, "a tensor repeats one string to more than 2 GiB");
        for (int64_t i = 0; i < given; i++)
            tr_string_set(tr_tensor_at(tensor, i), tr_binary_bytes(proto->string_val[i]));
    } else {
        tr_convert(list.stored_as, tensor->data, list.listed_as, list.values, given);
    }
    tr_fill_elements(tensor->dtype, tr_tensor_at(tensor, given), tr_tensor_at(tensor, given - 1), missing);
    return NULL;
}

/* Those that are missing stay empty. */
static tr_status *read_variants(const Tensorflow__TensorProto *proto, int depth, tr_tensor *tensor) {
    for (int64_t i = 0; i < tr_min((int64_t)proto->n_variant_val, tensor->count); i++)
        TR_TRY(tr_variant_from_proto(proto->variant_val[i], depth, tr_tensor_at(tensor, i)));
    return NULL;
}

static tr_status *read_values(const Tensorflow__TensorProto *proto, int depth, tr_tensor *tensor) {
    const tr_bytes content = tr_binary_bytes(proto->tensor_content);
    if (content.size > 0 && tensor->count > 0) return read_content(content, depth, tensor);
    return tensor->dtype == TR_VARIANT ? read_variants(proto, depth, tensor) : read_list(proto, tensor);
}

tr_status *tr_check_serializable(tr_dtype dtype) {
    if (tr_kind_of(dtype) == TR_KIND_NONE) return tr_invalid("a tensor cannot have dtype number %d", dtype);
    if (dtype == TR_RESOURCE)
        return tr_error(TR_UNIMPLEMENTED, "a %s tensor has no serialized form", tr_dtype_name(dtype));
    return NULL;
}

tr_status *tr_tensor_from_proto(const Tensorflow__TensorProto *proto, tr_tensor **out) {
    return tr_inner_tensor_from_proto(proto, 0, out);
}

tr_status *tr_inner_tensor_from_proto(const Tensorflow__TensorProto *proto, int depth, tr_tensor **out) {
    const tr_dtype dtype = proto ? (tr_dtype)proto->dtype : TR_NO_DTYPE;
    tr_shape shape;
    tr_tensor *tensor;
    TR_TRY(tr_check_serializable(dtype));
    TR_TRY(tr_shape_from_proto(proto->tensor_shape, &shape));
    const tr_bytes content = tr_binary_bytes(proto->tensor_content);
    if (content.size > 0 && tr_shape_count(&shape) > (int64_t)content.size)
        return tr_invalid("%zu bytes are too few for a tensor of shape %s", content.size,
                          tr_shape_text(&shape).text);
    TR_TRY(tr_tensor_new(dtype, &shape, &tensor));
    tr_strings_begin();
    tr_status *err = tr_strings_end(read_values(proto, depth, tensor));
    if (err)
        tr_tensor_release(tensor);
    else
        *out = tensor;
    return err;
}

tr_status *tr_tensor_to_proto(const tr_tensor *tensor, tr_arena *arena, Tensorflow__TensorProto **out) {
    TR_TRY(tr_check_serializable(tensor->dtype));
    tr_arena_hold(arena, tr_tensor_retain(tensor));
    Tensorflow__TensorProto *proto = tr_message_new(&tensorflow__tensor_proto__descriptor, arena);
    proto->dtype = (Tensorflow__DataType)tensor->dtype;
    proto->tensor_shape = tr_shape_to_proto(&tensor->shape, arena);
    if (tensor->dtype == TR_STRING) {
        TR_TRY(tr_need_memory(tr_tensor_bytes(tensor), "a tensor's message"));
        proto->n_string_val = (size_t)tensor->count;
        proto->string_val = tr_arena_array(arena, proto->n_string_val, sizeof *proto->string_val);
        for (int64_t i = 0; i < tensor->count; i++)
            proto->string_val[i] = tr_binary_of(tr_string_at(tensor, i));
    } else if (tensor->dtype == TR_VARIANT) {
        TR_TRY(tr_need_memory((size_t)tensor->count * sizeof **proto->variant_val, "a tensor's message"));
        proto->n_variant_val = (size_t)tensor->count;
        proto->variant_val = tr_arena_array(arena, proto->n_variant_val, sizeof *proto->variant_val);
        for (int64_t i = 0; i < tensor->count; i++)
            TR_TRY(tr_variant_to_proto(tr_object_at(tensor, i), arena, &proto->variant_val[i]));
    } else {
        proto->tensor_content = (ProtobufCBinaryData){tr_tensor_bytes(tensor), tensor->data};
    }
    *out = proto;
    return NULL;
}

/* Points the list at values of the type that it has. */
static void set_list(Tensorflow__TensorProto *proto, tr_dtype dtype, void *values, size_t count) {
    switch (dtype) {
    case TR_FLOAT: proto->float_val = values, proto->n_float_val = count; break;
    case TR_DOUBLE: proto->double_val = values, proto->n_double_val = count; break;
    case TR_INT64: proto->int64_val = values, proto->n_int64_val = count; break;
    case TR_UINT32: proto->uint32_val = values, proto->n_uint32_val = count; break;
    case TR_UINT64: proto->uint64_val = values, proto->n_uint64_val = count; break;
    case TR_COMPLEX64: proto->scomplex_val = values, proto->n_scomplex_val = 2 * count; break;
    case TR_COMPLEX128: proto->dcomplex_val = values, proto->n_dcomplex_val = 2 * count; break;
    case TR_BOOL: proto->bool_val = values, proto->n_bool_val = count; break;
    case TR_HALF:
    case TR_BFLOAT16: proto->half_val = values, proto->n_half_val = count; break;
    default: proto->int_val = values, proto->n_int_val = count; break;
    }
}

tr_status *tr_tensor_to_value_list(const tr_tensor *tensor, tr_arena *arena, Tensorflow__TensorProto **out) {
    if (tensor->dtype == TR_VARIANT || tensor->dtype > TR_UINT64)
        return tr_error(TR_UNIMPLEMENTED, "a %s tensor has no list of values", tr_dtype_name(tensor->dtype));
    TR_TRY(tr_tensor_to_proto(tensor, arena, out));
    Tensorflow__TensorProto *proto = *out;
    proto->dtype = TENSORFLOW__DATA_TYPE__DT_INVALID;
    proto->tensor_shape = NULL;
    proto->tensor_content = (ProtobufCBinaryData){0};
    if (tensor->dtype == TR_STRING) return NULL;
    const value_list list = list_of(proto, tensor->dtype);
    tr_tensor *listed = (tr_tensor *)tensor;
    if (list.listed_as != tensor->dtype) {
        TR_TRY(tr_tensor_new(list.listed_as, &tensor->shape, &listed));
        tr_convert(list.listed_as, tr_arena_hold(arena, listed)->data, list.stored_as, tensor->data,
                   tensor->count);
    }
    set_list(proto, tensor->dtype, listed->data, (size_t)tensor->count);
    return NULL;
}

tr_status *tr_tensor_unpack(tr_bytes bytes, tr_tensor **out) {
    tr_arena arena = {0};
    Tensorflow__TensorProto *proto;
    tr_status *err = tr_message_unpack(&tensorflow__tensor_proto__descriptor, bytes, &arena, &proto);
    if (!err) err = tr_tensor_from_proto(proto, out);
    tr_arena_free(&arena);
    return err;
}

static tr_status *move_strings_to_content(Tensorflow__TensorProto *proto, tr_text *content) {
    for (size_t i = 0; i < proto->n_string_val; i++) tr_put_varint(content, proto->string_val[i].len);
    for (size_t i = 0; i < proto->n_string_val; i++) {
        TR_TRY(tr_text_reserve(content, proto->string_val[i].len));
        tr_text_add(content, proto->string_val[i].data, proto->string_val[i].len);
    }
    proto->n_string_val = 0;
    proto->tensor_content = tr_binary_of(tr_text_bytes(content));
    return NULL;
}

static tr_status *pack(const tr_tensor *tensor, bool as_content, tr_text *out) {
    tr_arena arena = {0};
    tr_text content = {0};
    Tensorflow__TensorProto *proto;
    tr_status *err = tr_tensor_to_proto(tensor, &arena, &proto);
    if (!err && as_content && tensor->dtype == TR_STRING) err = move_strings_to_content(proto, &content);
    if (!err) err = tr_message_pack(proto, out);
    tr_text_free(&content);
    tr_arena_free(&arena);
    return err;
}

tr_status *tr_tensor_pack(const tr_tensor *tensor, tr_text *out) {
    return pack(tensor, false, out);
}

tr_status *tr_tensor_pack_as_content(const tr_tensor *tensor, tr_text *out) {
    return pack(tensor, true, out);
}
