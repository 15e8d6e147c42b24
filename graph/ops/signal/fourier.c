/* Plans transforms for the loops of graph/math/fourier.h. A line that is too long for the cache, or has too
 * few others to fill a vector with, is folded into a matrix, whose columns and rows are transformed instead.
 */
#include "graph/ops/signal/fourier.h"

#include "base/clones.h"
#include "base/convert.h"
#include "graph/math/fourier.h"
#include "graph/math/scratch.h"

#include <complex.h>
#include <math.h>

enum {
    ROOT_BLOCK = 32,
    BAND = 8,
    FEW_LINES = 4,
    SHORTEST_FOLDED = 1 << 12, /* if the lines are few */
    LONGEST_UNFOLDED = 1 << 16,
    SHORTEST_CONVOLVED = 1 << 14,
    FEWEST_ROWS = 4, /* of a folded line */
};

typedef struct {
    tr_fourier_plan plan;
    const tr_fourier_loops *loops;
    tr_dtype type; /* the complex one that the work is done in */
} job;

static tr_status *transform_lines(tr_call *call, tr_fourier transform, const tr_tensor *in, tr_tensor *out);

static tr_lines lines_of(const tr_tensor *tensor, int axis) {
    return (tr_lines){tensor->data, tensor->shape.dims[axis],
                      tr_shape_product(&tensor->shape, axis + 1, tensor->shape.rank),
                      tensor->dtype == TR_FLOAT || tensor->dtype == TR_COMPLEX64,
                      tr_kind_of(tensor->dtype) == TR_KIND_COMPLEX};
}

/* ---- Tables ---- */

static double complex turn(int64_t part, int64_t whole) {
    return cexp(-2 * M_PI * (double)part / (double)whole * I);
}

/* The first `count` of the `whole` roots of unity, clockwise. Most are a product of two others, which is
 * cheaper than a sine and nearly as exact. */
static tr_status *make_roots(tr_call *call, int64_t count, int64_t whole, double complex **out) {
    TR_TRY(tr_scratch(call, count, sizeof **out, out));
    double complex *roots = *out;
    for (int64_t i = 0; i < count; i++) {
        const int64_t rest = i % ROOT_BLOCK;
        roots[i] = rest == 0 || rest == i ? turn(i, whole) : roots[i - rest] * roots[rest];
    }
    return NULL;
}

static tr_status *narrow_table(tr_call *call, const job *self, const double complex *wide, int64_t count,
                               const void **out) {
    void *table = NULL;
    *out = wide;
    if (self->type == TR_COMPLEX128) return NULL;
    TR_TRY(tr_scratch(call, count, tr_dtype_size(self->type), &table));
    tr_convert(TR_FLOAT, table, TR_DOUBLE, wide, 2 * count);
    *out = table;
    return NULL;
}

static tr_status *make_chirp(tr_call *call, job *self) {
    const int64_t points = self->plan.points, size = self->plan.size;
    double complex *chirp = NULL;
    tr_tensor *response = NULL, *filter = NULL;
    TR_TRY(tr_scratch(call, points, sizeof *chirp, &chirp));
    TR_TRY(tr_temporary(call, TR_COMPLEX128, &TR_SHAPE(size), &response));
    TR_TRY(tr_temporary(call, TR_COMPLEX128, &TR_SHAPE(size), &filter));
    double complex *taps = memset(response->data, 0, tr_tensor_bytes(response));
    for (int64_t i = 0; i < points; i++) {
        chirp[i] = turn(i * i % (2 * points), 2 * points);
        taps[i] = taps[(size - i) % size] = conj(chirp[i]) / (double)size;
    }
    TR_TRY(transform_lines(call, (tr_fourier){.length = size}, response, filter));
    TR_TRY(narrow_table(call, self, chirp, points, &self->plan.chirp));
    return narrow_table(call, self, filter->data, size, &self->plan.filter);
}

static bool has_only_small_factors(int64_t size) {
    while (tr_radix_for(size)) size /= tr_radix_for(size);
    return size == 1;
}

/* For Bluestein's algorithm: the least power of two, or three or five times one, that does not wrap around.
 */
static int64_t convolution_size(int64_t points) {
    const int64_t least = 2 * points - 1, power = tr_power_of_two(least);
    return power / 8 * 5 >= least ? power / 8 * 5 : power / 4 * 3 >= least ? power / 4 * 3 : power;
}

static tr_status *make_tables(tr_call *call, job *self) {
    tr_fourier_plan *plan = &self->plan;
    const bool is_paired = (!plan->in.is_complex || plan->is_half) && plan->length % 2 == 0;
    double complex *roots = NULL;
    plan->points = is_paired ? plan->length / 2 : plan->length;
    plan->size = has_only_small_factors(plan->points) ? plan->points : convolution_size(plan->points);
    TR_TRY(make_roots(call, plan->size, plan->size, &roots));
    TR_TRY(narrow_table(call, self, roots, plan->size, &plan->roots));
    if (is_paired) {
        TR_TRY(make_roots(call, plan->points / 2 + 1, plan->length, &roots));
        TR_TRY(narrow_table(call, self, roots, plan->points / 2 + 1, &plan->twiddles));
    }
    return plan->size == plan->points ? NULL : make_chirp(call, self);
}

/* ---- Folded lines. Element row * columns + column comes out as column * rows + row. ---- */

typedef struct {
    tr_fourier_plan plan;
    int64_t rows, columns;
    tr_lines matrices;
    double complex *coarse, *fine; /* the roots of unity of `rows`, and the first `columns` of the length's */
} folding;

static void copy_singles(float *restrict to, const float *restrict from, bool is_complex, int64_t count) {
    if (is_complex) memcpy(to, from, 2 * (size_t)count * sizeof *to);
    for (int64_t i = 0; !is_complex && i < count; i++) {
        to[2 * i] = from[i];
        to[2 * i + 1] = 0;
    }
}

static void fold_rows(void *context, int64_t begin, int64_t end) {
    const folding self = *(const folding *)context;
    const tr_lines in = self.plan.in;
    const int64_t length = self.plan.length, step = tr_line_step(in);
    for (int64_t row = begin; row < end; row++) {
        const int64_t start = tr_line_start(in, row / self.rows), first = row % self.rows * self.columns;
        const int64_t given = tr_max(0, tr_min(self.columns, self.plan.used - first));
        const int64_t copied = in.stride == 1 && in.is_single && self.matrices.is_single ? given : 0;
        if (copied)
            copy_singles((float *)self.matrices.data + 2 * row * self.columns,
                         (const float *)in.data + start + first * step, in.is_complex, copied);
        for (int64_t i = first + copied, at = 2 * (row * self.columns + copied); i < first + self.columns;
             i++, at += 2) {
            const bool is_mirrored = self.plan.is_half && 2 * i > length;
            const int64_t source = is_mirrored ? length - i : i;
            const bool is_given = source < self.plan.used;
            const double im = is_given && in.is_complex ? tr_line_get(in, start + source * step + 1) : 0;
            tr_line_set(self.matrices, at, is_given ? tr_line_get(in, start + source * step) : 0);
            tr_line_set(self.matrices, at + 1, is_mirrored ? -im : im);
        }
    }
}

/* So many steps of the whole line's root, fewer than its length. */
static double complex root_at(const folding *self, int64_t steps) {
    const double complex root = self->coarse[steps / self->columns] * self->fine[steps % self->columns];
    return self->plan.inverse ? conj(root) : root;
}

#define TURN_RUN(type)                                                                                       \
    TR_CLONED static void turn_##type##s(void *run, double complex first, const double *cosines,             \
                                         const double *sines, int64_t count) {                               \
        type *restrict parts = run;                                                                          \
        for (int64_t i = 0; i < count; i++) {                                                                \
            const type cosine = (type)(creal(first) * cosines[i] - cimag(first) * sines[i]);                 \
            const type sine = (type)(creal(first) * sines[i] + cimag(first) * cosines[i]);                   \
            const type re = parts[2 * i], im = parts[2 * i + 1];                                             \
            parts[2 * i] = re * cosine - im * sine;                                                          \
            parts[2 * i + 1] = re * sine + im * cosine;                                                      \
        }                                                                                                    \
    }

TURN_RUN(float)
TURN_RUN(double)

/* Turns each element by row * column steps. Within a row, each run's roots are its first times the first
 * run's. */
static void twiddle_rows(void *context, int64_t begin, int64_t end) {
    const folding *self = context;
    const size_t size = self->matrices.is_single ? sizeof(float complex) : sizeof(double complex);
    for (int64_t row = begin; row < end; row++) {
        const int64_t pace = row % self->rows;
        double cosines[ROOT_BLOCK], sines[ROOT_BLOCK];
        for (int64_t i = 0; i < tr_min(ROOT_BLOCK, self->columns); i++) {
            const double complex root = root_at(self, pace * i);
            cosines[i] = creal(root);
            sines[i] = cimag(root);
        }
        for (int64_t column = 0; column < self->columns; column += ROOT_BLOCK)
            (self->matrices.is_single ? turn_floats : turn_doubles)(
                (char *)self->matrices.data + (size_t)(row * self->columns + column) * size,
                root_at(self, pace * column), cosines, sines, tr_min(ROOT_BLOCK, self->columns - column));
    }
}

/* Takes a band of columns at a time, so that a cache line of the matrix is read only once. */
static void unfold_columns(void *context, int64_t begin, int64_t end) {
    const folding self = *(const folding *)context;
    const tr_lines out = self.plan.out;
    const int64_t step = tr_line_step(out);
    for (int64_t band = begin, width = 0; band < end; band += width) {
        const int64_t line = band / self.columns, first = band % self.columns,
                      start = tr_line_start(out, line);
        width = tr_min(tr_min(BAND, end - band), self.columns - first);
        for (int64_t row = 0; row < self.rows; row++) {
            int64_t at = 2 * (line * self.plan.length + row * self.columns + first);
            const int64_t last = tr_min((first + width) * self.rows, out.size);
            for (int64_t i = first * self.rows + row; i < last; i += self.rows, at += 2) {
                tr_line_set(out, start + i * step, tr_line_get(self.matrices, at));
                if (out.is_complex)
                    tr_line_set(out, start + i * step + 1, tr_line_get(self.matrices, at + 1));
            }
        }
    }
}

static tr_status *transform_folded(tr_call *call, const job *whole, int64_t rows) {
    folding self = {whole->plan, rows, whole->plan.length / rows};
    const int64_t lines = self.plan.lines, columns = self.columns;
    tr_tensor *matrices = NULL;
    TR_TRY(tr_temporary(call, whole->type, &TR_SHAPE(lines, rows, columns), &matrices));
    TR_TRY(make_roots(call, rows, rows, &self.coarse));
    TR_TRY(make_roots(call, columns, self.plan.length, &self.fine));
    self.matrices = (tr_lines){.data = matrices->data, .is_single = whole->type == TR_COMPLEX64};
    tr_parallel_for(call->team, lines * rows, 4 * columns, fold_rows, &self);
    TR_TRY(transform_lines(call, (tr_fourier){1, rows, self.plan.inverse}, matrices, matrices));
    tr_parallel_for(call->team, lines * rows, 4 * columns, twiddle_rows, &self);
    TR_TRY(transform_lines(call, (tr_fourier){2, columns, self.plan.inverse}, matrices, matrices));
    tr_parallel_for(call->team, lines * columns, 8 * rows, unfold_columns, &self);
    return NULL;
}

/* ---- Long lines of a length that cannot be folded: Bluestein's convolution has one that can. ---- */

typedef struct {
    tr_lines values, factors; /* `factors` is one line */
    double scale;
    double sign_before, sign_after; /* -1 to conjugate */
} weighting;

static void weigh_elements(void *context, int64_t begin, int64_t end) {
    const weighting self = *(const weighting *)context;
    for (int64_t i = begin, place = begin % self.values.size; i < end; i++) {
        const double re = tr_line_get(self.values, 2 * i) * self.scale;
        const double im = tr_line_get(self.values, 2 * i + 1) * self.scale * self.sign_before;
        const double cosine = tr_line_get(self.factors, 2 * place),
                     sine = tr_line_get(self.factors, 2 * place + 1);
        tr_line_set(self.values, 2 * i, re * cosine - im * sine);
        tr_line_set(self.values, 2 * i + 1, (re * sine + im * cosine) * self.sign_after);
        if (++place == self.values.size) place = 0;
    }
}

static void weigh(tr_team team, tr_tensor *values, const void *factors, weighting how) {
    how.values = how.factors = lines_of(values, 1);
    how.factors.data = (void *)factors;
    tr_parallel_for(team, values->count, 6, weigh_elements, &how);
}

static tr_status *transform_convolved(tr_call *call, job *whole) {
    tr_fourier_plan *plan = &whole->plan;
    const int64_t length = plan->length, size = convolution_size(length);
    const double sign = plan->inverse ? -1 : 1, scale = plan->inverse ? 1 / (double)length : 1;
    tr_tensor *signals = NULL, *spectra = NULL;
    plan->points = length;
    plan->size = size;
    TR_TRY(make_chirp(call, whole));
    TR_TRY(tr_temporary(call, whole->type, &TR_SHAPE(plan->lines, length), &signals));
    TR_TRY(tr_temporary(call, whole->type, &TR_SHAPE(plan->lines, size), &spectra));
    folding row = {*plan, 1, length, lines_of(signals, 1)}, column = {*plan, length, 1, row.matrices};
    tr_parallel_for(call->team, plan->lines, 4 * length, fold_rows, &row);
    weigh(call->team, signals, plan->chirp, (weighting){.scale = 1, sign, 1});
    TR_TRY(transform_lines(call, (tr_fourier){1, size}, signals, spectra));
    weigh(call->team, spectra, plan->filter, (weighting){.scale = (double)size, 1, 1});
    TR_TRY(transform_lines(call, (tr_fourier){1, size, .inverse = true}, spectra, signals));
    weigh(call->team, signals, plan->chirp, (weighting){.scale = scale, 1, sign});
    tr_parallel_for(call->team, plan->lines, 4 * length, unfold_columns, &column);
    return NULL;
}

/* ---- Lines ---- */

/* The largest factor that is at most the square root. */
static int64_t squarest_rows(int64_t length) {
    int64_t rows = (int64_t)sqrt((double)length);
    while (length % rows) rows--;
    return rows;
}

static tr_status *transform_groups(void *context, tr_piece piece) {
    const job *self = context;
    for (int64_t group = piece.begin; group < piece.end; group++)
        self->loops->transform(&self->plan, group * self->loops->lanes, piece.scratch);
    return NULL;
}

/* `in` may be `out`. */
static tr_status *transform_lines(tr_call *call, tr_fourier transform, const tr_tensor *in, tr_tensor *out) {
    const int64_t length = transform.length;
    job self = {.plan = {.in = lines_of(in, transform.axis),
                         .out = lines_of(out, transform.axis),
                         .length = length,
                         .inverse = transform.inverse,
                         .is_half = transform.is_half}};
    tr_fourier_plan *plan = &self.plan;
    plan->lines = out->count / plan->out.size;
    plan->used = tr_min(plan->in.size, transform.is_half ? length / 2 + 1 : length);
    const bool is_single = plan->in.is_single && plan->out.is_single;
    const bool is_narrow = plan->lines <= FEW_LINES || length > LONGEST_UNFOLDED;
    self.type = is_single ? TR_COMPLEX64 : TR_COMPLEX128;
    if (is_narrow && length >= SHORTEST_FOLDED && squarest_rows(length) >= FEWEST_ROWS)
        return transform_folded(call, &self, squarest_rows(length));
    if (is_narrow && length >= SHORTEST_CONVOLVED) return transform_convolved(call, &self);
    self.loops = tr_fourier_loops_for(is_single, is_narrow);
    TR_TRY(make_tables(call, &self));
    return tr_parallel_try(call->team, tr_ceil_div(plan->lines, self.loops->lanes), plan->size * 64,
                           2 * (plan->size + 1) * self.loops->point_bytes, transform_groups, &self);
}

tr_status *tr_transform_axis(tr_call *call, tr_fourier transform, const tr_tensor *in, tr_tensor *out) {
    if (transform.length > TR_MAX_FFT_LENGTH)
        return tr_error(TR_RESOURCE_EXHAUSTED, "a Fourier transform may have at most %d points",
                        TR_MAX_FFT_LENGTH);
    if (out->count == 0) return NULL;
    if (transform.length > 0) return transform_lines(call, transform, in, out);
    memset(out->data, 0, tr_tensor_bytes(out));
    return NULL;
}
