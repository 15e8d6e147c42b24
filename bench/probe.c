#include "bench/probe.h"

#include <errno.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static double read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

double seconds_now(void) {
    return read_clock(CLOCK_MONOTONIC);
}

double cpu_seconds_now(void) {
    return read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

int core_count(void) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores)
                                                           : (int)sysconf(_SC_NPROCESSORS_ONLN);
}

double memory_mb(const char *field) {
    FILE *status = fopen("/proc/self/status", "r");
    char line[256];
    while (status && fgets(line, sizeof line, status)) {
        if (strncmp(line, field, strlen(field)) != 0) continue;
        fclose(status);
        return strtod(line + strlen(field) + 1, NULL) * 1024 / 1e6;
    }
    fail("/proc/self/status does not tell %s", field);
}

bool asks_for_rows(int argc, char **argv) {
    return argc == 2 && strcmp(argv[1], "--list") == 0;
}

void tell_row(const char *section, const char *name, double amount) {
    printf("%s/%s\t%.17g\n", section, name, amount);
}

void tell(double figure) {
    printf("%.9g\n", figure);
    fflush(stdout);
}

void fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s: ", program_invocation_short_name);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    exit(1);
}
