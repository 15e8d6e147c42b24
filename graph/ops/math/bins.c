/* Ops that sort values into bins. */
#include "base/convert.h"
#include "graph/ops/math/elementwise.h"

/* An op's `variant`. */
enum {
    ALL_TOGETHER,
    BY_ROWS /* each row of a matrix is counted apart */
};

static tr_status *bincount_shape(tr_shapes *shapes) {
    const tr_shape *values = shapes->in[0], *weights = shapes->in[2];
    const bool by_rows = shapes->node->op->variant == BY_ROWS;
    TR_TRY(tr_expect_rank(shapes->in[1], 0, "size"));
    const int64_t size = shapes->values[1] ? tr_int_at(shapes->values[1], 0) : TR_UNKNOWN_SIZE;
    if (shapes->values[1] && size < 0) return tr_invalid("there cannot be %" PRId64 " bins", size);
    if (tr_shape_count(weights) > 0)
        TR_TRY(tr_merge_size(&(int64_t){tr_shape_count(values)}, tr_shape_count(weights),
                             "the numbers of values and of weights"));
    if (by_rows && values->rank < 0) return NULL;
    if (by_rows) TR_TRY(tr_expect_rank_at_most(values, 2, "input"));
    shapes->out[0] = by_rows && values->rank == 2 ? TR_SHAPE(values->dims[0], size) : TR_SHAPE(size);
    return NULL;
}

static tr_status *bincount_run(tr_call *call) {
    const tr_tensor *input = NULL, *weights = call->in[2];
    tr_tensor *out = call->out[0];
    TR_TRY(tr_input_as(call, 0, TR_INT64, &input));
    const int64_t *values = input->data, size = tr_size_at(&out->shape, -1);
    const int64_t row_length = out->shape.rank == 2 ? input->shape.dims[1] : input->count;
    const bool presence_only = tr_attr_bool(call->node, "binary_output");
    const tr_inner_loop add = tr_pick_loop(&tr_addition, out->dtype, out->dtype);
    const tr_tensor *one = tr_hold(call, tr_scalar_int(out->dtype, 1));
    tr_zero_elements(out->dtype, out->data, out->count);
    for (int64_t i = 0; i < input->count; i++) {
        if (values[i] < 0) return tr_invalid("value %" PRId64 " is negative: %" PRId64, i, values[i]);
        if (values[i] >= size) continue;
        void *bin = tr_tensor_at(out, (i < row_length ? 0 : i / row_length * size) + values[i]);
        if (presence_only)
            tr_copy_elements(out->dtype, bin, one->data, 1);
        else
            tr_accumulate(&add, bin, weights->count ? tr_tensor_at(weights, i) : one->data, 1);
    }
    return NULL;
}

static tr_status *bucketize_run(tr_call *call) {
    const tr_attr *list = tr_attr_list(call->node, "boundaries", TR_ATTR_FLOAT);
    const float *boundaries = list->floats;
    for (int64_t i = 1; i < list->count; i++)
        if (boundaries[i] < boundaries[i - 1]) return tr_invalid("the boundaries are not sorted");
    /* An integer is compared as the float that it rounds to. */
    const tr_tensor *values = NULL;
    TR_TRY(tr_input_as(call, 0, call->in[0]->dtype == TR_DOUBLE ? TR_DOUBLE : TR_FLOAT, &values));
    int32_t *buckets = call->out[0]->data;
    for (int64_t i = 0; i < values->count; i++) {
        const double value =
            values->dtype == TR_DOUBLE ? ((const double *)values->data)[i] : ((const float *)values->data)[i];
        int64_t low = 0;
        for (int64_t high = list->count; low < high;) {
            const int64_t middle = low + (high - low) / 2;
            if (value < boundaries[middle])
                high = middle;
            else
                low = middle + 1;
        }
        buckets[i] = (int32_t)low;
    }
    return NULL;
}

#define WEIGHT_TYPES "T: {int32, int64, float, double}"

static const tr_op ops[] = {
    {.name = "Bincount",
     .inputs = "arr: int32; size: int32; weights: T",
     .outputs = "bins: T",
     .attrs = WEIGHT_TYPES,
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = bincount_shape,
     .run = bincount_run},
    {.name = "DenseBincount",
     .inputs = "input: Tidx; size: Tidx; weights: T",
     .outputs = "output: T",
     .attrs = "Tidx: {int32, int64}; " WEIGHT_TYPES "; binary_output: bool = false",
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = bincount_shape,
     .run = bincount_run,
     .variant = BY_ROWS},
    {.name = "Bucketize",
     .inputs = "input: T",
     .outputs = "output: int32",
     .attrs = "T: {int32, int64, float, double}; boundaries: list(float)",
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = tr_shape_of_first_input,
     .run = bucketize_run},
};
TR_REGISTER_OPS(ops);
