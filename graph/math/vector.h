/* Loops over float32 arrays, on the calling thread, in the CPU's best instruction set.
 *
 * Results are good to a few units in the last place, and NaN spreads. An output may be one of the inputs,
 * but must not overlap it otherwise. Nothing needs alignment. An element's result does not depend on its
 * place in the array, so a loop may be cut anywhere. */
#pragma once

#include <stdint.h>

typedef enum {
    TR_UNARY_EXP,
    TR_UNARY_LOG,
    TR_UNARY_TANH,
    TR_UNARY_SIGMOID,
    TR_UNARY_ERF,
    TR_UNARY_ERFC,
    TR_UNARY_SIN,
    TR_UNARY_COS,
    TR_UNARY_SQRT,
    TR_UNARY_RSQRT,
    TR_UNARY_LOOPS,
} tr_unary_loop;

typedef enum {
    TR_BINARY_ADD,
    TR_BINARY_SUB,
    TR_BINARY_MUL,
    TR_BINARY_DIV,
    TR_BINARY_MAX,
    TR_BINARY_MIN,
    TR_BINARY_SQUARED_DIFFERENCE,
    TR_BINARY_LOOPS,
} tr_binary_loop;

/* A scalar is one element that stands for all. */
typedef enum {
    TR_TWO_VECTORS,
    TR_SCALAR_LEFT,
    TR_SCALAR_RIGHT,
} tr_operands;

typedef struct {
    void (*unary[TR_UNARY_LOOPS])(const float *x, float *y, int64_t count);
    void (*binary[TR_BINARY_LOOPS][3])(const float *a, const float *b, float *y, int64_t count);
    void (*clamp)(const float *x, float low, float high, float *y, int64_t count);
    float (*sum)(const float *x, int64_t count);
    float (*max)(const float *x, int64_t count);
    float (*min)(const float *x, int64_t count);
    float (*dot)(const float *a, const float *b, int64_t count);
    void (*softmax)(const float *x, float *y, int64_t rows, int64_t columns);
    void (*transpose)(const void *x, int64_t x_stride, void *y, int64_t y_stride, int64_t rows,
                      int64_t columns);
} tr_vector_loops;

/* Set when the library loads; see isa.h. */
extern tr_vector_loops tr_vector, tr_short_vector;

/* For element-wise loops, which give the same bits in both. A few AVX-512 instructions slow the code around
 * them, so they are kept from arrays that cannot fill one. */
static inline const tr_vector_loops *tr_loops_for(int64_t count) {
    return count < 16 ? &tr_short_vector : &tr_vector;
}

static inline void tr_exp_f32(const float *x, float *y, int64_t count) {
    tr_loops_for(count)->unary[TR_UNARY_EXP](x, y, count);
}

static inline void tr_log_f32(const float *x, float *y, int64_t count) {
    tr_loops_for(count)->unary[TR_UNARY_LOG](x, y, count);
}

static inline void tr_tanh_f32(const float *x, float *y, int64_t count) {
    tr_loops_for(count)->unary[TR_UNARY_TANH](x, y, count);
}

static inline void tr_sigmoid_f32(const float *x, float *y, int64_t count) {
    tr_loops_for(count)->unary[TR_UNARY_SIGMOID](x, y, count);
}

static inline void tr_erf_f32(const float *x, float *y, int64_t count) {
    tr_loops_for(count)->unary[TR_UNARY_ERF](x, y, count);
}

static inline void tr_erfc_f32(const float *x, float *y, int64_t count) {
    tr_loops_for(count)->unary[TR_UNARY_ERFC](x, y, count);
}

static inline void tr_sin_f32(const float *x, float *y, int64_t count) {
    tr_loops_for(count)->unary[TR_UNARY_SIN](x, y, count);
}

static inline void tr_cos_f32(const float *x, float *y, int64_t count) {
    tr_loops_for(count)->unary[TR_UNARY_COS](x, y, count);
}

static inline void tr_sqrt_f32(const float *x, float *y, int64_t count) {
    tr_loops_for(count)->unary[TR_UNARY_SQRT](x, y, count);
}

static inline void tr_rsqrt_f32(const float *x, float *y, int64_t count) {
    tr_loops_for(count)->unary[TR_UNARY_RSQRT](x, y, count);
}

/* Relu is from 0 to INFINITY. */
static inline void tr_clamp_f32(const float *x, float low, float high, float *y, int64_t count) {
    tr_loops_for(count)->clamp(x, low, high, y, count);
}

static inline void tr_binary_f32(tr_binary_loop loop, tr_operands operands, const float *a, const float *b,
                                 float *y, int64_t count) {
    tr_loops_for(count)->binary[loop][operands](a, b, y, count);
}

static inline float tr_sum_f32(const float *x, int64_t count) {
    return tr_vector.sum(x, count);
}

/* -INFINITY for none. */
static inline float tr_max_f32(const float *x, int64_t count) {
    return tr_vector.max(x, count);
}

/* INFINITY for none. */
static inline float tr_min_f32(const float *x, int64_t count) {
    return tr_vector.min(x, count);
}

static inline float tr_dot_f32(const float *a, const float *b, int64_t count) {
    return tr_vector.dot(a, b, count);
}

/* Of each row. */
static inline void tr_softmax_f32(const float *x, float *y, int64_t rows, int64_t columns) {
    tr_vector.softmax(x, y, rows, columns);
}

/* y[column * y_stride + row] = x[row * x_stride + column], for any 32-bit type. They must not overlap. */
static inline void tr_transpose_32(const void *x, int64_t x_stride, void *y, int64_t y_stride, int64_t rows,
                                   int64_t columns) {
    tr_vector.transpose(x, x_stride, y, y_stride, rows, columns);
}
