/* The vector type of the variant being compiled. Every variant is one source over this layer, and only this
 * file and dots.h name an instruction set. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#if defined(__AVX512F__)
#define LANES 16
#define WITH_AVX512
#elif defined(__AVX2__)
#define LANES 8
#define WITH_AVX2
#elif !defined(LANES) /* tests ask for 16, so that any CPU runs that geometry */
#define LANES 4
#if defined(__SSE2__)
#define WITH_SSE2
#elif defined(__aarch64__)
#define WITH_NEON
#endif
#endif

#if defined(WITH_AVX512) || defined(WITH_AVX2) || defined(WITH_SSE2)
#include <immintrin.h>
#elif defined(WITH_NEON)
#include <arm_neon.h>
#endif

#if defined(WITH_AVX512) || defined(WITH_AVX2) || defined(WITH_NEON)
#define FUSES_PRODUCTS
#endif

#if LANES == 16 || defined(WITH_NEON)
#define REGISTERS 32
#else
#define REGISTERS 16
#endif

/* VARIANT(tr_thing) is tr_thing_avx2, and so on. */
#define JOIN_NOW(name, variant) name##_##variant
#define JOIN(name, variant) JOIN_NOW(name, variant)
#define VARIANT(name) JOIN(name, TR_ISA_NAME)

/* For functions whose constant arguments must shape the code, as a tile's sizes do. */
#define INLINE static inline __attribute__((always_inline))
/* A sanitizer would take long to instrument each copy. */
#if defined(TR_SANITIZE_ADDRESS) || defined(TR_SANITIZE_THREAD)
#define UNROLLED
#define PARTLY_UNROLLED
#else
#define UNROLLED _Pragma("GCC unroll 16")
#define PARTLY_UNROLLED _Pragma("GCC unroll 5")
#endif

/* Keeps a running value in one register, which the compiler would otherwise split in an unrolled loop. */
#define KEEP_WHOLE(value) __asm__("" : "+r"(value))

typedef float floats __attribute__((vector_size(LANES * 4)));
typedef int32_t ints __attribute__((vector_size(LANES * 4))); /* comparisons give -1 or 0 in each lane */
typedef uint32_t bits __attribute__((vector_size(LANES * 4)));
typedef float loose_floats __attribute__((vector_size(LANES * 4), aligned(4), may_alias));

#if LANES == 16
#define EACH_QUAD(quad) quad(0), quad(4), quad(8), quad(12)
#elif LANES == 8
#define EACH_QUAD(quad) quad(0), quad(4)
#else
#define EACH_QUAD(quad) quad(0)
#endif

#ifdef __clang__
#define SHUFFLE(a, b, quad) __builtin_shufflevector(a, b, EACH_QUAD(quad))
#else
#define SHUFFLE(a, b, quad) __builtin_shuffle(a, b, (ints){EACH_QUAD(quad)})
#endif

INLINE floats splat(float value) {
#define SAME_VALUE(first) value, value, value, value
    return (floats){EACH_QUAD(SAME_VALUE)};
}

/* True in the lanes before `count`. */
INLINE ints first_lanes(int count) {
#define IN_ORDER(first) first, first + 1, first + 2, first + 3
    return (ints){EACH_QUAD(IN_ORDER)} < count;
}

INLINE floats load(const float *from) {
    return *(const loose_floats *)from;
}

INLINE void store(float *to, floats value) {
    *(loose_floats *)to = value;
}

/* The first `count` lanes, from 0 to LANES; the rest are zero. Four go without a mask, as a masked access
 * waits for the store before it to finish. */
INLINE floats load_part(const float *from, int count) {
#if defined(WITH_AVX512)
    if (count == 4) return _mm512_zextps128_ps512(_mm_loadu_ps(from));
    return _mm512_maskz_loadu_ps((__mmask16)((1u << count) - 1), from);
#elif defined(WITH_AVX2)
    if (count == 4) return _mm256_zextps128_ps256(_mm_loadu_ps(from));
    return _mm256_maskload_ps(from, (__m256i)first_lanes(count));
#elif defined(WITH_NEON)
    if (count == 4) return load(from);
    float32x4_t value = vdupq_n_f32(0);
    if (count > 0) value = vld1q_lane_f32(from, value, 0);
    if (count > 1) value = vld1q_lane_f32(from + 1, value, 1);
    if (count > 2) value = vld1q_lane_f32(from + 2, value, 2);
    return value;
#else
    floats value = {0};
    memcpy(&value, from, (size_t)count * sizeof(float));
    return value;
#endif
}

INLINE void store_part(float *to, floats value, int count) {
#if defined(WITH_AVX512)
    if (count == 4)
        _mm_storeu_ps(to, _mm512_castps512_ps128(value));
    else
        _mm512_mask_storeu_ps(to, (__mmask16)((1u << count) - 1), value);
#elif defined(WITH_AVX2)
    /* In pieces, as AMD's masked store is slow. */
    __m128 rest = _mm256_castps256_ps128(value);
    if (count & 8) store(to, value);
    if (count & 4) {
        _mm_storeu_ps(to, rest);
        rest = _mm256_extractf128_ps(value, 1);
    }
    if (count & 2) {
        _mm_storeu_si64(to + (count & 4), _mm_castps_si128(rest));
        rest = _mm_movehl_ps(rest, rest);
    }
    if (count & 1) _mm_store_ss(to + (count & 6), rest);
#elif defined(WITH_NEON)
    if (count > 0) vst1q_lane_f32(to, value, 0);
    if (count > 1) vst1q_lane_f32(to + 1, value, 1);
    if (count > 2) vst1q_lane_f32(to + 2, value, 2);
    if (count > 3) vst1q_lane_f32(to + 3, value, 3);
#else
    memcpy(to, &value, (size_t)count * sizeof(float));
#endif
}

/* For a positive `count`, which may be more than a vector holds. */
INLINE floats load_up_to(const float *from, int64_t count) {
    return count >= LANES ? load(from) : load_part(from, (int)count);
}

INLINE void store_up_to(float *to, floats value, int64_t count) {
    if (count >= LANES)
        store(to, value);
    else
        store_part(to, value, (int)count);
}

INLINE floats choose(ints where, floats then, floats otherwise) {
#if defined(WITH_AVX2)
    return _mm256_blendv_ps(otherwise, then, (floats)where);
#elif defined(WITH_NEON)
    return vbslq_f32((uint32x4_t)where, then, otherwise);
#else
    return (floats)((where & (ints)then) | (~where & (ints)otherwise));
#endif
}

INLINE bool any_lane(ints where) {
#if defined(WITH_AVX512)
    return _mm512_movepi32_mask((__m512i)where) != 0;
#elif defined(WITH_AVX2)
    return _mm256_movemask_ps((floats)where) != 0;
#else
    int32_t any = 0;
    for (int i = 0; i < LANES; i++) any |= where[i];
    return any != 0;
#endif
}

/* These two give `value` if either is NaN, or both are zeros. NEON's own maximum and minimum do not. */
INLINE floats at_least(floats bound, floats value) {
#if defined(WITH_AVX512)
    return _mm512_max_ps(bound, value);
#elif defined(WITH_AVX2)
    return _mm256_max_ps(bound, value);
#elif defined(WITH_SSE2)
    return _mm_max_ps(bound, value);
#else
    return choose(bound > value, bound, value);
#endif
}

INLINE floats at_most(floats bound, floats value) {
#if defined(WITH_AVX512)
    return _mm512_min_ps(bound, value);
#elif defined(WITH_AVX2)
    return _mm256_min_ps(bound, value);
#elif defined(WITH_SSE2)
    return _mm_min_ps(bound, value);
#else
    return choose(bound < value, bound, value);
#endif
}

/* a * b + c, rounded once where the instruction set can. */
INLINE floats multiply_add(floats a, floats b, floats c) {
#if defined(WITH_AVX512)
    return _mm512_fmadd_ps(a, b, c);
#elif defined(WITH_AVX2)
    return _mm256_fmadd_ps(a, b, c);
#elif defined(WITH_NEON)
    return vfmaq_f32(c, a, b);
#else
    return a * b + c;
#endif
}

/* sum + a * b in the sum's own register. Left to itself, the compiler moves a tile's sums about. */
INLINE floats add_product(floats sum, floats a, floats b) {
#if defined(WITH_AVX512) || defined(WITH_AVX2)
    __asm__("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
#else
    return multiply_add(a, b, sum);
#endif
}

/* sum * scale in the sum's own register. It is never fused with what follows, so all tiles give the same
 * bits. */
INLINE floats scaled_by(floats sum, floats scale) {
#if defined(WITH_AVX512) || defined(WITH_AVX2)
    __asm__("vmulps %1, %0, %0" : "+v"(sum) : "vm"(scale));
    return sum;
#else
    return multiply_add(sum, scale, splat(-0.0f));
#endif
}

INLINE floats power_of_two(ints exponent) {
    return (floats)(((bits)exponent + 127) << 23);
}

/* x * 2^exponent, which may be subnormal or infinite, rounded once. */
INLINE floats scaled(floats x, ints exponent) {
#if defined(WITH_AVX512)
    return _mm512_scalef_ps(x, __builtin_convertvector(exponent, floats));
#else
    const ints half = exponent >> 1;
    return x * power_of_two(half) * power_of_two(exponent - half);
#endif
}

INLINE floats square_root(floats value) {
#if defined(WITH_AVX512)
    return _mm512_sqrt_ps(value);
#elif defined(WITH_AVX2)
    return _mm256_sqrt_ps(value);
#elif defined(WITH_NEON)
    return vsqrtq_f32(value);
#else
    for (int i = 0; i < LANES; i++) value[i] = sqrtf(value[i]);
    return value;
#endif
}

/* Four floats from each of LANES / 4 places, `stride` apart. */
INLINE floats load_quads(const float *from, int64_t stride) {
#if defined(WITH_AVX512)
    floats value = _mm512_castps128_ps512(_mm_loadu_ps(from));
    value = _mm512_insertf32x4(value, _mm_loadu_ps(from + stride), 1);
    value = _mm512_insertf32x4(value, _mm_loadu_ps(from + 2 * stride), 2);
    return _mm512_insertf32x4(value, _mm_loadu_ps(from + 3 * stride), 3);
#elif defined(WITH_AVX2)
    return _mm256_loadu2_m128(from + stride, from);
#else
    floats value;
    for (int i = 0; i < LANES / 4; i++) memcpy((char *)&value + 16 * i, from + i * stride, 16);
    return value;
#endif
}

/* Four adjacent columns of LANES rows, each column as a vector. */
INLINE void load_columns(const float *from, int64_t stride, floats columns[4]) {
#define ZIP_LOW(first) first, first + LANES, first + 1, first + 1 + LANES
#define ZIP_HIGH(first) first + 2, first + 2 + LANES, first + 3, first + 3 + LANES
    floats rows[4];
    UNROLLED for (int i = 0; i < 4; i++) rows[i] = load_quads(from + i * stride, 4 * stride);
    const floats even_low = SHUFFLE(rows[0], rows[2], ZIP_LOW), odd_low = SHUFFLE(rows[1], rows[3], ZIP_LOW);
    const floats even_high = SHUFFLE(rows[0], rows[2], ZIP_HIGH);
    const floats odd_high = SHUFFLE(rows[1], rows[3], ZIP_HIGH);
    columns[0] = SHUFFLE(even_low, odd_low, ZIP_LOW);
    columns[1] = SHUFFLE(even_low, odd_low, ZIP_HIGH);
    columns[2] = SHUFFLE(even_high, odd_high, ZIP_LOW);
    columns[3] = SHUFFLE(even_high, odd_high, ZIP_HIGH);
}

/* Trades each lane with the one whose number differs in that bit, which is 1, 2, 4 or 8. */
INLINE floats swap_lanes(floats value, int bit) {
#define SWAP_8(first) IN_ORDER((first ^ 8) % LANES)
#define SWAP_4(first) IN_ORDER((first ^ 4) % LANES)
#define SWAP_2(first) first + 2, first + 3, first, first + 1
#define SWAP_1(first) first + 1, first, first + 3, first + 2
    if (bit == 8) return SHUFFLE(value, value, SWAP_8);
    if (bit == 4) return SHUFFLE(value, value, SWAP_4);
    return bit == 2 ? SHUFFLE(value, value, SWAP_2) : SHUFFLE(value, value, SWAP_1);
}

/* Combines all the lanes, as a tree. */
INLINE float across_lanes(floats value, floats (*combine)(floats, floats)) {
    UNROLLED for (int bit = LANES / 2; bit > 0; bit /= 2) value = combine(value, swap_lanes(value, bit));
    return value[0];
}
