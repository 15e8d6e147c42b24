/* A sparse tensor as three elements of a dense one, so that queues and datasets can carry it. An element
 * is a TensorProto in a string, or a tensor in a variant. */
#include "graph/ops/sparse/part.h"
#include "graph/ops/sparse/sparse.h"
#include "graph/ops/strings/elements.h"
#include "proto/tensor_proto.h"

enum {
    PARTS = 3
};

static void clear_box(tr_object *box) {
    tr_tensor_release(((tr_sparse_part *)box)->tensor);
}

const tr_class tr_sparse_part_class = {"part of a sparse tensor", sizeof(tr_sparse_part), clear_box};

static tr_status *store_part(const tr_tensor *part, tr_tensor *out, int64_t index) {
    if (out->dtype == TR_VARIANT) {
        tr_sparse_part *box = tr_object_new(&tr_sparse_part_class);
        ((tr_object **)out->data)[index] = &box->header;
        return tr_tensor_keep(part, &box->tensor);
    }
    return tr_string_from_tensor(tr_strings(out) + index, part);
}

static tr_status *load_part(tr_call *call, int64_t index, const tr_tensor **out) {
    const tr_tensor *input = call->in[0];
    if (input->dtype == TR_VARIANT) {
        const tr_sparse_part *box = tr_object_as(tr_object_at(input, index), &tr_sparse_part_class);
        if (!box) return tr_invalid("element %" PRId64 " is no %s", index, tr_sparse_part_class.name);
        *out = box->tensor;
    } else {
        tr_tensor *part = NULL;
        TR_TRY(tr_tensor_unpack(tr_string_at(input, index), &part));
        *out = tr_hold(call, part);
    }
    const tr_dtype wanted = tr_output_type(call, (int)(index % PARTS));
    if ((*out)->dtype == wanted) return NULL;
    return tr_invalid("element %" PRId64 " holds %s, not %s", index, tr_dtype_name((*out)->dtype),
                      tr_dtype_name(wanted));
}

static tr_status *serialize_shape(tr_shapes *shapes) {
    int64_t count = TR_UNKNOWN_SIZE, rank = TR_UNKNOWN_SIZE;
    shapes->out[0] = TR_SHAPE(PARTS);
    return tr_check_sparse_input(shapes, 0, &count, &rank);
}

static tr_status *serialize_run(tr_call *call) {
    for (int i = 0; i < PARTS; i++) TR_TRY(store_part(call->in[i], call->out[0], i));
    return NULL;
}

static tr_status *serialize_rows_shape(tr_shapes *shapes) {
    tr_shape dense;
    TR_TRY(serialize_shape(shapes));
    TR_TRY(tr_input_as_shape(shapes, 2, &dense));
    shapes->out[0] = TR_SHAPE(tr_size_at(&dense, 0), PARTS);
    return tr_expect_rank_at_least(&dense, 2, "the sparse tensor");
}

/* The entries [begin, end), without their first coordinate. */
static tr_status *cut_row(const tr_sparse *input, int64_t begin, int64_t end, tr_tensor *parts[PARTS]) {
    const int rank = input->shape.rank - 1;
    TR_TRY(tr_tensor_new(TR_INT64, &TR_SHAPE(end - begin, rank), &parts[0]));
    for (int64_t i = begin; i < end; i++)
        tr_copy_elements(TR_INT64, tr_tensor_at(parts[0], (i - begin) * rank), tr_sparse_index(input, i) + 1,
                         rank);
    TR_TRY(tr_tensor_from(input->values->dtype, &TR_SHAPE(end - begin), tr_tensor_at(input->values, begin),
                          &parts[1]));
    return tr_tensor_from(TR_INT64, &TR_SHAPE(rank), input->shape.dims + 1, &parts[2]);
}

static tr_status *serialize_rows_run(tr_call *call) {
    tr_sparse input;
    TR_TRY(tr_sparse_input(call, 0, &input));
    TR_TRY(tr_sparse_check_order(&input));
    tr_status *status = NULL;
    for (int64_t row = 0, end = 0; row < input.shape.dims[0] && !status; row++) {
        const int64_t begin = end;
        while (end < input.count && tr_sparse_index(&input, end)[0] == row) end++;
        tr_tensor *parts[PARTS] = {0};
        status = cut_row(&input, begin, end, parts);
        for (int i = 0; i < PARTS && !status; i++)
            status = store_part(parts[i], call->out[0], row * PARTS + i);
        tr_tensors_release(parts, PARTS);
    }
    return status;
}

static tr_status *deserialize_shape(tr_shapes *shapes) {
    int64_t parts = PARTS;
    TR_TRY(tr_expect_rank_at_least(shapes->in[0], 1, "serialized_sparse"));
    tr_give_sparse_shapes(shapes->out, TR_UNKNOWN_SIZE, TR_UNKNOWN_SIZE);
    return tr_merge_size(&parts, tr_size_at(shapes->in[0], -1), "3 and the last size of serialized_sparse");
}

static tr_status *load_sparse(tr_call *call, int64_t index, tr_sparse *out) {
    const tr_tensor *parts[PARTS] = {0};
    for (int i = 0; i < PARTS; i++) TR_TRY(load_part(call, index * PARTS + i, &parts[i]));
    return tr_sparse_of(parts[0], parts[1], parts[2], out);
}

/* Stacks the tensors along the input's leading axes, in a shape that holds the largest. */
static tr_status *deserialize_run(tr_call *call) {
    tr_shape outer = call->in[0]->shape, inner = TR_SCALAR;
    outer.rank--;
    const int64_t count = tr_shape_count(&outer);
    if (count == 0) return tr_invalid("serialized_sparse holds no sparse tensor");
    tr_sparse *items = NULL, stack;
    TR_TRY(tr_scratch(call, count, sizeof *items, &items));
    int64_t total = 0;
    for (int64_t i = 0; i < count; i++) {
        TR_TRY(load_sparse(call, i, &items[i]));
        if (i && items[i].shape.rank != inner.rank)
            return tr_invalid("sparse tensor %" PRId64 " has rank %d, but the first has %d", i,
                              items[i].shape.rank, inner.rank);
        inner.rank = items[i].shape.rank;
        for (int axis = 0; axis < inner.rank; axis++)
            inner.dims[axis] = tr_max(inner.dims[axis], items[i].shape.dims[axis]);
        total += items[i].count;
    }
    tr_shape shape = outer;
    TR_TRY(tr_shape_extend(&shape, &inner, 0, inner.rank));
    TR_TRY(tr_make_sparse_outputs(call, total, &shape, &stack));
    for (int64_t i = 0, made = 0; i < count; i++) {
        for (int64_t j = 0; j < items[i].count; j++, made++) {
            int64_t *index = tr_sparse_index(&stack, made);
            tr_unravel(i, &outer, index);
            tr_copy_elements(TR_INT64, index + outer.rank, tr_sparse_index(&items[i], j), inner.rank);
            tr_sparse_set_value(&stack, made, tr_tensor_at(items[i].values, j));
        }
    }
    return NULL;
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
