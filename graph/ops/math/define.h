/* Defines inner loops from expressions of x, y and parameter. This folder is compiled with -fwrapv, and
 * <tgmath.h> picks a function by its argument's type, so that one expression serves every lane. */
#pragma once

#include "base/clones.h"
#include "graph/math/vector.h"
#include "graph/ops/math/elementwise.h"

#include <tgmath.h>

/* A result may replace its own operand, but no other: the compiler need not test for that. */
#ifdef __clang__
#define TR_EACH(count) for (int64_t i = 0; i < (count); i++)
#else
#define TR_EACH(count) _Pragma("GCC ivdep") for (int64_t i = 0; i < (count); i++)
#endif

#define TR_UNARY_LOOP(name, in_type, out_type, expression)                                                   \
    static void name(void *out, const void *in, int64_t count, __attribute__((unused)) double parameter) {   \
        TR_EACH(count) {                                                                                     \
            const in_type x = ((const in_type *)in)[i];                                                      \
            ((out_type *)out)[i] = (out_type)(expression);                                                   \
        }                                                                                                    \
    }

#define TR_FAST_UNARY_LOOP(...) TR_CLONED TR_UNARY_LOOP(__VA_ARGS__)

#define TR_EACH_PAIR(in_type, out_type, left_element, right_element, expression)                             \
    TR_EACH(count) {                                                                                         \
        const in_type x = (left_element), y = (right_element);                                               \
        ((out_type *)out)[i] = (out_type)(expression);                                                       \
    }

/* Small, for what is rare or would not vectorise anyway. */
#define TR_BINARY_LOOP(name, in_type, out_type, expression)                                                  \
    static void name(void *out, tr_strip left, tr_strip right, int64_t count,                                \
                     __attribute__((unused)) double parameter) {                                             \
        const in_type *xs = left.data, *ys = right.data;                                                     \
        TR_EACH_PAIR(in_type, out_type, xs[i * left.step], ys[i * right.step], expression)                   \
    }

/* The compiler vectorises stores of these, but not of C's complex numbers. */
typedef struct {
    float re, im;
} tr_c64;

typedef struct {
    double re, im;
} tr_c128;

/* With a loop that vectorises for each form of the operands. */
#define TR_FAST_BINARY_LOOP(name, ...) TR_CLONED TR_THREE_FORM_LOOP(name, __VA_ARGS__)
#define TR_THREE_FORM_LOOP(name, in_type, out_type, expression)                                              \
    static void name(void *out, tr_strip left, tr_strip right, int64_t count,                                \
                     __attribute__((unused)) double parameter) {                                             \
        const in_type *xs = left.data, *ys = right.data;                                                     \
        if (count <= 0) return;                                                                              \
        const in_type first_x = *xs, first_y = *ys;                                                          \
        if (left.step && right.step) {                                                                       \
            TR_EACH_PAIR(in_type, out_type, xs[i], ys[i], expression)                                        \
        } else if (left.step) {                                                                              \
            TR_EACH_PAIR(in_type, out_type, xs[i], first_y, expression)                                      \
        } else {                                                                                             \
            TR_EACH_PAIR(in_type, out_type, first_x, ys[i * right.step], expression)                         \
        }                                                                                                    \
    }

/* name_f32, which leaves all but the shortest strips to one of vector.h's loops. */
#define TR_VECTOR_BINARY_LOOP(name, vector_loop, expression)                                                 \
    TR_THREE_FORM_LOOP(name##_few, float, float, expression)                                                 \
    static void name##_f32(void *out, tr_strip left, tr_strip right, int64_t count, double parameter) {      \
        const tr_operands form = !left.step   ? TR_SCALAR_LEFT                                               \
                                 : right.step ? TR_TWO_VECTORS                                               \
                                              : TR_SCALAR_RIGHT;                                             \
        if (count < 16 || !(left.step || right.step))                                                        \
            name##_few(out, left, right, count, parameter);                                                  \
        else                                                                                                 \
            tr_binary_f32(vector_loop, form, left.data, right.data, out, count);                             \
    }

/* See tr_apply_with_care. */
#define TR_CAREFUL_BINARY_LOOP(name, type, quick_expression, careful_expression)                             \
    TR_FAST_BINARY_LOOP(name##_quick, type, type, quick_expression)                                          \
    TR_BINARY_LOOP(name##_careful, type, type, careful_expression)                                           \
    static void name(void *out, tr_strip left, tr_strip right, int64_t count,                                \
                     __attribute__((unused)) double parameter) {                                             \
        tr_apply_with_care(name##_quick, name##_careful, sizeof(type), out, left, right, count);             \
    }

/* A loop that is an expression of x and t, where t is `function` of `argument`. The function takes
 * arrays, as those of vector.h do. */
#define TR_ARRAY_UNARY_LOOP(name, type, function, argument, expression)                                      \
    TR_CLONED static void name(void *out, const void *in, int64_t count,                                     \
                               __attribute__((unused)) double parameter) {                                   \
        type ts[256];                                                                                        \
        for (int64_t done = 0; done < count; done += (int64_t)TR_COUNT(ts)) {                                \
            const int64_t piece = tr_min(count - done, TR_COUNT(ts));                                        \
            TR_EACH(piece) {                                                                                 \
                const type x = ((const type *)in)[done + i];                                                 \
                ts[i] = (argument);                                                                          \
            }                                                                                                \
            function(ts, ts, piece);                                                                         \
            TR_EACH(piece) {                                                                                 \
                const type x = ((const type *)in)[done + i], t = ts[i];                                      \
                ((type *)out)[done + i] = (expression);                                                      \
            }                                                                                                \
        }                                                                                                    \
    }
#define TR_VECTOR_UNARY_LOOP(name, ...) TR_ARRAY_UNARY_LOOP(name##_f32, float, __VA_ARGS__)

/* The terms go from the highest power down. Unrolled, so that a loop around it vectorises. */
#define TR_POLYNOMIAL(terms, x) tr_polynomial(terms, TR_COUNT(terms), x)
TR_INLINED float tr_polynomial(const float *terms, size_t count, float x) {
    float sum = terms[0];
    _Pragma("GCC unroll 16") for (size_t i = 1; i < count; i++) sum = sum * x + terms[i];
    return sum;
}

/* The usual sets of loops, named name_f32 and so on. */
#define TR_UNARY_FLOATS(name, expression)                                                                    \
    TR_FAST_UNARY_LOOP(name##_f32, float, float, expression)                                                 \
    TR_FAST_UNARY_LOOP(name##_f64, double, double, expression)
#define TR_UNARY_INTEGERS(name, expression)                                                                  \
    TR_FAST_UNARY_LOOP(name##_i32, int32_t, int32_t, expression)                                             \
    TR_FAST_UNARY_LOOP(name##_i64, int64_t, int64_t, expression)
#define TR_UNARY_COMPLEX(name, expression)                                                                   \
    TR_UNARY_LOOP(name##_c128, double complex, double complex, expression)

#define TR_BINARY_FLOATS(name, expression)                                                                   \
    TR_FAST_BINARY_LOOP(name##_f32, float, float, expression)                                                \
    TR_BINARY_LOOP(name##_f64, double, double, expression)
#define TR_BINARY_INTEGERS(name, expression)                                                                 \
    TR_BINARY_LOOP(name##_i32, int32_t, int32_t, expression)                                                 \
    TR_BINARY_LOOP(name##_i64, int64_t, int64_t, expression)
#define TR_FAST_BINARY_INTEGERS(name, expression)                                                            \
    TR_FAST_BINARY_LOOP(name##_i32, int32_t, int32_t, expression)                                            \
    TR_FAST_BINARY_LOOP(name##_i64, int64_t, int64_t, expression)                                            \
    TR_FAST_BINARY_LOOP(name##_u8, uint8_t, uint8_t, expression)
#define TR_BINARY_UNSIGNED(name, expression) TR_BINARY_LOOP(name##_u64, uint64_t, uint64_t, expression)
#define TR_BINARY_COMPLEX(name, expression)                                                                  \
    TR_BINARY_LOOP(name##_c128, double complex, double complex, expression)

/* The same sets in a table of loops. */
#define TR_FLOATS(name) [TR_F32] = name##_f32, [TR_F64] = name##_f64
#define TR_INTEGERS(name) [TR_I32] = name##_i32, [TR_I64] = name##_i64
#define TR_UNSIGNED(name) [TR_U64] = name##_u64
#define TR_SIGNLESS_BYTES(name) [TR_I8] = name##_u8, [TR_U8] = name##_u8
#define TR_COMPLEXES(name) [TR_C64] = name##_c64, TR_COMPLEX(name)
#define TR_COMPLEX(name) [TR_C128] = name##_c128

/* Whichever is a NaN wins. With a logical or, folds would not vectorise. */
#define TR_LARGER(x, y) (((int)((x) != (x)) | (int)((x) > (y))) ? (x) : (y))
#define TR_SMALLER(x, y) (((int)((x) != (x)) | (int)((x) < (y))) ? (x) : (y))
