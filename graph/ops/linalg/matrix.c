#include "graph/ops/linalg/matrix.h"

#include "base/clones.h"
#include "base/memory.h"
#include "graph/math/product.h"

#include <math.h>

enum {
    STRIP = 16 /* columns that a transposition reads side by side */
};

static bool is_column_major(tr_matrix m) {
    return m.across != 1;
}

#define EACH_ENTRY(type, operator)                                                                           \
    for (int64_t row = 0; row < to.rows; row++)                                                              \
        for (int64_t i = begin; i < end; i++)                                                                \
    ((type *)to.data)[row * to.down + i] operator((const type *)from.data)[row * from.down + i * from.across]

void tr_copy_matrix(tr_matrix to, tr_matrix from) {
    if (is_column_major(to)) to = tr_transposed(to), from = tr_transposed(from);
    const int64_t strip = is_column_major(from) ? STRIP : to.columns;
    for (int64_t begin = 0; begin < to.columns; begin += strip) {
        const int64_t end = tr_min(begin + strip, to.columns);
        if (to.dtype != from.dtype) {
            for (int64_t row = 0; row < to.rows; row++)
                for (int64_t i = begin; i < end; i++) tr_set_entry(to, row, i, tr_entry(from, row, i));
        } else if (to.dtype == TR_FLOAT) {
            EACH_ENTRY(float, =);
        } else if (to.dtype == TR_DOUBLE) {
            EACH_ENTRY(double, =);
        } else {
            EACH_ENTRY(double complex, =);
        }
    }
}

void tr_fill_matrix(tr_matrix m, double value) {
    if (is_column_major(m)) m = tr_transposed(m);
    for (int64_t row = 0; row < m.rows && m.columns > 0; row++) {
        void *start = tr_matrix_at(m, row, 0);
        if (value == 0)
            tr_zero_elements(m.dtype, start, m.columns);
        else
            for (int64_t column = 0; column < m.columns; column++) tr_set_entry(m, row, column, value);
    }
}

void tr_set_identity(tr_matrix m) {
    tr_fill_matrix(m, 0);
    for (int64_t i = 0; i < tr_min(m.rows, m.columns); i++) tr_set_entry(m, i, i, 1);
}

void tr_conjugate(tr_matrix m) {
    if (m.dtype != TR_COMPLEX128) return;
    for (int64_t row = 0; row < m.rows; row++)
        for (int64_t column = 0; column < m.columns; column++) {
            double complex *entry = tr_matrix_at(m, row, column);
            *entry = conj(*entry);
        }
}

void tr_zero_upper_triangle(tr_matrix m) {
    for (int64_t row = 0; row < tr_min(m.rows, m.columns); row++)
        for (int64_t column = row + 1; column < m.columns; column++) tr_set_entry(m, row, column, 0);
}

bool tr_matrix_is_finite(tr_matrix m) {
    if (is_column_major(m)) m = tr_transposed(m);
    for (int64_t row = 0; row < m.rows; row++)
        for (int64_t column = 0; column < m.columns; column++) {
            const double complex entry = tr_entry(m, row, column);
            if (!isfinite(fabs(creal(entry)) + fabs(cimag(entry)))) return false;
        }
    return true;
}

tr_status *tr_work_matrix(tr_workspace *work, tr_dtype dtype, int64_t rows, int64_t columns, tr_matrix *out) {
    tr_tensor **buffer = &work->buffers[work->used];
    const int64_t bytes = rows * columns * (int64_t)tr_dtype_size(dtype);
    if (!*buffer || (*buffer)->count < bytes) {
        tr_tensors_release(buffer, 1);
        TR_TRY(tr_tensor_new(TR_UINT8, &TR_SHAPE(bytes), buffer));
    }
    work->used++;
    *out = (tr_matrix){(*buffer)->data, dtype, rows, columns, 1, tr_max(rows, 1)};
    return NULL;
}

tr_status *tr_work_copy(tr_workspace *work, tr_dtype dtype, tr_matrix from, tr_matrix *out) {
    TR_TRY(tr_work_matrix(work, dtype, from.rows, from.columns, out));
    tr_copy_matrix(*out, from);
    return NULL;
}

void tr_workspace_free(tr_workspace *work) {
    tr_tensors_release(work->buffers, TR_COUNT(work->buffers));
}

tr_status *tr_multiply_matrices(tr_team team, tr_matrix c, tr_matrix a, tr_matrix b) {
    if (c.rows == 0 || c.columns == 0 || a.columns == 0) {
        tr_fill_matrix(c, 0);
        return NULL;
    }
    if (is_column_major(c))
        return tr_multiply_matrices(team, tr_transposed(c), tr_transposed(b), tr_transposed(a));
    return tr_multiply(team, c.dtype,
                       &(tr_product){.rows = c.rows,
                                     .columns = c.columns,
                                     .depth = a.columns,
                                     .a = a.data,
                                     .a_stride = a.down,
                                     .a_step = a.across,
                                     .b = b.data,
                                     .b_stride = b.across,
                                     .b_step = b.down,
                                     .c = c.data,
                                     .c_stride = c.down});
}

TR_CLONED static void subtract(tr_matrix to, tr_matrix from) {
    const int64_t begin = 0, end = to.columns;
    from.across = 1;
    if (to.dtype == TR_FLOAT) {
        EACH_ENTRY(float, -=);
    } else {
        EACH_ENTRY(double, -=);
    }
}

tr_status *tr_subtract_product(tr_workspace *work, tr_matrix c, tr_matrix a, tr_matrix b) {
    if (is_column_major(c))
        return tr_subtract_product(work, tr_transposed(c), tr_transposed(b), tr_transposed(a));
    tr_matrix product;
    TR_TRY(tr_work_matrix(work, c.dtype, c.columns, c.rows, &product));
    product = tr_transposed(product);
    TR_TRY(tr_multiply_matrices(work->team, product, a, b));
    subtract(c, product);
    work->used--;
    return NULL;
}
