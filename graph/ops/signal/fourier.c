/* Stockham's algorithm takes lengths with small factors. Bluestein's turns any other into a convolution
 * whose length is a power of two. An inverse is the conjugate of the transform of the conjugate. */
#include "graph/ops/signal/fourier.h"

#include <complex.h>
#include <math.h>

enum {
    LANES = 2, /* lines that are transformed side by side */
    LARGEST_RADIX = 13,
    ROOT_BLOCK = 32
};

typedef double lanes __attribute__((vector_size(LANES * sizeof(double))));

typedef struct {
    lanes re, im;
} point;

typedef struct {
    tr_fourier transform;
    int64_t size;           /* of the transforms that Stockham's algorithm does */
    double complex *roots;  /* of unity, `size` of them, clockwise */
    double complex *chirp;  /* NULL unless it is Bluestein's */
    double complex *filter; /* the transform of the chirp's conjugate, divided by `size` */

    const double complex *in;
    double complex *out;
    int64_t given, stride, lines; /* the input's size along the axis, and the step along it */
    int64_t chunks;
    point *work; /* 2 * size for each chunk */
} plan;

static inline point times(point a, double complex b) {
    return (point){a.re * creal(b) - a.im * cimag(b), a.re * cimag(b) + a.im * creal(b)};
}

static inline point plus(point a, point b) {
    return (point){a.re + b.re, a.im + b.im};
}

static inline point conjugate(point a) {
    return (point){a.re, -a.im};
}

/* 0 if there is none. */
static int64_t small_factor(int64_t size) {
    for (int64_t factor = 2; factor <= LARGEST_RADIX; factor++)
        if (size % factor == 0) return factor;
    return 0;
}

static bool has_only_small_factors(int64_t size) {
    while (small_factor(size)) size /= small_factor(size);
    return size == 1;
}

/* `x` holds `count` interleaved transforms that are still to do. After a pass, `y` holds radix times as many.
 */
static void halving_pass(const plan *self, int64_t count, const point *restrict x, point *restrict y) {
    const int64_t half = self->size / 2;
    for (int64_t j = 0; j < half; j += count) {
        const double complex twiddle = self->roots[j];
        for (int64_t q = 0; q < count; q++) {
            const point a = x[j + q], b = x[j + q + half];
            y[2 * j + q] = plus(a, b);
            y[2 * j + q + count] = times((point){a.re - b.re, a.im - b.im}, twiddle);
        }
    }
}

static void general_pass(const plan *self, int64_t radix, int64_t count, const point *restrict x,
                         point *restrict y) {
    const int64_t part = self->size / radix;
    for (int64_t r = 0; r < radix; r++) {
        double complex weights[LARGEST_RADIX];
        for (int64_t k = 0; k < radix; k++) weights[k] = self->roots[r * k % radix * part];
        for (int64_t j = 0; j < part; j += count) {
            for (int64_t q = 0; q < count; q++) {
                point sum = x[j + q];
                for (int64_t k = 1; k < radix; k++) sum = plus(sum, times(x[j + q + k * part], weights[k]));
                y[radix * j + r * count + q] = times(sum, self->roots[j * r]);
            }
        }
    }
}

/* Returns whichever of the two buffers the result ends up in. */
static point *stockham(const plan *self, point *x, point *spare) {
    for (int64_t count = 1; count < self->size;) {
        const int64_t radix = small_factor(self->size / count);
        if (radix == 2)
            halving_pass(self, count, x, spare);
        else
            general_pass(self, radix, count, x, spare);
        point *const done = spare;
        spare = x;
        x = done;
        count *= radix;
    }
    return x;
}

static point *bluestein(const plan *self, point *x, point *spare) {
    const int64_t length = self->transform.length;
    for (int64_t i = 0; i < self->size; i++) x[i] = i < length ? times(x[i], self->chirp[i]) : (point){0};
    const point *spectrum = stockham(self, x, spare);
    for (int64_t i = 0; i < self->size; i++) x[i] = conjugate(times(spectrum[i], self->filter[i]));
    const point *convolved = stockham(self, x, spare);
    for (int64_t i = 0; i < length; i++) x[i] = times(conjugate(convolved[i]), self->chirp[i]);
    return x;
}

static double complex turn(int64_t part, int64_t whole) {
    return cexp(-2 * M_PI * (double)part / (double)whole * I);
}

static tr_status *make_chirp(tr_call *call, plan *self) {
    const int64_t length = self->transform.length;
    TR_TRY(tr_scratch(call, length, sizeof *self->chirp, &self->chirp));
    TR_TRY(tr_scratch(call, self->size, sizeof *self->filter, &self->filter));
    memset(self->work, 0, (size_t)self->size * sizeof *self->work);
    for (int64_t i = 0; i < length; i++) {
        self->chirp[i] = turn(i * i % (2 * length), 2 * length);
        self->work[i].re[0] = creal(self->chirp[i]);
        self->work[i].im[0] = -cimag(self->chirp[i]);
        self->work[(self->size - i) % self->size] = self->work[i];
    }
    const point *filter = stockham(self, self->work, self->work + self->size);
    for (int64_t i = 0; i < self->size; i++)
        self->filter[i] = (filter[i].re[0] + filter[i].im[0] * I) / (double)self->size;
    return NULL;
}

static tr_status *make_tables(tr_call *call, plan *self) {
    const int64_t length = self->transform.length;
    self->size = has_only_small_factors(length) ? length : tr_power_of_two(2 * length - 1);
    TR_TRY(tr_scratch(call, 2 * self->size * self->chunks, sizeof *self->work, &self->work));
    TR_TRY(tr_scratch(call, self->size, sizeof *self->roots, &self->roots));
    /* Most roots are a product of two others, which is cheaper than a sine and nearly as exact. */
    for (int64_t i = 0; i < self->size; i++) {
        const int64_t rest = i % ROOT_BLOCK;
        self->roots[i] =
            rest == 0 || rest == i ? turn(i, self->size) : self->roots[i - rest] * self->roots[rest];
    }
    return self->size == length ? NULL : make_chirp(call, self);
}

static int64_t line_start(const plan *self, int64_t line, int64_t size) {
    return line / self->stride * size * self->stride + line % self->stride;
}

static void load_line(const plan *self, int64_t line, int lane, point *x) {
    const tr_fourier *transform = &self->transform;
    const double complex *in = self->in + line_start(self, line, self->given);
    const int64_t count =
        tr_min(self->given, transform->is_half ? transform->length / 2 + 1 : transform->length);
    for (int64_t i = 0; i < count; i++) {
        x[i].re[lane] = creal(in[i * self->stride]);
        x[i].im[lane] = transform->inverse ? -cimag(in[i * self->stride]) : cimag(in[i * self->stride]);
    }
}

static void store_line(const plan *self, int64_t line, int lane, const point *y) {
    const tr_fourier *transform = &self->transform;
    double *out = (double *)(self->out + line_start(self, line, transform->kept));
    const double scale = transform->inverse ? 1 / (double)transform->length : 1;
    for (int64_t i = 0; i < transform->kept; i++) {
        out[2 * i * self->stride] = y[i].re[lane] * scale;
        out[2 * i * self->stride + 1] = y[i].im[lane] * (transform->inverse ? -scale : scale);
    }
}

static void transform_chunks(void *context, int64_t begin, int64_t end) {
    const plan *self = context;
    const int64_t length = self->transform.length, share = tr_ceil_div(self->lines, self->chunks);
    const int64_t last = tr_min(end * share, self->lines);
    point *x = self->work + 2 * self->size * begin, *spare = x + self->size;
    for (int64_t line = begin * share; line < last; line += LANES) {
        const int used = (int)tr_min(LANES, last - line);
        memset(x, 0, (size_t)length * sizeof *x);
        for (int lane = 0; lane < used; lane++) load_line(self, line + lane, lane, x);
        for (int64_t i = length / 2 + 1; i < length && self->transform.is_half; i++)
            x[i] = conjugate(x[length - i]);
        const point *y = self->chirp ? bluestein(self, x, spare) : stockham(self, x, spare);
        for (int lane = 0; lane < used; lane++) store_line(self, line + lane, lane, y);
    }
}

tr_status *tr_transform_axis(tr_call *call, tr_fourier transform, const tr_tensor **tensor) {
    if (transform.length > TR_MAX_FFT_LENGTH)
        return tr_error(TR_RESOURCE_EXHAUSTED, "a Fourier transform may have at most %d points",
                        TR_MAX_FFT_LENGTH);
    tr_shape shape = (*tensor)->shape;
    plan self = {.transform = transform, .in = (*tensor)->data, .given = shape.dims[transform.axis]};
    shape.dims[transform.axis] = transform.kept;
    tr_tensor *out = NULL;
    TR_TRY(tr_temporary(call, TR_COMPLEX128, &shape, &out));
    *tensor = out;
    if (out->count == 0) return NULL;

    self.out = out->data;
    self.stride = tr_shape_product(&shape, transform.axis + 1, shape.rank);
    self.lines = out->count / transform.kept;
    self.chunks = tr_max(1, tr_min(call->team.threads, self.lines / LANES));
    TR_TRY(make_tables(call, &self));
    tr_parallel_for(call->team, self.chunks, self.lines / self.chunks * self.size * 16, transform_chunks,
                    &self);
    return NULL;
}
