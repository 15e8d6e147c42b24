/* Between a queue's elements and the tensors that ops take and give. */
#include "graph/ops/array/region.h"
#include "graph/ops/lists/pieces.h"
#include "graph/ops/op.h"
#include "graph/ops/queues/queue.h"

static tr_status *keep_component(const tr_tensor *input, int64_t row, tr_tensor **out) {
    if (row < 0) return tr_tensor_keep(input, out);
    tr_shape shape;
    tr_tensor *view = NULL;
    TR_TRY(tr_row_shape(&input->shape, &shape));
    TR_TRY(tr_tensor_view(input, row * tr_shape_count(&shape), &shape, &view));
    tr_status *status = tr_tensor_keep(view, out);
    tr_tensor_release(view);
    return status;
}

tr_status *tr_element_from_inputs(const tr_call *call, int64_t row, tr_element *out) {
    const int components = call->input_count - 1;
    tr_element element = tr_alloc_array((size_t)components, sizeof(tr_tensor *));
    tr_status *status = NULL;
    for (int i = 0; i < components && !status; i++)
        status = keep_component(call->in[1 + i], row, &element[i]);
    if (status)
        tr_element_free(element, components);
    else
        *out = element;
    return status;
}

/* Writes into the corner of one row of a batch, and zeroes the rest of that row. */
static void pad_into(tr_team team, tr_tensor *batch, int64_t offset, const tr_shape *row,
                     const tr_tensor *value) {
    static const int64_t origin[TR_MAX_RANK];
    tr_zero_elements(batch->dtype, tr_tensor_at(batch, offset), tr_shape_count(row));
    tr_region corner;
    tr_region_inside(row, &value->shape, origin, &corner);
    corner.offset = offset;
    tr_region_copy(team, batch, &corner, value, NULL);
}

static tr_status *output_component(tr_call *call, int output, tr_shape row, const tr_element *elements,
                                   int count) {
    for (int axis = 0; axis < row.rank; axis++) {
        row.dims[axis] = tr_max(row.dims[axis], 0);
        for (int i = 0; i < count; i++)
            row.dims[axis] = tr_max(row.dims[axis], elements[i][output]->shape.dims[axis]);
    }
    tr_shape shape;
    TR_TRY(tr_stacked_shape(count, &row, &shape));
    TR_TRY(tr_make_output(call, output, &shape));
    tr_tensor *batch = call->out[output];
    const int64_t size = tr_shape_count(&row);
    for (int i = 0; i < count; i++) {
        const tr_tensor *value = elements[i][output];
        if (value->count == size)
            tr_copy_elements(batch->dtype, tr_tensor_at(batch, i * size), value->data, size);
        else
            pad_into(call->team, batch, i * size, &row, value);
    }
    return NULL;
}

tr_status *tr_output_batch(tr_call *call, const tr_queue_spec *spec, const tr_element *elements, int count) {
    tr_status *status = NULL;
    tr_strings_begin();
    for (int i = 0; i < spec->components && !status; i++)
        status = output_component(call, i, spec->shapes[i], elements, count);
    return tr_strings_end(status);
}
