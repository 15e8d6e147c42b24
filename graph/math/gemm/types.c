/* Products of the types other than float32. Those that are not thin become products that have tiles. */
#include "base/clones.h"
#include "base/convert.h"
#include "base/memory.h"
#include "graph/math/gemm/methods.h"
#include "graph/math/scratch.h"
#include "graph/math/words.h"

#include <complex.h>
#include <string.h>

enum {
    SPAN = 256,              /* columns of one row that make an item of work */
    WAYS = 16,               /* running totals of a dot product */
    FEWEST_CONVERTED = 4096, /* multiplications, for which it pays to convert the operands */
};

typedef void span_fn(const tr_product *product, tr_operand_strides at, int64_t columns);

/* The inner loop runs along whichever axis of b is contiguous. */
#define SPAN_LOOP(name, type)                                                                                \
    TR_CLONED static void name(const tr_product *product, tr_operand_strides at, int64_t columns) {          \
        const type *a = (const type *)product->a + at.a, *b = (const type *)product->b + at.b;               \
        type *restrict c = (type *)product->c + at.c;                                                        \
        const int64_t a_step = product->a_step, b_step = product->b_step, b_stride = product->b_stride;      \
        for (int64_t j = 0; j < columns; j++) c[j] = 0;                                                      \
        if (a_step == 1 && b_step == 1 && product->depth >= 2 * WAYS) {                                      \
            for (int64_t j = 0; j < columns; j++, b += b_stride) {                                           \
                type sums[WAYS] = {0};                                                                       \
                int64_t k = 0;                                                                               \
                for (; k + WAYS <= product->depth; k += WAYS)                                                \
                    _Pragma("GCC unroll 4") for (int i = 0; i < WAYS; i++) sums[i] += a[k + i] * b[k + i];   \
                for (; k < product->depth; k++) c[j] += a[k] * b[k];                                         \
                for (int i = 0; i < WAYS; i++) c[j] += sums[i];                                              \
            }                                                                                                \
        } else if (b_stride == 1) {                                                                          \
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
SPAN_LOOP(span_c64, float complex)
SPAN_LOOP(span_u32, uint32_t)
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

/* ---- One product of a batch, converted ---- */

/* A row of a is twice as many real terms. Each term of b becomes two rows: itself, and itself times i. */
#define AS_REAL(name, type)                                                                                  \
    static void name(const tr_product *product, void *room) {                                                \
        type *to = room;                                                                                     \
        for (int64_t row = 0; row < product->rows; row++)                                                    \
            for (int64_t k = 0; k < product->depth; k++, to += 2)                                            \
                memcpy(to, (const type *)product->a + 2 * (row * product->a_stride + k * product->a_step),   \
                       2 * sizeof(type));                                                                    \
        for (int64_t k = 0; k < product->depth; k++, to += 2 * product->columns) {                           \
            for (int64_t j = 0; j < product->columns; j++, to += 2) {                                        \
                const type *b =                                                                              \
                    (const type *)product->b + 2 * (j * product->b_stride + k * product->b_step);            \
                to[0] = to[2 * product->columns + 1] = b[0];                                                 \
                to[1] = b[1];                                                                                \
                to[2 * product->columns] = -b[1];                                                            \
            }                                                                                                \
        }                                                                                                    \
    }

AS_REAL(spread_c64, float)
AS_REAL(spread_c128, double)

static tr_status *multiply_as_real(tr_team team, tr_dtype dtype, const tr_product *product) {
    const tr_dtype real = dtype == TR_COMPLEX64 ? TR_FLOAT : TR_DOUBLE;
    const int64_t depth = 2 * product->depth, columns = 2 * product->columns;
    tr_tensor *room = NULL;
    TR_TRY(tr_tensor_new(real, &TR_SHAPE(product->rows + columns, depth), &room));
    (real == TR_FLOAT ? spread_c64 : spread_c128)(product, room->data);
    tr_status *status = tr_multiply(team, real,
                                    &(tr_product){.rows = product->rows,
                                                  .columns = columns,
                                                  .depth = depth,
                                                  .a = room->data,
                                                  .a_stride = depth,
                                                  .a_step = 1,
                                                  .b = tr_tensor_at(room, product->rows * depth),
                                                  .b_stride = 1,
                                                  .b_step = columns,
                                                  .c = product->c,
                                                  .c_stride = 2 * product->c_stride});
    tr_tensor_release(room);
    return status;
}

typedef struct {
    const tr_product *product;
    tr_dtype dtype;
    tr_team team; /* of each product */
} batch_job;

static tr_status *multiply_converted(void *context, tr_piece piece) {
    const batch_job *self = context;
    const tr_dtype dtype = self->dtype;
    const int64_t size = (int64_t)tr_dtype_size(dtype), result_size = tr_max(size, sizeof(float));
    for (int64_t index = piece.begin; index < piece.end; index++) {
        tr_product one = *self->product;
        const tr_operand_strides at = tr_product_batch_offsets(one.batch, index);
        one.a = (const char *)one.a + at.a * size;
        one.b = (const char *)one.b + at.b * size;
        one.c = (char *)one.c + at.c * result_size;
        one.batch = NULL;
        TR_TRY(tr_kind_of(dtype) == TR_KIND_COMPLEX
                   ? multiply_as_real(self->team, dtype, &one)
                   : tr_multiply_words(self->team, tr_exact_words(dtype, dtype), dtype, &one));
    }
    return NULL;
}

static span_fn *span_loop(tr_dtype dtype) {
    switch (dtype) {
    case TR_DOUBLE: return span_f64;
    case TR_COMPLEX64: return span_c64;
    case TR_COMPLEX128: return span_c128;
    case TR_INT32: return span_u32;
    default: return span_u64;
    }
}

tr_status *tr_multiply(tr_team team, tr_dtype dtype, const tr_product *product) {
    if (dtype == TR_FLOAT) return tr_multiply_f32(team, product);
    const int64_t count = tr_product_batch_count(product->batch);
    if (count == 0 || product->rows == 0 || product->columns == 0) return NULL;
    const bool is_thin = product->rows <= 2 || product->columns == 1 || product->depth <= 2;
    if (dtype == TR_DOUBLE && !is_thin) return tr_multiply_doubles(team, product, count);
    const double work = (double)product->rows * (double)product->columns * (double)product->depth;
    if (tr_dtype_size(dtype) < sizeof(float) || (dtype != TR_INT64 && !is_thin && work >= FEWEST_CONVERTED)) {
        const bool shares_batch = count >= 2 * (int64_t)team.threads;
        batch_job whole = {product, dtype, shares_batch ? (tr_team){0} : team};
        return tr_parallel_try(shares_batch ? team : (tr_team){0}, count, (int64_t)(work / 8) + 1000, 0,
                               multiply_converted, &whole);
    }
    job self = {product, span_loop(dtype), tr_ceil_div(product->columns, SPAN)};
    tr_parallel_for(team, count * product->rows * self.spans,
                    (product->depth + 1) * tr_min(SPAN, product->columns) + 50, run_spans, &self);
    return NULL;
}
