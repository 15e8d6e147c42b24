/* troupe-bench [LIBRARY_PATH]: times each workload in a process of its own, and prints one table.
 * LIBRARY_PATH is the LD_LIBRARY_PATH under which the loader finds another libtensorflow.so.2, which is timed
 * in turn. */
#include "bench/timing.h"

#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    ROUNDS = 3
};

typedef struct {
    double checksum, step_us, first_ms, peak_mb;
} figures;

static void become_timer(int row, const char *library_path, const char *setting, int output) {
    char number[16];
    snprintf(number, sizeof number, "%d", row);
    dup2(output, STDOUT_FILENO);
    if (library_path) {
        setenv("LD_LIBRARY_PATH", library_path, 1);
        dup2(open("/dev/null", O_WRONLY), STDERR_FILENO); /* TensorFlow logs at any level */
    }
    execl("/proc/self/exe", "troupe-bench", "--row", number, setting, (char *)NULL);
    _exit(1);
}

static double read_number(FILE *lines) {
    char line[64];
    return fgets(line, sizeof line, lines) ? strtod(line, NULL) : NAN;
}

static figures measure(int row, const char *library_path, const char *setting) {
    int ends[2];
    if (pipe(ends) < 0) exit(1);
    const double start = seconds_now();
    const pid_t child = fork();
    if (child == 0) become_timer(row, library_path, setting, ends[1]);
    close(ends[1]);
    FILE *lines = fdopen(ends[0], "r");
    figures seen = {.checksum = read_number(lines)};
    seen.first_ms = 1e3 * (seconds_now() - start);
    seen.step_us = read_number(lines);
    fclose(lines);
    struct rusage usage;
    if (wait4(child, NULL, 0, &usage) < 0 || isnan(seen.step_us)) {
        fprintf(stderr, "'%s' did not run\n", workloads[row].name);
        exit(1);
    }
    seen.peak_mb = (double)usage.ru_maxrss / 1024;
    return seen;
}

static void keep_best(figures *best, figures seen) {
    *best = (figures){seen.checksum, fmin(best->step_us, seen.step_us), fmin(best->first_ms, seen.first_ms),
                      fmin(best->peak_mb, seen.peak_mb)};
}

/* False if the two libraries computed different things. */
static bool print_row(int row, const char *other) {
    figures ours = {NAN, NAN, NAN, NAN}, theirs = ours;
    for (int round = 0; round < ROUNDS; round++) {
        keep_best(&ours, measure(row, NULL, "default"));
        if (other) keep_best(&theirs, measure(row, other, "default"));
        if (other) keep_best(&theirs, measure(row, other, "caller"));
    }
    printf("%-26s %10.2f %9.1f %8.0f", workloads[row].name, ours.step_us, ours.first_ms, ours.peak_mb);
    if (other)
        printf("   %10.2f %9.1f %8.0f %7.1fx", theirs.step_us, theirs.first_ms, theirs.peak_mb,
               theirs.step_us / ours.step_us);
    if (workloads[row].flops > 0) printf("   %.0f GFLOP/s", workloads[row].flops / ours.step_us / 1e3);
    const bool agree = !other || fabs(ours.checksum - theirs.checksum) <= 1e-3 * fabs(theirs.checksum);
    puts(agree ? "" : "   RESULTS DIFFER");
    fflush(stdout);
    return agree;
}

int main(int argc, char **argv) {
    if (argc == 4 && strcmp(argv[1], "--row") == 0) {
        time_workload(&workloads[strtoul(argv[2], NULL, 10) % (unsigned)workload_count],
                      strcmp(argv[3], "caller") == 0);
        return 0;
    }
    const char *other = argc > 1 ? argv[1] : NULL;
    printf("%-26s %10s %9s %8s", "", "us a step", "first ms", "peak MB");
    if (other) printf("   %10s %9s %8s %8s", "other: us", "first ms", "peak MB", "faster");
    puts("");
    bool agree = true;
    for (int row = 0; row < workload_count; row++) agree &= print_row(row, other);
    return !agree;
}
