/* Ops that move a sparse tensor's entries: reorder, reshape, concatenate, slice and split. */
#include "graph/ops/sparse/sparse.h"

static tr_status *reorder_shape(tr_shapes *shapes) {
    int64_t count = TR_UNKNOWN_SIZE, rank = TR_UNKNOWN_SIZE;
    TR_TRY(tr_check_sparse_input(shapes, 0, &count, &rank));
    shapes->out[0] = TR_SHAPE(count, rank);
    shapes->out[1] = TR_SHAPE(count);
    return NULL;
}

static tr_status *reorder_run(tr_call *call) {
    tr_sparse input;
    TR_TRY(tr_sparse_input(call, 0, &input));
    return tr_sparse_copy_sorted(
        call, &(tr_sparse){input.count, input.shape, call->out[0]->data, call->out[1]}, &input);
}

static tr_status *reshape_shape(tr_shapes *shapes) {
    int64_t count = TR_UNKNOWN_SIZE, rank = TR_UNKNOWN_SIZE;
    TR_TRY(tr_check_sparse_shapes(shapes->in[0], NULL, shapes->in[1], &count, &rank));
    TR_TRY(tr_expect_rank(shapes->in[2], 1, "new_shape"));
    shapes->out[0] = TR_SHAPE(count, tr_size_at(shapes->in[2], 0));
    shapes->out[1] = TR_SHAPE(tr_size_at(shapes->in[2], 0));
    return NULL;
}

/* Works out the one size that may be -1. */
static tr_status *complete_shape(const tr_shape *old, const tr_tensor *asked, tr_shape *out) {
    TR_TRY(tr_shape_from(asked->data, asked->count, out));
    const int64_t total = tr_shape_count(old);
    for (int axis = 0; axis < out->rank; axis++) {
        if (out->dims[axis] != TR_UNKNOWN_SIZE) continue;
        out->dims[axis] = 1;
        const int64_t others = tr_shape_count(out);
        out->dims[axis] = others > 0 ? total / others : TR_UNKNOWN_SIZE;
        break;
    }
    if (total >= 0 && tr_shape_is_known(out) && tr_shape_count(out) == total) return NULL;
    TR_TRY(tr_shape_from(asked->data, asked->count, out));
    return tr_invalid("cannot reshape %s to %s", tr_shape_text(old).text, tr_shape_text(out).text);
}

static tr_status *reshape_run(tr_call *call) {
    tr_sparse input;
    tr_shape shape;
    TR_TRY(tr_sparse_of(call->in[0], NULL, call->in[1], &input));
    TR_TRY(complete_shape(&input.shape, call->in[2], &shape));
    memcpy(call->out[1]->data, shape.dims, tr_tensor_bytes(call->out[1]));
    if (tr_shape_equal(&shape, &input.shape))
        return tr_reshape_output(call, 0, call->in[0], &call->in[0]->shape);
    TR_TRY(tr_sparse_check_bounds(&input));
    for (int64_t i = 0; i < input.count; i++)
        tr_unravel(tr_sparse_offset(&input, i), &shape, tr_tensor_at(call->out[0], i * shape.rank));
    return NULL;
}

static tr_status *concat_shape(tr_shapes *shapes) {
    const int parts = shapes->input_count / 3;
    int64_t total = 0, rank = TR_UNKNOWN_SIZE;
    for (int i = 0; i < parts; i++) {
        int64_t count = TR_UNKNOWN_SIZE;
        TR_TRY(tr_check_sparse_shapes(shapes->in[i], shapes->in[parts + i], shapes->in[2 * parts + i], &count,
                                      &rank));
        if (total < 0 || count < 0 || __builtin_add_overflow(total, count, &total)) total = TR_UNKNOWN_SIZE;
    }
    tr_give_sparse_shapes(shapes->out, total, rank);
    return NULL;
}

/* Puts a part's entries after those of `whole`, whose shape grows along the axis. */
static tr_status *append_part(tr_sparse *whole, const tr_sparse *part, int axis) {
    const int64_t shift = whole->shape.dims[axis];
    whole->shape.dims[axis] = part->shape.dims[axis];
    if (!tr_shape_equal(&whole->shape, &part->shape) ||
        __builtin_add_overflow(shift, part->shape.dims[axis], &whole->shape.dims[axis]))
        return tr_invalid("shape %s cannot be joined to the others along axis %d",
                          tr_shape_text(&part->shape).text, axis);
    TR_TRY(tr_sparse_check_bounds(part));
    for (int64_t i = 0; i < part->count; i++)
        tr_sparse_copy_entry(whole, whole->count++, part, i)[axis] += shift;
    return NULL;
}

static tr_status *concat_run(tr_call *call) {
    const int parts = call->input_count / 3;
    tr_sparse whole = {0}, part;
    int axis = 0;
    TR_TRY(tr_tensor_as_shape(call->in[call->input_count - 1], &whole.shape));
    TR_TRY(tr_resolve_axis(tr_attr_int(call->node, "concat_dim"), whole.shape.rank, &axis));
    whole.shape.dims[axis] = 0;
    TR_TRY(tr_scratch(call, call->out[0]->count, sizeof *whole.indices, &whole.indices));
    TR_TRY(tr_temporary(call, call->out[1]->dtype, &call->out[1]->shape, &whole.values));
    for (int i = 0; i < parts; i++) {
        TR_TRY(tr_sparse_of(call->in[i], call->in[parts + i], call->in[2 * parts + i], &part));
        TR_TRY(append_part(&whole, &part, axis));
    }
    memcpy(call->out[2]->data, whole.shape.dims, tr_tensor_bytes(call->out[2]));
    return tr_sparse_copy_sorted(
        call, &(tr_sparse){whole.count, whole.shape, call->out[0]->data, call->out[1]}, &whole);
}

static tr_status *slice_shape(tr_shapes *shapes) {
    int64_t count = TR_UNKNOWN_SIZE, rank = TR_UNKNOWN_SIZE;
    TR_TRY(tr_check_sparse_input(shapes, 0, &count, &rank));
    for (int i = 3; i <= 4; i++) {
        TR_TRY(tr_expect_rank(shapes->in[i], 1, i == 3 ? "start" : "size"));
        TR_TRY(tr_merge_size(&rank, tr_size_at(shapes->in[i], 0), "the lengths of shape, start and size"));
    }
    tr_give_sparse_shapes(shapes->out, TR_UNKNOWN_SIZE, rank);
    return NULL;
}

static bool lies_in(const int64_t *index, const int64_t *start, const tr_shape *size) {
    for (int axis = 0; axis < size->rank; axis++)
        if (index[axis] < start[axis] ||
            (uint64_t)index[axis] - (uint64_t)start[axis] >= (uint64_t)size->dims[axis])
            return false;
    return true;
}

static tr_status *slice_run(tr_call *call) {
    tr_sparse input, slice;
    tr_shape size;
    TR_TRY(tr_sparse_input(call, 0, &input));
    TR_TRY(tr_tensor_as_shape(call->in[4], &size));
    const int64_t *start = call->in[3]->data; /* which may be negative */
    for (int axis = 0; axis < size.rank; axis++)
        if (start[axis] > input.shape.dims[axis] - size.dims[axis])
            size.dims[axis] = tr_max(0, input.shape.dims[axis] - start[axis]);
    int64_t count = 0;
    for (int64_t i = 0; i < input.count; i++) count += lies_in(tr_sparse_index(&input, i), start, &size);
    TR_TRY(tr_make_sparse_outputs(call, count, &size, &slice));
    for (int64_t i = 0, made = 0; i < input.count; i++) {
        if (!lies_in(tr_sparse_index(&input, i), start, &size)) continue;
        int64_t *index = tr_sparse_copy_entry(&slice, made++, &input, i);
        for (int axis = 0; axis < size.rank; axis++) index[axis] -= start[axis];
    }
    return NULL;
}

static tr_status *split_shape(tr_shapes *shapes) {
    const int parts = shapes->output_count / 3;
    int64_t count = TR_UNKNOWN_SIZE, rank = TR_UNKNOWN_SIZE;
    TR_TRY(tr_expect_rank(shapes->in[0], 0, "split_dim"));
    TR_TRY(tr_check_sparse_input(shapes, 1, &count, &rank));
    for (int i = 0; i < parts; i++) {
        shapes->out[i] = TR_SHAPE(TR_UNKNOWN_SIZE, rank);
        shapes->out[parts + i] = TR_SHAPE(TR_UNKNOWN_SIZE);
        shapes->out[2 * parts + i] = TR_SHAPE(rank);
    }
    return NULL;
}

/* The first `size % parts` parts are longer by one. */
static int64_t start_of_part(int64_t size, int parts, int64_t part) {
    return part * (size / parts) + tr_min(part, size % parts);
}

static int64_t part_at(int64_t size, int parts, int64_t place) {
    const int64_t longer = size % parts, border = start_of_part(size, parts, longer);
    return place < border ? place / (size / parts + 1) : longer + (place - border) / (size / parts);
}

static tr_status *split_run(tr_call *call) {
    const int parts = call->output_count / 3;
    tr_sparse input, *pieces = NULL;
    int axis = 0;
    TR_TRY(tr_sparse_input(call, 1, &input));
    TR_TRY(tr_resolve_axis(tr_int_at(call->in[0], 0), input.shape.rank, &axis));
    const int64_t size = input.shape.dims[axis];
    if (parts > size) return tr_invalid("a size of %" PRId64 " cannot be split in %d", size, parts);
    TR_TRY(tr_sparse_check_bounds(&input));
    TR_TRY(tr_scratch_zeros(call, parts, sizeof *pieces, &pieces));
    for (int64_t i = 0; i < input.count; i++)
        pieces[part_at(size, parts, tr_sparse_index(&input, i)[axis])].count++;
    for (int i = 0; i < parts; i++) {
        tr_shape shape = input.shape;
        shape.dims[axis] = start_of_part(size, parts, i + 1) - start_of_part(size, parts, i);
        TR_TRY(tr_make_output(call, i, &TR_SHAPE(pieces[i].count, shape.rank)));
        TR_TRY(tr_make_output(call, parts + i, &TR_SHAPE(pieces[i].count)));
        TR_TRY(tr_tensor_from(TR_INT64, &TR_SHAPE(shape.rank), shape.dims, &call->out[2 * parts + i]));
        pieces[i] = (tr_sparse){0, shape, call->out[i]->data, call->out[parts + i]};
    }
    for (int64_t i = 0; i < input.count; i++) {
        const int64_t part = part_at(size, parts, tr_sparse_index(&input, i)[axis]);
        tr_sparse_copy_entry(&pieces[part], pieces[part].count++, &input, i)[axis] -=
            start_of_part(size, parts, part);
    }
    return NULL;
}

#define SPARSE_OUTPUT "output_indices: int64; output_values: T; output_shape: int64"

static const tr_op ops[] = {
    {.name = "SparseReorder",
     .inputs = "input_indices: int64; input_values: T; input_shape: int64",
     .outputs = "output_indices: int64; output_values: T",
     .attrs = "T: type",
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = reorder_shape,
     .run = reorder_run},
    {.name = "SparseReshape",
     .inputs = "input_indices: int64; input_shape: int64; new_shape: int64",
     .outputs = "output_indices: int64; output_shape: int64",
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = reshape_shape,
     .run = reshape_run},
    {.name = "SparseConcat",
     .inputs = "indices: N * int64; values: N * T; shapes: N * int64",
     .outputs = SPARSE_OUTPUT,
     .attrs = "concat_dim: int; N: int >= 2; T: type",
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = concat_shape,
     .run = concat_run},
    {.name = "SparseSlice",
     .inputs = "indices: int64; values: T; shape: int64; start: int64; size: int64",
     .outputs = SPARSE_OUTPUT,
     .attrs = "T: type",
     .flags = TR_OP_TAKES_ANY_RANK | TR_OP_MAKES_OUTPUTS,
     .shape = slice_shape,
     .run = slice_run},
    {.name = "SparseSplit",
     .inputs = "split_dim: int64; indices: int64; values: T; shape: int64",
     .outputs =
         "output_indices: num_split * int64; output_values: num_split * T; output_shape: num_split * int64",
     .attrs = "num_split: int >= 1; T: type",
     .flags = TR_OP_TAKES_ANY_RANK | TR_OP_MAKES_OUTPUTS,
     .shape = split_shape,
     .run = split_run},
};
TR_REGISTER_OPS(ops);
