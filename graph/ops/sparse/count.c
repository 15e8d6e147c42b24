/* Ops that count how often each value occurs in each row, into dense bins or as a sparse tensor. */
#include "graph/ops/math/loops.h"
#include "graph/ops/ragged/splits.h"
#include "graph/ops/sparse/sparse.h"

/* An op's `variant`: how its first inputs give the values and their rows. The weights are the last input. */
typedef enum {
    FLAT,   /* values, all counted together */
    DENSE,  /* values, a vector or a matrix */
    RAGGED, /* splits, values */
    SPARSE, /* indices, values, shape */
} layout;

typedef struct {
    int64_t count;
    const int64_t *values;
    int64_t *rows; /* of each value; NULL if the result has no axis of rows */
    int64_t row_count;
    const tr_tensor *weights, *one;
    bool presence_only;
    tr_inner_loop add;
} tally;

static int values_input(const tr_node *node) {
    return node->op->variant >= RAGGED;
}

/* The result's shape without its last axis. */
static tr_status *rows_shape(const tr_shapes *shapes, tr_shape *out) {
    const tr_shape *first = shapes->in[0], *weights = shapes->in[shapes->input_count - 1];
    if (tr_shape_count(weights) > 0)
        TR_TRY(tr_merge_size(&(int64_t){tr_shape_count(shapes->in[values_input(shapes->node)])},
                             tr_shape_count(weights), "the numbers of values and of weights"));
    switch ((layout)shapes->node->op->variant) {
    case FLAT: *out = TR_SCALAR; return NULL;
    case RAGGED:
        TR_TRY(tr_expect_rank(first, 1, "splits"));
        if (tr_size_at(first, 0) == 0) return tr_invalid("row splits must start with 0");
        *out = TR_SHAPE(tr_max(tr_size_at(first, 0) - 1, TR_UNKNOWN_SIZE));
        return NULL;
    case DENSE:
        TR_TRY(tr_expect_rank_at_most(first, 2, "the values"));
        *out = *first;
        break;
    case SPARSE:
        TR_TRY(tr_check_sparse_input(shapes, 0, &(int64_t){TR_UNKNOWN_SIZE}, &(int64_t){TR_UNKNOWN_SIZE}));
        TR_TRY(tr_input_as_shape(shapes, 2, out));
        if (out->rank == 0) return tr_invalid("dense_shape is empty");
        break;
    }
    if (out->rank >= 0) out->rank = out->rank > 1;
    return NULL;
}

static tr_status *find_rows(tr_call *call, tally *self) {
    const tr_tensor *first = call->in[0];
    const layout kind = (layout)call->node->op->variant;
    tr_sparse sparse = {0};
    if (kind == RAGGED) TR_TRY(tr_check_splits(first, self->count));
    if (kind == SPARSE) TR_TRY(tr_sparse_input(call, 0, &sparse));
    if (kind == FLAT || (kind != RAGGED && (kind == SPARSE ? sparse.shape : first->shape).rank < 2))
        return NULL;
    self->row_count = kind == SPARSE ? sparse.shape.dims[0] : first->shape.dims[0] - (kind == RAGGED);
    TR_TRY(tr_scratch(call, self->count, sizeof *self->rows, &self->rows));
    for (int64_t i = 0, row = 0; i < self->count; i++) {
        if (kind == SPARSE) row = tr_sparse_index(&sparse, i)[0];
        if (kind == DENSE) row += i == (row + 1) * first->shape.dims[1];
        while (kind == RAGGED && ((const int64_t *)first->data)[row + 1] <= i) row++;
        if (row < 0 || row >= self->row_count)
            return tr_invalid("entry %" PRId64 " is in row %" PRId64 ", but there are %" PRId64, i, row,
                              self->row_count);
        self->rows[i] = row;
    }
    return NULL;
}

static tr_status *read_tally(tr_call *call, tally *self) {
    const tr_tensor *values = NULL, *weights = call->in[call->input_count - 1];
    TR_TRY(tr_input_as(call, values_input(call->node), TR_INT64, &values));
    *self = (tally){values->count,
                    values->data,
                    .weights = weights,
                    .one = tr_hold(call, tr_scalar_int(weights->dtype, 1)),
                    .presence_only = tr_attr_bool(call->node, "binary_output"),
                    .add = tr_pick_loop(&tr_addition, weights->dtype, weights->dtype)};
    int64_t signs = 0;
    for (int64_t i = 0; i < self->count; i++) signs |= self->values[i];
    for (int64_t i = 0; signs < 0; i++)
        if (self->values[i] < 0)
            return tr_invalid("value %" PRId64 " is negative: %" PRId64, i, self->values[i]);
    return find_rows(call, self);
}

static void count_value(const tally *self, int64_t index, void *bin) {
    if (self->presence_only)
        tr_copy_elements(self->one->dtype, bin, self->one->data, 1);
    else
        tr_accumulate(&self->add, bin,
                      self->weights->count ? tr_tensor_at(self->weights, index) : self->one->data, 1);
}

/* ---- Dense bins. Their number is the input before the weights. ---- */

static tr_status *bins_shape(tr_shapes *shapes) {
    const int input = shapes->input_count - 2;
    TR_TRY(tr_expect_rank(shapes->in[input], 0, "size"));
    const int64_t size = shapes->values[input] ? tr_int_at(shapes->values[input], 0) : TR_UNKNOWN_SIZE;
    if (shapes->values[input] && size < 0) return tr_invalid("there cannot be %" PRId64 " bins", size);
    TR_TRY(rows_shape(shapes, &shapes->out[0]));
    return tr_shape_append(&shapes->out[0], size);
}

#define FILL_BINS(type)                                                                                      \
    for (int64_t i = 0; only_counts && i < self.count; i++)                                                  \
        if (self.values[i] < size) ((type *)bins)[self.values[i]]++;                                         \
    for (int64_t i = 0; !only_counts && i < self.count; i++) {                                               \
        if (self.values[i] >= size) continue;                                                                \
        const int64_t bin = (self.rows ? self.rows[i] * size : 0) + self.values[i];                          \
        const type weight = weights ? ((const type *)weights)[i] : 1;                                        \
        ((type *)bins)[bin] = self.presence_only ? 1 : ((type *)bins)[bin] + weight;                         \
    }

/* Integers are added as unsigned ones, which wrap around. */
static void fill_bins(tally self, int64_t size, tr_tensor *out) {
    const void *weights = self.weights->count ? self.weights->data : NULL;
    const bool only_counts = !weights && !self.rows && !self.presence_only;
    void *bins = out->data;
    switch (out->dtype) {
    case TR_FLOAT: FILL_BINS(float) break;
    case TR_DOUBLE: FILL_BINS(double) break;
    case TR_INT32: FILL_BINS(uint32_t) break;
    default: FILL_BINS(uint64_t) break;
    }
}

static tr_status *bins_run(tr_call *call) {
    tr_tensor *out = call->out[0];
    const int64_t size = tr_size_at(&out->shape, -1);
    tally self;
    TR_TRY(read_tally(call, &self));
    tr_zero_elements(out->dtype, out->data, out->count);
    fill_bins(self, size, out);
    return NULL;
}

/* ---- Sparse counts ---- */

static tr_status *counts_shape(tr_shapes *shapes) {
    tr_shape rows;
    TR_TRY(tr_expect_rank_at_least(shapes->in[0], 1, "the values"));
    TR_TRY(rows_shape(shapes, &rows));
    tr_give_sparse_shapes(shapes->out, TR_UNKNOWN_SIZE, rows.rank < 0 ? TR_UNKNOWN_SIZE : rows.rank + 1);
    return NULL;
}

typedef struct {
    int64_t row, value, index;
} occurrence;

static int compare_occurrences(const void *a, const void *b) {
    return tr_compare_indices(a, b, 3);
}

static bool starts_run(const occurrence *sorted, int64_t at) {
    return !at || sorted[at].row != sorted[at - 1].row || sorted[at].value != sorted[at - 1].value;
}

static tr_status *counts_run(tr_call *call) {
    const int64_t most = tr_attr_int(call->node, "maxlength");
    tally self;
    occurrence *sorted = NULL;
    TR_TRY(read_tally(call, &self));
    TR_TRY(tr_scratch(call, self.count, sizeof *sorted, &sorted));
    int64_t kept = 0, runs = 0, size = most >= 0 ? most : tr_max(1, tr_attr_int(call->node, "minlength"));
    for (int64_t i = 0; i < self.count; i++) {
        if (most >= 0 && self.values[i] >= most) continue;
        if (self.values[i] == INT64_MAX) return tr_invalid("value %" PRId64 " is too large to count", i);
        sorted[kept++] = (occurrence){self.rows ? self.rows[i] : 0, self.values[i], i};
        size = tr_max(size, self.values[i] + 1);
    }
    qsort(sorted, (size_t)kept, sizeof *sorted, compare_occurrences);
    for (int64_t i = 0; i < kept; i++) runs += starts_run(sorted, i);

    tr_sparse out;
    TR_TRY(tr_make_sparse_outputs(call, runs, self.rows ? &TR_SHAPE(self.row_count, size) : &TR_SHAPE(size),
                                  &out));
    tr_zero_elements(out.values->dtype, out.values->data, runs);
    for (int64_t i = 0, entry = -1; i < kept; i++) {
        entry += starts_run(sorted, i);
        tr_sparse_index(&out, entry)[0] = sorted[i].row;
        tr_sparse_index(&out, entry)[out.shape.rank - 1] = sorted[i].value;
        count_value(&self, sorted[i].index, tr_tensor_at(out.values, entry));
    }
    return NULL;
}

#define WEIGHT_TYPES "{int32, int64, float, double}"
#define BINS(kind) .flags = TR_OP_TAKES_ANY_RANK, .shape = bins_shape, .run = bins_run, .variant = kind
#define BINCOUNT(first, kind)                                                                                \
    first "; size: Tidx; weights: T", "output: T",                                                           \
        "Tidx: {int32, int64}; T: " WEIGHT_TYPES "; binary_output: bool = false", BINS(kind)
#define COUNTS(first, kind)                                                                                  \
    first "; weights: output_type",                                                                          \
        "output_indices: int64; output_values: output_type; output_dense_shape: int64",                      \
        "T: {int32, int64}; minlength: int >= -1 = -1; maxlength: int >= -1 = -1; binary_output: bool; "     \
        "output_type: " WEIGHT_TYPES,                                                                        \
        TR_OP_TAKES_ANY_RANK | TR_OP_MAKES_OUTPUTS, .shape = counts_shape, .run = counts_run,                \
                                                    .variant = kind

static const tr_op ops[] = {
    {"Bincount", "arr: int32; size: int32; weights: T", "bins: T", "T: " WEIGHT_TYPES, BINS(FLAT)},
    {"DenseBincount", BINCOUNT("input: Tidx", DENSE)},
    {"RaggedBincount", BINCOUNT("splits: int64; values: Tidx", RAGGED)},
    {"SparseBincount", BINCOUNT("indices: int64; values: Tidx; dense_shape: int64", SPARSE)},
    {"DenseCountSparseOutput", COUNTS("values: T", DENSE)},
    {"RaggedCountSparseOutput", COUNTS("splits: int64; values: T", RAGGED)},
    {"SparseCountSparseOutput", COUNTS("indices: int64; values: T; dense_shape: int64", SPARSE)},
};
TR_REGISTER_OPS(ops);
