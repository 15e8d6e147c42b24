/* A reduction is a series of passes, each over the middle axis of [outer, length, inner]. A long axis is cut
 * into chunks, whose results the next pass reduces: that lets threads share it, and keeps sums accurate. */
#include "graph/ops/math/reducer.h"

#include "base/convert.h"
#include "graph/ops/math/define.h"

#include <float.h>

enum {
    WAYS = 16,         /* independent running totals in a fold */
    FOLD_CHUNK = 8192, /* elements */
    SHORT = 16,        /* rows shorter than this are folded side by side */
    ROW_CHUNK = 256,   /* rows */
    TILE = 1024,       /* columns that are reduced together */
    NARROW = 256,      /* rows narrower than this are taken several at a time */
    WIDE = 1024,       /* to make up this many columns */
};

#define FOLD(name, type, combine)                                                                            \
    TR_CLONED static void name(void *out, const void *in, int64_t rows, int64_t length) {                    \
        const type *row = in;                                                                                \
        for (int64_t done = 0; length < SHORT && done < rows;                                                \
             done += ROW_CHUNK, row += ROW_CHUNK * length) {                                                 \
            type *totals = (type *)out + done;                                                               \
            const int64_t count = tr_min(ROW_CHUNK, rows - done);                                            \
            TR_EACH(count) totals[i] = row[i * length];                                                      \
            for (int64_t at = 1; at < length; at++)                                                          \
                TR_EACH(count) totals[i] = combine(totals[i], row[i * length + at]);                         \
        }                                                                                                    \
        for (int64_t r = 0; length >= SHORT && r < rows; r++, row += length) {                               \
            type total = row[0];                                                                             \
            int64_t at = 1;                                                                                  \
            if (length >= 3 * WAYS) {                                                                        \
                type totals[WAYS];                                                                           \
                memcpy(totals, row + 1, sizeof totals);                                                      \
                for (at += WAYS; at + WAYS <= length; at += WAYS)                                            \
                    _Pragma("GCC unroll 4") for (int i = 0; i < WAYS; i++) totals[i] =                       \
                        combine(totals[i], row[at + i]);                                                     \
                for (int i = 0; i < WAYS; i++) total = combine(total, totals[i]);                            \
            }                                                                                                \
            for (; at < length; at++) total = combine(total, row[at]);                                       \
            ((type *)out)[r] = total;                                                                        \
        }                                                                                                    \
    }

#define REAL_FOLDS(name, combine, integer_combine)                                                           \
    FOLD(name##_f32, float, combine)                                                                         \
    FOLD(name##_f64, double, combine)                                                                        \
    FOLD(name##_i32, int32_t, integer_combine)                                                               \
    FOLD(name##_i64, int64_t, integer_combine)

#define PLUS(x, y) ((x) + (y))
#define TIMES(x, y) ((x) * (y))
#define MOST(x, y) ((x) > (y) ? (x) : (y))
#define LEAST(x, y) ((x) < (y) ? (x) : (y))

REAL_FOLDS(sum, PLUS, PLUS)
FOLD(sum_c128, double complex, PLUS)
REAL_FOLDS(product, TIMES, TIMES)
FOLD(product_c128, double complex, TIMES)
REAL_FOLDS(maximum, TR_LARGER, MOST)
FOLD(maximum_u64, uint64_t, MOST)
REAL_FOLDS(minimum, TR_SMALLER, LEAST)
FOLD(minimum_u64, uint64_t, LEAST)
FOLD(all_b8, uint8_t, LEAST)
FOLD(any_b8, uint8_t, MOST)

static void fold_vectors(float (*vector)(const float *, int64_t), tr_fold_fn *plain, float *out,
                         const float *in, int64_t rows, int64_t length) {
    if (length < SHORT)
        plain(out, in, rows, length);
    else
        for (int64_t r = 0; r < rows; r++) out[r] = vector(in + r * length, length);
}

static void vector_sum(void *out, const void *in, int64_t rows, int64_t length) {
    fold_vectors(tr_vector.sum, sum_f32, out, in, rows, length);
}

static void vector_maximum(void *out, const void *in, int64_t rows, int64_t length) {
    fold_vectors(tr_vector.max, maximum_f32, out, in, rows, length);
}

static void vector_minimum(void *out, const void *in, int64_t rows, int64_t length) {
    fold_vectors(tr_vector.min, minimum_f32, out, in, rows, length);
}

const tr_reducer tr_by_sum = {&tr_addition,
                              {[TR_F32] = vector_sum, [TR_F64] = sum_f64, TR_INTEGERS(sum), TR_COMPLEX(sum)},
                              TR_FROM_ZERO};
const tr_reducer tr_by_product = {
    &tr_multiplication, {TR_FLOATS(product), TR_INTEGERS(product), TR_COMPLEX(product)}, TR_FROM_ONE};
const tr_reducer tr_by_maximum = {
    &tr_maximum,
    {[TR_F32] = vector_maximum, [TR_F64] = maximum_f64, TR_INTEGERS(maximum), TR_UNSIGNED(maximum)},
    TR_FROM_LOWEST};
const tr_reducer tr_by_minimum = {
    &tr_minimum,
    {[TR_F32] = vector_minimum, [TR_F64] = minimum_f64, TR_INTEGERS(minimum), TR_UNSIGNED(minimum)},
    TR_FROM_HIGHEST};
const tr_reducer tr_by_all = {&tr_logical_and, {[TR_B8] = all_b8}, TR_FROM_ONE};
const tr_reducer tr_by_any = {&tr_logical_or, {[TR_B8] = any_b8}, TR_FROM_ZERO};

static double largest_finite(tr_dtype dtype) {
    switch (dtype) {
    case TR_HALF: return 65504;
    case TR_BFLOAT16: return 0x1.FEp127;
    case TR_FLOAT: return FLT_MAX;
    default: return DBL_MAX;
    }
}

static int64_t integer_bound(tr_dtype dtype, bool highest) {
    if (tr_kind_of(dtype) == TR_KIND_UNSIGNED || dtype == TR_QUINT8 || dtype == TR_QUINT16)
        return highest ? -1 : 0;
    const int64_t most = INT64_MAX >> (64 - 8 * tr_dtype_size(dtype));
    return highest ? most : -most - 1;
}

void tr_fill_identity(const tr_reducer *reducer, tr_dtype dtype, bool finite, void *elements, int64_t count) {
    double complex element;
    const bool highest = reducer->start == TR_FROM_HIGHEST;
    if (reducer->start == TR_FROM_ZERO || reducer->start == TR_FROM_ONE) {
        tr_convert(dtype, &element, TR_INT64, &(int64_t){reducer->start == TR_FROM_ONE}, 1);
    } else if (tr_kind_of(dtype) == TR_KIND_FLOAT) {
        const double bound = finite ? largest_finite(dtype) : INFINITY;
        tr_convert(dtype, &element, TR_DOUBLE, &(double){highest ? bound : -bound}, 1);
    } else {
        tr_convert(dtype, &element, TR_INT64, &(int64_t){integer_bound(dtype, highest)}, 1);
    }
    tr_fill_elements(dtype, elements, &element, count);
}

void tr_divide_elements(tr_dtype dtype, void *elements, int64_t count, double divisor) {
    double complex element;
    tr_convert(dtype, &element, TR_DOUBLE, &divisor, 1);
    const tr_inner_loop loop = tr_pick_loop(&tr_division, dtype, dtype);
    tr_binary_apply(&loop, elements, (tr_strip){elements, 1}, (tr_strip){&element, 0}, count);
}

/* From [outer, length, inner] to [outer, chunks, inner]. */
typedef struct {
    tr_inner_loop pairwise;
    tr_fold_fn *fold;
    size_t size;
    const char *in;
    char *out;
    int64_t outer, length, inner;
    int64_t chunk, chunks, tiles;
} pass;

static void fold_chunks(void *context, int64_t begin, int64_t end) {
    const pass *self = context;
    if (self->chunks == 1) {
        self->fold(self->out + (size_t)begin * self->size,
                   self->in + (size_t)(begin * self->length) * self->size, end - begin, self->length);
        return;
    }
    for (int64_t item = begin; item < end; item++) {
        const int64_t first = item % self->chunks * self->chunk;
        self->fold(self->out + (size_t)item * self->size,
                   self->in + (size_t)(item / self->chunks * self->length + first) * self->size, 1,
                   tr_min(self->chunk, self->length - first));
    }
}

static void combine_rows(const pass *self, void *total, const char *in, int64_t rows, int64_t stride,
                         int64_t columns) {
    const size_t row_bytes = (size_t)stride * self->size;
    if (rows == 1)
        memcpy(total, in, (size_t)columns * self->size);
    else
        tr_binary_apply(&self->pairwise, total, (tr_strip){in, 1}, (tr_strip){in + row_bytes, 1}, columns);
    for (int64_t r = 2; r < rows; r++)
        tr_accumulate(&self->pairwise, total, in + (size_t)r * row_bytes, columns);
}

static void combine_narrow_rows(const pass *self, void *total, const char *in, int64_t rows) {
    _Alignas(64) double complex wide[WIDE];
    const int64_t group = tr_min(WIDE / self->inner, rows / 4), columns = group * self->inner;
    combine_rows(self, wide, in, rows / group, columns, columns);
    tr_accumulate(&self->pairwise, wide, in + (size_t)(rows / group * columns) * self->size,
                  rows % group * self->inner);
    for (int64_t left = group; left > 1; left -= left / 2)
        tr_accumulate(&self->pairwise, wide,
                      (char *)wide + (size_t)((left - left / 2) * self->inner) * self->size,
                      left / 2 * self->inner);
    memcpy(total, wide, (size_t)self->inner * self->size);
}

static void combine_tiles(void *context, int64_t begin, int64_t end) {
    const pass *self = context;
    for (int64_t item = begin; item < end; item++) {
        const int64_t column = item % self->tiles * TILE, result = item / self->tiles;
        const int64_t first = result % self->chunks * self->chunk;
        const int64_t rows = tr_min(self->chunk, self->length - first);
        const int64_t row = result / self->chunks * self->length + first;
        const char *in = self->in + (size_t)(row * self->inner + column) * self->size;
        char *total = self->out + (size_t)(result * self->inner + column) * self->size;
        if (self->inner < NARROW && rows >= SHORT)
            combine_narrow_rows(self, total, in, rows);
        else
            combine_rows(self, total, in, rows, self->inner, tr_min(TILE, self->inner - column));
    }
}

/* Reduces the middle axis away, into `out`, or if that is NULL into scratch memory. */
static tr_status *reduce_middle(tr_call *call, pass *self, char *out) {
    self->chunk = self->inner == 1 ? FOLD_CHUNK : tr_max(ROW_CHUNK, FOLD_CHUNK / self->inner);
    self->tiles = tr_ceil_div(self->inner, TILE);
    do {
        self->chunks = tr_ceil_div(self->length, self->chunk);
        self->out = out;
        const int64_t results = self->outer * self->chunks;
        if (!out || self->chunks > 1) TR_TRY(tr_scratch(call, results * self->inner, self->size, &self->out));
        const int64_t cost = 4 + tr_min(self->length, self->chunk) * tr_min(self->inner, TILE) / 6;
        tr_parallel_for(call->team, results * self->tiles, cost,
                        self->inner == 1 ? fold_chunks : combine_tiles, self);
        self->in = self->out;
        self->length = self->chunks;
    } while (self->length > 1);
    return NULL;
}

/* Reduces over the axes whose bits are set. `in` is not empty, and of an arithmetic type (see
 * tr_arithmetic_type). `out` has that type, and as many elements as remain. */
static tr_status *reduce_arithmetic(tr_call *call, const tr_reducer *reducer, const tr_tensor *in,
                                    uint32_t axes, tr_tensor *out) {
    const tr_lane lane = tr_lane_of(in->dtype);
    pass self = {.pairwise = tr_pick_loop(reducer->pairwise, in->dtype, in->dtype),
                 .size = tr_dtype_size(in->dtype),
                 .in = in->data,
                 .outer = 1};
    if (!self.pairwise.binary) return tr_unsupported_type(in->dtype);
    self.fold = reducer->fold[lane] ? reducer->fold[lane] : reducer->fold[TR_I64];
    if (in->count == out->count) tr_copy_elements(in->dtype, out->data, in->data, in->count);

    /* Outermost first: those passes have the longest rows, and shrink the work for the others. */
    const tr_shape *shape = &in->shape;
    self.inner = in->count;
    for (int axis = 0; axis < shape->rank;) {
        self.length = 1;
        for (; axis < shape->rank && (axes >> axis & 1 || shape->dims[axis] == 1); axis++)
            self.length *= shape->dims[axis];
        if (self.length > 1) {
            self.inner /= self.length;
            TR_TRY(reduce_middle(call, &self, self.outer * self.inner == out->count ? out->data : NULL));
        }
        if (axis == shape->rank) break;
        self.outer *= shape->dims[axis];
        self.inner /= shape->dims[axis++];
    }
    return NULL;
}

/* Borrows complex elements as real ones, with one more axis. */
static tr_tensor parts_of(const tr_tensor *tensor) {
    tr_tensor parts = {.dtype = tensor->dtype == TR_COMPLEX64 ? TR_FLOAT : TR_DOUBLE,
                       .shape = tensor->shape,
                       .count = 2 * tensor->count,
                       .data = tensor->data};
    parts.shape.dims[parts.shape.rank++] = 2;
    return parts;
}

tr_status *tr_reduce(tr_call *call, const tr_reducer *reducer, const tr_tensor *in, uint32_t axes,
                     tr_tensor *out) {
    if (in->count == 0) {
        tr_fill_identity(reducer, out->dtype, false, out->data, out->count);
        return NULL;
    }
    if (reducer == &tr_by_sum && tr_kind_of(in->dtype) == TR_KIND_COMPLEX && in->dtype == out->dtype &&
        in->shape.rank < TR_MAX_RANK) {
        const tr_tensor parts = parts_of(in);
        tr_tensor sums = parts_of(out);
        return reduce_arithmetic(call, reducer, &parts, axes & ~(UINT32_C(1) << in->shape.rank), &sums);
    }
    const tr_dtype wide = tr_arithmetic_type(in->dtype);
    if (wide == in->dtype && wide == out->dtype) return reduce_arithmetic(call, reducer, in, axes, out);
    tr_tensor *operands = NULL, *results = NULL;
    TR_TRY(tr_tensor_cast_with(call->team, in, wide, &operands));
    tr_hold(call, operands);
    TR_TRY(tr_temporary(call, wide, &out->shape, &results));
    TR_TRY(reduce_arithmetic(call, reducer, operands, axes, results));
    tr_convert(out->dtype, out->data, wide, results->data, out->count);
    return NULL;
}
