#include "graph/ops/ragged/splits.h"

#include "graph/ops/array/sizes.h"

tr_status *tr_check_splits(const tr_tensor *splits, int64_t total) {
    TR_TRY(tr_expect_rank(&splits->shape, 1, "row splits"));
    if (splits->count == 0 || tr_int_at(splits, 0) != 0) return tr_invalid("row splits must start with 0");
    for (int64_t i = 1; i < splits->count; i++)
        if (tr_int_at(splits, i) < tr_int_at(splits, i - 1))
            return tr_invalid("row split %" PRId64 " is less than the one before it", i);
    const int64_t last = tr_int_at(splits, splits->count - 1);
    if (last != total)
        return tr_invalid("row splits end at %" PRId64 ", but there are %" PRId64 " values", last, total);
    return NULL;
}

tr_status *tr_check_nested_splits(const tr_call *call, int levels) {
    TR_TRY(tr_expect_rank_at_least(&call->in[levels]->shape, 1, "the values"));
    int64_t total = call->in[levels]->shape.dims[0];
    TR_TRY(tr_check_split_range(TR_INT64, total));
    for (int level = levels - 1; level >= 0; level--) {
        TR_TRY(tr_check_splits(call->in[level], total));
        total = call->in[level]->count - 1;
    }
    return NULL;
}

tr_status *tr_check_split_range(tr_dtype dtype, int64_t total) {
    if (total <= (dtype == TR_INT32 ? INT32_MAX : TR_MAX_TENSOR_BYTES)) return NULL;
    return tr_invalid("there are too many values for row splits of type %s", tr_dtype_name(dtype));
}

tr_status *tr_output_even_splits(tr_call *call, const tr_shape *shape) {
    for (int axis = 1; axis < shape->rank; axis++) {
        const int64_t rows = tr_shape_product(shape, 0, axis);
        TR_TRY(tr_check_split_range(TR_INT64, rows));
        TR_TRY(tr_check_split_range(tr_output_type(call, 0), rows * shape->dims[axis]));
        TR_TRY(tr_make_output(call, axis - 1, &TR_SHAPE(rows + 1)));
        for (int64_t i = 0; i <= rows; i++) tr_set_index(call->out[axis - 1], i, i * shape->dims[axis]);
    }
    return NULL;
}
