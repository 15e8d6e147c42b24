/* Datasets that cut batches anew, or make sparse ones. */
#include "graph/ops/data/group.h"
#include "graph/ops/data/stages.h"
#include "graph/ops/lists/pieces.h"
#include "graph/ops/sparse/rows.h"

/* ---- Batches of the sizes in a list, which repeats. `position` counts them. ---- */

enum {
    BATCH_SIZES,
    DROP_REMAINDER
};

static tr_status *resize_define(tr_dataset *self) {
    const tr_tensor *sizes = tr_setting_tensor(self, BATCH_SIZES);
    TR_TRY(tr_expect_rank_at_most(&sizes->shape, 1, "batch_sizes"));
    TR_TRY(tr_check_scalar_setting(self, DROP_REMAINDER, "drop_remainder"));
    if (!sizes->count) return tr_invalid("batch_sizes is empty");
    for (int64_t i = 0; i < sizes->count; i++)
        if (tr_int_at(sizes, i) < 0) return tr_invalid("batch size %" PRId64 " is negative", i);
    TR_TRY(tr_interpose(self, &tr_unbatch_kind));
    return tr_define_uncounted(self);
}

static tr_status *no_rows(const tr_dataset *self, tr_tuple **out) {
    tr_tuple *batch = tr_tuple_new(self->width);
    tr_status *status = NULL;
    for (int i = 0; i < self->width && !status; i++) {
        tr_shape row;
        status = tr_row_shape(&self->shapes[i], &row);
        if (!status) status = tr_empty_batch(self->types[i], &row, &batch->items[i]);
    }
    return tr_tuple_give(status, batch, out);
}

static tr_status *resize_next(tr_cursor *cursor, tr_tuple **out) {
    tr_grouper *self = (tr_grouper *)cursor;
    const tr_tensor *sizes = tr_setting_tensor(cursor->dataset, BATCH_SIZES);
    const int64_t size = tr_int_at(sizes, cursor->position % sizes->count);
    tr_status *status = tr_fill_group(self, size);
    if (status == TR_LATER) return status;
    cursor->position++;
    if (!size) return cursor->input->ended ? TR_END : no_rows(cursor->dataset, out);
    if (!status && self->group.count < (tr_setting(cursor->dataset, DROP_REMAINDER) ? size : 1))
        status = TR_END;
    return tr_give_batch(self, status, tr_stack_group, out);
}

/* ---- Each batch in a part for each replica. `position` is the next part. ---- */

static tr_status *share_define(tr_dataset *self) {
    TR_TRY(tr_check_setting(self, 0, "num_replicas", 1));
    return tr_define_uncounted(self);
}

static tr_status *share_of(const tr_tensor *batch, int64_t parts, int64_t part, tr_tensor **out) {
    TR_TRY(tr_expect_rank_at_least(&batch->shape, 1, "a component"));
    tr_shape shape = batch->shape;
    const int64_t rows = shape.dims[0], each = tr_ceil_div(rows, parts);
    const int64_t first = each && part <= rows / each ? part * each : rows;
    shape.dims[0] = tr_min(each, rows - first);
    return tr_tensor_view(batch, first * tr_shape_product(&shape, 1, shape.rank), &shape, out);
}

static tr_status *share_next(tr_cursor *cursor, tr_tuple **out) {
    tr_grouper *self = (tr_grouper *)cursor;
    const int64_t parts = tr_setting(cursor->dataset, 0);
    TR_TRY(tr_fill_group(self, 1));
    if (!self->group.count) return TR_END;
    tr_tuple *share = tr_tuple_new(cursor->dataset->source->width);
    tr_status *status = NULL;
    for (int i = 0; i < share->count && !status; i++)
        status = share_of(tr_group_member(&self->group, 0, i), parts, cursor->position, &share->items[i]);
    cursor->position = status ? 0 : (cursor->position + 1) % parts;
    if (!cursor->position) tr_tuples_drop(&self->group, 1);
    return tr_tuple_give(tr_node_blame(cursor->dataset->node, status), share, out);
}

/* ---- Dense elements of differing shapes, as one sparse tensor ---- */

enum {
    BATCH_SIZE,
    ROW_SHAPE
};

static tr_status *read_row_shape(const tr_dataset *self, tr_shape *out) {
    const tr_tensor *sizes = tr_setting_tensor(self, ROW_SHAPE);
    TR_TRY(tr_expect_rank(&sizes->shape, 1, "row_shape"));
    return tr_shape_from(sizes->data, sizes->count, out);
}

static tr_status *sparse_define(tr_dataset *self) {
    if (self->source->width != 1) return tr_invalid("its source must have one component");
    TR_TRY(tr_check_setting(self, BATCH_SIZE, "batch_size", 1));
    if (self->cardinality >= 0)
        self->cardinality = tr_ceil_div(self->cardinality, tr_setting(self, BATCH_SIZE));
    return read_row_shape(self, &(tr_shape){0});
}

static tr_status *measure_rows(const tr_grouper *self, tr_shape *shape, int64_t *count) {
    tr_shape asked, widest;
    TR_TRY(read_row_shape(self->cursor.dataset, &asked));
    widest = asked;
    for (int64_t i = 0; i < self->group.count; i++) {
        const tr_tensor *row = tr_group_member(&self->group, i, 0);
        TR_TRY(tr_expect_rank(&row->shape, asked.rank, "an element"));
        for (int axis = 0; axis < asked.rank; axis++) {
            if (asked.dims[axis] >= 0 && row->shape.dims[axis] > asked.dims[axis])
                return tr_error(TR_DATA_LOSS, "an element of shape %s does not fit the row shape %s",
                                tr_shape_text(&row->shape).text, tr_shape_text(&asked).text);
            widest.dims[axis] = tr_max(widest.dims[axis], row->shape.dims[axis]);
        }
        *count += row->count;
    }
    return tr_stacked_shape(self->group.count, &widest, shape);
}

static tr_status *list_entries(const tr_grouper *self, tr_tensor *parts[TR_SPARSE_PARTS]) {
    tr_shape shape;
    int64_t count = 0;
    TR_TRY(measure_rows(self, &shape, &count));
    TR_TRY(tr_tensor_new(TR_INT64, &TR_SHAPE(count, shape.rank), &parts[0]));
    TR_TRY(tr_tensor_new(self->cursor.dataset->source->types[0], &TR_SHAPE(count), &parts[1]));
    int64_t *index = parts[0]->data;
    for (int64_t i = 0, made = 0; i < self->group.count; i++) {
        const tr_tensor *row = tr_group_member(&self->group, i, 0);
        tr_copy_elements(row->dtype, tr_tensor_at(parts[1], made), row->data, row->count);
        made += row->count;
        for (int64_t at = 0; at < row->count; at++, index += shape.rank) {
            index[0] = i;
            tr_unravel(at, &row->shape, index + 1);
        }
    }
    return tr_tensor_from(TR_INT64, &TR_SHAPE(shape.rank), shape.dims, &parts[2]);
}

static tr_status *join_sparse(const tr_grouper *self, int component, tr_tensor **out) {
    (void)component;
    tr_tensor *parts[TR_SPARSE_PARTS] = {0};
    tr_status *status = list_entries(self, parts);
    if (!status) status = tr_sparse_box(parts, out);
    tr_tensors_release(parts, TR_SPARSE_PARTS);
    return status;
}

static tr_status *sparse_next(tr_cursor *cursor, tr_tuple **out) {
    tr_grouper *self = (tr_grouper *)cursor;
    tr_status *status = tr_fill_group(self, tr_setting(cursor->dataset, BATCH_SIZE));
    if (status == TR_LATER) return status;
    return tr_give_batch(self, !status && !self->group.count ? TR_END : status, join_sparse, out);
}

static const tr_dataset_kind resize = {TR_GROUPER, .define = resize_define, .next = resize_next};
static const tr_dataset_kind share = {TR_GROUPER, .define = share_define, .next = share_next};
static const tr_dataset_kind sparse = {TR_GROUPER, .define = sparse_define, .next = sparse_next};

static const tr_op ops[] = {
    {.name = "RebatchDatasetV2",
     .inputs = "input_dataset: variant; batch_sizes: int64; drop_remainder: bool",
     .attrs = TR_ELEMENT_ATTRS,
     TR_MAKES_DATASET(resize)},
    {.name = "RebatchDataset",
     .inputs = "input_dataset: variant; num_replicas: int64",
     .attrs = TR_ELEMENT_ATTRS "; use_fallback: bool = true",
     TR_MAKES_DATASET(share)},
    {.name = "DenseToSparseBatchDataset",
     .inputs = "input_dataset: variant; batch_size: int64; row_shape: int64",
     .attrs = TR_ELEMENT_ATTRS,
     TR_MAKES_DATASET(sparse)},
};
TR_REGISTER_OPS(ops);
