/* The most float32 arithmetic that the cores can do: multiply-adds that never leave the registers. */
#pragma once

typedef struct {
    const char *name;
    /* Returns how many operations it did. */
    double (*run)(long rounds);
} fma_loop;

/* Those that this CPU can run, widest first. A zeroed one ends them. */
const fma_loop *fma_loops(void);
/* On every core at once. */
double measure_peak_gflops(const fma_loop *loop, double seconds);
