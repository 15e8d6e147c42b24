#include "graph/ops/parsing/layouts.h"

#include "base/convert.h"
#include "graph/ops/ragged/splits.h"

tr_status *tr_dense_feature_shape(const tr_shape *batch, const int64_t *steps, const tr_shape *shape,
                                  tr_shape *out) {
    *out = *batch;
    if (steps) TR_TRY(tr_shape_append(out, *steps));
    return tr_shape_extend(out, shape, 0, shape->rank);
}

static tr_status *output_values(tr_call *call, const tr_feature_column *column, int output) {
    TR_TRY(tr_make_output(call, output, &TR_SHAPE(column->value_starts[column->cell_count])));
    for (int64_t cell = 0; cell < column->cell_count; cell++)
        tr_copy_cell(column, cell, call->out[output], column->value_starts[cell]);
    return NULL;
}

tr_status *tr_output_sparse(tr_call *call, const tr_feature_column *column, bool has_steps, int first,
                            int step) {
    const tr_shape *batch = &call->in[0]->shape;
    tr_shape shape;
    TR_TRY(tr_dense_feature_shape(batch, has_steps ? &column->most_steps : NULL,
                                  &TR_SHAPE(column->most_values), &shape));
    TR_TRY(tr_make_output(call, first, &TR_SHAPE(column->value_starts[column->cell_count], shape.rank)));
    int64_t *index = call->out[first]->data;
    for (int64_t example = 0; example < column->examples; example++) {
        const int64_t begin = column->example_starts[example];
        for (int64_t cell = begin; cell < column->example_starts[example + 1]; cell++) {
            for (int64_t i = 0; i < tr_cell_size(column, cell); i++) {
                if (batch->rank) *index++ = example;
                if (has_steps) *index++ = cell - begin;
                *index++ = i;
            }
        }
    }
    TR_TRY(output_values(call, column, first + step));
    return tr_tensor_from(TR_INT64, &TR_SHAPE(shape.rank), shape.dims, &call->out[first + 2 * step]);
}

static tr_status *output_splits(tr_call *call, const int64_t *starts, int64_t rows, int output) {
    TR_TRY(tr_check_split_range(tr_output_type(call, output), starts[rows]));
    TR_TRY(tr_make_output(call, output, &TR_SHAPE(rows + 1)));
    tr_convert(call->out[output]->dtype, call->out[output]->data, TR_INT64, starts, rows + 1);
    return NULL;
}

tr_status *tr_output_ragged(tr_call *call, const tr_feature_column *column, bool has_steps, int first,
                            int step) {
    TR_TRY(output_values(call, column, first));
    if (has_steps) TR_TRY(output_splits(call, column->example_starts, column->examples, first + step));
    return output_splits(call, column->value_starts, column->cell_count, first + (1 + has_steps) * step);
}

static tr_status *misfit(const tr_feature_column *column, int64_t example, int64_t cell,
                         const tr_shape *shape) {
    return tr_blame_feature(column, example,
                            tr_invalid("%" PRId64 " values do not make shape %s", tr_cell_size(column, cell),
                                       tr_shape_text(shape).text));
}

static tr_status *missing(const tr_feature_column *column, int64_t example) {
    return tr_blame_feature(column, example, tr_invalid("it is missing, and has no default"));
}

static tr_status *output_padded(tr_call *call, const tr_feature_column *column, const tr_shape *shape,
                                const tr_tensor *padding, int output) {
    if (padding->count != 1)
        return tr_invalid("a feature of varying length needs one default value, to pad with");
    const int64_t stride = tr_shape_product(shape, 1, shape->rank);
    tr_shape longest = *shape, whole;
    longest.dims[0] = stride > 0 ? column->most_values / stride : 0;
    TR_TRY(tr_dense_feature_shape(&call->in[0]->shape, NULL, &longest, &whole));
    TR_TRY(tr_make_output(call, output, &whole));
    tr_tensor *out = call->out[output];
    for (int64_t i = 0; i < column->examples; i++)
        if (stride ? tr_cell_size(column, i) % stride : tr_cell_size(column, i))
            return misfit(column, i, i, shape);
    tr_fill_elements(out->dtype, out->data, padding->data, out->count);
    for (int64_t i = 0; i < column->examples; i++) tr_copy_cell(column, i, out, i * column->most_values);
    return NULL;
}

tr_status *tr_output_dense(tr_call *call, const tr_feature_column *column, const tr_shape *shape,
                           const tr_tensor *fallback, int output) {
    if (!tr_shape_is_known(shape)) return output_padded(call, column, shape, fallback, output);
    if (fallback->count && !tr_shape_equal(&fallback->shape, shape))
        return tr_invalid("a feature of shape %s cannot have a default of shape %s",
                          tr_shape_text(shape).text, tr_shape_text(&fallback->shape).text);
    tr_shape whole;
    TR_TRY(tr_dense_feature_shape(&call->in[0]->shape, NULL, shape, &whole));
    TR_TRY(tr_make_output(call, output, &whole));
    const int64_t size = tr_shape_count(shape);
    for (int64_t i = 0; i < column->examples; i++) {
        /* A Feature with no list in it counts as missing. */
        if (column->cells[i].size == 0) {
            if (fallback->count == 0) return missing(column, i);
            tr_copy_elements(fallback->dtype, tr_tensor_at(call->out[output], i * size), fallback->data,
                             size);
        } else {
            if (tr_cell_size(column, i) != size) return misfit(column, i, i, shape);
            tr_copy_cell(column, i, call->out[output], i * size);
        }
    }
    return NULL;
}

tr_status *tr_output_dense_steps(tr_call *call, const tr_feature_column *column, const tr_shape *shape,
                                 bool required, int first, int step) {
    tr_shape whole;
    TR_TRY(tr_dense_feature_shape(&call->in[0]->shape, &column->most_steps, shape, &whole));
    TR_TRY(tr_tensor_zeros(column->dtype, &whole, &call->out[first]));
    if (step) TR_TRY(tr_make_output(call, first + step, &call->in[0]->shape));
    const int64_t size = tr_shape_count(shape);
    for (int64_t example = 0; example < column->examples; example++) {
        if (required && !column->found[example].data) return missing(column, example);
        const int64_t begin = column->example_starts[example];
        const int64_t length = column->example_starts[example + 1] - begin;
        if (step) ((int64_t *)call->out[first + step]->data)[example] = length;
        for (int64_t i = 0; i < length; i++) {
            if (tr_cell_size(column, begin + i) != size) return misfit(column, example, begin + i, shape);
            tr_copy_cell(column, begin + i, call->out[first], (example * column->most_steps + i) * size);
        }
    }
    return NULL;
}
