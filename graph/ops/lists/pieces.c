#include "graph/ops/lists/pieces.h"

#include "graph/ops/op.h"

tr_status *tr_row_shape(const tr_shape *shape, tr_shape *out) {
    TR_TRY(tr_expect_rank_at_least(shape, 1, "a tensor that has rows"));
    if (shape->rank > 0) return tr_shape_from(shape->dims + 1, shape->rank - 1, out);
    *out = TR_ANY_SHAPE;
    return NULL;
}

tr_status *tr_stacked_shape(int64_t rows, const tr_shape *row, tr_shape *out) {
    tr_shape stacked = row->rank < 0 ? TR_ANY_SHAPE : TR_SHAPE(rows);
    if (row->rank > 0) TR_TRY(tr_shape_extend(&stacked, row, 0, row->rank));
    *out = stacked;
    return NULL;
}

/* Fills the last `count` slots. With no `lengths`, each piece is one row and loses the first axis. */
static tr_status *cut(const tr_tensor *whole, const int64_t *lengths, int64_t count, tr_slots *pieces) {
    tr_shape shape = whole->shape;
    if (!lengths) TR_TRY(tr_row_shape(&whole->shape, &shape));
    const int64_t first = pieces->count;
    TR_TRY(tr_slots_resize(pieces, first + count));
    tr_tensor *kept = NULL;
    TR_TRY(tr_tensor_keep(whole, &kept));
    tr_status *status = NULL;
    for (int64_t i = 0, offset = 0; i < count && !status; i++) {
        if (lengths) shape.dims[0] = lengths[i];
        tr_tensor *piece = NULL;
        status = tr_tensor_view(kept, offset, &shape, &piece);
        if (status) break;
        offset += piece->count;
        status = tr_slots_set(pieces, first + i, piece);
        tr_tensor_release(piece);
    }
    tr_tensor_release(kept);
    return status;
}

tr_status *tr_cut_rows(const tr_tensor *whole, tr_slots *pieces) {
    TR_TRY(tr_expect_rank_at_least(&whole->shape, 1, "the tensor"));
    return cut(whole, NULL, tr_min(whole->shape.dims[0], INT64_C(1) << 32), pieces);
}

tr_status *tr_cut_runs(const tr_tensor *whole, const tr_tensor *lengths, tr_slots *pieces) {
    TR_TRY(tr_expect_rank_at_least(&whole->shape, 1, "the tensor"));
    TR_TRY(tr_expect_rank(&lengths->shape, 1, "lengths"));
    int64_t left = whole->shape.dims[0];
    for (int64_t i = 0; i < lengths->count; i++) {
        const int64_t length = tr_int_at(lengths, i);
        if (length < 0 || length > left)
            return tr_invalid("lengths[%" PRId64 "] is %" PRId64 ", with %" PRId64 " rows left", i, length,
                              left);
        left -= length;
    }
    if (left) return tr_invalid("the lengths leave %" PRId64 " rows of the tensor over", left);
    return cut(whole, lengths->data, lengths->count, pieces);
}

static tr_status *expect_known(const tr_shape *element) {
    if (tr_shape_is_known(element)) return NULL;
    return tr_invalid("no element tells the rest of the shape %s", tr_shape_text(element).text);
}

tr_status *tr_settle_element_shape(tr_tensor *const *pieces, int64_t count, tr_shape *element) {
    for (int64_t i = 0; i < count; i++)
        if (pieces[i] && !tr_shape_equal(element, &pieces[i]->shape))
            TR_TRY(
                tr_status_wrap(tr_shape_merge(element, &pieces[i]->shape, element), "element %" PRId64, i));
    return expect_known(element);
}

static void place(tr_tensor *whole, int64_t offset, const tr_tensor *piece, int64_t count) {
    if (piece)
        tr_copy_elements(whole->dtype, tr_tensor_at(whole, offset), piece->data, count);
    else
        tr_zero_elements(whole->dtype, tr_tensor_at(whole, offset), count);
}

tr_status *tr_stack_pieces(tr_call *call, tr_tensor *const *pieces, int64_t count, const tr_shape *element) {
    tr_shape shape = *element;
    TR_TRY(tr_settle_element_shape(pieces, count, &shape));
    TR_TRY(tr_stacked_shape(count, &shape, &shape));
    TR_TRY(tr_make_output(call, 0, &shape));
    const int64_t size = tr_shape_product(&shape, 1, shape.rank);
    for (int64_t i = 0; i < count; i++) place(call->out[0], i * size, pieces[i], size);
    return NULL;
}

/* Gives the shape of a row, and the count of rows that every piece has, if there is one. */
static tr_status *settle_rows(tr_tensor *const *pieces, int64_t count, const tr_shape *element, tr_shape *row,
                              int64_t *length) {
    TR_TRY(tr_row_shape(element, row));
    const int64_t declared = tr_size_at(element, 0);
    bool lengths_vary = false;
    *length = declared;
    for (int64_t i = 0; i < count; i++) {
        if (!pieces[i]) continue;
        tr_shape own;
        TR_TRY(tr_row_shape(&pieces[i]->shape, &own));
        TR_TRY(tr_status_wrap(tr_shape_merge(row, &own, row), "the rows of element %" PRId64, i));
        int64_t rows = pieces[i]->shape.dims[0];
        TR_TRY(tr_merge_size(&rows, declared, "an element's first size and the declared one"));
        lengths_vary |= *length >= 0 && *length != rows;
        *length = rows;
    }
    if (lengths_vary) *length = TR_UNKNOWN_SIZE;
    return expect_known(row);
}

tr_status *tr_concat_pieces(tr_call *call, tr_tensor *const *pieces, int64_t count, const tr_shape *element,
                            const tr_tensor *lengths) {
    tr_shape shape;
    int64_t usual = 0, total = 0;
    TR_TRY(settle_rows(pieces, count, element, &shape, &usual));
    TR_TRY(tr_make_output(call, 1, &TR_SHAPE(count)));
    int64_t *rows = call->out[1]->data;
    for (int64_t i = 0; i < count; i++) {
        rows[i] = pieces[i] ? pieces[i]->shape.dims[0] : usual;
        if (!pieces[i] && tr_size_at(element, 0) < 0 && lengths && i < lengths->count)
            rows[i] = tr_int_at(lengths, i);
        if (rows[i] < 0) return tr_invalid("element %" PRId64 " is unset, and nothing tells its length", i);
        if (__builtin_add_overflow(total, rows[i], &total))
            return tr_invalid("there are too many rows to count");
    }
    TR_TRY(tr_stacked_shape(total, &shape, &shape));
    TR_TRY(tr_make_output(call, 0, &shape));
    const int64_t size = tr_shape_product(&shape, 1, shape.rank);
    for (int64_t i = 0, row = 0; i < count; row += rows[i++])
        place(call->out[0], row * size, pieces[i], rows[i] * size);
    return NULL;
}

tr_status *tr_check_row_indices(const tr_tensor *indices, int64_t rows) {
    TR_TRY(tr_expect_rank(&indices->shape, 1, "indices"));
    TR_TRY(tr_merge_size(&rows, indices->count, "the counts of rows and of indices"));
    for (int64_t i = 0; i < indices->count; i++)
        if (tr_int_at(indices, i) < 0)
            return tr_invalid("index %" PRId64 " is negative", tr_int_at(indices, i));
    return NULL;
}

tr_status *tr_check_slot(const tr_slots *slots, int64_t index) {
    if (index >= 0 && index < slots->count) return NULL;
    return tr_invalid("there is no element %" PRId64 " among %" PRId64, index, slots->count);
}

tr_status *tr_check_element_type(tr_dtype held, tr_dtype asked) {
    if (held == asked) return NULL;
    return tr_invalid("the elements are %s, not %s", tr_dtype_name(held), tr_dtype_name(asked));
}
