/* Picking rows of a ragged tensor. */
#include "graph/ops/array/sizes.h"
#include "graph/ops/ragged/splits.h"

typedef struct {
    int64_t begin, end;
} span;

static tr_status *gather_shape(tr_shapes *shapes) {
    const tr_shape *values = shapes->in[shapes->input_count - 2];
    TR_TRY(tr_expect_rank_at_least(values, 1, "params_dense_values"));
    for (int i = 0; i < shapes->output_count - 1; i++) shapes->out[i] = TR_SHAPE(TR_UNKNOWN_SIZE);
    shapes->out[shapes->output_count - 1] = *values;
    shapes->out[shapes->output_count - 1].dims[0] = TR_UNKNOWN_SIZE;
    return NULL;
}

static int64_t total_length(const span *spans, int64_t count) {
    int64_t total = 0;
    for (int64_t i = 0; i < count && total <= TR_MAX_TENSOR_BYTES; i++)
        total += spans[i].end - spans[i].begin;
    return total;
}

/* Writes the splits of the rows in the spans, unless `output` is negative, and turns the spans into those of
 * the rows' contents. */
static tr_status *descend(tr_call *call, const tr_tensor *splits, span *spans, int64_t count, int output) {
    int64_t made = 0, total = 0;
    if (output >= 0)
        TR_TRY(tr_tensor_zeros(splits->dtype, &TR_SHAPE(total_length(spans, count) + 1), &call->out[output]));
    for (int64_t i = 0; i < count; i++) {
        for (int64_t row = spans[i].begin; row < spans[i].end && output >= 0; row++) {
            total += tr_int_at(splits, row + 1) - tr_int_at(splits, row);
            TR_TRY(tr_check_split_range(splits->dtype, total));
            tr_set_index(call->out[output], ++made, total);
        }
        spans[i] = (span){tr_int_at(splits, spans[i].begin), tr_int_at(splits, spans[i].end)};
    }
    return NULL;
}

static tr_status *copy_values(tr_call *call, const tr_tensor *values, const span *spans, int64_t count) {
    tr_shape shape = values->shape;
    shape.dims[0] = total_length(spans, count);
    TR_TRY(tr_make_output(call, call->output_count - 1, &shape));
    const int64_t width = tr_shape_product(&shape, 1, shape.rank);
    for (int64_t i = 0, made = 0; i < count; i++) {
        const int64_t size = (spans[i].end - spans[i].begin) * width;
        tr_copy_elements(values->dtype, tr_tensor_at(call->out[call->output_count - 1], made),
                         tr_tensor_at(values, spans[i].begin * width), size);
        made += size;
    }
    return NULL;
}

static tr_status *gather_run(tr_call *call) {
    const int levels = call->input_count - 2;
    const tr_tensor *indices = call->in[levels + 1];
    if (call->output_count != indices->shape.rank + levels)
        return tr_invalid("OUTPUT_RAGGED_RANK must be %d for these indices",
                          indices->shape.rank + levels - 1);
    TR_TRY(tr_check_nested_splits(call, levels));
    span *spans = NULL;
    TR_TRY(tr_scratch(call, indices->count, sizeof *spans, &spans));
    for (int64_t i = 0; i < indices->count; i++) {
        const int64_t row = tr_int_at(indices, i), rows = call->in[0]->count - 1;
        if (row < 0 || row >= rows)
            return tr_invalid("index %" PRId64 " is not in [0, %" PRId64 ")", row, rows);
        spans[i] = (span){row, row + 1};
    }
    TR_TRY(tr_output_even_splits(call, &indices->shape));
    for (int level = 0; level < levels; level++)
        TR_TRY(descend(call, call->in[level], spans, indices->count, indices->shape.rank - 1 + level));
    return copy_values(call, call->in[levels], spans, indices->count);
}

static const tr_op ops[] = {
    {.name = "RaggedGather",
     .inputs = "params_nested_splits: PARAMS_RAGGED_RANK * Tsplits; params_dense_values: Tvalues; indices: "
               "Tindices",
     .outputs = "output_nested_splits: OUTPUT_RAGGED_RANK * Tsplits; output_dense_values: Tvalues",
     .attrs = "Tvalues: type; Tindices: {int32, int64}; Tsplits: {int32, int64} = int64; PARAMS_RAGGED_RANK: "
              "int >= 1; OUTPUT_RAGGED_RANK: int >= 0",
     .flags = TR_OP_TAKES_ANY_RANK | TR_OP_CHECKS_ITSELF,
     .shape = gather_shape,
     .run = gather_run},
};
TR_REGISTER_OPS(ops);
