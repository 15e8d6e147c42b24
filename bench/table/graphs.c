/* The rows that any libtensorflow.so can run: the runtime's costs, kernels and models. */
#include "bench/peak.h"
#include "bench/probe.h"
#include "bench/table/launch.h"
#include "bench/table/table.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* What probe-graphs tells. */
enum {
    CHECKSUM,
    PEAK_MB,
    STEP_US
};

static void print_heading(const table *self, bool has_rates) {
    printf("%10s %9s %8s", "us a step", "first ms", "peak MB");
    if (has_rates) printf(" %8s %8s", "GFLOP/s", "of peak");
    if (self->other_library) printf("   %10s %9s %8s %8s", "other: us", "first ms", "peak MB", "faster");
    puts("");
}

/* Returns the rate of the widest instructions. */
static double print_peaks(const table *self) {
    double widest = 0;
    for (const fma_loop *loop = fma_loops(); loop->name; loop++) {
        double best = 0;
        for (int round = 0; round < self->rounds; round++)
            best = fmax(best, measure_peak_gflops(loop, strtod(self->seconds, NULL)));
        if (widest == 0) widest = best;
        char name[64];
        snprintf(name, sizeof name, "peak of %d cores, %s", core_count(), loop->name);
        printf("  %-*s%29s %8.1f %7.0f%%\n", NAME_WIDTH, name, "", best, 100 * best / widest);
    }
    return widest;
}

static void print_row(table *self, const row *each, double peak_gflops) {
    const char *other = self->other_library;
    figures ours = no_figures(), theirs = no_figures();
    for (int round = 0; round < self->rounds; round++) {
        measure(&(launch){{"probe-graphs", each->name, self->seconds, "default"}}, &ours);
        if (other) measure(&(launch){{"probe-graphs", each->name, self->seconds, "default"}, other}, &theirs);
        if (other) measure(&(launch){{"probe-graphs", each->name, self->seconds, "caller"}, other}, &theirs);
    }
    printf("  %-*s%10.2f %9.1f %8.0f", NAME_WIDTH, each->name, ours.items[STEP_US], ours.first_ms,
           ours.items[PEAK_MB]);
    const double gflops = each->amount / ours.items[STEP_US] / 1e3;
    if (each->amount > 0) printf(" %8.1f %7.0f%%", gflops, 100 * gflops / peak_gflops);
    if (other)
        printf("   %10.2f %9.1f %8.0f %7.1fx", theirs.items[STEP_US], theirs.first_ms, theirs.items[PEAK_MB],
               theirs.items[STEP_US] / ours.items[STEP_US]);
    const double wanted = other ? theirs.items[CHECKSUM] : ours.items[CHECKSUM];
    const bool agree = fabs(ours.items[CHECKSUM] - wanted) <= 1e-3 * fabs(wanted);
    puts(agree ? "" : other ? "   RESULTS DIFFER" : "   THE RESULT IS NOT FINITE");
    self->results_differ |= !agree;
}

void print_graph_rows(table *self, const char *section) {
    row_list rows;
    list_rows("probe-graphs", &rows);
    double peak_gflops = 0;
    for (const row *each = rows.items; each < rows.items + rows.count; each++) {
        if (strcmp(each->section, section) != 0 || !is_wanted(self, section, each->name)) continue;
        if (begins_section(self, section)) print_heading(self, each->amount > 0);
        if (each->amount > 0 && peak_gflops == 0) peak_gflops = print_peaks(self);
        print_row(self, each, peak_gflops);
    }
}
