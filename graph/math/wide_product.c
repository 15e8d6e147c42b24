/* Products of the types other than float32. Only float64 has register tiles. */
#include "base/memory.h"
#include "graph/math/product_methods.h"

#include <complex.h>

enum {
    SPAN = 256 /* columns of one row that make an item of work */
};

typedef void span_fn(const tr_product *product, tr_operand_strides at, int64_t columns);

/* The inner loop runs along whichever axis of b is contiguous. */
#define SPAN_LOOP(name, type)                                                                                \
    static void name(const tr_product *product, tr_operand_strides at, int64_t columns) {                    \
        const type *a = (const type *)product->a + at.a, *b = (const type *)product->b + at.b;               \
        type *restrict c = (type *)product->c + at.c;                                                        \
        const int64_t a_step = product->a_step, b_step = product->b_step, b_stride = product->b_stride;      \
        for (int64_t j = 0; j < columns; j++) c[j] = 0;                                                      \
        if (b_stride == 1) {                                                                                 \
            for (int64_t k = 0; k < product->depth; k++)                                                     \
                for (int64_t j = 0; j < columns; j++) c[j] += a[k * a_step] * b[k * b_step + j];             \
        } else {                                                                                             \
            for (int64_t j = 0; j < columns; j++)                                                            \
                for (int64_t k = 0; k < product->depth; k++)                                                 \
                    c[j] += a[k * a_step] * b[k * b_step + j * b_stride];                                    \
        }                                                                                                    \
    }

SPAN_LOOP(span_f64, double)
SPAN_LOOP(span_c128, double complex)
SPAN_LOOP(span_u64, uint64_t)

typedef struct {
    const tr_product *product;
    span_fn *loop;
    int64_t spans;
} job;

static void run_spans(void *context, int64_t begin, int64_t end) {
    const job *self = context;
    const tr_product *product = self->product;
    for (int64_t i = begin; i < end; i++) {
        const int64_t row = i % product->rows, column = i / product->rows % self->spans * SPAN;
        tr_operand_strides at = tr_product_batch_offsets(product->batch, i / product->rows / self->spans);
        at.a += row * product->a_stride;
        at.b += column * product->b_stride;
        at.c += row * product->c_stride + column;
        self->loop(product, at, tr_min(SPAN, product->columns - column));
    }
}

void tr_multiply(tr_team team, tr_dtype dtype, const tr_product *product) {
    if (dtype == TR_FLOAT) {
        tr_multiply_f32(team, product);
        return;
    }
    const int64_t count = tr_product_batch_count(product->batch);
    if (dtype == TR_DOUBLE && product->rows > 2 && product->columns > 1 && product->depth > 2 && count > 0) {
        tr_multiply_doubles(team, product, count);
        return;
    }
    job self = {.product = product,
                .loop = dtype == TR_DOUBLE       ? span_f64
                        : dtype == TR_COMPLEX128 ? span_c128
                                                 : span_u64,
                .spans = tr_ceil_div(product->columns, SPAN)};
    tr_parallel_for(team, count * product->rows * self.spans,
                    (product->depth + 1) * tr_min(SPAN, product->columns) + 50, run_spans, &self);
}
