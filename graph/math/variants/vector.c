/* Element-wise loops and reductions. */
#include "graph/math/variants/functions.h"
#include "graph/math/variants/variant.h"

enum {
    CHAINS = 4,       /* vectors in flight, to hide their latency */
    SUM_BLOCK = 2048, /* elements summed in float32, before they join a float64 total */
    CACHED_ELEMENTS = 2048,
    NARROW_ROW = 16,
    LONG_ARRAY = 256,
    AHEAD_BYTES = 2048,
    PAGE = 1024, /* elements */
    PAGES = 8,
    PAGE_GROUP = PAGES * PAGE,
};

/* The CPU's own prefetcher stops at each page, and hardly helps stores. A long array is often one piece of
 * a tensor, so this reaches past its end too. */
INLINE void prefetch_if_long(const float *at, int64_t count) {
    if (count >= LONG_ARRAY) tr_prefetch_near(at, AHEAD_BYTES);
}

/* ---- One operand ---- */

INLINE void map(floats (*function)(floats), const float *x, float *y, int64_t count) {
    int64_t i = 0;
    for (; i + CHAINS * LANES <= count; i += CHAINS * LANES) {
        floats results[CHAINS];
        UNROLLED for (int c = 0; c < CHAINS; c++) {
            prefetch_if_long(x + i + c * LANES, count);
            prefetch_if_long(y + i + c * LANES, count);
            results[c] = function(load(x + i + c * LANES));
        }
        UNROLLED for (int c = 0; c < CHAINS; c++) store(y + i + c * LANES, results[c]);
    }
    for (; i + LANES <= count; i += LANES) store(y + i, function(load(x + i)));
    if (i < count) store_part(y + i, function(load_part(x + i, count - i)), count - i);
}

#define UNARY_LOOP(function)                                                                                 \
    static void function##_loop(const float *x, float *y, int64_t count) {                                   \
        map(function, x, y, count);                                                                          \
    }

UNARY_LOOP(exponential)
UNARY_LOOP(logarithm)
UNARY_LOOP(hyperbolic_tangent)
UNARY_LOOP(sigmoid)
UNARY_LOOP(error_function)
UNARY_LOOP(complementary_error)
UNARY_LOOP(sine)
UNARY_LOOP(cosine)
UNARY_LOOP(square_root)
UNARY_LOOP(reciprocal_root)

static void clamp_loop(const float *x, float low, float high, float *y, int64_t count) {
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        prefetch_if_long(x + i, count);
        prefetch_if_long(y + i, count);
        store(y + i, clamp(load(x + i), low, high));
    }
    if (i < count) store_part(y + i, clamp(load_part(x + i, count - i), low, high), count - i);
}

/* ---- Two operands ---- */

INLINE void zip(floats (*function)(floats, floats), tr_operands operands, const float *a, const float *b,
                float *y, int64_t count) {
    const floats left = splat(operands == TR_SCALAR_LEFT ? *a : 0);
    const floats right = splat(operands == TR_SCALAR_RIGHT ? *b : 0);
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        if (operands != TR_SCALAR_LEFT) prefetch_if_long(a + i, count);
        if (operands != TR_SCALAR_RIGHT) prefetch_if_long(b + i, count);
        prefetch_if_long(y + i, count);
        store(y + i, function(operands == TR_SCALAR_LEFT ? left : load(a + i),
                              operands == TR_SCALAR_RIGHT ? right : load(b + i)));
    }
    if (i == count) return;
    const int rest = (int)(count - i);
    const floats last = function(operands == TR_SCALAR_LEFT ? left : load_part(a + i, rest),
                                 operands == TR_SCALAR_RIGHT ? right : load_part(b + i, rest));
    store_part(y + i, last, rest);
}

INLINE floats minus(floats a, floats b) {
    return a - b;
}

INLINE floats times(floats a, floats b) {
    return a * b;
}

INLINE floats over(floats a, floats b) {
    return a / b;
}

INLINE floats squared_difference(floats a, floats b) {
    return (a - b) * (a - b);
}

#define BINARY_LOOP(function, operands)                                                                      \
    static void function##_##operands(const float *a, const float *b, float *y, int64_t count) {             \
        zip(function, operands, a, b, y, count);                                                             \
    }
#define BINARY_LOOPS(function)                                                                               \
    BINARY_LOOP(function, TR_TWO_VECTORS)                                                                    \
    BINARY_LOOP(function, TR_SCALAR_LEFT)                                                                    \
    BINARY_LOOP(function, TR_SCALAR_RIGHT)
#define BINARY_ENTRY(function)                                                                               \
    { function##_TR_TWO_VECTORS, function##_TR_SCALAR_LEFT, function##_TR_SCALAR_RIGHT }

BINARY_LOOPS(plus)
BINARY_LOOPS(minus)
BINARY_LOOPS(times)
BINARY_LOOPS(over)
BINARY_LOOPS(larger)
BINARY_LOOPS(smaller)
BINARY_LOOPS(squared_difference)

/* ---- Reductions ---- */

/* Combines the elements of x. A sum may have `factors`, by which they are multiplied first. */
INLINE float reduce(floats (*combine)(floats, floats), float neutral, const float *x, const float *factors,
                    int64_t count) {
    floats total = splat(neutral);
    int64_t i = 0;
    if (count >= CHAINS * LANES) {
        floats chains[CHAINS] = {total, total, total, total};
        for (; i + CHAINS * LANES <= count; i += CHAINS * LANES) {
            UNROLLED for (int c = 0; c < CHAINS; c++) {
                const floats next = load(x + i + c * LANES);
                chains[c] = factors ? multiply_add(next, load(factors + i + c * LANES), chains[c])
                                    : combine(chains[c], next);
            }
        }
        total = combine(combine(chains[0], chains[1]), combine(chains[2], chains[3]));
    }
    for (; i < count; i += LANES) {
        floats next = load_up_to(x + i, count - i);
        if (factors) next *= load_up_to(factors + i, count - i);
        total = combine(total, choose(first_lanes((int)(count - i)), next, splat(neutral)));
    }
    return across_lanes(total, combine);
}

/* Of PAGE_GROUP elements. The CPU prefetches for each page by itself, so reading several side by side keeps
 * more lines on their way from memory. */
INLINE floats reduce_pages(floats (*combine)(floats, floats), const float *x) {
    floats chains[PAGES];
    UNROLLED for (int p = 0; p < PAGES; p++) chains[p] = load(x + p * PAGE);
    for (int i = LANES; i < PAGE; i += LANES) {
        UNROLLED for (int p = 0; p < PAGES; p++) chains[p] = combine(chains[p], load(x + p * PAGE + i));
    }
    UNROLLED for (int p = 1; p < PAGES; p++) chains[0] = combine(chains[0], chains[p]);
    return chains[0];
}

INLINE float extreme(floats (*combine)(floats, floats), float neutral, const float *x, int64_t count) {
    const int64_t paged = count - count % PAGE_GROUP;
    float found = reduce(combine, neutral, x + paged, NULL, count - paged);
    for (int64_t i = 0; i < paged; i += PAGE_GROUP)
        found = across_lanes(combine(splat(found), reduce_pages(combine, x + i)), combine);
    return found;
}

INLINE float sum_in_blocks(const float *x, const float *factors, int64_t count) {
    double total = 0;
    int64_t i = 0;
    for (; !factors && i + PAGE_GROUP <= count; i += PAGE_GROUP)
        total += across_lanes(reduce_pages(plus, x + i), plus);
    for (; i < count; i += SUM_BLOCK)
        total += reduce(plus, 0, x + i, factors ? factors + i : NULL, tr_min(SUM_BLOCK, count - i));
    return (float)total;
}

static float sum(const float *x, int64_t count) {
    return sum_in_blocks(x, NULL, count);
}

__attribute__((nonnull)) static float dot(const float *a, const float *b, int64_t count) {
    return sum_in_blocks(a, b, count);
}

static float max(const float *x, int64_t count) {
    return extreme(larger, -INFINITY, x, count);
}

static float min(const float *x, int64_t count) {
    return extreme(smaller, INFINITY, x, count);
}

/* Rows that would leave most lanes idle share the vectors. */
static void softmax_of_narrow_rows(const float *x, float *y, int64_t rows, int64_t columns) {
    const int64_t count = rows * columns;
    for (int64_t row = 0; row < count; row += columns) {
        float top = x[row];
        for (int64_t i = row + 1; i < row + columns; i++) top = x[i] > top ? x[i] : top;
        for (int64_t i = row; i < row + columns; i++) y[i] = x[i] - top;
    }
    exponential_loop(y, y, count);
    for (int64_t row = 0; row < count; row += columns) {
        float total = 0;
        for (int64_t i = row; i < row + columns; i++) total += y[i];
        const float scale = 1 / total;
        for (int64_t i = row; i < row + columns; i++) y[i] *= scale;
    }
}

/* In two passes, so that the CPU can begin a row before the last is done. */
static void softmax_of_wide_rows(const float *x, float *y, int64_t rows, int64_t columns) {
    const int64_t count = rows * columns;
    for (int64_t row = 0; row < count; row += columns) {
        /* A NaN that this misses still spreads through the sum. */
        const float top = reduce(at_least, -INFINITY, x + row, NULL, columns);
        for (int64_t i = row, left = columns; left > 0; i += LANES, left -= LANES) {
            prefetch_if_long(x + i, count);
            prefetch_if_long(y + i, count);
            store_up_to(y + i, exponential(load_up_to(x + i, left) - top), left);
        }
    }
    for (float *row = y; row < y + count; row += columns) {
        const float scale = 1 / sum(row, columns);
        times_TR_SCALAR_RIGHT(row, &scale, row, columns);
    }
}

static void softmax(const float *x, float *y, int64_t rows, int64_t columns) {
    const int64_t band = CACHED_ELEMENTS / (columns + 1) + 1;
    for (int64_t row = 0; row < rows; row += band)
        (columns < NARROW_ROW ? softmax_of_narrow_rows : softmax_of_wide_rows)(
            x + row * columns, y + row * columns, tr_min(band, rows - row), columns);
}

/* ---- Movement ---- */

static void transpose(const void *from, int64_t from_stride, void *to, int64_t to_stride, int64_t rows,
                      int64_t columns) {
    enum {
        BAND = 16 /* rows at a time, so that whole cache lines are written */
    };
    const float *x = from;
    float *y = to;
    const int64_t whole_rows = rows - rows % LANES, whole_columns = columns - columns % 4;
    for (int64_t band = 0; band < whole_rows; band += BAND) {
        for (int64_t column = 0; column < whole_columns; column += 4) {
            for (int64_t row = band; row < tr_min(band + BAND, whole_rows); row += LANES) {
                floats turned[4];
                load_columns(x + row * from_stride + column, from_stride, turned);
                UNROLLED for (int i = 0; i < 4; i++) store(y + (column + i) * to_stride + row, turned[i]);
            }
        }
    }
    for (int64_t column = whole_rows < rows ? 0 : whole_columns; column < columns; column++)
        for (int64_t row = column < whole_columns ? whole_rows : 0; row < rows; row++)
            memcpy(y + column * to_stride + row, x + row * from_stride + column, sizeof(float));
}

const tr_vector_loops VARIANT(tr_vector_loops) = {
    .unary = {[TR_UNARY_EXP] = exponential_loop,
              [TR_UNARY_LOG] = logarithm_loop,
              [TR_UNARY_TANH] = hyperbolic_tangent_loop,
              [TR_UNARY_SIGMOID] = sigmoid_loop,
              [TR_UNARY_ERF] = error_function_loop,
              [TR_UNARY_ERFC] = complementary_error_loop,
              [TR_UNARY_SIN] = sine_loop,
              [TR_UNARY_COS] = cosine_loop,
              [TR_UNARY_SQRT] = square_root_loop,
              [TR_UNARY_RSQRT] = reciprocal_root_loop},
    .binary = {[TR_BINARY_ADD] = BINARY_ENTRY(plus),
               [TR_BINARY_SUB] = BINARY_ENTRY(minus),
               [TR_BINARY_MUL] = BINARY_ENTRY(times),
               [TR_BINARY_DIV] = BINARY_ENTRY(over),
               [TR_BINARY_MAX] = BINARY_ENTRY(larger),
               [TR_BINARY_MIN] = BINARY_ENTRY(smaller),
               [TR_BINARY_SQUARED_DIFFERENCE] = BINARY_ENTRY(squared_difference)},
    .clamp = clamp_loop,
    .sum = sum,
    .max = max,
    .min = min,
    .dot = dot,
    .softmax = softmax,
    .transpose = transpose,
};
