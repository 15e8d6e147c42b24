#include "graph/ops/math/complex_functions.h"

#include "graph/math/elementary.h"
#include "graph/ops/math/define.h"

enum {
    BLOCK = 256
};

/* The functions below work in place, on a block's real and imaginary parts. */

static inline void exp_parts_f32(float *re, float *im, int64_t count) {
    float sizes[BLOCK];
    tr_exp_f32(re, sizes, count);
    tr_cos_f32(im, re, count);
    tr_sin_f32(im, im, count);
    tr_binary_f32(TR_BINARY_MUL, TR_TWO_VECTORS, re, sizes, re, count);
    tr_binary_f32(TR_BINARY_MUL, TR_TWO_VECTORS, im, sizes, im, count);
}

static inline void exp_parts_f64(double *re, double *im, int64_t count) {
    double sizes[BLOCK];
    tr_elementary()->exp_f64(re, sizes, count);
    tr_elementary()->cos_f64(im, re, count);
    tr_elementary()->sin_f64(im, im, count);
    TR_EACH(count) re[i] *= sizes[i];
    TR_EACH(count) im[i] *= sizes[i];
}

/* NaN where the squares may have overflowed or lost digits. */
static inline double squared_size(double re, double im) {
    const double sum = re * re + im * im;
    return sum > 1e-290 && sum < 1e290 ? sum : NAN;
}

#define POLAR_PARTS(lane, type)                                                                              \
    static inline void log_parts_##lane(type *re, type *im, int64_t count) {                                 \
        double logs[BLOCK];                                                                                  \
        TR_EACH(count) logs[i] = squared_size(re[i], im[i]);                                                 \
        tr_elementary()->log_f64(logs, logs, count);                                                         \
        tr_elementary()->atan2_##lane(im, 1, re, 1, im, count);                                              \
        TR_EACH(count) re[i] = (type)(logs[i] / 2);                                                          \
    }                                                                                                        \
    static inline void sqrt_parts_##lane(type *re, type *im, int64_t count) {                                \
        TR_EACH(count) {                                                                                     \
            const double a = re[i], b = im[i];                                                               \
            const double larger = sqrt((sqrt(squared_size(a, b)) + fabs(a)) / 2);                            \
            const double smaller = fabs(b) / (2 * larger);                                                   \
            re[i] = (type)(a < 0 ? smaller : larger);                                                        \
            im[i] = (type)copysign(a < 0 ? larger : smaller, b);                                             \
        }                                                                                                    \
    }

POLAR_PARTS(f32, float)
POLAR_PARTS(f64, double)

/* The C library takes each element whose result is not finite. */
#define BY_PARTS(function, name, parts, type, pair)                                                          \
    TR_CLONED static void name##_quick(void *out, const void *in, int64_t count, double parameter) {         \
        (void)parameter;                                                                                     \
        type re[BLOCK], im[BLOCK];                                                                           \
        for (int64_t done = 0; done < count; done += BLOCK) {                                                \
            const int64_t piece = tr_min(count - done, BLOCK);                                               \
            TR_EACH(piece) {                                                                                 \
                re[i] = ((const pair *)in)[done + i].re;                                                     \
                im[i] = ((const pair *)in)[done + i].im;                                                     \
            }                                                                                                \
            parts(re, im, piece);                                                                            \
            TR_EACH(piece) {                                                                                 \
                ((pair *)out)[done + i] = (pair){fabs(re[i]) < INFINITY ? re[i] : NAN, im[i]};               \
            }                                                                                                \
        }                                                                                                    \
    }                                                                                                        \
    TR_UNARY_LOOP(name##_careful, type complex, type complex, function((double complex)x))                   \
    void name(void *out, const void *in, int64_t count, double parameter) {                                  \
        (void)parameter;                                                                                     \
        tr_map_with_care(name##_quick, name##_careful, sizeof(pair), out, in, count);                        \
    }

#define BOTH_WIDTHS(function)                                                                                \
    BY_PARTS(function, tr_##function##_c64, function##_parts_f32, float, tr_c64)                             \
    BY_PARTS(function, tr_##function##_c128, function##_parts_f64, double, tr_c128)

BOTH_WIDTHS(exp)
BOTH_WIDTHS(log)
BOTH_WIDTHS(sqrt)
