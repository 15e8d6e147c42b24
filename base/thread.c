#include "base/thread.h"

#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <xmmintrin.h>

static const uint64_t flush_bits = 0x8040; /* flush to zero, and denormals are zero */

static uint64_t float_mode(void) {
    return _mm_getcsr();
}

static void set_float_mode(uint64_t mode) {
    _mm_setcsr((unsigned)mode);
}

static void relax(void) {
    _mm_pause();
}
#elif defined(__aarch64__)
static const uint64_t flush_bits = 1 << 24; /* FZ, which flushes operands and results */

static uint64_t float_mode(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

static void set_float_mode(uint64_t mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"(mode));
}

static void relax(void) {
    __asm__ volatile("isb"); /* stalls about as long as x86's pause, whereas most cores ignore a yield */
}
#else
#error "Troupe runs on x86-64 and arm64"
#endif

uint64_t tr_flush_denormals(void) {
    const uint64_t mode = float_mode();
    set_float_mode(mode | flush_bits);
    return mode;
}

void tr_restore_denormals(uint64_t mode) {
    set_float_mode(mode);
}

bool tr_thread_start(pthread_t *thread, const char *name, void *(*main)(void *), void *argument) {
    sigset_t all, former;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &former);
    const bool started = pthread_create(thread, NULL, main, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    if (!started) return false;
    char short_name[16];
    snprintf(short_name, sizeof short_name, "%s", name);
    pthread_setname_np(*thread, short_name);
    return true;
}

int64_t tr_monotonic_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

bool tr_spin_on(tr_spin *spin, int64_t limit_ns) {
    enum {
        ROUNDS_A_READING = 64
    };
    relax();
    if (++spin->rounds % ROUNDS_A_READING) return true;
    const int64_t now = tr_monotonic_ns();
    if (!spin->start_ns) spin->start_ns = now;
    /* With more threads than cores, the one that is awaited may need this core. */
    if (now - spin->start_ns > spin->patience_ns) sched_yield();
    return now - spin->start_ns < limit_ns;
}

void tr_futex_wait(atomic_int *word, int expected) {
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, expected, NULL, NULL, 0);
}

void tr_futex_wait_for(atomic_int *word, int expected, int64_t most_ns) {
    const struct timespec most = {most_ns / 1000000000, most_ns % 1000000000};
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, expected, &most, NULL, 0);
}

void tr_futex_wake(atomic_int *word, int threads) {
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, threads, NULL, NULL, 0);
}
