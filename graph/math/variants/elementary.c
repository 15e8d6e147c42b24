/* Arrays, cut into the vectors that SLEEF takes. */
#include "graph/math/elementary.h"

#include "base/memory.h"
#include "graph/math/prefetch.h"
#include "graph/math/variants/lanes.h"

#include <sleef.h>

#if defined(WITH_AVX512)
#define SLEEF_f32(name, error) Sleef_##name##f16_##error##avx512f
#define SLEEF_f64(name, error) Sleef_##name##d8_##error##avx512f
#elif defined(WITH_AVX2)
#define SLEEF_f32(name, error) Sleef_##name##f8_##error##avx2
#define SLEEF_f64(name, error) Sleef_##name##d4_##error##avx2
#elif defined(WITH_SSE2) || defined(WITH_NEON)
#define SLEEF_f32(name, error) Sleef_##name##f4_##error
#define SLEEF_f64(name, error) Sleef_##name##d2_##error
#else
#define SLEEF_f32(name, error) Sleef_##name##f_##error
#define SLEEF_f64(name, error) Sleef_##name##_##error
#define WITHOUT_VECTORS
#endif

typedef float number_f32;
typedef double number_f64;
#ifdef WITHOUT_VECTORS
typedef float vector_f32;
typedef double vector_f64;
#else
typedef float vector_f32 __attribute__((vector_size(LANES * 4)));
typedef double vector_f64 __attribute__((vector_size(LANES * 4)));
#endif

enum {
    PIECE = 256, /* elements that are searched for large ones, and are then still cached */
    WIDTH_f32 = sizeof(vector_f32) / sizeof(number_f32),
    WIDTH_f64 = sizeof(vector_f64) / sizeof(number_f64),
};

/* The last elements are padded to a vector, so that they get the same bits as any others. */
#define DRIVERS(type)                                                                                        \
    INLINE vector_##type gather_##type(const number_##type *x, int64_t step, int64_t count) {                \
        number_##type lanes[WIDTH_##type] = {0};                                                             \
        vector_##type vector;                                                                                \
        for (int64_t i = 0; i < tr_min(count, WIDTH_##type); i++) lanes[i] = x[i * step];                    \
        memcpy(&vector, step &&count == WIDTH_##type ? x : lanes, sizeof vector);                            \
        return vector;                                                                                       \
    }                                                                                                        \
    __attribute__((noinline)) static void map_with_care_##type(                                              \
        vector_##type (*function)(vector_##type), double (*exact)(double), number_##type limit,              \
        const number_##type *x, number_##type *y, int64_t count) {                                           \
        for (int64_t i = 0; i < count; i += WIDTH_##type) {                                                  \
            const int64_t piece = tr_min(WIDTH_##type, count - i);                                           \
            const vector_##type results = function(gather_##type(x + i, 1, piece));                          \
            number_##type lanes[WIDTH_##type];                                                               \
            memcpy(lanes, &results, sizeof results);                                                         \
            for (int64_t j = 0; j < piece; j++)                                                              \
                y[i + j] = fabs((double)x[i + j]) > limit ? (number_##type)exact(x[i + j]) : lanes[j];       \
        }                                                                                                    \
    }                                                                                                        \
    INLINE void map_##type(vector_##type (*function)(vector_##type), double (*exact)(double),                \
                           number_##type limit, const number_##type *x, number_##type *y, int64_t count) {   \
        for (int64_t done = 0; done < count; done += PIECE) {                                                \
            const int64_t end = tr_min(done + PIECE, count);                                                 \
            int64_t i = done, has_large = 0;                                                                 \
            if (limit < INFINITY)                                                                            \
                for (int64_t j = done; j < end; j++) has_large |= (x[j] > limit) | (x[j] < -limit);          \
            for (; !has_large && i + WIDTH_##type <= end; i += WIDTH_##type) {                               \
                tr_prefetch_near(x + i, PIECE * sizeof *x);                                                  \
                tr_prefetch_near(y + i, PIECE * sizeof *x);                                                  \
                const vector_##type results = function(gather_##type(x + i, 1, WIDTH_##type));               \
                memcpy(y + i, &results, sizeof results);                                                     \
            }                                                                                                \
            if (i < end) map_with_care_##type(function, exact, limit, x + i, y + i, end - i);                \
        }                                                                                                    \
    }

DRIVERS(f32)
DRIVERS(f64)

/* Softmax and the samplers spend their time here, and a call of SLEEF's takes twice as long. For |x| <= 708.
 */
INLINE vector_f64 own_exp_f64(vector_f64 x) {
    typedef uint64_t words __attribute__((vector_size(sizeof x)));
    const double rounder = 0x1.8p52 + 1023; /* adding it leaves a biased exponent in the low bits */
    const vector_f64 shifted = x * M_LOG2E + rounder, whole = shifted - rounder;
    /* ln 2 in two parts, the first so short that its multiples are exact. */
    const vector_f64 r = x - whole * 0x1.62e42feep-1 - whole * 0x1.a39ef35793c76p-33, square = r * r;
    static const double inverse_factorials[][2] = {{1.0 / 39916800, 1.0 / 3628800},
                                                   {1.0 / 362880, 1.0 / 40320},
                                                   {1.0 / 5040, 1.0 / 720},
                                                   {1.0 / 120, 1.0 / 24},
                                                   {1.0 / 6, 1.0 / 2}};
    vector_f64 tail = r * (1.0 / 6227020800) + 1.0 / 479001600;
    UNROLLED for (size_t i = 0; i < TR_COUNT(inverse_factorials); i++) tail =
        tail * square + (r * inverse_factorials[i][0] + inverse_factorials[i][1]);
    words exponent;
    vector_f64 scale;
    memcpy(&exponent, &shifted, sizeof exponent);
    exponent <<= 52;
    memcpy(&scale, &exponent, sizeof scale);
    return (tail * square + r + 1) * scale;
}

#define CALL_u10(type, name) SLEEF_##type(name, u10)
#define CALL_u35(type, name) SLEEF_##type(name, u35)
#define CALL_own(type, name) own_##name##_##type

#define LOOP(name, type, error, limit)                                                                       \
    static inline vector_##type name##_of_##type(vector_##type x) {                                          \
        return CALL_##error(type, name)(x);                                                                  \
    }                                                                                                        \
    static void name##_##type(const number_##type *x, number_##type *y, int64_t count) {                     \
        map_##type(name##_of_##type, name, limit, x, y, count);                                              \
    }
#define LOOPS(name, error_f32, error_f64, limit_f32, limit_f64)                                              \
    LOOP(name, f32, error_f32, limit_f32)                                                                    \
    LOOP(name, f64, error_f64, limit_f64)

TR_ELEMENTARY_FUNCTIONS(LOOPS)

#define ARC_TANGENT_LOOP(type)                                                                               \
    static void atan2_##type(const number_##type *a, int64_t a_step, const number_##type *b, int64_t b_step, \
                             number_##type *y, int64_t count) {                                              \
        int64_t i = 0;                                                                                       \
        for (; i + WIDTH_##type <= count; i += WIDTH_##type) {                                               \
            const vector_##type results = SLEEF_##type(atan2, u35)(                                          \
                a_step ? gather_##type(a + i, 1, WIDTH_##type) : gather_##type(a, 0, WIDTH_##type),          \
                b_step ? gather_##type(b + i, 1, WIDTH_##type) : gather_##type(b, 0, WIDTH_##type));         \
            memcpy(y + i, &results, sizeof results);                                                         \
        }                                                                                                    \
        if (i >= count) return;                                                                              \
        const vector_##type last =                                                                           \
            SLEEF_##type(atan2, u35)(gather_##type(a + i * a_step, a_step, count - i),                       \
                                     gather_##type(b + i * b_step, b_step, count - i));                      \
        memcpy(y + i, &last, (size_t)(count - i) * sizeof *y);                                               \
    }

ARC_TANGENT_LOOP(f32)
ARC_TANGENT_LOOP(f64)

#define ENTRIES(name, ...) name##_f32, name##_f64,

const tr_elementary_loops VARIANT(tr_elementary_loops) = {TR_ELEMENTARY_FUNCTIONS(ENTRIES) ENTRIES(atan2, )};
