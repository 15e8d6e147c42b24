/* Datasets of numbers and of tensors. */
#include "graph/ops/data/stages.h"
#include "graph/ops/lists/pieces.h"
#include "graph/ops/sparse/rows.h"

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

/* ---- Elements that are listed one after another ---- */

static tr_status *whole_define(tr_dataset *self) {
    self->cardinality = 1;
    return tr_check_element(self->inputs, self->width, self->types, self->shapes);
}

static tr_status *list_define(tr_dataset *self) {
    if (self->inputs->count % self->width) return tr_invalid("its tensors are no whole number of elements");
    self->cardinality = self->inputs->count / self->width;
    return NULL;
}

static tr_status *list_next(tr_cursor *self, tr_tuple **out) {
    const tr_dataset *dataset = self->dataset;
    if (self->position == dataset->cardinality) return TR_END;
    *out = tr_tuple_from(dataset->inputs->items + self->position++ * dataset->width, dataset->width);
    return NULL;
}

/* ---- Rows ---- */

tr_status *tr_count_rows(tr_tensor *const *tensors, int count, int64_t *out) {
    for (int i = 0; i < count; i++) {
        TR_TRY(tr_expect_rank_at_least(&tensors[i]->shape, 1, "a component"));
        *out = tensors[i]->shape.dims[0];
        if (*out != tensors[0]->shape.dims[0])
            return tr_invalid("component %d has %" PRId64 " rows, but component 0 has %" PRId64, i, *out,
                              tensors[0]->shape.dims[0]);
    }
    return NULL;
}

static tr_status *view_row(const tr_tensor *whole, int64_t row, tr_tensor **out) {
    tr_shape shape;
    TR_TRY(tr_row_shape(&whole->shape, &shape));
    return tr_tensor_view(whole, row * (whole->count / whole->shape.dims[0]), &shape, out);
}

tr_status *tr_slice_row(tr_tensor *const *tensors, int count, int64_t row, tr_tuple **out) {
    tr_tuple *element = tr_tuple_new(count);
    tr_status *status = NULL;
    for (int i = 0; i < count && !status; i++) status = view_row(tensors[i], row, &element->items[i]);
    return tr_tuple_give(status, element, out);
}

static tr_status *slices_define(tr_dataset *self) {
    TR_TRY(tr_count_rows(self->inputs->items, self->inputs->count, &self->cardinality));
    for (int i = 0; i < self->width; i++) {
        tr_shape row;
        TR_TRY(tr_row_shape(&self->inputs->items[i]->shape, &row));
        TR_TRY(tr_status_wrap(tr_shape_merge(&row, &self->shapes[i], &row), "the rows of component %d", i));
    }
    return NULL;
}

static tr_status *slices_next(tr_cursor *self, tr_tuple **out) {
    if (self->position == self->dataset->cardinality) return TR_END;
    return tr_slice_row(self->dataset->inputs->items, self->dataset->width, self->position++, out);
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
        TR_TRY(tr_node_blame(cursor->dataset->node,
                             tr_count_rows(self->batch->items, self->batch->count, &rows)));
        cursor->position = 0;
        self->rows = rows;
    }
    return tr_slice_row(self->batch->items, self->batch->count, cursor->position++, out);
}

/* ---- The rows of a sparse tensor, each as its three parts ---- */

typedef struct {
    tr_object object;
    tr_sparse whole;
    tr_dtype types[TR_SPARSE_PARTS];
    tr_shape shapes[TR_SPARSE_PARTS];
} sparse_state;

static tr_status *sparse_define(tr_dataset *self) {
    static const tr_class class = {"sparse tensor", sizeof(sparse_state)};
    tr_tensor *const *parts = self->inputs->items;
    sparse_state *state = tr_object_new(&class);
    self->state = &state->object;
    tr_sparse *whole = &state->whole;
    TR_TRY(tr_sparse_of(parts[0], parts[1], parts[2], whole));
    TR_TRY(tr_expect_rank_at_least(&whole->shape, 1, "the sparse tensor"));
    for (int64_t i = 0; i < whole->count; i++)
        if (tr_sparse_index(whole, i)[0] < (i ? tr_sparse_index(whole, i - 1)[0] : 0))
            return tr_error(TR_UNIMPLEMENTED, "entry %" PRId64 " is not in the order of the rows", i);
    for (int i = 0; i < TR_SPARSE_PARTS; i++) state->types[i] = parts[i]->dtype;
    tr_give_sparse_shapes(state->shapes, TR_UNKNOWN_SIZE, whole->shape.rank - 1);
    self->width = TR_SPARSE_PARTS;
    self->types = state->types;
    self->shapes = state->shapes;
    self->cardinality = whole->shape.dims[0];
    return NULL;
}

typedef struct {
    tr_cursor cursor;
    int64_t entry;
} sparse_cursor;

static tr_status *sparse_next(tr_cursor *cursor, tr_tuple **out) {
    sparse_cursor *self = (sparse_cursor *)cursor;
    const tr_sparse *whole = &((const sparse_state *)cursor->dataset->state)->whole;
    if (cursor->position == cursor->dataset->cardinality) return TR_END;
    const int64_t begin = self->entry;
    self->entry = tr_sparse_row_end(whole, cursor->position++, begin);
    tr_tuple *row = tr_tuple_new(TR_SPARSE_PARTS);
    return tr_tuple_give(tr_sparse_cut_row(whole, begin, self->entry, row->items), row, out);
}

static const tr_dataset_kind range = {
    .define = range_define, .cursor_size = sizeof(range_cursor), .open = range_open, .next = range_next};
static const tr_dataset_kind whole = {.define = whole_define, .next = list_next};
static const tr_dataset_kind list = {.define = list_define, .next = list_next};
static const tr_dataset_kind sparse_rows = {
    .define = sparse_define, .cursor_size = sizeof(sparse_cursor), .next = sparse_next};
static const tr_dataset_kind slices = {.define = slices_define, .next = slices_next};
const tr_dataset_kind tr_unbatch_kind = {.has_source = true,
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
    {.name = "ListDataset",
     .inputs = "tensors: Tinput_types",
     .attrs = "Tinput_types: list(type) >= 1; " TR_DATASET_ATTRS,
     TR_MAKES_DATASET(list)},
    {.name = "SparseTensorSliceDataset",
     .inputs = "indices: int64; values: Tvalues; dense_shape: int64",
     .attrs = "Tvalues: type",
     TR_MAKES_DATASET(sparse_rows)},
    {.name = "UnbatchDataset",
     .inputs = "input_dataset: variant",
     .attrs = TR_DATASET_ATTRS,
     TR_MAKES_DATASET(tr_unbatch_kind)},
};
TR_REGISTER_OPS(ops);
