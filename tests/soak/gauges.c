#include "tests/soak/gauges.h"

#include "tests/support/check.h"

#include <glob.h>
#include <stdio.h>
#include <unistd.h>

/* Sessions come and go, and each has sockets and buffers. */
enum {
    SLACK_KIBIBYTES = 3 << 10,
    SLACK_DESCRIPTORS = 6,
};

void read_gauge(gauge *self, pid_t process) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/statm", process);
    FILE *file = fopen(path, "re");
    long resident_pages = 0;
    assert_true(file && fscanf(file, "%*s %ld", &resident_pages) == 1 && resident_pages);
    fclose(file);
    tr_vec_push(&self->kibibytes, resident_pages * sysconf(_SC_PAGESIZE) / 1024);

    snprintf(path, sizeof path, "/proc/%d/fd/*", process);
    glob_t found;
    assert_int_equal(glob(path, GLOB_NOSORT, NULL, &found), 0);
    tr_vec_push(&self->descriptors, (long)found.gl_pathc);
    globfree(&found);
}

static int by_value(const void *a, const void *b) {
    return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

static bool report_readings(const char *name, const char *unit, readings *all, long slack) {
    const size_t count = (size_t)all->count / 4;
    long medians[4];
    printf("%-10s %-12s", name, unit);
    for (size_t quarter = 0; quarter < 4; quarter++) {
        long *first = all->items + quarter * count;
        qsort(first, count, sizeof *first, by_value);
        printf(" %8ld", medians[quarter] = first[count / 2]);
    }
    tr_vec_free(all);
    const bool is_flat = medians[3] <= medians[1] + slack;
    puts(is_flat ? "  flat" : "  GROWS");
    return is_flat;
}

bool report_if_flat(gauge *self) {
    const bool memory_is_flat = report_readings(self->name, "KiB", &self->kibibytes, SLACK_KIBIBYTES);
    return report_readings(self->name, "descriptors", &self->descriptors, SLACK_DESCRIPTORS) &&
           memory_is_flat;
}
