/* The elementary functions that vector.h lacks, over arrays of float32 or float64, from SLEEF. All that
 * vector.h promises of its loops holds for these. */
#pragma once

#include <stdint.h>

/* Each with its worst error in tenths of the last place, as SLEEF names it, in float32 and in float64, or
 * `own` for one of ours. Then the magnitudes past which it may overflow too early, so that the C library
 * takes over. */
#define TR_ELEMENTARY_FUNCTIONS(X)                                                                           \
    X(exp, u10, own, 88, 708)                                                                                \
    X(expm1, u10, u10, 88, 709)                                                                              \
    X(log, u35, u35, INFINITY, INFINITY)                                                                     \
    X(log1p, u10, u10, 1e30F, 1e300)                                                                         \
    X(sin, u35, u10, INFINITY, INFINITY)                                                                     \
    X(cos, u35, u10, INFINITY, INFINITY)                                                                     \
    X(tan, u35, u10, INFINITY, INFINITY)                                                                     \
    X(asin, u35, u10, INFINITY, INFINITY)                                                                    \
    X(acos, u35, u10, INFINITY, INFINITY)                                                                    \
    X(atan, u35, u35, INFINITY, INFINITY)                                                                    \
    X(sinh, u35, u35, 88, 709)                                                                               \
    X(cosh, u35, u35, 88, 709)                                                                               \
    X(tanh, u35, u35, INFINITY, INFINITY)                                                                    \
    X(asinh, u10, u10, 1e18F, 1e150)                                                                         \
    X(acosh, u10, u10, 1e18F, 1e150)                                                                         \
    X(atanh, u10, u10, INFINITY, INFINITY)

typedef struct {
#define TR_ELEMENTARY_MEMBERS(name, ...)                                                                     \
    void (*name##_f32)(const float *x, float *y, int64_t count);                                             \
    void (*name##_f64)(const double *x, double *y, int64_t count);
    TR_ELEMENTARY_FUNCTIONS(TR_ELEMENTARY_MEMBERS)
    /* A step is 1, or 0 for one element that stands for all. */
    void (*atan2_f32)(const float *a, int64_t a_step, const float *b, int64_t b_step, float *y,
                      int64_t count);
    void (*atan2_f64)(const double *a, int64_t a_step, const double *b, int64_t b_step, double *y,
                      int64_t count);
} tr_elementary_loops;

/* Those of the instruction set in use. */
const tr_elementary_loops *tr_elementary(void);
