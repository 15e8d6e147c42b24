#include "graph/ops/sparse/rows.h"

#include "base/variant.h"

#define PART_KIND "tensorflow::Tensor"

tr_status *tr_sparse_cut_row(const tr_sparse *whole, int64_t begin, int64_t end,
                             tr_tensor *parts[TR_SPARSE_PARTS]) {
    const int rank = whole->shape.rank - 1;
    TR_TRY(tr_tensor_new(TR_INT64, &TR_SHAPE(end - begin, rank), &parts[0]));
    for (int64_t i = begin; i < end; i++)
        tr_copy_elements(TR_INT64, tr_tensor_at(parts[0], (i - begin) * rank), tr_sparse_index(whole, i) + 1,
                         rank);
    TR_TRY(tr_tensor_from(whole->values->dtype, &TR_SHAPE(end - begin), tr_tensor_at(whole->values, begin),
                          &parts[1]));
    return tr_tensor_from(TR_INT64, &TR_SHAPE(rank), whole->shape.dims + 1, &parts[2]);
}

int64_t tr_sparse_row_end(const tr_sparse *whole, int64_t row, int64_t begin) {
    while (begin < whole->count && tr_sparse_index(whole, begin)[0] == row) begin++;
    return begin;
}

tr_status *tr_output_sparse_stack(tr_call *call, const tr_sparse *items, const tr_shape *outer) {
    const int64_t count = tr_shape_count(outer);
    tr_shape inner = items[0].shape, shape = *outer;
    int64_t total = 0;
    for (int64_t i = 0; i < count; i++) {
        if (items[i].shape.rank != inner.rank)
            return tr_invalid("sparse tensor %" PRId64 " has rank %d, but the first has %d", i,
                              items[i].shape.rank, inner.rank);
        for (int axis = 0; axis < inner.rank; axis++)
            inner.dims[axis] = tr_max(inner.dims[axis], items[i].shape.dims[axis]);
        total += items[i].count;
    }
    tr_sparse stack;
    TR_TRY(tr_shape_extend(&shape, &inner, 0, inner.rank));
    TR_TRY(tr_make_sparse_outputs(call, total, &shape, &stack));
    for (int64_t i = 0, made = 0; i < count; i++) {
        for (int64_t j = 0; j < items[i].count; j++, made++) {
            int64_t *index = tr_sparse_index(&stack, made);
            tr_unravel(i, outer, index);
            tr_copy_elements(TR_INT64, index + outer->rank, tr_sparse_index(&items[i], j), inner.rank);
            tr_sparse_set_value(&stack, made, tr_tensor_at(items[i].values, j));
        }
    }
    return NULL;
}

tr_status *tr_sparse_box_part(const tr_tensor *part, tr_object **out) {
    return tr_composite_new(PART_KIND, (tr_bytes){0}, (tr_tensor *const *)&part, 1, out);
}

const tr_tensor *tr_sparse_unbox_part(const tr_object *object) {
    const tr_composite *box = tr_composite_as(object, PART_KIND);
    return box && box->slots.count == 1 ? box->slots.items[0] : NULL;
}

tr_status *tr_sparse_box(tr_tensor *const parts[TR_SPARSE_PARTS], tr_tensor **out) {
    TR_TRY(tr_tensor_new(TR_VARIANT, &TR_SHAPE(TR_SPARSE_PARTS), out));
    tr_status *status = NULL;
    for (int i = 0; i < TR_SPARSE_PARTS && !status; i++)
        status = tr_sparse_box_part(parts[i], tr_tensor_at(*out, i));
    if (status) tr_tensors_release(out, 1);
    return status;
}
