/* The bytes of strings, read as numbers. */
#include "graph/ops/op.h"
#include "proto/tensor_proto.h"

static tr_status *decode_raw_shape(tr_shapes *shapes) {
    shapes->out[0] = *shapes->in[0];
    return tr_shape_append(&shapes->out[0], TR_UNKNOWN_SIZE);
}

static void reverse_each(char *bytes, size_t total, size_t size) {
    for (size_t begin = 0; begin < total; begin += size) {
        for (size_t low = begin, high = begin + size - 1; low < high; low++, high--) {
            const char kept = bytes[low];
            bytes[low] = bytes[high];
            bytes[high] = kept;
        }
    }
}

/* Each string is cut or padded to `length` bytes. */
static tr_status *copy_bytes(tr_call *call, size_t length) {
    const tr_dtype dtype = tr_output_type(call, 0);
    char *out = call->out[0]->data;
    for (int64_t i = 0; i < call->in[0]->count && length; i++) {
        const tr_bytes text = tr_string_at(call->in[0], i);
        const size_t size = text.size < length ? text.size : length;
        memset(mempcpy(out + (size_t)i * length, text.data, size), 0, length - size);
    }
    if (!tr_attr_bool(call->node, "little_endian"))
        reverse_each(out, tr_tensor_bytes(call->out[0]),
                     tr_dtype_size(dtype) / (tr_kind_of(dtype) == TR_KIND_COMPLEX ? 2 : 1));
    tr_normalize_bools(call->out[0]);
    return NULL;
}

static tr_status *decode_raw_run(tr_call *call) {
    const tr_tensor *input = call->in[0];
    const tr_dtype dtype = tr_output_type(call, 0);
    const size_t size = tr_dtype_size(dtype), length = input->count ? tr_string_at(input, 0).size : 0;
    for (int64_t i = 1; i < input->count; i++)
        if (tr_string_at(input, i).size != length)
            return tr_invalid("string %" PRId64 " has %zu bytes, but the first has %zu", i,
                              tr_string_at(input, i).size, length);
    if (length % size)
        return tr_invalid("%zu bytes are no whole number of %s elements", length, tr_dtype_name(dtype));
    tr_shape shape = input->shape;
    TR_TRY(tr_shape_append(&shape, (int64_t)(length / size)));
    TR_TRY(tr_make_output(call, 0, &shape));
    return copy_bytes(call, length);
}

static tr_status *padded_shape(tr_shapes *shapes) {
    const int64_t size = (int64_t)tr_dtype_size(shapes->node->output_types[0]);
    const int64_t length =
        shapes->values[1] && shapes->values[1]->count ? tr_int_at(shapes->values[1], 0) : 0;
    TR_TRY(tr_expect_rank(shapes->in[1], 0, "fixed_length"));
    if (shapes->values[1] && (length <= 0 || length % size))
        return tr_invalid("fixed_length must be a positive multiple of %" PRId64 ", not %" PRId64, size,
                          length);
    shapes->out[0] = *shapes->in[0];
    return tr_shape_append(&shapes->out[0], length ? length / size : TR_UNKNOWN_SIZE);
}

static tr_status *padded_run(tr_call *call) {
    return copy_bytes(call, (size_t)tr_int_at(call->in[1], 0));
}

static const tr_op ops[] = {
    {.name = "DecodeRaw",
     .inputs = "bytes: string",
     .outputs = "output: out_type",
     .attrs = "out_type: {half, float, double, int32, uint16, uint8, int16, int8, int64, complex64, "
              "complex128, bool, bfloat16}; little_endian: bool = true",
     .shape = decode_raw_shape,
     .run = decode_raw_run},
    {.name = "DecodePaddedRaw",
     .inputs = "input_bytes: string; fixed_length: int32",
     .outputs = "output: out_type",
     .attrs = "out_type: {half, float, double, int32, uint16, uint8, int16, int8, int64, bfloat16}; "
              "little_endian: bool = true",
     .shape = padded_shape,
     .run = padded_run},
};
TR_REGISTER_OPS(ops);
