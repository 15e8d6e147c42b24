/* From ragged tensors to sparse and dense ones. */
#include "graph/ops/array/sizes.h"
#include "graph/ops/ragged/splits.h"
#include "graph/ops/sparse/sparse.h"

/* Each level's row splits, and the smallest dense shape that holds it all. */
typedef struct {
    int levels;
    const tr_tensor *splits[TR_MAX_RANK];
    tr_shape bounds, inner; /* `inner` is one value's shape, with which `bounds` ends */
} ragged;

static tr_status *measure(ragged *self, const tr_tensor *values) {
    self->bounds = TR_SHAPE(self->splits[0]->count - 1);
    for (int level = 0; level < self->levels; level++) {
        const tr_tensor *splits = self->splits[level];
        int64_t longest = 0;
        for (int64_t i = 1; i < splits->count; i++)
            longest = tr_max(longest, tr_int_at(splits, i) - tr_int_at(splits, i - 1));
        TR_TRY(tr_shape_append(&self->bounds, longest));
    }
    TR_TRY(tr_shape_from(values->shape.dims + 1, values->shape.rank - 1, &self->inner));
    return tr_shape_extend(&self->bounds, &self->inner, 0, self->inner.rank);
}

/* Gives the coordinates of a value. `rows` starts as zeros, and the values must come in order. */
static void locate(const ragged *self, int64_t value, int64_t *rows, int64_t *index) {
    for (int level = self->levels - 1; level >= 0; level--) {
        while (tr_int_at(self->splits[level], rows[level] + 1) <= value) rows[level]++;
        index[level + 1] = value - tr_int_at(self->splits[level], rows[level]);
        value = rows[level];
    }
    index[0] = value;
}

static tr_status *to_sparse_shape(tr_shapes *shapes) {
    const int levels = shapes->input_count - 1;
    const tr_shape *values = shapes->in[levels];
    if (levels >= TR_MAX_RANK)
        return tr_invalid("a ragged tensor may have at most %d levels", TR_MAX_RANK - 1);
    tr_give_sparse_shapes(shapes->out, tr_shape_count(values),
                          values->rank < 0 ? TR_UNKNOWN_SIZE : levels + values->rank);
    return NULL;
}

static tr_status *to_sparse_run(tr_call *call) {
    ragged self = {.levels = call->input_count - 1};
    const tr_tensor *values = call->in[self.levels];
    TR_TRY(tr_check_nested_splits(call, self.levels));
    for (int level = 0; level < self.levels; level++) self.splits[level] = call->in[level];
    TR_TRY(measure(&self, values));
    tr_sparse sparse;
    TR_TRY(tr_make_sparse_outputs(call, values->count, &self.bounds, &sparse));
    const int64_t width = tr_shape_count(&self.inner);
    int64_t rows[TR_MAX_RANK] = {0};
    for (int64_t i = 0; i < values->count; i++) {
        locate(&self, i / width, rows, tr_sparse_index(&sparse, i));
        tr_unravel(i % width, &self.inner, tr_sparse_index(&sparse, i) + self.levels + 1);
    }
    return tr_reshape_output(call, 1, values, &TR_SHAPE(values->count));
}

enum {
    FIRST_PARTITION = 3 /* among the inputs */
};

typedef struct {
    bool has_row_count; /* the first partition is the count of rows, and no level */
    int levels;
    bool has_row_ids[TR_MAX_RANK];
} partitioning;

static tr_status *to_dense_prepare(const tr_node *node, void *params) {
    partitioning *self = params;
    const tr_attr *types = tr_attr_list(node, "row_partition_types", TR_ATTR_STRING);
    if (types->count != node->input_count - FIRST_PARTITION)
        return tr_invalid("each row partition must have one type");
    self->has_row_count = tr_streq(types->strings[0].data, "FIRST_DIM_SIZE");
    self->levels = types->count - self->has_row_count;
    if (self->levels < 1 || self->levels >= TR_MAX_RANK)
        return tr_invalid("a ragged tensor cannot have %d levels", self->levels);
    for (int i = self->has_row_count; i < types->count; i++) {
        const char *type = types->strings[i].data;
        const bool has_ids = i > 0 && tr_streq(type, "VALUE_ROWIDS");
        if (!has_ids && !tr_streq(type, "ROW_SPLITS"))
            return tr_invalid("row partition %d cannot be of type '%s'", i, type);
        self->has_row_ids[i - self->has_row_count] = has_ids;
    }
    return NULL;
}

static tr_status *to_dense_shape(tr_shapes *shapes) {
    const tr_shape *values = shapes->in[1];
    const tr_tensor *asked = shapes->values[0];
    tr_shape *out = &shapes->out[0], given;
    TR_TRY(tr_expect_rank_at_least(values, 1, "values"));
    if (values->rank > 0) {
        TR_TRY(tr_shape_from(NULL, ((const partitioning *)shapes->params)->levels + 1, out));
        TR_TRY(tr_shape_extend(out, values, 1, values->rank));
    }
    /* A scalar asks for no shape, and a negative size for the longest row's. */
    if (!asked || asked->shape.rank == 0) return NULL;
    TR_TRY(tr_shape_from(NULL, asked->count, &given));
    for (int i = 0; i < given.rank; i++) given.dims[i] = tr_max(tr_int_at(asked, i), TR_UNKNOWN_SIZE);
    return tr_shape_merge(out, &given, out);
}

static tr_status *splits_from_ids(tr_call *call, const tr_tensor *ids, int64_t rows, const tr_tensor **out) {
    tr_tensor *splits = NULL;
    TR_TRY(tr_check_split_range(TR_INT64, rows));
    TR_TRY(tr_temporary(call, TR_INT64, &TR_SHAPE(rows + 1), &splits));
    int64_t next = 0;
    for (int64_t row = 0; row <= rows; row++) {
        tr_set_index(splits, row, next);
        while (row < rows && next < ids->count && tr_int_at(ids, next) == row) next++;
    }
    if (next < ids->count)
        return tr_invalid("row id %" PRId64 " is out of order, or not in [0, %" PRId64 ")",
                          tr_int_at(ids, next), rows);
    *out = splits;
    return NULL;
}

static tr_status *read_partitions(tr_call *call, ragged *self) {
    const partitioning *layout = call->params;
    tr_tensor *const *partitions = call->in + FIRST_PARTITION;
    if (partitions[0]->count == 0) return tr_invalid("the first row partition is empty");
    int64_t rows = layout->has_row_count ? tr_int_at(partitions[0], 0) : partitions[0]->count - 1;
    if (rows < 0) return tr_invalid("there cannot be %" PRId64 " rows", rows);
    self->levels = layout->levels;
    for (int level = 0; level < self->levels; level++) {
        const tr_tensor *splits = partitions[layout->has_row_count + level];
        if (layout->has_row_ids[level]) TR_TRY(splits_from_ids(call, splits, rows, &splits));
        TR_TRY(tr_merge_size(&rows, tr_max(splits->count - 1, 0),
                             "the rows of a level and the contents of the one above"));
        rows = splits->count ? tr_int_at(splits, splits->count - 1) : 0;
        TR_TRY(tr_check_splits(splits, rows));
        self->splits[level] = splits;
    }
    TR_TRY(tr_merge_size(&rows, call->in[1]->shape.dims[0],
                         "the counts of values in the partitions and in values"));
    return measure(self, call->in[1]);
}

static tr_status *fill_with_default(tr_tensor *dense, const tr_tensor *fallback, const tr_shape *inner) {
    tr_shape both;
    TR_TRY(tr_shape_broadcast(inner, &fallback->shape, &both));
    if (!tr_shape_equal(&both, inner))
        return tr_invalid("default_value has shape %s, but a value %s", tr_shape_text(&fallback->shape).text,
                          tr_shape_text(inner).text);
    if (fallback->count == 1) tr_fill_elements(dense->dtype, dense->data, fallback->data, dense->count);
    for (int64_t i = 0; i < dense->count && fallback->count > 1; i++)
        tr_copy_elements(dense->dtype, tr_tensor_at(dense, i),
                         tr_tensor_at(fallback, tr_broadcast_source(&fallback->shape, &dense->shape, i)), 1);
    return NULL;
}

static tr_status *to_dense_run(tr_call *call) {
    const tr_tensor *values = call->in[1];
    ragged self = {0};
    tr_shape shape;
    TR_TRY(tr_call_shapes(call, &shape));
    TR_TRY(read_partitions(call, &self));
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] < 0) shape.dims[axis] = self.bounds.dims[axis];
    TR_TRY(tr_make_output(call, 0, &shape));
    TR_TRY(fill_with_default(call->out[0], call->in[2], &self.inner));

    const int64_t width = tr_shape_count(&self.inner);
    int64_t rows[TR_MAX_RANK] = {0}, index[TR_MAX_RANK];
    const tr_tensor *last_splits = self.splits[self.levels - 1];
    /* An innermost row at a time. */
    for (int64_t i = 0, end; i * width < values->count; i = end) {
        locate(&self, i, rows, index);
        end = tr_int_at(last_splits, rows[self.levels - 1] + 1);
        int64_t offset = 0;
        int axis = 0;
        for (; axis <= self.levels && index[axis] < shape.dims[axis]; axis++)
            offset = offset * shape.dims[axis] + index[axis];
        if (axis > self.levels)
            tr_copy_elements(values->dtype, tr_tensor_at(call->out[0], offset * width),
                             tr_tensor_at(values, i * width),
                             tr_min(end - i, shape.dims[self.levels]) * width);
    }
    return NULL;
}

static const tr_op ops[] = {
    {.name = "RaggedTensorToSparse",
     .inputs = "rt_nested_splits: RAGGED_RANK * Tsplits; rt_dense_values: T",
     .outputs = "sparse_indices: int64; sparse_values: T; sparse_dense_shape: int64",
     .attrs = "RAGGED_RANK: int >= 1; T: type; Tsplits: {int32, int64} = int64",
     .flags = TR_OP_TAKES_ANY_RANK | TR_OP_MAKES_OUTPUTS,
     .shape = to_sparse_shape,
     .run = to_sparse_run},
    {.name = "RaggedTensorToTensor",
     .inputs = "shape: Tshape; values: T; default_value: T; row_partition_tensors: num_row_partition_tensors "
               "* Tindex",
     .outputs = "result: T",
     .attrs = "T: type; Tindex: {int64, int32}; Tshape: {int64, int32}; num_row_partition_tensors: int >= 1; "
              "row_partition_types: list(string)",
     .flags = TR_OP_TAKES_ANY_RANK | TR_OP_CHECKS_ITSELF,
     .params_size = sizeof(partitioning),
     .prepare = to_dense_prepare,
     .shape = to_dense_shape,
     .run = to_dense_run},
};
TR_REGISTER_OPS(ops);
