/* Datasets that group consecutive elements: stacked, padded and stacked, or as windows. */
#include "graph/ops/array/region.h"
#include "graph/ops/data/cursor.h"
#include "graph/ops/lists/pieces.h"

enum {
    SIZE /* the first setting of them all */
};

enum {
    PARALLEL_LOOKAHEAD = 2
};

/* An op's `variant`. */
enum {
    KEEPS_REMAINDER,
    HAS_DROP_REMAINDER
};

typedef struct {
    tr_cursor cursor;
    tr_tuples group;
} grouper;

static void grouper_close(tr_cursor *cursor) {
    tr_tuples_free(&((grouper *)cursor)->group);
}

/* Ends well with fewer if the input does. */
static tr_status *gather(grouper *self, int64_t count) {
    while (self->group.count < count) {
        tr_tuple *element = NULL;
        tr_status *status = tr_next(self->cursor.input, &element);
        if (status) return status == TR_END ? NULL : status;
        TR_TRY(tr_tuples_push(&self->group, element));
    }
    return NULL;
}

static tr_tensor *member(const tr_tuples *group, int64_t index, int component) {
    return (*tr_tuples_at(group, index))->items[component];
}

/* It is the last. For an op that has none, this is past the end. */
static int remainder_setting(const tr_dataset *self) {
    return self->inputs->count - self->first_setting - (self->node->op->variant == HAS_DROP_REMAINDER);
}

static bool drops_remainder(const tr_dataset *self) {
    return tr_setting(self, remainder_setting(self));
}

/* ---- Batches ---- */

static tr_status *batch_define(tr_dataset *self) {
    TR_TRY(tr_check_setting(self, SIZE, "batch_size", 1));
    TR_TRY(tr_check_scalar_setting(self, remainder_setting(self), "drop_remainder"));
    const int64_t count = self->cardinality, size = tr_setting(self, SIZE);
    if (count >= 0) self->cardinality = drops_remainder(self) ? count / size : tr_ceil_div(count, size);
    return NULL;
}

static tr_status *parallel_define(tr_dataset *self) {
    TR_TRY(tr_check_tunable(self, SIZE + 1, "num_parallel_calls"));
    self->placement = (tr_placement){.apart = true, .lookahead = PARALLEL_LOOKAHEAD};
    return batch_define(self);
}

static tr_status *new_batch(const tr_tuples *group, int component, const tr_shape *row, tr_tensor **out) {
    tr_shape shape;
    TR_TRY(tr_stacked_shape(group->count, row, &shape));
    return tr_tensor_new(member(group, 0, component)->dtype, &shape, out);
}

static tr_status *stack(const grouper *self, int component, tr_tensor **out) {
    const tr_tensor *first = member(&self->group, 0, component);
    TR_TRY(new_batch(&self->group, component, &first->shape, out));
    for (int64_t i = 0; i < self->group.count; i++) {
        const tr_tensor *row = member(&self->group, i, component);
        if (!tr_shape_equal(&row->shape, &first->shape))
            return tr_invalid("component %d has shape %s in one element of a batch, and %s in another",
                              component, tr_shape_text(&first->shape).text, tr_shape_text(&row->shape).text);
        tr_copy_elements(row->dtype, tr_tensor_at(*out, i * row->count), row->data, row->count);
    }
    return NULL;
}

typedef tr_status *join_fn(const grouper *self, int component, tr_tensor **out);

/* A failure of the input costs the batch that was begun. */
static tr_status *next_batch(grouper *self, join_fn *join, tr_tuple **out) {
    const tr_dataset *dataset = self->cursor.dataset;
    const int64_t size = tr_setting(dataset, SIZE);
    tr_status *status = gather(self, size);
    if (status == TR_LATER) return status;
    if (!status && self->group.count < (drops_remainder(dataset) ? size : 1)) status = TR_END;
    tr_tuple *batch = tr_tuple_new(dataset->source->width);
    for (int i = 0; i < batch->count && !status; i++) {
        tr_strings_begin();
        status = tr_node_blame(dataset->node, tr_strings_end(join(self, i, &batch->items[i])));
    }
    tr_tuples_drop(&self->group, self->group.count);
    return tr_tuple_give(status, batch, out);
}

static tr_status *batch_next(tr_cursor *cursor, tr_tuple **out) {
    return next_batch((grouper *)cursor, stack, out);
}

/* ---- Padded batches. After the size come a shape for each component, then a value for each. ---- */

static tr_status *padded_shape(const tr_dataset *self, int component, tr_shape *out) {
    const tr_tensor *sizes = tr_setting_tensor(self, SIZE + 1 + component);
    TR_TRY(tr_expect_rank(&sizes->shape, 1, "a padded shape"));
    return tr_shape_from(sizes->data, sizes->count, out);
}

static const tr_tensor *padding_value(const tr_dataset *self, int component) {
    return tr_setting_tensor(self, SIZE + 1 + self->width + component);
}

static tr_status *padded_define(tr_dataset *self) {
    if (tr_attr_int(self->node, "N") != self->width || self->source->width != self->width)
        return tr_invalid("it needs a padded shape and a padding value for each of %d components",
                          self->source->width);
    for (int i = 0; i < self->width; i++) {
        tr_shape shape;
        TR_TRY(padded_shape(self, i, &shape));
        TR_TRY(tr_expect_rank(&padding_value(self, i)->shape, 0, "a padding value"));
        if (self->types[i] != self->source->types[i])
            return tr_invalid("component %d is %s, but its padding value is %s", i,
                              tr_dtype_name(self->source->types[i]), tr_dtype_name(self->types[i]));
    }
    return batch_define(self);
}

static tr_status *find_row_shape(const grouper *self, int component, tr_shape *row) {
    tr_shape asked;
    TR_TRY(padded_shape(self->cursor.dataset, component, &asked));
    *row = asked;
    for (int64_t i = 0; i < self->group.count; i++) {
        const tr_shape *shape = &member(&self->group, i, component)->shape;
        TR_TRY(tr_expect_rank(shape, asked.rank, "an element to pad"));
        for (int axis = 0; axis < asked.rank; axis++) {
            if (asked.dims[axis] >= 0 && shape->dims[axis] > asked.dims[axis])
                return tr_error(TR_DATA_LOSS, "an element of shape %s does not fit the padded shape %s",
                                tr_shape_text(shape).text, tr_shape_text(&asked).text);
            row->dims[axis] = tr_max(row->dims[axis], shape->dims[axis]);
        }
    }
    return NULL;
}

static tr_status *pad_and_stack(const grouper *self, int component, tr_tensor **out) {
    static const int64_t origin[TR_MAX_RANK];
    tr_shape row;
    TR_TRY(find_row_shape(self, component, &row));
    TR_TRY(new_batch(&self->group, component, &row, out));
    tr_tensor *batch = *out;
    tr_fill_elements(batch->dtype, batch->data, padding_value(self->cursor.dataset, component)->data,
                     batch->count);
    for (int64_t i = 0; i < self->group.count; i++) {
        const tr_tensor *value = member(&self->group, i, component);
        tr_region corner;
        tr_region_inside(&row, &value->shape, origin, &corner);
        corner.offset = i * (batch->count / self->group.count);
        tr_region_copy(self->cursor.driver->team, batch, &corner, value, NULL);
    }
    return NULL;
}

static tr_status *padded_next(tr_cursor *cursor, tr_tuple **out) {
    return next_batch((grouper *)cursor, pad_and_stack, out);
}

/* ---- Windows ---- */

enum {
    SHIFT = SIZE + 1,
    STRIDE
};

/* How many elements a whole window reaches over. */
static int64_t window_span(const tr_dataset *self) {
    const int64_t reach = tr_count_product(tr_setting(self, SIZE) - 1, tr_setting(self, STRIDE));
    return reach < 0 || reach == INT64_MAX ? INT64_MAX : reach + 1;
}

static tr_status *window_define(tr_dataset *self) {
    TR_TRY(tr_check_setting(self, SIZE, "size", 1));
    TR_TRY(tr_check_setting(self, SHIFT, "shift", 1));
    TR_TRY(tr_check_setting(self, STRIDE, "stride", 1));
    TR_TRY(tr_check_scalar_setting(self, remainder_setting(self), "drop_remainder"));
    if (self->cardinality < 0) return NULL;
    const int64_t starts = self->cardinality - (drops_remainder(self) ? window_span(self) - 1 : 0);
    self->cardinality = tr_ceil_div(tr_max(starts, 0), tr_setting(self, SHIFT));
    return NULL;
}

static tr_status *list_window(const grouper *self, int component, tr_tensor **out) {
    const tr_dataset *dataset = self->cursor.dataset;
    const int64_t stride = tr_setting(dataset, STRIDE), count = tr_ceil_div(self->group.count, stride);
    tr_tuples members = {0};
    tr_status *status = NULL;
    for (int64_t i = 0; i < count && !status; i++)
        status = tr_tuples_push(&members,
                                tr_tuple_of(tr_tensor_retain(member(&self->group, i * stride, component))));
    if (!status) status = tr_listed_dataset(dataset->source, component, 1, &members, out);
    tr_tuples_free(&members);
    return status;
}

/* `position` counts the elements that the shift has yet to pass over. */
static tr_status *window_next(tr_cursor *cursor, tr_tuple **out) {
    grouper *self = (grouper *)cursor;
    const tr_dataset *dataset = cursor->dataset;
    for (; cursor->position > 0; cursor->position--) {
        TR_TRY(gather(self, 1));
        if (!self->group.count) return TR_END;
        tr_tuples_drop(&self->group, 1);
    }
    TR_TRY(gather(self, window_span(dataset)));
    if (self->group.count < (drops_remainder(dataset) ? window_span(dataset) : 1)) return TR_END;
    tr_tuple *windows = tr_tuple_new(dataset->source->width);
    tr_status *status = NULL;
    for (int i = 0; i < windows->count && !status; i++) status = list_window(self, i, &windows->items[i]);
    cursor->position = tr_setting(dataset, SHIFT);
    return tr_tuple_give(status, windows, out);
}

#define GROUPER .has_source = true, .cursor_size = sizeof(grouper), .close = grouper_close

static const tr_dataset_kind batch = {GROUPER, .define = batch_define, .next = batch_next};
static const tr_dataset_kind parallel_batch = {GROUPER, .define = parallel_define, .next = batch_next};
static const tr_dataset_kind padded_batch = {GROUPER, .define = padded_define, .next = padded_next};
static const tr_dataset_kind window = {GROUPER, .define = window_define, .next = window_next};

#define INPUTS "input_dataset: variant; batch_size: int64"
#define WITH_REMAINDER(others) .inputs = others "; drop_remainder: bool", .variant = HAS_DROP_REMAINDER
#define PADDED_INPUTS INPUTS "; padded_shapes: N * int64; padding_values: Toutput_types"
#define PADDED_ATTRS                                                                                         \
    "Toutput_types: list(type) >= 1; output_shapes: list(shape) >= 1; N: int >= 1; " TR_METADATA_ATTR
#define COPY_ATTR "; parallel_copy: bool = false"

static const tr_op ops[] = {
    {.name = "BatchDataset", .inputs = INPUTS, .attrs = TR_DATASET_ATTRS, TR_MAKES_DATASET(batch)},
    {.name = "BatchDatasetV2",
     WITH_REMAINDER(INPUTS),
     .attrs = TR_DATASET_ATTRS COPY_ATTR,
     TR_MAKES_DATASET(batch)},
    {.name = "ParallelBatchDataset",
     WITH_REMAINDER(INPUTS "; num_parallel_calls: int64"),
     .attrs = TR_DATASET_ATTRS COPY_ATTR "; deterministic: string = 'default'",
     TR_MAKES_DATASET(parallel_batch)},
    {.name = "PaddedBatchDataset",
     .inputs = PADDED_INPUTS,
     .attrs = PADDED_ATTRS,
     TR_MAKES_DATASET(padded_batch)},
    {.name = "PaddedBatchDatasetV2",
     WITH_REMAINDER(PADDED_INPUTS),
     .attrs = PADDED_ATTRS COPY_ATTR,
     TR_MAKES_DATASET(padded_batch)},
    {.name = "WindowDataset",
     WITH_REMAINDER("input_dataset: variant; size: int64; shift: int64; stride: int64"),
     .attrs = TR_DATASET_ATTRS,
     TR_MAKES_DATASET(window)},
};
TR_REGISTER_OPS(ops);
