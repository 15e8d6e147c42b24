/* Transforms of a vector's worth of lines. Bluestein's algorithm turns a length with a large factor into a
 * convolution whose length is a power of two. An inverse is the conjugate of the transform of the conjugate.
 * A real line of even length is transformed as a complex one of half that. */
#pragma once

#include "base/memory.h"
#include "graph/math/prefetch.h"
#include "graph/math/variants/stockham.h"

enum {
    LINES = sizeof(line_values) / sizeof(real),
    AHEAD_ROWS = 8,
    RUN = 16, /* elements that are moved from one line before the next */
};

static point *bluestein(const tr_fourier_plan *self, point *x, point *spare) {
    const factor *chirp = self->chirp, *filter = self->filter;
    for (int64_t i = 0; i < self->size; i++)
        x[i] = i < self->points ? point_times(x[i], chirp[i]) : (point){0};
    const point *spectrum = stockham(self->size, self->roots, x, spare);
    for (int64_t i = 0; i < self->size; i++) x[i] = point_conjugate(point_times(spectrum[i], filter[i]));
    const point *convolved = stockham(self->size, self->roots, x, spare);
    for (int64_t i = 0; i < self->points; i++) x[i] = point_times(point_conjugate(convolved[i]), chirp[i]);
    return x;
}

/* From the transform of real lines' pairs, which mixes those of their even and their odd values, to their
 * own, which has one point more. On conjugates the same leads back. */
static void separate_pairs(const tr_fourier_plan *self, point *z) {
    const int64_t points = self->points;
    const factor *twiddles = self->twiddles;
    for (int64_t k = 0; 2 * k <= points; k++) {
        const point own = point_times_real(z[k], 0.5);
        const point mirrored = point_conjugate(point_times_real(z[points - k], 0.5));
        const point even = point_plus(own, mirrored);
        const point odd = point_times(point_times_minus_i(point_minus(own, mirrored)), twiddles[k]);
        z[points - k] = point_conjugate(point_minus(even, odd));
        z[k] = point_plus(even, odd);
    }
}

/* Lane `lane` of `values`, which are `gap` vectors apart, takes numbers that are `step` apart. */
INLINE void load_numbers(tr_lines in, const int64_t *starts, int lines, int64_t step, int64_t count,
                         line_values *values, int gap) {
    real *to = (real *)values;
    for (int64_t run = 0; run < count; run += RUN)
        for (int lane = 0; lane < lines; lane++)
            for (int64_t i = run; i < tr_min(run + RUN, count); i++)
                to[i * gap * LINES + lane] = (real)tr_line_get(in, starts[lane] + i * step);
}

INLINE void store_numbers(tr_lines out, const int64_t *starts, int lines, int64_t step, int64_t count,
                          const line_values *values, int gap) {
    const real *from = (const real *)values;
    for (int64_t run = 0; run < count; run += RUN)
        for (int lane = 0; lane < lines; lane++)
            for (int64_t i = run; i < tr_min(run + RUN, count); i++)
                tr_line_set(out, starts[lane] + i * step, from[i * gap * LINES + lane]);
}

/* For complex lines of the loops' own precision that lie side by side, as the columns of a matrix do. */
INLINE void move_columns(real *restrict row, int64_t step, int64_t count, point *restrict x, bool is_store) {
    for (int64_t i = 0; i < count; i++, row += step) {
        real *parts = (real *)&x[i];
        tr_prefetch(row, AHEAD_ROWS * step * (int64_t)sizeof *row);
        for (int lane = 0; lane < LINES; lane++) {
            if (is_store)
                row[2 * lane] = parts[lane], row[2 * lane + 1] = parts[LINES + lane];
            else
                parts[lane] = row[2 * lane], parts[LINES + lane] = row[2 * lane + 1];
        }
    }
}

/* Copies `count` elements of each line to points, or back. Paired real elements fill both parts of a point.
 */
INLINE void move_lines(const tr_fourier_plan *self, tr_lines array, int64_t first, int64_t count, point *x,
                       bool is_store) {
    const int lines = (int)tr_min(LINES, self->lines - first),
              parts = array.is_complex && array.stride > 1 ? 2 : 1;
    const int gap = parts == 2 || !(array.is_complex || self->twiddles) ? 2 : 1;
    int64_t starts[LINES], step = tr_line_step(array);
    if (parts == 2 && array.is_single == (sizeof(real) == sizeof(float)) &&
        first % array.stride + LINES <= array.stride) {
        move_columns((real *)array.data + tr_line_start(array, first), step, count, x, is_store);
        return;
    }
    if (array.is_complex && parts == 1) count *= 2, step = 1;
    for (int part = 0; part < parts; part++) {
        for (int lane = 0; lane < lines; lane++) starts[lane] = tr_line_start(array, first + lane) + part;
        if (is_store)
            store_numbers(array, starts, lines, step, count, (line_values *)x + part, gap);
        else
            load_numbers(array, starts, lines, step, count, (line_values *)x + part, gap);
    }
}

static void transform(const tr_fourier_plan *self, int64_t first, void *work) {
    const int64_t points = self->points;
    point *x = work, *spare = x + self->size + 1;
    memset(x, 0, (size_t)(points + 1) * sizeof *x);
    move_lines(self, self->in, first, self->used, x, false);
    for (int64_t i = 0; self->inverse && i < self->used; i++) x[i].im = -x[i].im;
    if (self->is_half && self->twiddles) {
        x[0].im = x[points].im = (line_values){0};
        separate_pairs(self, x);
    } else if (self->is_half) {
        for (int64_t i = points / 2 + 1; i < points; i++) x[i] = point_conjugate(x[points - i]);
    }
    point *y = self->chirp ? bluestein(self, x, spare) : stockham(self->size, self->roots, x, spare);
    if (self->twiddles && !self->is_half) {
        y[points] = y[0];
        separate_pairs(self, y);
    }
    const real scale = (real)(1 / (double)points);
    for (int64_t i = 0; self->inverse && i < points; i++)
        y[i] = point_conjugate(point_times_real(y[i], scale));
    move_lines(self, self->out, first, self->out.size, y, true);
}
