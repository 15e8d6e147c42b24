/* Datasets of numbers and of tensors. */
#include "graph/ops/data/cursor.h"
#include "graph/ops/lists/pieces.h"

enum {
    START,
    STOP,
    STEP
};

/* Unsigned, as it may pass the largest int64. */
static uint64_t range_length(const tr_dataset *self) {
    const int64_t start = tr_setting(self, START), stop = tr_setting(self, STOP),
                  step = tr_setting(self, STEP);
    if (step > 0 ? start >= stop : start <= stop) return 0;
    const uint64_t span = step > 0 ? (uint64_t)stop - (uint64_t)start : (uint64_t)start - (uint64_t)stop;
    return (span - 1) / (step > 0 ? (uint64_t)step : -(uint64_t)step) + 1;
}

static tr_status *range_define(tr_dataset *self) {
    TR_TRY(tr_check_scalar_setting(self, START, "start"));
    TR_TRY(tr_check_scalar_setting(self, STOP, "stop"));
    TR_TRY(tr_check_scalar_setting(self, STEP, "step"));
    if (tr_setting(self, STEP) == 0) return tr_invalid("step must not be 0");
    if (!tr_dtype_is_plain(self->types[0])) return tr_unsupported_type(self->types[0]);
    const uint64_t length = range_length(self);
    const bool to_the_limit = tr_setting(self, STOP) == (tr_setting(self, STEP) > 0 ? INT64_MAX : INT64_MIN);
    self->cardinality = to_the_limit ? TR_ENDLESS : length > INT64_MAX ? TR_UNCOUNTED : (int64_t)length;
    return NULL;
}

typedef struct {
    tr_cursor cursor;
    uint64_t value, step, left;
} range_cursor;

static void range_open(tr_cursor *cursor) {
    range_cursor *self = (range_cursor *)cursor;
    self->value = (uint64_t)tr_setting(cursor->dataset, START);
    self->step = (uint64_t)tr_setting(cursor->dataset, STEP);
    self->left = range_length(cursor->dataset);
}

static tr_status *range_next(tr_cursor *cursor, tr_tuple **out) {
    range_cursor *self = (range_cursor *)cursor;
    if (!self->left) return TR_END;
    *out = tr_tuple_of(tr_scalar_int(cursor->dataset->types[0], (int64_t)self->value));
    self->value += self->step;
    self->left--;
    return NULL;
}

static tr_status *whole_define(tr_dataset *self) {
    self->cardinality = 1;
    return tr_check_element(self->inputs, self->width, self->types, self->shapes);
}

static tr_status *whole_next(tr_cursor *self, tr_tuple **out) {
    if (self->position++) return TR_END;
    *out = tr_tuple_from(self->dataset->inputs->items, self->dataset->width);
    return NULL;
}

/* The size that all components have along their first axis. */
static tr_status *count_rows(const tr_tuple *whole, int64_t *out) {
    for (int i = 0; i < whole->count; i++) {
        TR_TRY(tr_expect_rank_at_least(&whole->items[i]->shape, 1, "a component"));
        *out = whole->items[i]->shape.dims[0];
        if (*out != whole->items[0]->shape.dims[0])
            return tr_invalid("component %d has %" PRId64 " rows, but component 0 has %" PRId64, i, *out,
                              whole->items[0]->shape.dims[0]);
    }
    return NULL;
}

static tr_status *view_row(const tr_tensor *whole, int64_t row, tr_tensor **out) {
    tr_shape shape;
    TR_TRY(tr_row_shape(&whole->shape, &shape));
    return tr_tensor_view(whole, row * (whole->count / whole->shape.dims[0]), &shape, out);
}

static tr_status *slice(const tr_tuple *whole, int64_t row, tr_tuple **out) {
    tr_tuple *element = tr_tuple_new(whole->count);
    tr_status *status = NULL;
    for (int i = 0; i < whole->count && !status; i++)
        status = view_row(whole->items[i], row, &element->items[i]);
    return tr_tuple_give(status, element, out);
}

static tr_status *slices_define(tr_dataset *self) {
    TR_TRY(count_rows(self->inputs, &self->cardinality));
    for (int i = 0; i < self->width; i++) {
        tr_shape row;
        TR_TRY(tr_row_shape(&self->inputs->items[i]->shape, &row));
        TR_TRY(tr_status_wrap(tr_shape_merge(&row, &self->shapes[i], &row), "the rows of component %d", i));
    }
    return NULL;
}

static tr_status *slices_next(tr_cursor *self, tr_tuple **out) {
    if (self->position == self->dataset->cardinality) return TR_END;
    return slice(self->dataset->inputs, self->position++, out);
}

static tr_status *unbatch_define(tr_dataset *self) {
    int64_t rows = TR_UNKNOWN_SIZE;
    for (int i = 0; i < self->source->width && rows < 0; i++)
        if (self->source->shapes[i].rank > 0) rows = self->source->shapes[i].dims[0];
    if (self->cardinality >= 0)
        self->cardinality = rows > 0 ? tr_count_product(self->cardinality, rows) : TR_UNCOUNTED;
    return NULL;
}

typedef struct {
    tr_cursor cursor;
    tr_tuple *batch;
    int64_t rows;
} unbatch_cursor;

static void unbatch_close(tr_cursor *cursor) {
    unbatch_cursor *self = (unbatch_cursor *)cursor;
    tr_tuple_free(self->batch);
    self->batch = NULL;
}

static tr_status *unbatch_next(tr_cursor *cursor, tr_tuple **out) {
    unbatch_cursor *self = (unbatch_cursor *)cursor;
    while (cursor->position == self->rows) {
        int64_t rows = 0;
        unbatch_close(cursor);
        TR_TRY(tr_next(cursor->input, &self->batch));
        TR_TRY(tr_node_blame(cursor->dataset->node, count_rows(self->batch, &rows)));
        cursor->position = 0;
        self->rows = rows;
    }
    return slice(self->batch, cursor->position++, out);
}

static const tr_dataset_kind range = {
    .define = range_define, .cursor_size = sizeof(range_cursor), .open = range_open, .next = range_next};
static const tr_dataset_kind whole = {.define = whole_define, .next = whole_next};
static const tr_dataset_kind slices = {.define = slices_define, .next = slices_next};
static const tr_dataset_kind unbatch = {.has_source = true,
                                        .define = unbatch_define,
                                        .cursor_size = sizeof(unbatch_cursor),
                                        .next = unbatch_next,
                                        .close = unbatch_close};

#define TENSOR_ATTRS "Toutput_types: list(type) >= 1; output_shapes: list(shape) >= 1; " TR_METADATA_ATTR

static const tr_op ops[] = {
    {.name = "RangeDataset",
     .inputs = "start: int64; stop: int64; step: int64",
     .attrs = TR_DATASET_ATTRS "; replicate_on_split: bool = false",
     TR_MAKES_DATASET(range)},
    {.name = "TensorDataset",
     .inputs = "components: Toutput_types",
     .attrs = TENSOR_ATTRS,
     TR_MAKES_DATASET(whole)},
    {.name = "TensorSliceDataset",
     .inputs = "components: Toutput_types",
     .attrs = TENSOR_ATTRS "; is_files: bool = false; replicate_on_split: bool = false",
     TR_MAKES_DATASET(slices)},
    {.name = "UnbatchDataset",
     .inputs = "input_dataset: variant",
     .attrs = TR_DATASET_ATTRS,
     TR_MAKES_DATASET(unbatch)},
};
TR_REGISTER_OPS(ops);
