/* A ragged matrix whose rows are arithmetic sequences. */
#include "base/convert.h"
#include "graph/ops/array/sizes.h"
#include "graph/ops/ragged/splits.h"

#include <math.h>

static tr_status *range_shape(tr_shapes *shapes) {
    int64_t rows = TR_UNKNOWN_SIZE;
    bool all_scalars = true;
    for (int i = 0; i < 3; i++) {
        TR_TRY(tr_expect_rank_at_most(shapes->in[i], 1, "each of starts, limits and deltas"));
        TR_TRY(
            tr_merge_size(&rows, tr_size_at(shapes->in[i], 0), "the lengths of starts, limits and deltas"));
        all_scalars &= shapes->in[i]->rank == 0;
    }
    if (all_scalars) rows = 1;
    shapes->out[0] = TR_SHAPE(rows < 0 || rows == INT64_MAX ? TR_UNKNOWN_SIZE : rows + 1);
    shapes->out[1] = TR_SHAPE(TR_UNKNOWN_SIZE);
    return NULL;
}

/* A long double holds any int64 exactly. */
static long double value_in_row(const tr_tensor *input, int64_t row) {
    const int64_t index = input->shape.rank ? row : 0;
    return tr_dtype_is_integer(input->dtype) ? (long double)tr_int_at(input, index)
                                             : tr_double_at(input, index);
}

static int64_t whole_in_row(const tr_tensor *tensor, int64_t row) {
    return tr_int_at(tensor, tensor->shape.rank ? row : 0);
}

static tr_status *row_length(const tr_call *call, int64_t row, int64_t *out) {
    const long double start = value_in_row(call->in[0], row), limit = value_in_row(call->in[1], row);
    const long double delta = value_in_row(call->in[2], row);
    if (delta == 0) return tr_invalid("the delta of row %" PRId64 " is zero", row);
    if (delta == 1 && tr_dtype_is_integer(call->in[0]->dtype) && limit - start < TR_MAX_TENSOR_BYTES) {
        *out = limit > start ? whole_in_row(call->in[1], row) - whole_in_row(call->in[0], row) : 0;
        return NULL;
    }
    long double steps = (limit - start) / delta;
    /* Rounding in the inputs' own type decides whether the last step falls short of the limit. */
    if (call->in[0]->dtype == TR_FLOAT) steps = (float)(limit - start) / (float)delta;
    if (call->in[0]->dtype == TR_DOUBLE) steps = (double)(limit - start) / (double)delta;
    if (!(steps < TR_MAX_TENSOR_BYTES)) return tr_invalid("row %" PRId64 " has too many values", row);
    *out = steps > 0 ? (int64_t)ceill(steps) : 0;
    return NULL;
}

static void write_row(const tr_call *call, int64_t row, int64_t begin, int64_t end) {
    tr_tensor *out = call->out[1];
    if (tr_dtype_is_integer(out->dtype)) {
        uint64_t value = (uint64_t)whole_in_row(call->in[0], row);
        const uint64_t delta = (uint64_t)whole_in_row(call->in[2], row);
        for (int64_t i = begin; i < end; i++, value += delta) tr_set_index(out, i, (int64_t)value);
        return;
    }
    const long double start = value_in_row(call->in[0], row), delta = value_in_row(call->in[2], row);
    for (int64_t i = begin; i < end; i++)
        tr_convert(out->dtype, tr_tensor_at(out, i), TR_DOUBLE,
                   &(double){(double)(start + (i - begin) * delta)}, 1);
}

static tr_status *range_run(tr_call *call) {
    tr_tensor *splits = call->out[0];
    int64_t total = 0;
    tr_set_index(splits, 0, 0);
    for (int64_t row = 0; row + 1 < splits->count; row++) {
        int64_t length = 0;
        TR_TRY(row_length(call, row, &length));
        total += length;
        TR_TRY(tr_check_split_range(splits->dtype, total));
        tr_set_index(splits, row + 1, total);
    }
    TR_TRY(tr_make_output(call, 1, &TR_SHAPE(total)));
    for (int64_t row = 0; row + 1 < splits->count; row++)
        write_row(call, row, tr_int_at(splits, row), tr_int_at(splits, row + 1));
    return NULL;
}

static const tr_op ops[] = {
    {.name = "RaggedRange",
     .inputs = "starts: T; limits: T; deltas: T",
     .outputs = "rt_nested_splits: Tsplits; rt_dense_values: T",
     .attrs = "T: {bfloat16, float, double, int32, int64} = int32; Tsplits: {int32, int64} = int64",
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = range_shape,
     .run = range_run},
};
TR_REGISTER_OPS(ops);
