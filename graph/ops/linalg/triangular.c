#include "graph/ops/linalg/triangular.h"

#include "base/clones.h"
#include "base/memory.h"

#include <tgmath.h>

enum {
    TINY = 16,  /* rows: a call of LAPACK would cost as much as the work */
    SMALL = 32, /* rows: not worth halving */
    LANES = 32, /* right-hand sides that are solved side by side */
};

#define AT(type, m, row, column) ((type *)(m).data)[(row) * (m).down + (column) * (m).across]

/* The loops for tiny matrices. */
#define TINY_LOOPS(type)                                                                                     \
    static inline __attribute__((always_inline)) void substitute_##type(tr_matrix a, tr_triangle triangle,   \
                                                                        tr_matrix b, int lanes) {            \
        type x[TINY][LANES];                                                                                 \
        const int64_t n = a.rows;                                                                            \
        for (int64_t done = 0; done < n; done++) {                                                           \
            const int64_t row = triangle.is_lower ? done : n - 1 - done;                                     \
            type sums[LANES];                                                                                \
            for (int i = 0; i < lanes; i++) sums[i] = AT(type, b, row, i);                                   \
            for (int64_t k = 0; k < done; k++) {                                                             \
                const type factor = AT(type, a, row, triangle.is_lower ? k : n - 1 - k);                     \
                for (int i = 0; i < lanes; i++) sums[i] -= factor * x[k][i];                                 \
            }                                                                                                \
            const type pivot = triangle.is_unit ? 1 : AT(type, a, row, row);                                 \
            for (int i = 0; i < lanes; i++) x[done][i] = sums[i] / pivot;                                    \
            for (int i = 0; i < lanes; i++) AT(type, b, row, i) = x[done][i];                                \
        }                                                                                                    \
    }                                                                                                        \
                                                                                                             \
    TR_CLONED static void solve_##type(tr_matrix a, tr_triangle triangle, tr_matrix b) {                     \
        int64_t at = 0;                                                                                      \
        for (; at + LANES <= b.columns; at += LANES)                                                         \
            substitute_##type(a, triangle, tr_submatrix(b, 0, at, b.rows, LANES), LANES);                    \
        for (; at + 4 <= b.columns; at += 4)                                                                 \
            substitute_##type(a, triangle, tr_submatrix(b, 0, at, b.rows, 4), 4);                            \
        for (; at < b.columns; at++) substitute_##type(a, triangle, tr_submatrix(b, 0, at, b.rows, 1), 1);   \
    }                                                                                                        \
                                                                                                             \
    static bool cholesky_##type(tr_matrix a) {                                                               \
        for (int64_t row = 0; row < a.rows; row++)                                                           \
            for (int64_t column = 0; column <= row; column++) {                                              \
                type rest = AT(type, a, row, column);                                                        \
                for (int64_t k = 0; k < column; k++) rest -= AT(type, a, row, k) * AT(type, a, column, k);   \
                if (column == row && !(rest > 0)) return false;                                              \
                AT(type, a, row, column) = column == row ? sqrt(rest) : rest / AT(type, a, column, column);  \
            }                                                                                                \
        return true;                                                                                         \
    }                                                                                                        \
                                                                                                             \
    static inline void exchange_##type(tr_matrix m, const int *pivots, int64_t first, int64_t end) {         \
        for (int64_t column = 0; column < m.columns; column++)                                               \
            for (int64_t row = first; row < end; row++) {                                                    \
                const type kept = AT(type, m, row, column);                                                  \
                AT(type, m, row, column) = AT(type, m, pivots[row], column);                                 \
                AT(type, m, pivots[row], column) = kept;                                                     \
            }                                                                                                \
    }                                                                                                        \
                                                                                                             \
    TR_CLONED static void lu_##type(tr_matrix a, int *pivots) {                                              \
        for (int k = 0; k < a.columns; k++) {                                                                \
            type *const below = &AT(type, a, 0, k);                                                          \
            int best = k;                                                                                    \
            for (int row = k + 1; row < a.rows; row++)                                                       \
                if (fabs(below[row]) > fabs(below[best])) best = row;                                        \
            pivots[k] = best;                                                                                \
            exchange_##type(a, pivots, k, k + 1);                                                            \
            const type pivot = below[k] != 0 ? below[k] : 1;                                                 \
            for (int64_t row = k + 1; row < a.rows; row++) below[row] /= pivot;                              \
            for (int64_t column = k + 1; column < a.columns; column++) {                                     \
                type *const rest = &AT(type, a, 0, column), factor = rest[k];                                \
                for (int64_t row = k + 1; row < a.rows; row++) rest[row] -= factor * below[row];             \
            }                                                                                                \
        }                                                                                                    \
    }

TINY_LOOPS(float)
TINY_LOOPS(double)

/* A matrix of more than TINY rows is cut here, at a multiple of TINY. */
static int64_t half_of(int64_t size) {
    return tr_ceil_div(size / 2, TINY) * TINY;
}

tr_status *tr_solve_triangular(tr_workspace *work, tr_matrix a, tr_triangle triangle, tr_matrix b) {
    if (a.dtype == TR_COMPLEX128) return tr_lapack_solve_triangular(a, triangle, b);
    if (a.rows <= TINY) {
        (a.dtype == TR_FLOAT ? solve_float : solve_double)(a, triangle, b);
        return NULL;
    }
    /* The unknowns from `first` on are solved first, and then those from `second` on. */
    const int64_t count = half_of(a.rows), rest = a.rows - count;
    const int64_t first = triangle.is_lower ? 0 : rest, second = triangle.is_lower ? count : 0;
    const tr_matrix solved = tr_submatrix(b, first, 0, count, b.columns);
    const tr_matrix others = tr_submatrix(b, second, 0, rest, b.columns);
    TR_TRY(tr_solve_triangular(work, tr_submatrix(a, first, first, count, count), triangle, solved));
    TR_TRY(tr_subtract_product(work, others, tr_submatrix(a, second, first, rest, count), solved));
    return tr_solve_triangular(work, tr_submatrix(a, second, second, rest, rest), triangle, others);
}

/* c -= a a^T, for the lower triangle at least. */
static tr_status *subtract_square(tr_workspace *work, tr_matrix c, tr_matrix a) {
    if (c.rows <= 4 * SMALL) return tr_subtract_product(work, c, a, tr_transposed(a));
    const int64_t half = half_of(c.rows), rest = c.rows - half;
    const tr_matrix top = tr_submatrix(a, 0, 0, half, a.columns),
                    bottom = tr_submatrix(a, half, 0, rest, a.columns);
    TR_TRY(subtract_square(work, tr_submatrix(c, 0, 0, half, half), top));
    TR_TRY(tr_subtract_product(work, tr_submatrix(c, half, 0, rest, half), bottom, tr_transposed(top)));
    return subtract_square(work, tr_submatrix(c, half, half, rest, rest), bottom);
}

tr_status *tr_factor_cholesky(tr_workspace *work, tr_matrix a, bool *is_definite) {
    if (a.dtype != TR_COMPLEX128 && a.rows <= TINY) {
        *is_definite = a.dtype == TR_FLOAT ? cholesky_float(a) : cholesky_double(a);
        return NULL;
    }
    if (a.dtype == TR_COMPLEX128 || a.rows <= SMALL) return tr_lapack_cholesky(a, is_definite);
    const int64_t half = half_of(a.rows), rest = a.rows - half;
    const tr_matrix corner = tr_submatrix(a, 0, 0, half, half), below = tr_submatrix(a, half, 0, rest, half);
    const tr_matrix others = tr_submatrix(a, half, half, rest, rest);
    TR_TRY(tr_factor_cholesky(work, corner, is_definite));
    if (!*is_definite) return NULL;
    TR_TRY(tr_solve_triangular(work, corner, (tr_triangle){.is_lower = true}, tr_transposed(below)));
    TR_TRY(subtract_square(work, others, below));
    return tr_factor_cholesky(work, others, is_definite);
}

static void exchange_bytes(char *restrict a, char *restrict b, size_t size) {
    for (size_t i = 0; i < size; i++) {
        const char kept = a[i];
        a[i] = b[i];
        b[i] = kept;
    }
}

void tr_exchange_rows(tr_matrix m, const int *pivots, int64_t count) {
    if (m.across == 1 && m.columns > TINY) {
        for (int64_t row = 0; row < count; row++)
            if (pivots[row] != row)
                exchange_bytes(tr_matrix_at(m, row, 0), tr_matrix_at(m, pivots[row], 0),
                               (size_t)m.columns * tr_dtype_size(m.dtype));
    } else if (m.dtype == TR_FLOAT) {
        exchange_float(m, pivots, 0, count);
    } else if (m.dtype == TR_DOUBLE) {
        exchange_double(m, pivots, 0, count);
    } else {
        for (int part = 0; part < 2; part++)
            exchange_double(
                (tr_matrix){(double *)m.data + part, TR_DOUBLE, m.rows, m.columns, 2 * m.down, 2 * m.across},
                pivots, 0, count);
    }
}

/* A part of a square matrix, which is at least as tall as it is wide. */
tr_status *tr_factor_lu(tr_workspace *work, tr_matrix a, int *pivots) {
    if (a.dtype == TR_COMPLEX128) return tr_lapack_lu(a, pivots);
    if (a.columns <= TINY) {
        (a.dtype == TR_FLOAT ? lu_float : lu_double)(a, pivots);
        return NULL;
    }
    const int64_t half = half_of(a.columns), rest = a.columns - half, lower = a.rows - half;
    const tr_matrix beside = tr_submatrix(a, 0, half, half, rest),
                    below = tr_submatrix(a, half, 0, lower, half);
    const tr_matrix others = tr_submatrix(a, half, half, lower, rest);
    TR_TRY(tr_factor_lu(work, tr_submatrix(a, 0, 0, a.rows, half), pivots));
    tr_exchange_rows(tr_submatrix(a, 0, half, a.rows, rest), pivots, half);
    TR_TRY(tr_solve_triangular(work, tr_submatrix(a, 0, 0, half, half), (tr_triangle){true, true}, beside));
    TR_TRY(tr_subtract_product(work, others, below, beside));
    TR_TRY(tr_factor_lu(work, others, pivots + half));
    tr_exchange_rows(below, pivots + half, rest);
    for (int64_t i = half; i < a.columns; i++) pivots[i] += (int)half;
    return NULL;
}
