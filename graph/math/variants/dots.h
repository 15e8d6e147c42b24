/* Products of words that hold several narrow terms: each lane of a sum gains the dot product of two words.
 *
 * An extension's instruction is written out, so that no compiler flag lets it stray into other code. Where
 * tests ask for AVX-512's geometry on any CPU, plain C stands in for it. */
#pragma once

#include "graph/math/variants/lanes.h"

#if defined(WITH_AVX512) || defined(WITH_AVX2)
#define WITH_AVX
#elif LANES == 16
#define EMULATES_AVX512
#endif

/* The term of that many bits that starts at bit `first`. */
INLINE ints signed_term(bits words, int first, int size) {
    return (ints)(words << (32 - size - first)) >> (32 - size);
}

INLINE bits add_int32(bits sum, bits a, bits b) {
    sum += a * b;
#ifdef WITH_AVX
    __asm__("" : "+v"(sum)); /* or the compiler would regroup a tile's sums, and run out of registers */
#endif
    return sum;
}

INLINE bits add_int16_pairs(bits sum, bits a, bits b) {
#if defined(WITH_AVX)
    bits pairs;
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+v"(sum), "=&v"(pairs) : "v"(a), "v"(b));
    return sum;
#elif defined(WITH_SSE2)
    return sum + (bits)_mm_madd_epi16((__m128i)a, (__m128i)b);
#elif defined(WITH_NEON)
    const int16x8_t x = (int16x8_t)a, y = (int16x8_t)b;
    return sum + (bits)vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y));
#else
    return sum + (bits)(signed_term(a, 0, 16) * signed_term(b, 0, 16)) +
           (bits)(signed_term(a, 16, 16) * signed_term(b, 16, 16));
#endif
}

/* b's bytes are signed. Without an extension two products are first added in 16 bits, which limits them. */
#if defined(WITH_AVX) || defined(EMULATES_AVX512)
#define BYTE_TYPE TR_UINT8
#define PLAIN_WEIGHT_LIMIT 64
#else
#define BYTE_TYPE TR_INT8
#define PLAIN_WEIGHT_LIMIT 127
#endif

#ifdef EMULATES_AVX512
INLINE ints two_bytes(bits a, bits b, int first) {
    return (ints)(a >> first & 255) * signed_term(b, first, 8) +
           (ints)(a >> (first + 8) & 255) * signed_term(b, first + 8, 8);
}
#endif

INLINE bits add_int8_quads(bits sum, bits a, bits b) {
#if defined(WITH_AVX)
#define ONES(first) 0x10001, 0x10001, 0x10001, 0x10001
    static const bits ones = {EACH_QUAD(ONES)}; /* in memory, as AVX2 has no register to spare */
    bits pairs;
    __asm__("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
            : "+v"(sum), "=&v"(pairs)
#if REGISTERS == 32
            : "v"(a), "v"(b), "v"(ones));
#else
            : "v"(a), "v"(b), "m"(ones));
#endif
    return sum;
#elif defined(WITH_NEON)
    const int8x16_t x = (int8x16_t)a, y = (int8x16_t)b;
    return (bits)vpadalq_s16((int32x4_t)sum,
                             vpaddq_s16(vmull_s8(vget_low_s8(x), vget_low_s8(y)), vmull_high_s8(x, y)));
#elif defined(EMULATES_AVX512)
    return sum + (bits)signed_term((bits)two_bytes(a, b, 0), 0, 16) +
           (bits)signed_term((bits)two_bytes(a, b, 16), 0, 16);
#else
    typedef int16_t shorts __attribute__((vector_size(LANES * 4)));
    sum = add_int16_pairs(sum, (bits)((shorts)a >> 8), (bits)((shorts)b >> 8));
    return add_int16_pairs(sum, (bits)((shorts)(a << 8) >> 8), (bits)((shorts)(b << 8) >> 8));
#endif
}

#if defined(WITH_AVX) || defined(WITH_NEON) || defined(EMULATES_AVX512)
#define HAS_INT8_EXTENSION
INLINE bits add_int8_quads_extended(bits sum, bits a, bits b) {
#if defined(WITH_AVX512)
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#elif defined(WITH_AVX2)
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
#elif defined(WITH_NEON)
    __asm__(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(a), "w"(b));
#else
    sum += (bits)(two_bytes(a, b, 0) + two_bytes(a, b, 16));
#endif
    return sum;
}
#endif

/* The first or the second bfloat16 of each word. */
INLINE floats widen_bfloat16(bits words, int which) {
    return (floats)(which ? words >> 16 << 16 : words << 16);
}

#if LANES == 16
#define HAS_BFLOAT16_EXTENSION
INLINE bits add_bfloat16_pairs_extended(bits sum, bits a, bits b) {
#ifdef WITH_AVX512
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
#else
    return (bits)((floats)sum + widen_bfloat16(a, 1) * widen_bfloat16(b, 1) +
                  widen_bfloat16(a, 0) * widen_bfloat16(b, 0));
#endif
}
#endif
