/* DecodeRaw: the bytes of strings, read as numbers. */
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

    char *out = call->out[0]->data;
    for (int64_t i = 0; i < input->count && length; i++)
        memcpy(out + (size_t)i * length, tr_string_at(input, i).data, length);
    if (!tr_attr_bool(call->node, "little_endian"))
        reverse_each(out, tr_tensor_bytes(call->out[0]),
                     tr_kind_of(dtype) == TR_KIND_COMPLEX ? size / 2 : size);
    tr_normalize_bools(call->out[0]);
    return NULL;
}

static const tr_op ops[] = {
    {.name = "DecodeRaw",
     .inputs = "bytes: string",
     .outputs = "output: out_type",
     .attrs = "out_type: {half, float, double, int32, uint16, uint8, int16, int8, int64, complex64, "
              "complex128, bool, bfloat16}; little_endian: bool = true",
     .shape = decode_raw_shape,
     .run = decode_raw_run},
};
TR_REGISTER_OPS(ops);
