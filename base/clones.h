/* For a plain loop that the compiler vectorises: a second copy in AVX2, picked when the library loads. It has
 * no fused multiply-add, so both give the same results. */
#pragma once

/* For a function whose callers pass constants, or that must become part of their clones. */
#define TR_INLINED static inline __attribute__((always_inline))

/* Sanitizers cannot run that early, and clang does not clone static functions reliably. */
#if defined(__x86_64__) && !defined(__clang__) && !defined(TR_SANITIZE_ADDRESS) &&                           \
    !defined(TR_SANITIZE_THREAD)
#define TR_CLONED __attribute__((target_clones("avx2", "default")))
#else
#define TR_CLONED
#endif
