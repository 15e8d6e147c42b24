/* Stockham's algorithm takes lengths with small factors. Bluestein's turns any other into a convolution
 * whose length is a power of two. An inverse is the conjugate of the transform of the conjugate. A real line
 * of even length is transformed as a complex one of half that. */
#include "graph/ops/signal/fourier.h"

#include "graph/ops/signal/stockham.h"

#include <math.h>

enum {
    ROOT_BLOCK = 32
};

typedef struct {
    tr_fourier transform;
    int64_t points;           /* of the complex transform */
    int64_t size;             /* of the transforms that Stockham's algorithm does */
    double complex *roots;    /* of unity, `size` of them */
    double complex *chirp;    /* NULL unless it is Bluestein's */
    double complex *filter;   /* the transform of the chirp's conjugate, divided by `size` */
    double complex *twiddles; /* NULL unless each point is a pair of real values */

    const tr_tensor *in;
    tr_tensor *out;
    int64_t stride, lines; /* the step along the axis */
    int64_t chunks;
    tr_point *work; /* two buffers of size + 1 for each chunk */
} plan;

static tr_point *stockham(const plan *self, tr_point *x, tr_point *spare) {
    return tr_stockham(self->size, self->roots, x, spare);
}

static tr_point *bluestein(const plan *self, tr_point *x, tr_point *spare) {
    for (int64_t i = 0; i < self->size; i++)
        x[i] = i < self->points ? tr_point_times(x[i], self->chirp[i]) : (tr_point){0};
    const tr_point *spectrum = stockham(self, x, spare);
    for (int64_t i = 0; i < self->size; i++)
        x[i] = tr_point_conjugate(tr_point_times(spectrum[i], self->filter[i]));
    const tr_point *convolved = stockham(self, x, spare);
    for (int64_t i = 0; i < self->points; i++)
        x[i] = tr_point_times(tr_point_conjugate(convolved[i]), self->chirp[i]);
    return x;
}

/* From the transform `z` of real lines' pairs, which mixes those of their even and their odd values, to
 * their own, which has one point more. */
static void separate_pairs(const plan *self, tr_point *z) {
    const int64_t points = self->points;
    z[points] = z[0];
    for (int64_t k = 0; 2 * k <= points; k++) {
        const tr_point own = tr_point_times_real(z[k], 0.5);
        const tr_point mirrored = tr_point_conjugate(tr_point_times_real(z[points - k], 0.5));
        const tr_point even = tr_point_plus(own, mirrored);
        const tr_point odd =
            tr_point_times(tr_point_times_minus_i(tr_point_minus(own, mirrored)), self->twiddles[k]);
        z[points - k] = tr_point_conjugate(tr_point_minus(even, odd));
        z[k] = tr_point_plus(even, odd);
    }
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

static tr_status *make_chirp(tr_call *call, plan *self) {
    TR_TRY(tr_scratch(call, self->points, sizeof *self->chirp, &self->chirp));
    TR_TRY(tr_scratch(call, self->size, sizeof *self->filter, &self->filter));
    memset(self->work, 0, (size_t)self->size * sizeof *self->work);
    for (int64_t i = 0; i < self->points; i++) {
        self->chirp[i] = turn(i * i % (2 * self->points), 2 * self->points);
        self->work[i].re[0] = creal(self->chirp[i]);
        self->work[i].im[0] = -cimag(self->chirp[i]);
        self->work[(self->size - i) % self->size] = self->work[i];
    }
    const tr_point *filter = stockham(self, self->work, self->work + self->size);
    for (int64_t i = 0; i < self->size; i++)
        self->filter[i] = (filter[i].re[0] + filter[i].im[0] * I) / (double)self->size;
    return NULL;
}

static tr_status *make_tables(tr_call *call, plan *self) {
    const int64_t length = self->transform.length;
    const bool is_paired = tr_kind_of(self->in->dtype) == TR_KIND_FLOAT && length % 2 == 0;
    self->points = is_paired ? length / 2 : length;
    self->size =
        tr_has_only_small_factors(self->points) ? self->points : tr_power_of_two(2 * self->points - 1);
    TR_TRY(tr_scratch(call, 2 * (self->size + 1) * self->chunks, sizeof *self->work, &self->work));
    TR_TRY(make_roots(call, self->size, self->size, &self->roots));
    if (is_paired) TR_TRY(make_roots(call, self->points / 2 + 1, length, &self->twiddles));
    return self->size == self->points ? NULL : make_chirp(call, self);
}

/* ---- Lines ---- */

/* As real numbers: a complex value is two. */
typedef struct {
    void *data;
    int64_t step;
    bool is_single, is_complex;
} line;

static line line_at(const plan *self, const tr_tensor *tensor, int64_t index) {
    const int64_t block = tensor->shape.dims[self->transform.axis] * self->stride;
    const bool is_complex = tr_kind_of(tensor->dtype) == TR_KIND_COMPLEX;
    return (line){tr_tensor_at(tensor, index / self->stride * block + index % self->stride),
                  is_complex ? 2 * self->stride : self->stride,
                  tensor->dtype == TR_FLOAT || tensor->dtype == TR_COMPLEX64, is_complex};
}

static inline double get_number(line from, int64_t at) {
    return from.is_single ? ((const float *)from.data)[at] : ((const double *)from.data)[at];
}

static inline void set_number(line to, int64_t at, double number) {
    if (to.is_single)
        ((float *)to.data)[at] = (float)number;
    else
        ((double *)to.data)[at] = number;
}

/* Into points that are zero. */
static void load_lines(const plan *self, line first, line second, tr_point *x) {
    const tr_fourier transform = self->transform;
    const int64_t count = tr_min(self->in->shape.dims[transform.axis],
                                 transform.is_half ? transform.length / 2 + 1 : transform.length);
    const bool is_paired = self->twiddles;
    for (int64_t i = 0, at = 0; i < count; i++, at += first.step) {
        const tr_line_values re = {get_number(first, at), get_number(second, at)};
        if (!is_paired)
            x[i].re = re;
        else if (i % 2 == 0)
            x[i / 2].re = re;
        else
            x[i / 2].im = re;
        if (!first.is_complex) continue;
        const tr_line_values im = {get_number(first, at + 1), get_number(second, at + 1)};
        x[i].im = transform.inverse ? -im : im;
    }
}

static void store_line(const plan *self, line to, int lane, const tr_point *y) {
    const double scale = self->transform.inverse ? 1 / (double)self->transform.length : 1;
    const double imaginary_scale = self->transform.inverse ? -scale : scale;
    for (int64_t i = 0, count = self->out->shape.dims[self->transform.axis]; i < count; i++) {
        set_number(to, i * to.step, y[i].re[lane] * scale);
        if (to.is_complex) set_number(to, i * to.step + 1, y[i].im[lane] * imaginary_scale);
    }
}

static void transform_chunks(void *context, int64_t begin, int64_t end) {
    const plan *self = context;
    const int64_t share = tr_ceil_div(self->lines, self->chunks), last = tr_min(end * share, self->lines);
    tr_point *x = self->work + 2 * (self->size + 1) * begin, *spare = x + self->size + 1;
    for (int64_t first = begin * share; first < last; first += TR_FOURIER_LINES) {
        const int64_t second = tr_min(first + 1, last - 1);
        memset(x, 0, (size_t)self->points * sizeof *x);
        load_lines(self, line_at(self, self->in, first), line_at(self, self->in, second), x);
        for (int64_t i = self->points / 2 + 1; i < self->points && self->transform.is_half; i++)
            x[i] = tr_point_conjugate(x[self->points - i]);
        tr_point *y = self->chirp ? bluestein(self, x, spare) : stockham(self, x, spare);
        if (self->twiddles) separate_pairs(self, y);
        store_line(self, line_at(self, self->out, first), 0, y);
        if (second > first) store_line(self, line_at(self, self->out, second), 1, y);
    }
}

tr_status *tr_transform_axis(tr_call *call, tr_fourier transform, const tr_tensor *in, tr_tensor *out) {
    if (transform.length > TR_MAX_FFT_LENGTH)
        return tr_error(TR_RESOURCE_EXHAUSTED, "a Fourier transform may have at most %d points",
                        TR_MAX_FFT_LENGTH);
    if (out->count == 0) return NULL;
    plan self = {.transform = transform, .in = in, .out = out};
    self.stride = tr_shape_product(&out->shape, transform.axis + 1, out->shape.rank);
    self.lines = out->count / out->shape.dims[transform.axis];
    self.chunks = tr_max(1, tr_min(call->team.threads, self.lines / TR_FOURIER_LINES));
    TR_TRY(make_tables(call, &self));
    tr_parallel_for(call->team, self.chunks, self.lines / self.chunks * self.size * 16, transform_chunks,
                    &self);
    return NULL;
}
