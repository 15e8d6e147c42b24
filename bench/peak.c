#include "bench/peak.h"

#include "bench/probe.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    ROUNDS_BETWEEN_CLOCKS = 100000
};

double fma_portable(long rounds);
double fma_avx2(long rounds);
double fma_avx512(long rounds);

const fma_loop *fma_loops(void) {
#if defined(__x86_64__)
    static const fma_loop wide[] = {{"AVX-512", fma_avx512}, {"AVX2", fma_avx2}, {0}};
    if (__builtin_cpu_supports("avx512f")) return wide;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return wide + 1;
#endif
    static const fma_loop narrow[] = {{"128 bits", fma_portable}, {0}};
    return narrow;
}

typedef struct {
    pthread_t thread;
    const fma_loop *loop;
    double deadline, operations;
} core;

static void *keep_multiplying(void *argument) {
    core *self = argument;
    do {
        self->operations += self->loop->run(ROUNDS_BETWEEN_CLOCKS);
    } while (seconds_now() < self->deadline);
    return NULL;
}

double measure_peak_gflops(const fma_loop *loop, double seconds) {
    const int count = core_count();
    core *cores = calloc((size_t)count, sizeof *cores);
    const double start = seconds_now();
    for (int i = 0; i < count; i++) {
        cores[i] = (core){.loop = loop, .deadline = start + seconds};
        if (pthread_create(&cores[i].thread, NULL, keep_multiplying, &cores[i]) != 0)
            fail("cannot start %d threads", count);
    }
    double operations = 0;
    for (int i = 0; i < count; i++) {
        pthread_join(cores[i].thread, NULL);
        operations += cores[i].operations;
    }
    free(cores);
    return operations / (seconds_now() - start) / 1e9;
}
