/* What we need of threads beyond pthreads. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* The thread blocks every signal, as those are the program's. Its name is cut to what Linux keeps. */
bool tr_thread_start(pthread_t *thread, const char *name, void *(*main)(void *), void *argument);

int64_t tr_monotonic_ns(void);

/* Busy waiting: `for (tr_spin spin = {0}; !ready() && tr_spin_on(&spin, limit_ns);) {}`. */
typedef struct {
    int64_t patience_ns; /* before it offers its core to other threads */
    unsigned rounds;
    int64_t start_ns;
} tr_spin;

bool tr_spin_on(tr_spin *spin, int64_t limit_ns);

/* Sleeps while *word is `expected`; may return early. */
void tr_futex_wait(atomic_int *word, int expected);
void tr_futex_wait_for(atomic_int *word, int expected, int64_t most_ns);
void tr_futex_wake(atomic_int *word, int threads);

/* Kernels run with denormal numbers flushed to zero, as TensorFlow's do. Returns the former mode. */
uint64_t tr_flush_denormals(void);
void tr_restore_denormals(uint64_t mode);
