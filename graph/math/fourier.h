/* The inner loops of Fourier transforms, which take as many lines at once as a vector has lanes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    TR_LARGEST_RADIX = 13
};

/* The next factor by which a transform is divided, or 0 if it has no small one. */
static inline int tr_radix_for(int64_t size) {
    if (size % 4 == 0) return 4;
    for (int radix = 2; radix <= TR_LARGEST_RADIX; radix++)
        if (size % radix == 0) return radix;
    return 0;
}

/* The lines along one axis of an array. */
typedef struct {
    void *data;
    int64_t size, stride; /* of the axis, in elements */
    bool is_single, is_complex;
} tr_lines;

/* Places count real numbers, of which a complex element has two. */
static inline int64_t tr_line_step(tr_lines lines) {
    return lines.is_complex ? 2 * lines.stride : lines.stride;
}

static inline int64_t tr_line_start(tr_lines lines, int64_t line) {
    return (line / lines.stride * lines.size * lines.stride + line % lines.stride) *
           (lines.is_complex ? 2 : 1);
}

static inline double tr_line_get(tr_lines from, int64_t at) {
    return from.is_single ? ((const float *)from.data)[at] : ((const double *)from.data)[at];
}

static inline void tr_line_set(tr_lines to, int64_t at, double number) {
    if (to.is_single)
        ((float *)to.data)[at] = (float)number;
    else
        ((double *)to.data)[at] = number;
}

/* The tables are of complex numbers in the loops' precision. */
typedef struct {
    tr_lines in, out;
    int64_t lines, length;
    int64_t used; /* so many elements of a line of `in`; zeros follow */
    bool inverse, is_half;
    int64_t points;       /* of the complex transform */
    int64_t size;         /* of the transforms that Stockham's algorithm does */
    const void *roots;    /* of unity, `size` of them */
    const void *chirp;    /* NULL unless it is Bluestein's */
    const void *filter;   /* the transform of the chirp's conjugate, divided by `size` */
    const void *twiddles; /* NULL unless each point is a pair of real values */
} tr_fourier_plan;

typedef struct {
    int lanes;
    int point_bytes;
    /* Does up to `lanes` lines from `first` on. `work` is aligned, and holds 2 * (size + 1) points. */
    void (*transform)(const tr_fourier_plan *plan, int64_t first, void *work);
} tr_fourier_loops;

/* Those of the instruction set in use, or those with the fewest lanes. */
const tr_fourier_loops *tr_fourier_loops_for(bool is_single, bool is_narrow);
