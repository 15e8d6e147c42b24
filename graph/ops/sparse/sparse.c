#include "graph/ops/sparse/sparse.h"

tr_status *tr_check_sparse_shapes(const tr_shape *indices, const tr_shape *values, const tr_shape *shape,
                                  int64_t *count, int64_t *rank) {
    TR_TRY(tr_expect_rank(indices, 2, "a sparse tensor's indices"));
    TR_TRY(tr_expect_rank(shape, 1, "a sparse tensor's shape"));
    TR_TRY(tr_merge_size(count, tr_size_at(indices, 0), "the counts of entries"));
    if (values) {
        TR_TRY(tr_expect_rank(values, 1, "a sparse tensor's values"));
        TR_TRY(tr_merge_size(count, tr_size_at(values, 0), "the counts of indices and values"));
    }
    TR_TRY(tr_merge_size(rank, tr_size_at(indices, 1), "the ranks of the sparse tensors"));
    return tr_merge_size(rank, tr_size_at(shape, 0), "the lengths of an index and of the shape");
}

tr_status *tr_check_sparse_input(const tr_shapes *shapes, int first, int64_t *count, int64_t *rank) {
    return tr_check_sparse_shapes(shapes->in[first], shapes->in[first + 1], shapes->in[first + 2], count,
                                  rank);
}

void tr_give_sparse_shapes(tr_shape out[3], int64_t count, int64_t rank) {
    out[0] = TR_SHAPE(count, rank);
    out[1] = TR_SHAPE(count);
    out[2] = TR_SHAPE(rank);
}

tr_status *tr_sparse_of(const tr_tensor *indices, const tr_tensor *values, const tr_tensor *shape,
                        tr_sparse *out) {
    int64_t rank = TR_UNKNOWN_SIZE;
    *out = (tr_sparse){.count = TR_UNKNOWN_SIZE, .indices = indices->data, .values = (tr_tensor *)values};
    TR_TRY(tr_check_sparse_shapes(&indices->shape, values ? &values->shape : NULL, &shape->shape, &out->count,
                                  &rank));
    return tr_tensor_as_shape(shape, &out->shape);
}

tr_status *tr_sparse_input(tr_call *call, int first, tr_sparse *out) {
    const tr_tensor *indices = NULL;
    TR_TRY(tr_input_as(call, first, TR_INT64, &indices));
    return tr_sparse_of(indices, call->in[first + 1], call->in[first + 2], out);
}

tr_status *tr_make_sparse_outputs(tr_call *call, int64_t count, const tr_shape *shape, tr_sparse *out) {
    tr_shape shapes[3];
    tr_give_sparse_shapes(shapes, count, shape->rank);
    for (int i = 0; i < 3; i++) TR_TRY(tr_make_output(call, i, &shapes[i]));
    memcpy(call->out[2]->data, shape->dims, tr_tensor_bytes(call->out[2]));
    *out = (tr_sparse){count, *shape, call->out[0]->data, call->out[1]};
    return NULL;
}

tr_status *tr_sparse_check_bounds(const tr_sparse *sparse) {
    for (int64_t entry = 0; entry < sparse->count; entry++) {
        const int64_t *index = tr_sparse_index(sparse, entry);
        for (int axis = 0; axis < sparse->shape.rank; axis++)
            if (index[axis] < 0 || index[axis] >= sparse->shape.dims[axis])
                return tr_invalid("entry %" PRId64 " is at %" PRId64 " along axis %d, outside the shape %s",
                                  entry, index[axis], axis, tr_shape_text(&sparse->shape).text);
    }
    return NULL;
}

tr_status *tr_sparse_check_order(const tr_sparse *sparse) {
    for (int64_t entry = 1; entry < sparse->count; entry++) {
        const int order = tr_compare_indices(tr_sparse_index(sparse, entry - 1),
                                             tr_sparse_index(sparse, entry), sparse->shape.rank);
        if (order >= 0)
            return tr_invalid("entry %" PRId64 " is %s", entry,
                              order ? "out of row-major order" : "a repeat");
    }
    return tr_sparse_check_bounds(sparse);
}

int64_t tr_sparse_offset(const tr_sparse *sparse, int64_t entry) {
    const int64_t *index = tr_sparse_index(sparse, entry);
    int64_t offset = 0;
    for (int axis = 0; axis < sparse->shape.rank; axis++)
        offset = offset * sparse->shape.dims[axis] + index[axis];
    return offset;
}

int tr_compare_indices(const int64_t *a, const int64_t *b, int rank) {
    for (int axis = 0; axis < rank; axis++)
        if (a[axis] != b[axis]) return a[axis] < b[axis] ? -1 : 1;
    return 0;
}

int tr_sparse_merge_order(const tr_sparse *a, int64_t i, const tr_sparse *b, int64_t j) {
    if (i == a->count || j == b->count) return i < a->count ? -1 : 1;
    return tr_compare_indices(tr_sparse_index(a, i), tr_sparse_index(b, j), a->shape.rank);
}

void tr_sparse_set_value(const tr_sparse *to, int64_t entry, const void *element) {
    tr_copy_elements(to->values->dtype, tr_tensor_at(to->values, entry), element, 1);
}

int64_t *tr_sparse_copy_entry(const tr_sparse *to, int64_t to_entry, const tr_sparse *from, int64_t entry) {
    tr_sparse_set_value(to, to_entry, tr_tensor_at(from->values, entry));
    return memcpy(tr_sparse_index(to, to_entry), tr_sparse_index(from, entry),
                  (size_t)to->shape.rank * sizeof(int64_t));
}

static int compare_entries(const void *a, const void *b, void *context) {
    const tr_sparse *sparse = context;
    const int order = tr_compare_indices(tr_sparse_index(sparse, *(const int64_t *)a),
                                         tr_sparse_index(sparse, *(const int64_t *)b), sparse->shape.rank);
    return order ? order : tr_compare_indices(a, b, 1);
}

tr_status *tr_sparse_copy_sorted(tr_call *call, const tr_sparse *to, const tr_sparse *from) {
    int64_t *order = NULL;
    TR_TRY(tr_scratch(call, from->count, sizeof *order, &order));
    for (int64_t i = 0; i < from->count; i++) order[i] = i;
    qsort_r(order, (size_t)from->count, sizeof *order, compare_entries, (void *)from);
    for (int64_t i = 0; i < from->count; i++) tr_sparse_copy_entry(to, i, from, order[i]);
    return NULL;
}
