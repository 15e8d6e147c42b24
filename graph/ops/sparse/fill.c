/* Ops that fill a sparse tensor's gaps with a default value: all of them, or one in each empty row. */
#include "graph/ops/sparse/sparse.h"

static tr_status *to_dense_shape(tr_shapes *shapes) {
    TR_TRY(tr_expect_rank_at_most(shapes->in[0], 2, "sparse_indices"));
    TR_TRY(tr_expect_rank(shapes->in[1], 1, "output_shape"));
    TR_TRY(tr_expect_rank_at_most(shapes->in[2], 1, "sparse_values"));
    TR_TRY(tr_expect_rank(shapes->in[3], 0, "default_value"));
    return tr_input_as_shape(shapes, 1, &shapes->out[0]);
}

static tr_status *to_dense_run(tr_call *call) {
    const tr_tensor *indices = NULL, *values = call->in[2];
    tr_tensor *dense = call->out[0];
    TR_TRY(tr_input_as(call, 0, TR_INT64, &indices));
    const tr_sparse input = {indices->shape.rank ? indices->shape.dims[0] : 1, dense->shape, indices->data};
    int64_t count = input.count, rank = indices->shape.rank == 2 ? indices->shape.dims[1] : 1;
    TR_TRY(tr_merge_size(&rank, dense->shape.rank, "the lengths of an index and of output_shape"));
    TR_TRY(tr_merge_size(&count, tr_size_at(&values->shape, 0), "the counts of indices and values"));
    if (rank == 0 && count > 1) return tr_invalid("a scalar cannot have %" PRId64 " entries", count);
    TR_TRY(tr_attr_bool(call->node, "validate_indices") ? tr_sparse_check_order(&input)
                                                        : tr_sparse_check_bounds(&input));

    tr_fill_elements(dense->dtype, dense->data, call->in[3]->data, dense->count);
    for (int64_t i = 0; i < count; i++)
        tr_copy_elements(dense->dtype, tr_tensor_at(dense, tr_sparse_offset(&input, i)),
                         tr_tensor_at(values, values->shape.rank ? i : 0), 1);
    return NULL;
}

static tr_status *fill_rows_shape(tr_shapes *shapes) {
    int64_t count = TR_UNKNOWN_SIZE, rank = TR_UNKNOWN_SIZE;
    TR_TRY(tr_check_sparse_input(shapes, 0, &count, &rank));
    TR_TRY(tr_expect_rank(shapes->in[3], 0, "default_value"));
    if (rank == 0) return tr_invalid("a scalar has no rows");
    tr_shape dense;
    TR_TRY(tr_input_as_shape(shapes, 2, &dense));
    shapes->out[0] = TR_SHAPE(TR_UNKNOWN_SIZE, rank);
    shapes->out[1] = TR_SHAPE(TR_UNKNOWN_SIZE);
    shapes->out[2] = TR_SHAPE(tr_size_at(&dense, 0));
    shapes->out[3] = TR_SHAPE(count);
    return NULL;
}

static tr_status *fill_ragged_shape(tr_shapes *shapes) {
    int64_t count = tr_size_at(shapes->in[0], 0);
    for (int i = 0; i < 4; i++)
        TR_TRY(tr_expect_rank(shapes->in[i], i < 2,
                              i < 2 ? "value_rowids and values" : "nrows and default_value"));
    TR_TRY(tr_merge_size(&count, tr_size_at(shapes->in[1], 0), "the counts of value_rowids and values"));
    shapes->out[0] = shapes->out[1] = shapes->out[2] = TR_SHAPE(TR_UNKNOWN_SIZE);
    shapes->out[3] = TR_SHAPE(count);
    return shapes->values[2] ? tr_tensor_as_shape(shapes->values[2], &shapes->out[2]) : NULL;
}

/* Sets starts[row] to where the row begins in the output, and starts[rows] to the total. */
static tr_status *lay_out_rows(const tr_sparse *input, bool *is_empty, int64_t *starts) {
    const int64_t rows = input->shape.dims[0];
    for (int64_t i = 0; i < input->count; i++) {
        const int64_t row = tr_sparse_index(input, i)[0];
        if (row < 0 || row >= rows)
            return tr_invalid("entry %" PRId64 " is in row %" PRId64 ", but there are %" PRId64, i, row,
                              rows);
        starts[row + 1]++;
    }
    for (int64_t row = 0; row < rows; row++) {
        is_empty[row] = starts[row + 1] == 0;
        starts[row + 1] += starts[row] + is_empty[row];
    }
    return NULL;
}

/* A ragged tensor's row ids are the indices of a sparse vector. */
static tr_status *fill_rows_run(tr_call *call) {
    tr_shape indices = call->in[0]->shape;
    tr_sparse input = {call->in[1]->count, .indices = call->in[0]->data, .values = call->in[1]};
    TR_TRY(tr_tensor_as_shape(call->in[2], &input.shape));
    const int64_t rows = input.shape.dims[0];
    bool *is_empty = call->out[2]->data;
    int64_t *next = NULL, *places = call->out[3]->data;
    TR_TRY(tr_scratch_zeros(call, rows + 1, sizeof *next, &next));
    TR_TRY(lay_out_rows(&input, is_empty, next));
    indices.dims[0] = next[rows];
    TR_TRY(tr_tensor_zeros(TR_INT64, &indices, &call->out[0]));
    TR_TRY(tr_make_output(call, 1, &TR_SHAPE(next[rows])));

    const tr_sparse filled = {next[rows], input.shape, call->out[0]->data, call->out[1]};
    for (int64_t i = 0; i < input.count; i++) {
        places[i] = next[tr_sparse_index(&input, i)[0]]++;
        tr_sparse_copy_entry(&filled, places[i], &input, i);
    }
    for (int64_t row = 0; row < rows; row++) {
        if (!is_empty[row]) continue;
        tr_sparse_index(&filled, next[row])[0] = row;
        tr_sparse_set_value(&filled, next[row], call->in[3]->data);
    }
    return NULL;
}

static const tr_op ops[] = {
    {.name = "SparseToDense",
     .inputs = "sparse_indices: Tindices; output_shape: Tindices; sparse_values: T; default_value: T",
     .outputs = "dense: T",
     .attrs = "validate_indices: bool = true; T: type; Tindices: {int32, int64}",
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = to_dense_shape,
     .run = to_dense_run},
    {.name = "SparseFillEmptyRows",
     .inputs = "indices: int64; values: T; dense_shape: int64; default_value: T",
     .outputs =
         "output_indices: int64; output_values: T; empty_row_indicator: bool; reverse_index_map: int64",
     .attrs = "T: type",
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = fill_rows_shape,
     .run = fill_rows_run},
    {.name = "RaggedFillEmptyRows",
     .inputs = "value_rowids: int64; values: T; nrows: int64; default_value: T",
     .outputs =
         "output_value_rowids: int64; output_values: T; empty_row_indicator: bool; reverse_index_map: int64",
     .attrs = "T: type",
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = fill_ragged_shape,
     .run = fill_rows_run},
};
TR_REGISTER_OPS(ops);
