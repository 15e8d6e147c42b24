/* A sparse tensor as three elements of a dense one, so that queues and datasets can carry it. An element
 * is a TensorProto in a string, or a tensor in a variant. */
#include "graph/ops/sparse/rows.h"
#include "graph/ops/strings/elements.h"
#include "proto/tensor_proto.h"

static tr_status *store_part(const tr_tensor *part, tr_tensor *out, int64_t index) {
    if (out->dtype == TR_VARIANT) return tr_sparse_box_part(part, tr_tensor_at(out, index));
    tr_text packed = {0};
    return tr_string_take_text(tr_strings(out) + index, &packed, tr_tensor_pack_as_content(part, &packed));
}

static tr_status *load_part(tr_call *call, int64_t index, const tr_tensor **out) {
    const tr_tensor *input = call->in[0];
    if (input->dtype == TR_VARIANT) {
        *out = tr_sparse_unbox_part(tr_object_at(input, index));
        if (!*out) return tr_invalid("element %" PRId64 " is no part of a sparse tensor", index);
    } else {
        tr_tensor *part = NULL;
        TR_TRY(tr_tensor_unpack(tr_string_at(input, index), &part));
        *out = tr_hold(call, part);
    }
    const tr_dtype wanted = tr_output_type(call, (int)(index % TR_SPARSE_PARTS));
    if ((*out)->dtype == wanted) return NULL;
    return tr_invalid("element %" PRId64 " holds %s, not %s", index, tr_dtype_name((*out)->dtype),
                      tr_dtype_name(wanted));
}

static tr_status *serialize_shape(tr_shapes *shapes) {
    int64_t count = TR_UNKNOWN_SIZE, rank = TR_UNKNOWN_SIZE;
    shapes->out[0] = TR_SHAPE(TR_SPARSE_PARTS);
    return tr_check_sparse_input(shapes, 0, &count, &rank);
}

static tr_status *serialize_run(tr_call *call) {
    for (int i = 0; i < TR_SPARSE_PARTS; i++) TR_TRY(store_part(call->in[i], call->out[0], i));
    return NULL;
}

static tr_status *serialize_rows_shape(tr_shapes *shapes) {
    tr_shape dense;
    TR_TRY(serialize_shape(shapes));
    TR_TRY(tr_input_as_shape(shapes, 2, &dense));
    shapes->out[0] = TR_SHAPE(tr_size_at(&dense, 0), TR_SPARSE_PARTS);
    return tr_expect_rank_at_least(&dense, 2, "the sparse tensor");
}

static tr_status *serialize_rows_run(tr_call *call) {
    tr_sparse input;
    TR_TRY(tr_sparse_input(call, 0, &input));
    TR_TRY(tr_sparse_check_order(&input));
    tr_status *status = NULL;
    for (int64_t row = 0, end = 0; row < input.shape.dims[0] && !status; row++) {
        const int64_t begin = end;
        end = tr_sparse_row_end(&input, row, begin);
        tr_tensor *parts[TR_SPARSE_PARTS] = {0};
        status = tr_sparse_cut_row(&input, begin, end, parts);
        for (int i = 0; i < TR_SPARSE_PARTS && !status; i++)
            status = store_part(parts[i], call->out[0], row * TR_SPARSE_PARTS + i);
        tr_tensors_release(parts, TR_SPARSE_PARTS);
    }
    return status;
}

static tr_status *deserialize_shape(tr_shapes *shapes) {
    int64_t parts = TR_SPARSE_PARTS;
    TR_TRY(tr_expect_rank_at_least(shapes->in[0], 1, "serialized_sparse"));
    tr_give_sparse_shapes(shapes->out, TR_UNKNOWN_SIZE, TR_UNKNOWN_SIZE);
    return tr_merge_size(&parts, tr_size_at(shapes->in[0], -1), "3 and the last size of serialized_sparse");
}

static tr_status *load_sparse(tr_call *call, int64_t index, tr_sparse *out) {
    const tr_tensor *parts[TR_SPARSE_PARTS] = {0};
    for (int i = 0; i < TR_SPARSE_PARTS; i++) TR_TRY(load_part(call, index * TR_SPARSE_PARTS + i, &parts[i]));
    return tr_sparse_of(parts[0], parts[1], parts[2], out);
}

/* Stacks the tensors along the input's leading axes, in a shape that holds the largest. */
static tr_status *deserialize_run(tr_call *call) {
    tr_shape outer = call->in[0]->shape;
    outer.rank--;
    const int64_t count = tr_shape_count(&outer);
    if (count == 0) return tr_invalid("serialized_sparse holds no sparse tensor");
    tr_sparse *items = NULL;
    TR_TRY(tr_scratch(call, count, sizeof *items, &items));
    for (int64_t i = 0; i < count; i++) TR_TRY(load_sparse(call, i, &items[i]));
    return tr_output_sparse_stack(call, items, &outer);
}

#define SPARSE(values) "sparse_indices: int64; sparse_values: " values "; sparse_shape: int64"
#define SERIALIZE_OP                                                                                         \
    .inputs = SPARSE("T"), .outputs = "serialized_sparse: out_type",                                         \
    .attrs = "T: type; out_type: {string, variant} = string", .flags = TR_OP_TAKES_ANY_RANK
#define DESERIALIZE_OP                                                                                       \
    .outputs = SPARSE("dtype"), .flags = TR_OP_TAKES_ANY_RANK, .shape = deserialize_shape,                   \
    .run = deserialize_run

static const tr_op ops[] = {
    {.name = "SerializeSparse", SERIALIZE_OP, .shape = serialize_shape, .run = serialize_run},
    {.name = "SerializeManySparse", SERIALIZE_OP, .shape = serialize_rows_shape, .run = serialize_rows_run},
    {.name = "DeserializeSparse",
     .inputs = "serialized_sparse: Tserialized",
     .attrs = "dtype: type; Tserialized: {string, variant} = string",
     DESERIALIZE_OP},
    {.name = "DeserializeManySparse",
     .inputs = "serialized_sparse: string",
     .attrs = "dtype: type",
     DESERIALIZE_OP},
};
TR_REGISTER_OPS(ops);
