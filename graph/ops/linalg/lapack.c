#include "graph/ops/linalg/lapack.h"

#include "base/memory.h"
#include "base/once.h"

#include <dlfcn.h>
#include <float.h>
#include <stdio.h>

#define LIBRARY "liblapack.so.3"

/* Fortran takes every argument by address, and then the length of each string. */
typedef void routine_fn(const void *first, ...);
#define INT(value) (&(int){(int)(value)})
#define LETTER ((size_t)1)
#define MATRIX(m) (m).data, INT((m).across)

typedef enum {
    POTRF,
    GETRF,
    TRSM,
    TBTRS,
    GTTRF,
    GTTRS,
    GELSY,
    GEQRF,
    GEQRT,
    ORGQR,
    GESDD,
    SYEVD,
    GEEV,
    GEES,
    STEDC, /* from here on, only for real matrices */
    BDSDC,
    ROUTINE_COUNT
} routine;

static const char *const names[ROUTINE_COUNT][2] = {
    [POTRF] = {"potrf"}, [GETRF] = {"getrf"},          [TRSM] = {"trsm"},   [TBTRS] = {"tbtrs"},
    [GTTRF] = {"gttrf"}, [GTTRS] = {"gttrs"},          [GELSY] = {"gelsy"}, [GEQRF] = {"geqrf"},
    [GESDD] = {"gesdd"}, [ORGQR] = {"orgqr", "ungqr"}, [GEEV] = {"geev"},   [SYEVD] = {"syevd", "heevd"},
    [GEES] = {"gees"},   [GEQRT] = {"geqrt3"},         [STEDC] = {"stedc"}, [BDSDC] = {"bdsdc"},
};

static routine_fn *routines[ROUTINE_COUNT][3];
static char load_failure[256];

static void load(void) {
    void *library = dlopen(LIBRARY, RTLD_LAZY | RTLD_LOCAL);
    bool found = library;
    for (int i = 0; found && i < ROUTINE_COUNT; i++)
        for (int type = 0; found && type < (i < STEDC ? 3 : 2); type++) {
            char symbol[16];
            snprintf(symbol, sizeof symbol, "%c%s_", "sdz"[type], names[i][type == 2 && names[i][1]]);
            routines[i][type] = (routine_fn *)dlsym(library, symbol);
            found = routines[i][type];
        }
    if (!found) snprintf(load_failure, sizeof load_failure, "%s", dlerror());
}

static tr_status *find(routine which, tr_dtype dtype, routine_fn **out) {
    TR_ONCE(load);
    if (*load_failure)
        return tr_error(TR_FAILED_PRECONDITION, "the op needs LAPACK (Debian's liblapack3): %s",
                        load_failure);
    *out = routines[which][dtype == TR_FLOAT ? 0 : dtype == TR_DOUBLE ? 1 : 2];
    return NULL;
}

/* A routine with a workspace is called twice: first to ask for its size. */
typedef struct {
    tr_matrix array;
    int size;
    double complex answer;
} room;

static void start_asking(room *self, tr_dtype dtype) {
    *self = (room){.array = {&self->answer, dtype, 1, 1, 1, 1}, .size = -1};
}

static tr_status *provide(tr_workspace *work, room *self) {
    const tr_dtype dtype = self->array.dtype;
    double size = 0;
    tr_convert(TR_DOUBLE, &size, dtype, &self->answer, 1);
    size = size * (1 + 2 * FLT_EPSILON) + 1; /* a float32 may have been rounded down */
    if (!(size >= 1 && size < INT32_MAX)) return tr_invalid("the matrix is too large for LAPACK");
    self->size = (int)size;
    return tr_work_matrix(work, dtype, self->size, 1, &self->array);
}

#define ROOM(room) (room).array.data, &(room).size

static tr_status *expect_convergence(int info) {
    return info ? tr_invalid("the decomposition does not converge") : NULL;
}

/* The transpose of a row-major matrix, which is column-major. Returns whether it was. */
static bool turn_to_columns(tr_matrix *m) {
    const bool turns = m->down != 1 || m->across < m->rows;
    if (turns) *m = tr_transposed(*m);
    return turns;
}

tr_status *tr_lapack_cholesky(tr_matrix a, bool *is_definite) {
    routine_fn *potrf = NULL;
    int info = 0;
    TR_TRY(find(POTRF, a.dtype, &potrf));
    const bool turned = turn_to_columns(&a);
    potrf(turned ? "U" : "L", INT(a.rows), MATRIX(a), &info, LETTER);
    *is_definite = info == 0;
    return NULL;
}

tr_status *tr_lapack_lu(tr_matrix a, int *pivots) {
    routine_fn *getrf = NULL;
    TR_TRY(find(GETRF, a.dtype, &getrf));
    getrf(INT(a.rows), INT(a.columns), MATRIX(a), pivots, INT(0));
    for (int64_t i = 0; i < tr_min(a.rows, a.columns); i++) pivots[i]--;
    return NULL;
}

tr_status *tr_lapack_solve_triangular(tr_matrix a, tr_triangle triangle, tr_matrix b) {
    routine_fn *trsm = NULL;
    double complex one = 0;
    TR_TRY(find(TRSM, a.dtype, &trsm));
    tr_convert(a.dtype, &one, TR_INT32, INT(1), 1);
    const bool a_turned = turn_to_columns(&a), b_turned = turn_to_columns(&b);
    trsm(b_turned ? "R" : "L", triangle.is_lower != a_turned ? "L" : "U", a_turned != b_turned ? "T" : "N",
         triangle.is_unit ? "U" : "N", INT(b.rows), INT(b.columns), &one, MATRIX(a), MATRIX(b), LETTER,
         LETTER, LETTER, LETTER);
    return NULL;
}

tr_status *tr_lapack_solve_banded(tr_matrix bands, bool is_lower, bool transposed, tr_matrix b,
                                  bool *is_regular) {
    routine_fn *tbtrs = NULL;
    int info = 0;
    TR_TRY(find(TBTRS, b.dtype, &tbtrs));
    tbtrs(is_lower ? "L" : "U", transposed ? "T" : "N", "N", INT(b.rows), INT(bands.rows - 1), INT(b.columns),
          MATRIX(bands), MATRIX(b), &info, LETTER, LETTER, LETTER);
    *is_regular = info == 0;
    return NULL;
}

#define DIAGONALS(m) tr_matrix_at(m, 1, 2), tr_matrix_at(m, 0, 1), (m).data, tr_matrix_at(m, 0, 3)

tr_status *tr_lapack_factor_tridiagonal(tr_matrix diagonals, int *pivots) {
    routine_fn *gttrf = NULL;
    TR_TRY(find(GTTRF, diagonals.dtype, &gttrf));
    gttrf(INT(diagonals.rows), DIAGONALS(diagonals), pivots, INT(0));
    return NULL;
}

tr_status *tr_lapack_solve_tridiagonal(tr_matrix diagonals, const int *pivots, tr_matrix b) {
    routine_fn *gttrs = NULL;
    TR_TRY(find(GTTRS, b.dtype, &gttrs));
    gttrs("N", INT(b.rows), INT(b.columns), DIAGONALS(diagonals), pivots, MATRIX(b), INT(0), LETTER);
    return NULL;
}

tr_status *tr_lapack_least_squares(tr_workspace *work, tr_matrix a, tr_matrix b) {
    routine_fn *gelsy = NULL;
    tr_matrix order, reals;
    room numbers;
    TR_TRY(find(GELSY, a.dtype, &gelsy));
    TR_TRY(tr_work_matrix(work, TR_INT32, a.columns, 1, &order));
    TR_TRY(tr_work_matrix(work, TR_DOUBLE, a.columns, 2, &reals));
    tr_zero_elements(TR_INT32, order.data, a.columns);
    /* A column counts towards the rank if it is at least this much of the largest. */
    double threshold = 0;
    const double epsilon = a.dtype == TR_FLOAT ? FLT_EPSILON : DBL_EPSILON;
    tr_convert(tr_real_type(a.dtype), &threshold, TR_DOUBLE,
               &(double){epsilon * (double)tr_min(a.rows, a.columns)}, 1);
    for (start_asking(&numbers, a.dtype);;) {
        gelsy(INT(a.rows), INT(a.columns), INT(b.columns), MATRIX(a), MATRIX(b), order.data, &threshold,
              INT(0), ROOM(numbers), a.dtype == TR_COMPLEX128 ? reals.data : INT(0), INT(0));
        if (numbers.size >= 0) return NULL;
        TR_TRY(provide(work, &numbers));
    }
}

/* As much as LAPACK would ask for. */
static tr_status *reflection_workspace(tr_workspace *work, tr_matrix a, int64_t count, tr_matrix *out) {
    enum {
        BLOCK = 32
    };
    return tr_work_matrix(work, a.dtype, a.columns * tr_min(BLOCK, tr_max(count, 1)), 1, out);
}

tr_status *tr_lapack_find_reflectors(tr_workspace *work, tr_matrix a, void *scales) {
    routine_fn *geqrf = NULL;
    tr_matrix numbers;
    TR_TRY(find(GEQRF, a.dtype, &geqrf));
    TR_TRY(reflection_workspace(work, a, tr_min(a.rows, a.columns), &numbers));
    geqrf(INT(a.rows), INT(a.columns), MATRIX(a), scales, MATRIX(numbers), INT(0));
    return NULL;
}

tr_status *tr_lapack_multiply_reflectors(tr_workspace *work, tr_matrix q, const void *scales, int64_t count) {
    routine_fn *orgqr = NULL;
    tr_matrix numbers;
    TR_TRY(find(ORGQR, q.dtype, &orgqr));
    TR_TRY(reflection_workspace(work, q, count, &numbers));
    orgqr(INT(q.rows), INT(q.columns), INT(count), MATRIX(q), scales, MATRIX(numbers), INT(0));
    return NULL;
}

tr_status *tr_lapack_qr(tr_workspace *work, tr_matrix a, tr_matrix q) {
    const int64_t count = tr_min(a.rows, a.columns);
    tr_matrix scales;
    TR_TRY(tr_work_matrix(work, a.dtype, count, 1, &scales));
    TR_TRY(tr_lapack_find_reflectors(work, a, scales.data));
    tr_copy_matrix(tr_submatrix(q, 0, 0, a.rows, count), tr_submatrix(a, 0, 0, a.rows, count));
    return tr_lapack_multiply_reflectors(work, q, scales.data, count);
}

tr_status *tr_lapack_reflectors(tr_matrix a, tr_matrix t) {
    routine_fn *geqrt = NULL;
    TR_TRY(find(GEQRT, a.dtype, &geqrt));
    geqrt(INT(a.rows), INT(a.columns), MATRIX(a), MATRIX(t), INT(0));
    return NULL;
}

tr_status *tr_lapack_svd(tr_workspace *work, tr_matrix a, tr_matrix values, tr_matrix u,
                         tr_matrix v_adjoint) {
    routine_fn *gesdd = NULL;
    const int64_t least = values.rows, most = tr_max(a.rows, a.columns);
    const char *job = !u.data ? "N" : u.columns == a.rows && v_adjoint.rows == a.columns ? "A" : "S";
    tr_matrix integers, reals;
    room numbers;
    int info = 0;
    TR_TRY(find(GESDD, a.dtype, &gesdd));
    TR_TRY(tr_work_matrix(work, TR_INT32, least, 8, &integers));
    const int64_t real_count = u.data ? tr_max(5 * least + 7, 2 * most + 2 * least + 1) : 7;
    TR_TRY(tr_work_matrix(work, TR_DOUBLE, least, a.dtype == TR_COMPLEX128 ? real_count : 0, &reals));
    if (!u.data) u.across = v_adjoint.across = 1;
    for (start_asking(&numbers, a.dtype);;) {
        if (a.dtype == TR_COMPLEX128)
            gesdd(job, INT(a.rows), INT(a.columns), MATRIX(a), values.data, MATRIX(u), MATRIX(v_adjoint),
                  ROOM(numbers), reals.data, integers.data, &info, LETTER);
        else
            gesdd(job, INT(a.rows), INT(a.columns), MATRIX(a), values.data, MATRIX(u), MATRIX(v_adjoint),
                  ROOM(numbers), integers.data, &info, LETTER);
        if (numbers.size >= 0) return expect_convergence(info);
        TR_TRY(provide(work, &numbers));
    }
}

tr_status *tr_lapack_hermitian_eig(tr_workspace *work, tr_matrix a, tr_matrix values, bool with_vectors) {
    routine_fn *syevd = NULL;
    const char *job = with_vectors ? "V" : "N";
    room numbers, reals, integers;
    int info = 0;
    TR_TRY(find(SYEVD, a.dtype, &syevd));
    start_asking(&reals, TR_DOUBLE);
    start_asking(&integers, TR_INT32);
    for (start_asking(&numbers, a.dtype);;) {
        if (a.dtype == TR_COMPLEX128)
            syevd(job, "L", INT(a.rows), MATRIX(a), values.data, ROOM(numbers), ROOM(reals), ROOM(integers),
                  &info, LETTER, LETTER);
        else
            syevd(job, "L", INT(a.rows), MATRIX(a), values.data, ROOM(numbers), ROOM(integers), &info, LETTER,
                  LETTER);
        if (numbers.size >= 0) return expect_convergence(info);
        TR_TRY(provide(work, &numbers));
        TR_TRY(provide(work, &reals));
        TR_TRY(provide(work, &integers));
    }
}

tr_status *tr_lapack_tridiagonal_eig(tr_workspace *work, tr_matrix diagonal, void *beside,
                                     tr_matrix vectors) {
    routine_fn *stedc = NULL;
    room numbers, integers;
    int info = 0;
    TR_TRY(find(STEDC, diagonal.dtype, &stedc));
    start_asking(&integers, TR_INT32);
    for (start_asking(&numbers, diagonal.dtype);;) {
        stedc("I", INT(diagonal.rows), diagonal.data, beside, MATRIX(vectors), ROOM(numbers), ROOM(integers),
              &info, LETTER);
        if (numbers.size >= 0) return expect_convergence(info);
        TR_TRY(provide(work, &numbers));
        TR_TRY(provide(work, &integers));
    }
}

tr_status *tr_lapack_bidiagonal_svd(tr_workspace *work, tr_matrix diagonal, void *above, tr_matrix u,
                                    tr_matrix v_adjoint) {
    routine_fn *bdsdc = NULL;
    const int64_t size = diagonal.rows;
    tr_matrix numbers, integers;
    int info = 0;
    TR_TRY(find(BDSDC, diagonal.dtype, &bdsdc));
    TR_TRY(tr_work_matrix(work, diagonal.dtype, size, u.data ? 3 * size + 4 : 4, &numbers));
    if (size * numbers.columns >= INT32_MAX) return tr_invalid("the matrix is too large for LAPACK");
    TR_TRY(tr_work_matrix(work, TR_INT32, size, 8, &integers));
    if (!u.data) u.across = v_adjoint.across = 1;
    bdsdc("U", u.data ? "I" : "N", INT(size), diagonal.data, above, MATRIX(u), MATRIX(v_adjoint), NULL, NULL,
          numbers.data, integers.data, &info, LETTER, LETTER);
    return expect_convergence(info);
}

tr_status *tr_lapack_eig(tr_workspace *work, tr_matrix a, tr_matrix values, tr_matrix vectors) {
    routine_fn *geev = NULL;
    const char *job = vectors.data ? "V" : "N";
    tr_matrix reals;
    room numbers;
    int info = 0;
    TR_TRY(find(GEEV, a.dtype, &geev));
    TR_TRY(tr_work_matrix(work, tr_real_type(a.dtype), a.rows, 2, &reals));
    for (start_asking(&numbers, a.dtype);;) {
        if (a.dtype == TR_COMPLEX128)
            geev("N", job, INT(a.rows), MATRIX(a), values.data, NULL, INT(1), vectors.data, INT(a.rows),
                 ROOM(numbers), reals.data, &info, LETTER, LETTER);
        else
            geev("N", job, INT(a.rows), MATRIX(a), reals.data, tr_matrix_at(reals, 0, 1), NULL, INT(1),
                 vectors.data, INT(a.rows), ROOM(numbers), &info, LETTER, LETTER);
        if (numbers.size >= 0) break;
        TR_TRY(provide(work, &numbers));
    }
    for (int64_t i = 0; i < a.rows && a.dtype != TR_COMPLEX128 && !info; i++)
        tr_set_entry(values, i, 0, tr_entry(reals, i, 0) + tr_entry(reals, i, 1) * I);
    return expect_convergence(info);
}

tr_status *tr_lapack_schur(tr_workspace *work, tr_matrix a, tr_matrix vectors) {
    routine_fn *gees = NULL;
    tr_matrix values, reals;
    room numbers;
    int info = 0;
    TR_TRY(find(GEES, a.dtype, &gees));
    TR_TRY(tr_work_matrix(work, a.dtype, a.rows, 1, &values));
    TR_TRY(tr_work_matrix(work, TR_DOUBLE, a.rows, 1, &reals));
    for (start_asking(&numbers, a.dtype);;) {
        gees("V", "N", NULL, INT(a.rows), MATRIX(a), INT(0), values.data, MATRIX(vectors), ROOM(numbers),
             reals.data, NULL, &info, LETTER, LETTER);
        if (numbers.size >= 0) return expect_convergence(info);
        TR_TRY(provide(work, &numbers));
    }
}
