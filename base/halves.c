#include "base/halves.h"

#ifdef __x86_64__
#include <immintrin.h>

#define WITH_F16C __attribute__((target("avx2,f16c")))

enum {
    LANES = 8,
    AHEAD_BYTES = 2048, /* arithmetic converts a block at a time, and the next one lies there */
};

WITH_F16C static inline __m256 load(const uint16_t *from) {
    __builtin_prefetch((const void *)((uintptr_t)from + AHEAD_BYTES));
    return _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)from));
}

/* The instruction would keep some of a NaN's payload. */
WITH_F16C static inline void store(uint16_t *to, __m256 values) {
    const __m128i halves = _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT);
    const __m128i is_nan = _mm_cmpgt_epi16(halves & _mm_set1_epi16(0x7FFF), _mm_set1_epi16(0x7C00));
    _mm_storeu_si128((__m128i *)to, halves & ~(is_nan & _mm_set1_epi16(0x01FF)));
}

WITH_F16C static void widen(float *to, const uint16_t *from, int64_t count) {
    for (int64_t i = 0; i < count; i += LANES) _mm256_storeu_ps(to + i, load(from + i));
}

WITH_F16C static void narrow(uint16_t *to, const float *from, int64_t count) {
    for (int64_t i = 0; i < count; i += LANES) store(to + i, _mm256_loadu_ps(from + i));
}

WITH_F16C static void combine(tr_half_operation operation, uint16_t *to, const uint16_t *x, const uint16_t *y,
                              int64_t count) {
    for (int64_t i = 0; i < count; i += LANES) {
        const __m256 a = load(x + i), b = load(y + i);
        store(to + i, operation == TR_HALF_SUM ? a + b : operation == TR_HALF_DIFFERENCE ? a - b : a * b);
    }
}

/* F16C came before AVX2, and clang can ask only for the latter. */
static int64_t count_to_do(int64_t count) {
    return __builtin_cpu_supports("avx2") ? count - count % LANES : 0;
}

int64_t tr_widen_halves(float *to, const uint16_t *from, int64_t count) {
    const int64_t done = count_to_do(count);
    if (done) widen(to, from, done);
    return done;
}

int64_t tr_narrow_to_halves(uint16_t *to, const float *from, int64_t count) {
    const int64_t done = count_to_do(count);
    if (done) narrow(to, from, done);
    return done;
}

int64_t tr_combine_halves(tr_half_operation operation, uint16_t *to, const uint16_t *x, const uint16_t *y,
                          int64_t count) {
    const int64_t done = count_to_do(count);
    if (done) combine(operation, to, x, y, done);
    return done;
}

#else

int64_t tr_combine_halves(tr_half_operation operation, uint16_t *to, const uint16_t *x, const uint16_t *y,
                          int64_t count) {
    (void)operation, (void)to, (void)x, (void)y, (void)count;
    return 0;
}

int64_t tr_widen_halves(float *to, const uint16_t *from, int64_t count) {
    (void)to, (void)from, (void)count;
    return 0;
}

int64_t tr_narrow_to_halves(uint16_t *to, const float *from, int64_t count) {
    (void)to, (void)from, (void)count;
    return 0;
}
#endif
