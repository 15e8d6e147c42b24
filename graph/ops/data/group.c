#include "graph/ops/data/group.h"

#include "graph/ops/lists/pieces.h"

void tr_grouper_close(tr_cursor *cursor) {
    tr_tuples_free(&((tr_grouper *)cursor)->group);
}

tr_status *tr_fill_group(tr_grouper *self, int64_t count) {
    while (self->group.count < count) {
        tr_tuple *element = NULL;
        tr_status *status = tr_next(self->cursor.input, &element);
        if (status) return status == TR_END ? NULL : status;
        TR_TRY(tr_tuples_push(&self->group, element));
    }
    return NULL;
}

tr_status *tr_stack_group(const tr_grouper *self, int component, tr_tensor **out) {
    const tr_tensor *first = tr_group_member(&self->group, 0, component);
    tr_shape shape;
    TR_TRY(tr_stacked_shape(self->group.count, &first->shape, &shape));
    TR_TRY(tr_tensor_new(first->dtype, &shape, out));
    for (int64_t i = 0; i < self->group.count; i++) {
        const tr_tensor *row = tr_group_member(&self->group, i, component);
        if (!tr_shape_equal(&row->shape, &first->shape))
            return tr_invalid("component %d has shape %s in one element of a batch, and %s in another",
                              component, tr_shape_text(&first->shape).text, tr_shape_text(&row->shape).text);
        tr_copy_elements(row->dtype, tr_tensor_at(*out, i * row->count), row->data, row->count);
    }
    return NULL;
}

tr_status *tr_give_batch(tr_grouper *self, tr_status *status, tr_join_fn *join, tr_tuple **out) {
    tr_tuple *batch = tr_tuple_new(status ? 0 : (*tr_tuples_at(&self->group, 0))->count);
    for (int i = 0; i < batch->count && !status; i++) {
        tr_strings_begin();
        status = tr_node_blame(self->cursor.dataset->node, tr_strings_end(join(self, i, &batch->items[i])));
    }
    tr_tuples_drop(&self->group, self->group.count);
    return tr_tuple_give(status, batch, out);
}

tr_status *tr_empty_batch(tr_dtype dtype, const tr_shape *row, tr_tensor **out) {
    tr_shape shape = TR_SHAPE(0);
    for (int axis = 0; axis < row->rank; axis++) TR_TRY(tr_shape_append(&shape, tr_max(row->dims[axis], 0)));
    return tr_tensor_new(dtype, &shape, out);
}
