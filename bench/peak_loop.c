/* Compiled for each instruction set, with FMA_LOOP as its name and LANES floats in a register. */

/* Enough independent sums to hide the latency of every unit, and few enough to stay in registers. */
#if defined(__aarch64__)
#define SUMS 24
#else
#define SUMS 12
#endif

typedef float lanes __attribute__((vector_size(LANES * sizeof(float))));

double FMA_LOOP(long rounds) {
    /* Volatile, so that the compiler can neither work out the sums nor drop them. */
    volatile float first = 1.2345F, growth = 1e-7F;
    const lanes factor = (lanes){0} + growth;
    lanes sums[SUMS];
    for (int i = 0; i < SUMS; i++) sums[i] = (lanes){0} + first;
    for (long round = 0; round < rounds; round++) {
#pragma GCC unroll 24
        for (int i = 0; i < SUMS; i++) sums[i] += sums[i] * factor;
    }
    volatile lanes kept;
    for (int i = 0; i < SUMS; i++) kept = sums[i];
    (void)kept;
    return 2.0 * LANES * SUMS * (double)rounds;
}
