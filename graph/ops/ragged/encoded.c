/* Ragged tensors to and from variants, so that lists, loops and datasets can carry them or their rows. */
#include "graph/ops/ragged/encoded.h"

#include "graph/ops/array/sizes.h"
#include "graph/ops/lists/pieces.h"
#include "graph/ops/ragged/splits.h"

/* ---- Encoding ---- */

static tr_status *encode_shape(tr_shapes *shapes) {
    const int levels = shapes->input_count - 1;
    for (int i = 0; i < levels; i++) TR_TRY(tr_expect_rank(shapes->in[i], 1, "row splits"));
    shapes->out[0] = TR_SCALAR;
    if (!tr_attr_bool(shapes->node, "batched_input")) return NULL;
    TR_TRY(tr_expect_rank_at_least(shapes->in[levels], 1, "the values"));
    const int64_t size = tr_size_at(shapes->in[0], 0);
    if (levels && size == 0) return tr_invalid("row splits must start with 0");
    shapes->out[0] = TR_SHAPE(size > 0 && levels ? size - 1 : size);
    return NULL;
}

/* Makes the parts of one row, which has a level less than the inputs. Its values are a view. */
static tr_status *cut_row(const tr_call *call, int64_t row, tr_tensor **parts) {
    const int levels = call->input_count - 1;
    const tr_tensor *values = call->in[levels];
    int64_t begin = row, end = row + 1;
    for (int level = 0; level < levels; level++) {
        const tr_tensor *splits = call->in[level];
        if (level) TR_TRY(tr_tensor_new(splits->dtype, &TR_SHAPE(end - begin + 1), parts++));
        for (int64_t i = begin; level && i <= end; i++)
            tr_set_index(parts[-1], i - begin, tr_int_at(splits, i) - tr_int_at(splits, begin));
        begin = tr_int_at(splits, begin);
        end = tr_int_at(splits, end);
    }
    tr_shape shape = values->shape;
    shape.dims[0] = end - begin;
    if (!levels) tr_remove_axis(&shape, 0);
    return tr_tensor_view(values, begin * tr_shape_product(&values->shape, 1, values->shape.rank), &shape,
                          parts);
}

static tr_status *encode_run(tr_call *call) {
    const int levels = call->input_count - 1, count = (int)tr_max(levels, 1);
    tr_object **out = call->out[0]->data;
    if (!call->out[0]->shape.rank)
        return tr_composite_new(TR_RAGGED_KIND, (tr_bytes){0}, call->in, call->input_count, out);
    TR_TRY(tr_check_nested_splits(call, levels));
    tr_tensor **parts = NULL;
    TR_TRY(tr_scratch_zeros(call, count, sizeof(tr_tensor *), &parts));
    tr_status *status = NULL;
    for (int64_t row = 0; row < call->out[0]->count && !status; row++) {
        status = cut_row(call, row, parts);
        if (!status) status = tr_composite_new(TR_RAGGED_KIND, (tr_bytes){0}, parts, count, &out[row]);
        tr_tensors_release(parts, count);
    }
    return status;
}

/* ---- Decoding ---- */

static tr_status *decode_shape(tr_shapes *shapes) {
    for (int i = 0; i < shapes->output_count - 1; i++) shapes->out[i] = TR_SHAPE(TR_UNKNOWN_SIZE);
    return NULL;
}

static const tr_slots *element_at(const tr_call *call, int64_t index) {
    return tr_ragged_parts(tr_object_at(call->in[0], index));
}

static tr_status *check_element(const tr_call *call, const tr_slots *parts, int64_t levels) {
    if (!parts) return tr_invalid("it is no ragged tensor");
    if (parts->count != levels + 1)
        return tr_invalid("its ragged rank is %" PRId64 ", not %" PRId64, parts->count - 1, levels);
    const tr_tensor *values = tr_ragged_values(parts);
    TR_TRY(tr_check_element_type(values->dtype, tr_output_type(call, call->output_count - 1)));
    if (call->output_count > 1) TR_TRY(tr_expect_rank_at_least(&values->shape, 1, "its values"));
    for (int64_t level = 0; level < levels; level++) {
        const tr_tensor *splits = parts->items[level];
        TR_TRY(tr_check_element_type(splits->dtype, tr_output_type(call, 0)));
        TR_TRY(tr_expect_rank(&splits->shape, 1, "its row splits"));
        if (!splits->count) return tr_invalid("its row splits are empty");
    }
    return NULL;
}

/* An element's count of rows at a level, or of values after the last. */
static int64_t size_at_level(const tr_slots *parts, int level) {
    return parts->items[level]->shape.dims[0] - (level < parts->count - 1);
}

/* Joins the elements' splits of one level. At level -1 each element is one row. */
static tr_status *join_splits(tr_call *call, int level, int output) {
    const int64_t count = call->in[0]->count;
    int64_t rows = 0, total = 0;
    for (int64_t i = 0; i < count; i++)
        TR_TRY(tr_add_sizes(rows, level < 0 ? 1 : size_at_level(element_at(call, i), level), &rows));
    TR_TRY(tr_check_split_range(TR_INT64, rows));
    TR_TRY(tr_tensor_zeros(tr_output_type(call, output), &TR_SHAPE(rows + 1), &call->out[output]));
    tr_tensor *joined = call->out[output];
    for (int64_t i = 0, made = 0; i < count; i++) {
        const tr_slots *parts = element_at(call, i);
        const int64_t before = total, size = size_at_level(parts, level + 1);
        TR_TRY(tr_add_sizes(total, size, &total));
        TR_TRY(tr_check_split_range(joined->dtype, total));
        if (level < 0) {
            tr_set_index(joined, ++made, total);
            continue;
        }
        const tr_tensor *splits = parts->items[level];
        TR_TRY(tr_check_splits(splits, size));
        for (int64_t row = 1; row < splits->count; row++)
            tr_set_index(joined, ++made, before + tr_int_at(splits, row));
    }
    return NULL;
}

/* With no level at all the values are stacked, and otherwise concatenated. */
static tr_status *join_values(tr_call *call) {
    const int output = call->output_count - 1;
    const int64_t count = call->in[0]->count;
    if (!count) return tr_make_output(call, output, &TR_SHAPE(0));
    tr_shape shape = tr_ragged_values(element_at(call, 0))->shape;
    if (output) shape.dims[0] = TR_UNKNOWN_SIZE;
    int64_t rows = 0;
    for (int64_t i = 0; i < count; i++) {
        const tr_shape *own = &tr_ragged_values(element_at(call, i))->shape;
        if (!tr_shape_compatible(own, &shape))
            return tr_invalid("the values of element %" PRId64 " have shape %s, not %s", i,
                              tr_shape_text(own).text, tr_shape_text(&shape).text);
        TR_TRY(tr_add_sizes(rows, output ? own->dims[0] : 1, &rows));
    }
    if (output) tr_remove_axis(&shape, 0);
    TR_TRY(tr_stacked_shape(rows, &shape, &shape));
    TR_TRY(tr_make_output(call, output, &shape));
    for (int64_t i = 0, made = 0; i < count; i++) {
        const tr_tensor *values = tr_ragged_values(element_at(call, i));
        tr_copy_elements(values->dtype, tr_tensor_at(call->out[output], made), values->data, values->count);
        made += values->count;
    }
    return NULL;
}

static tr_status *decode_run(tr_call *call) {
    const tr_shape *outer = &call->in[0]->shape;
    const int levels = call->output_count - 1;
    const int64_t inner = levels ? levels - outer->rank : 0,
                  declared = tr_attr_int(call->node, "input_ragged_rank");
    if (inner < 0 || (declared != -1 && declared != inner))
        return tr_invalid("output_ragged_rank must be input_ragged_rank plus the variants' rank of %d",
                          outer->rank);
    for (int64_t i = 0; i < call->in[0]->count; i++)
        TR_TRY(tr_status_wrap(check_element(call, element_at(call, i), inner), "element %" PRId64, i));
    if (!outer->rank) {
        for (int i = 0; i <= levels; i++) call->out[i] = tr_tensor_retain(element_at(call, 0)->items[i]);
        return NULL;
    }
    if (levels) TR_TRY(tr_output_even_splits(call, outer));
    for (int level = -1; levels && level < inner; level++)
        TR_TRY(join_splits(call, level, outer->rank + level));
    return join_values(call);
}

/* ---- The gradient of encoding ---- */

static tr_status *gradient_shape(tr_shapes *shapes) {
    TR_TRY(tr_expect_rank_at_most(shapes->in[1], 1, "row_splits"));
    return tr_input_as_shape(shapes, 2, &shapes->out[0]);
}

/* The rows' values one after another. A row that got no gradient has zeros. */
static tr_status *gradient_run(tr_call *call) {
    const tr_tensor *rows = call->in[0], *splits = call->in[1];
    tr_tensor *out = call->out[0];
    const int64_t width = tr_shape_product(&out->shape, 1, out->shape.rank);
    int64_t made = 0;
    tr_zero_elements(out->dtype, out->data, out->count);
    for (int64_t i = 0; i < rows->count; i++) {
        const tr_slots *parts = element_at(call, i);
        const tr_tensor *values = parts ? tr_ragged_values(parts) : NULL;
        int64_t size = values ? values->count : rows->shape.rank ? -1 : out->count;
        if (size < 0 && i + 1 < splits->count &&
            (__builtin_sub_overflow(tr_int_at(splits, i + 1), tr_int_at(splits, i), &size) ||
             __builtin_mul_overflow(size, width, &size)))
            size = -1;
        if (size < 0 || size > out->count - made)
            return tr_invalid("row %" PRId64 " does not fit dense_values_shape", i);
        if (values) TR_TRY(tr_check_element_type(values->dtype, out->dtype));
        if (values) tr_copy_elements(out->dtype, tr_tensor_at(out, made), values->data, size);
        made += size;
    }
    return made == out->count ? NULL : tr_invalid("the rows do not fill dense_values_shape");
}

#define TYPES "Tvalues: type; Tsplits: {int32, int64} = int64"

static const tr_op ops[] = {
    {"RaggedTensorToVariant", "rt_nested_splits: RAGGED_RANK * Tsplits; rt_dense_values: Tvalues",
     "encoded_ragged: variant", "RAGGED_RANK: int >= 0; " TYPES "; batched_input: bool", TR_OP_TAKES_ANY_RANK,
     .shape = encode_shape, .run = encode_run},
    {"RaggedTensorFromVariant", "encoded_ragged: variant",
     "output_nested_splits: output_ragged_rank * Tsplits; output_dense_values: Tvalues",
     "input_ragged_rank: int >= -1; output_ragged_rank: int >= 0; " TYPES,
     TR_OP_TAKES_ANY_RANK | TR_OP_CHECKS_ITSELF, .shape = decode_shape, .run = decode_run},
    {"RaggedTensorToVariantGradient",
     "encoded_ragged_grad: variant; row_splits: Tsplits; dense_values_shape: int32",
     "dense_values_grad: Tvalues", TYPES, TR_OP_TAKES_ANY_RANK, .shape = gradient_shape, .run = gradient_run},
};
TR_REGISTER_OPS(ops);
