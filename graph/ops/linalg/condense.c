/* A reflector is 1 - scale v v^T. Matrices and vectors here are column-major. */
#include "graph/ops/linalg/condense.h"

#include "base/clones.h"
#include "base/memory.h"
#include "graph/ops/linalg/lapack.h"

#include <float.h>
#include <math.h>

enum {
    SMALLEST_SIDE = 3,
    MOST_ROTATED = 256, /* the side of eigenvectors that plain rotations find sooner than LAPACK */
};

typedef struct {
    double (*dot)(const void *x, const void *y, int64_t count);
    /* y += factor x */
    void (*add)(void *y, double factor, const void *x, int64_t count);
    /* column -= factors[0] v + factors[1] w, and then sums += factors[2] column */
    void (*update)(void *column, const double *factors, const void *v, const void *w, void *sums,
                   int64_t count);
    double (*largest)(const void *x, int64_t count);
} column_loops;

#define COLUMN_LOOPS(type)                                                                                   \
    TR_CLONED static double dot_##type(const void *x, const void *y, int64_t count) {                        \
        typedef type lanes __attribute__((vector_size(32), aligned(4), may_alias));                          \
        const int64_t width = sizeof(lanes) / sizeof(type);                                                  \
        lanes even = {0}, odd = {0};                                                                         \
        const type *xs = x, *ys = y;                                                                         \
        for (; count >= 2 * width; count -= 2 * width, xs += 2 * width, ys += 2 * width) {                   \
            even += *(const lanes *)xs * *(const lanes *)ys;                                                 \
            odd += *(const lanes *)(xs + width) * *(const lanes *)(ys + width);                              \
        }                                                                                                    \
        type total = 0, rest = 0;                                                                            \
        for (int64_t i = 0; i < width; i++) total += even[i] + odd[i];                                       \
        for (int64_t i = 0; i < count; i++) rest += xs[i] * ys[i];                                           \
        return total + rest;                                                                                 \
    }                                                                                                        \
    TR_CLONED static void add_##type(void *restrict y, double factor, const void *restrict x,                \
                                     int64_t count) {                                                        \
        for (int64_t i = 0; i < count; i++) ((type *)y)[i] += (type)factor * ((const type *)x)[i];           \
    }                                                                                                        \
    TR_CLONED static void update_##type(void *restrict column, const double *factors, const void *v,         \
                                        const void *w, void *restrict sums, int64_t count) {                 \
        const type of_v = (type)factors[0], of_w = (type)factors[1], share = (type)factors[2];               \
        for (int64_t i = 0; i < count; i++) {                                                                \
            ((type *)column)[i] -= of_v * ((const type *)v)[i] + of_w * ((const type *)w)[i];                \
            ((type *)sums)[i] += share * ((type *)column)[i];                                                \
        }                                                                                                    \
    }                                                                                                        \
    static double largest_##type(const void *x, int64_t count) {                                             \
        double most = 0;                                                                                     \
        for (int64_t i = 0; i < count; i++) {                                                                \
            const double size = fabs((double)((const type *)x)[i]);                                          \
            most = size > most ? size : most;                                                                \
        }                                                                                                    \
        return most;                                                                                         \
    }                                                                                                        \
    static const column_loops type##_loops = {dot_##type, add_##type, update_##type, largest_##type};

COLUMN_LOOPS(float)
COLUMN_LOOPS(double)

static const column_loops *loops_of(tr_matrix m) {
    return m.dtype == TR_FLOAT ? &float_loops : &double_loops;
}

static double real_at(tr_matrix m, int64_t row, int64_t column) {
    return creal(tr_entry(m, row, column));
}

static tr_matrix column_from(tr_matrix m, int64_t row, int64_t column) {
    return tr_submatrix(m, row, column, m.rows - row, 1);
}

static void clear(tr_matrix column) {
    tr_zero_elements(column.dtype, column.data, column.rows);
}

static bool suits(tr_matrix a) {
    if (a.dtype == TR_COMPLEX128 || a.columns < SMALLEST_SIDE) return false;
    double most = 0;
    for (int64_t j = 0; j < a.columns; j++)
        most = fmax(most, loops_of(a)->largest(tr_matrix_at(a, 0, j), a.rows));
    return most > 1e-15 && most < 1e15;
}

/* Replaces x with the v, led by a 1, of the reflector that leaves only `*left` of it. Returns the scale. */
static double make_reflector(tr_matrix x, double *left) {
    const double first = real_at(x, 0, 0), most = loops_of(x)->largest(tr_matrix_at(x, 1, 0), x.rows - 1);
    *left = first;
    tr_set_entry(x, 0, 0, 1);
    if (most < 1e-290) return 0;
    double squares = 0;
    const double shrink = 1 / most;
    for (int64_t i = 1; i < x.rows; i++) squares += (real_at(x, i, 0) * shrink) * (real_at(x, i, 0) * shrink);
    *left = -copysign(hypot(first, most * sqrt(squares)), first);
    const double factor = 1 / (first - *left);
    for (int64_t i = 1; i < x.rows; i++) tr_set_entry(x, i, 0, real_at(x, i, 0) * factor);
    return (*left - first) / *left;
}

/* Reflector k is column k of `vectors`, from row k on. They change the last rows of `target`. */
typedef struct {
    tr_matrix vectors, scales, target;
} reflections;

static void reflect_columns(void *context, int64_t begin, int64_t end) {
    enum {
        TOGETHER = 8 /* columns, which share the reading of a reflector */
    };
    const reflections *job = context;
    const column_loops *loops = loops_of(job->target);
    for (int64_t first = begin; first < end; first += TOGETHER) {
        for (int64_t k = job->vectors.columns - 1; k >= 0; k--) {
            const tr_matrix v = column_from(job->vectors, k, k);
            const double scale = real_at(job->scales, k, 0);
            for (int64_t j = first; j < tr_min(first + TOGETHER, end); j++) {
                void *column = tr_matrix_at(job->target, job->target.rows - v.rows, j);
                loops->add(column, -scale * loops->dot(v.data, column, v.rows), v.data, v.rows);
            }
        }
    }
}

static void reflect_back(tr_team team, reflections job) {
    tr_parallel_for(team, job.target.columns, job.vectors.columns * (30 + job.vectors.rows / 4),
                    reflect_columns, &job);
}

/* The columns of the work matrix that both forms use. */
enum {
    OFF_DIAGONAL,
    SCALES,
    OTHER_SCALES,
    SUMS,
    PENDING,
    VECTOR_COUNT
};

/* Each step takes v w^T + w v^T from the rest of the matrix, which is held whole. That is put off until the
 * next step multiplies it by its own v, so that a step is one pass. */
static void tridiagonalise(tr_matrix a, tr_matrix diagonal, tr_matrix vectors) {
    const column_loops *loops = loops_of(a);
    clear(column_from(vectors, 0, PENDING));
    for (int64_t k = 0; k < a.rows; k++) {
        const tr_matrix last_v = k ? column_from(a, k, k - 1) : column_from(vectors, 0, PENDING);
        const tr_matrix last_w = column_from(vectors, k, PENDING), sums = column_from(vectors, k, SUMS);
        clear(sums);
        loops->update(tr_matrix_at(a, k, k), (double[]){real_at(last_w, 0, 0), real_at(last_v, 0, 0), 0},
                      last_v.data, last_w.data, sums.data, sums.rows);
        tr_set_entry(diagonal, k, 0, real_at(a, k, k));
        if (k + 1 == a.rows) break;
        const tr_matrix v = column_from(a, k + 1, k), w = column_from(vectors, k + 1, PENDING);
        void *product = tr_matrix_at(sums, 1, 0);
        double left;
        const double scale = make_reflector(v, &left);
        tr_set_entry(vectors, k, OFF_DIAGONAL, left);
        tr_set_entry(vectors, k, SCALES, scale);
        for (int64_t j = 0; j < v.rows; j++)
            loops->update(tr_matrix_at(a, k + 1, k + 1 + j),
                          (double[]){real_at(w, j, 0), real_at(last_v, j + 1, 0), scale * real_at(v, j, 0)},
                          tr_matrix_at(last_v, 1, 0), w.data, product, v.rows);
        loops->add(product, -scale / 2 * loops->dot(product, v.data, v.rows), v.data, v.rows);
        tr_copy_elements(a.dtype, w.data, product, v.rows);
    }
}

/* Turns two neighbouring columns of a float64 matrix. */
TR_CLONED static void rotate(tr_matrix m, int64_t column, double cosine, double sine) {
    double *restrict left = tr_matrix_at(m, 0, column), *restrict right = left + m.across;
    for (int64_t i = 0; i < m.rows; i++) {
        const double x = left[i], y = right[i];
        left[i] = cosine * x + sine * y;
        right[i] = cosine * y - sine * x;
    }
}

/* An implicit QR step on rows `first` to `last`, with Wilkinson's shift: rotations chase a bulge down them.
 */
static void chase_bulge(double *values, double *beside, int64_t first, int64_t last, tr_matrix vectors) {
    const double half_gap = (values[last - 1] - values[last]) / 2, corner = beside[last - 1];
    const double shift =
        values[last] -
        corner * corner / (half_gap + copysign(sqrt(half_gap * half_gap + corner * corner), half_gap));
    double x = values[first] - shift, bulge = beside[first];
    for (int64_t k = first; k < last; k++) {
        const double squares = x * x + bulge * bulge,
                     length = squares > 1e-280 ? sqrt(squares) : hypot(x, bulge);
        const double cosine = length > 0 ? x / length : 1, sine = length > 0 ? bulge / length : 0;
        if (k > first) beside[k - 1] = length;
        const double mixed = (values[k + 1] - values[k]) * sine + 2 * cosine * beside[k];
        values[k] += sine * mixed;
        values[k + 1] -= sine * mixed;
        x = beside[k] = cosine * mixed - beside[k];
        bulge = sine * beside[k + 1];
        if (k + 1 < last) beside[k + 1] *= cosine;
        if (vectors.data) rotate(vectors, k, cosine, sine);
    }
}

static void sort_spectrum(double *values, int64_t size, tr_matrix vectors) {
    for (int64_t i = 0; i < size; i++) {
        int64_t least = i;
        for (int64_t k = i + 1; k < size; k++) least = values[k] < values[least] ? k : least;
        const double value = values[least];
        values[least] = values[i];
        values[i] = value;
        for (int64_t row = 0; vectors.data && row < size; row++) {
            const double element = real_at(vectors, row, least);
            tr_set_entry(vectors, row, least, real_at(vectors, row, i));
            tr_set_entry(vectors, row, i, element);
        }
    }
}

/* As tr_lapack_tridiagonal_eig, in float64. */
static tr_status *rotate_to_diagonal(tr_workspace *work, tr_matrix diagonal, tr_matrix off_diagonal,
                                     tr_matrix vectors) {
    const int64_t size = diagonal.rows;
    const double epsilon = (diagonal.dtype == TR_FLOAT ? FLT_EPSILON : DBL_EPSILON) / 2;
    tr_matrix bands, wide = {0};
    TR_TRY(tr_work_matrix(work, TR_DOUBLE, size, 2, &bands));
    if (vectors.data) TR_TRY(tr_work_matrix(work, TR_DOUBLE, size, size, &wide));
    tr_set_identity(wide);
    double *values = bands.data, *beside = values + size;
    tr_convert(TR_DOUBLE, values, diagonal.dtype, diagonal.data, size);
    tr_convert(TR_DOUBLE, beside, diagonal.dtype, off_diagonal.data, size - 1);
    beside[size - 1] = 0;
    for (int64_t last = size - 1, steps = 0; last > 0;) {
        int64_t first = last;
        while (first > 0 &&
               fabs(beside[first - 1]) > epsilon * (fabs(values[first - 1]) + fabs(values[first])) + 1e-140)
            first--;
        if (first > 0) beside[first - 1] = 0;
        if (first == last)
            last--;
        else if (++steps <= 30 * size)
            chase_bulge(values, beside, first, last, wide);
        else
            return tr_invalid("the decomposition does not converge");
    }
    sort_spectrum(values, size, wide);
    tr_convert(diagonal.dtype, diagonal.data, TR_DOUBLE, values, size);
    if (vectors.data) tr_copy_matrix(vectors, wide);
    return NULL;
}

tr_status *tr_hermitian_spectrum(tr_workspace *work, tr_matrix a, tr_matrix values, bool with_vectors) {
    if (!suits(a)) return tr_lapack_hermitian_eig(work, a, values, with_vectors);
    const int64_t size = a.rows;
    tr_matrix vectors, eigenvectors = {0};
    TR_TRY(tr_work_matrix(work, a.dtype, size, VECTOR_COUNT, &vectors));
    if (with_vectors) TR_TRY(tr_work_matrix(work, a.dtype, size, size, &eigenvectors));
    for (int64_t j = 0; j < size; j++)
        for (int64_t i = j + 1; i < size; i++) tr_set_entry(a, j, i, real_at(a, i, j));
    tridiagonalise(a, values, vectors);
    const tr_matrix beside = column_from(vectors, 0, OFF_DIAGONAL);
    TR_TRY(with_vectors && size > MOST_ROTATED
               ? tr_lapack_tridiagonal_eig(work, values, beside.data, eigenvectors)
               : rotate_to_diagonal(work, values, beside, eigenvectors));
    if (!with_vectors) return NULL;
    reflect_back(work->team, (reflections){tr_submatrix(a, 1, 0, size - 1, size - 1),
                                           column_from(vectors, 0, SCALES), eigenvectors});
    tr_copy_matrix(a, eigenvectors);
    return NULL;
}

/* The reflectors of the columns stay in `a`, and those of the rows go below the diagonal of `right`. The
 * update that one of those makes is put off until the next step reads the column. */
static void bidiagonalise(tr_matrix a, tr_matrix diagonal, tr_matrix vectors, tr_matrix right) {
    const column_loops *loops = loops_of(a);
    for (int64_t k = 0; k < a.columns; k++) {
        const tr_matrix u = column_from(a, k, k), sums = column_from(vectors, k, SUMS);
        const tr_matrix shares = column_from(vectors, 0, PENDING), v = column_from(right, k + 1, k);
        if (k) loops->add(u.data, -1, sums.data, u.rows);
        double left;
        const double scale = make_reflector(u, &left);
        tr_set_entry(diagonal, k, 0, left);
        tr_set_entry(vectors, k, SCALES, scale);
        if (v.rows == 0) break;
        for (int64_t j = k + 1; j < a.columns; j++) {
            void *column = tr_matrix_at(a, k, j);
            if (k) loops->add(column, -real_at(right, j, k - 1), sums.data, u.rows);
            tr_set_entry(shares, j, 0, scale * loops->dot(u.data, column, u.rows));
            tr_set_entry(right, j, k, real_at(a, k, j) - real_at(shares, j, 0));
        }
        const double row_scale = make_reflector(v, &left);
        tr_set_entry(vectors, k, OFF_DIAGONAL, left);
        tr_set_entry(vectors, k, OTHER_SCALES, row_scale);
        clear(sums);
        for (int64_t j = k + 1; j < a.columns; j++)
            loops->update(tr_matrix_at(a, k, j),
                          (double[]){real_at(shares, j, 0), 0, row_scale * real_at(right, j, k)}, u.data,
                          u.data, sums.data, u.rows);
    }
}

tr_status *tr_singular_spectrum(tr_workspace *work, tr_matrix a, tr_matrix values, tr_matrix u,
                                tr_matrix v_adjoint) {
    if (!suits(a)) return tr_lapack_svd(work, a, values, u, v_adjoint);
    const int64_t size = a.columns;
    const int used = work->used;
    tr_matrix vectors, right, v;
    TR_TRY(tr_work_matrix(work, a.dtype, a.rows, VECTOR_COUNT, &vectors));
    TR_TRY(tr_work_matrix(work, a.dtype, size, size, &right));
    bidiagonalise(a, values, vectors, right);
    if (u.data) tr_set_identity(u);
    TR_TRY(tr_lapack_bidiagonal_svd(work, values, tr_matrix_at(vectors, 0, OFF_DIAGONAL), u, v_adjoint));
    if (!u.data) return NULL;
    reflect_back(work->team, (reflections){a, column_from(vectors, 0, SCALES), u});
    TR_TRY(tr_work_copy(work, a.dtype, tr_transposed(v_adjoint), &v));
    reflect_back(work->team, (reflections){tr_submatrix(right, 1, 0, size - 1, size - 1),
                                           column_from(vectors, 0, OTHER_SCALES), v});
    tr_copy_matrix(v_adjoint, tr_transposed(v));
    work->used = used;
    return NULL;
}
