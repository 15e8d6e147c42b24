/* Datasets that group consecutive elements: stacked, padded and stacked, or as windows. */
#include "graph/ops/array/region.h"
#include "graph/ops/data/group.h"
#include "graph/ops/data/stages.h"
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

/* It is the last. For an op that has none, this is past the end. */
static int remainder_setting(const tr_dataset *self) {
    return self->inputs->count - self->first_setting - (self->node->op->variant == HAS_DROP_REMAINDER);
}

static bool drops_remainder(const tr_dataset *self) {
    return tr_setting(self, remainder_setting(self)) || tr_attr_bool(self->node, "drop_remainder");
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

static tr_status *end_batch(tr_grouper *self, tr_status *status, tr_join_fn *join, tr_tuple **out) {
    const tr_dataset *dataset = self->cursor.dataset;
    if (status == TR_LATER) return status;
    if (!status && self->group.count < (drops_remainder(dataset) ? tr_setting(dataset, SIZE) : 1))
        status = TR_END;
    return tr_give_batch(self, status, join, out);
}

/* A failure of the input costs the batch that was begun. */
static tr_status *next_batch(tr_grouper *self, tr_join_fn *join, tr_tuple **out) {
    return end_batch(self, tr_fill_group(self, tr_setting(self->cursor.dataset, SIZE)), join, out);
}

static tr_status *batch_next(tr_cursor *cursor, tr_tuple **out) {
    return next_batch((tr_grouper *)cursor, tr_stack_group, out);
}

/* ---- Batches of a function's results. A failure costs all of its batch, so later ones begin where they
 * would have. `position` counts the failures in this one. ---- */

typedef struct {
    tr_grouper grouper;
    tr_status *failure;
} mapped_cursor;

static tr_status *mapped_define(tr_dataset *self) {
    TR_TRY(tr_interpose(self, &tr_parallel_map_kind));
    return batch_define(self);
}

static tr_status *mapped_next(tr_cursor *cursor, tr_tuple **out) {
    mapped_cursor *self = (mapped_cursor *)cursor;
    tr_status *status = NULL;
    while (tr_is_failure(
        status = tr_fill_group(&self->grouper, tr_setting(cursor->dataset, SIZE) - cursor->position))) {
        self->failure = tr_status_first(self->failure, status);
        cursor->position++;
    }
    if (status == TR_LATER) return status;
    status = self->failure;
    self->failure = NULL;
    cursor->position = 0;
    return end_batch(&self->grouper, status, tr_stack_group, out);
}

static void mapped_close(tr_cursor *cursor) {
    tr_status_free(((mapped_cursor *)cursor)->failure);
    tr_grouper_close(cursor);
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

static tr_status *find_row_shape(const tr_grouper *self, int component, tr_shape *row) {
    tr_shape asked;
    TR_TRY(padded_shape(self->cursor.dataset, component, &asked));
    *row = asked;
    for (int64_t i = 0; i < self->group.count; i++) {
        const tr_shape *shape = &tr_group_member(&self->group, i, component)->shape;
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

static tr_status *pad_and_stack(const tr_grouper *self, int component, tr_tensor **out) {
    static const int64_t origin[TR_MAX_RANK];
    tr_shape row;
    TR_TRY(find_row_shape(self, component, &row));
    tr_shape shape;
    TR_TRY(tr_stacked_shape(self->group.count, &row, &shape));
    TR_TRY(tr_tensor_new(self->cursor.dataset->types[component], &shape, out));
    tr_tensor *batch = *out;
    tr_fill_elements(batch->dtype, batch->data, padding_value(self->cursor.dataset, component)->data,
                     batch->count);
    for (int64_t i = 0; i < self->group.count; i++) {
        const tr_tensor *value = tr_group_member(&self->group, i, component);
        tr_region corner;
        tr_region_inside(&row, &value->shape, origin, &corner);
        corner.offset = i * (batch->count / self->group.count);
        tr_region_copy(self->cursor.driver->team, batch, &corner, value, NULL);
    }
    return NULL;
}

static tr_status *padded_next(tr_cursor *cursor, tr_tuple **out) {
    return next_batch((tr_grouper *)cursor, pad_and_stack, out);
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

/* A failure keeps its element's place among the windows, as a variant, and fails only those that pick it. */
typedef struct {
    tr_object object;
    tr_status *status;
} failed_element;

static void clear_failed(tr_object *object) {
    tr_status_free(((failed_element *)object)->status);
}

static const tr_class failed_class = {"failure", sizeof(failed_element), clear_failed};

static tr_status *fill_window(tr_grouper *self, int64_t count) {
    tr_status *status = NULL;
    while (tr_is_failure(status = tr_fill_group(self, count)) && status->code != TR_RESOURCE_EXHAUSTED) {
        failed_element *failed = tr_object_new(&failed_class);
        failed->status = status;
        TR_TRY(tr_tuples_push(&self->group, tr_tuple_of(tr_scalar_object(TR_VARIANT, failed))));
    }
    return status;
}

static tr_status *check_picks(const tr_grouper *self) {
    const int64_t stride = tr_setting(self->cursor.dataset, STRIDE);
    for (int64_t i = 0; i < tr_ceil_div(self->group.count, stride); i++) {
        const tr_tensor *first = tr_group_member(&self->group, i * stride, 0);
        if (first->dtype == TR_VARIANT && first->count && tr_object_as(tr_object_at(first, 0), &failed_class))
            return tr_status_copy(((const failed_element *)tr_object_at(first, 0))->status);
    }
    return NULL;
}

/* One component of every element that the stride picks. */
static tr_status *pick_members(const tr_grouper *self, int component, tr_tuples *out) {
    const int64_t stride = tr_setting(self->cursor.dataset, STRIDE);
    for (int64_t i = 0; i < tr_ceil_div(self->group.count, stride); i++)
        TR_TRY(tr_tuples_push(
            out, tr_tuple_of(tr_tensor_retain(tr_group_member(&self->group, i * stride, component)))));
    return NULL;
}

static tr_status *list_window(const tr_grouper *self, int component, tr_tensor **out) {
    tr_tuples members = {0};
    tr_status *status = pick_members(self, component, &members);
    if (!status) status = tr_listed_dataset(self->cursor.dataset->source, component, 1, &members, out);
    tr_tuples_free(&members);
    return status;
}

/* `position` counts the elements that the shift has yet to pass over. */
static tr_status *next_window(tr_grouper *self, tr_join_fn *join, tr_tuple **out) {
    tr_cursor *cursor = &self->cursor;
    const tr_dataset *dataset = cursor->dataset;
    for (; cursor->position > 0; cursor->position--) {
        TR_TRY(fill_window(self, 1));
        if (!self->group.count) return TR_END;
        tr_tuples_drop(&self->group, 1);
    }
    TR_TRY(fill_window(self, window_span(dataset)));
    if (self->group.count < (drops_remainder(dataset) ? window_span(dataset) : 1)) return TR_END;
    tr_tuple *windows = tr_tuple_new(dataset->source->width);
    tr_status *status = check_picks(self);
    for (int i = 0; i < windows->count && !status; i++) status = join(self, i, &windows->items[i]);
    cursor->position = tr_setting(dataset, SHIFT);
    return tr_tuple_give(tr_node_blame(dataset->node, status), windows, out);
}

static tr_status *window_next(tr_cursor *cursor, tr_tuple **out) {
    return next_window((tr_grouper *)cursor, list_window, out);
}

static tr_status *stack_window(const tr_grouper *self, int component, tr_tensor **out) {
    tr_grouper picked = {self->cursor};
    tr_status *status = pick_members(self, component, &picked.group);
    tr_strings_begin();
    status = tr_strings_end(status ? status : tr_stack_group(&picked, 0, out));
    tr_tuples_free(&picked.group);
    return status;
}

static tr_status *sliding_next(tr_cursor *cursor, tr_tuple **out) {
    return next_window((tr_grouper *)cursor, stack_window, out);
}

static const tr_dataset_kind batch = {TR_GROUPER, .define = batch_define, .next = batch_next};
static const tr_dataset_kind parallel_batch = {TR_GROUPER, .define = parallel_define, .next = batch_next};
static const tr_dataset_kind padded_batch = {TR_GROUPER, .define = padded_define, .next = padded_next};
static const tr_dataset_kind window = {TR_GROUPER, .define = window_define, .next = window_next};
static const tr_dataset_kind sliding = {TR_GROUPER, .define = window_define, .next = sliding_next};
static const tr_dataset_kind mapped = {.has_source = true,
                                       .define = mapped_define,
                                       .cursor_size = sizeof(mapped_cursor),
                                       .next = mapped_next,
                                       .close = mapped_close};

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
    {.name = "SlidingWindowDataset",
     .inputs = "input_dataset: variant; window_size: int64; window_shift: int64; window_stride: int64",
     .attrs = "drop_remainder: bool = true; " TR_ELEMENT_ATTRS,
     TR_MAKES_DATASET(sliding)},
    {.name = "MapAndBatchDataset",
     WITH_REMAINDER(
         "input_dataset: variant; other_arguments: Targuments; batch_size: int64; num_parallel_calls: int64"),
     .attrs = "f: func; Targuments: list(type) >= 0; preserve_cardinality: bool = false; " TR_DATASET_ATTRS,
     TR_MAKES_DATASET(mapped)},
};
TR_REGISTER_OPS(ops);
