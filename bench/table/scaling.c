/* The rows that compare a graph with one of ten times its size. */
#include "bench/table/launch.h"
#include "bench/table/table.h"

/* What probe-scaling tells. */
enum {
    TOTAL_MS,
    WARM_MS,
    MEMORY_MB,
    FIGURE_COUNT
};

enum {
    SMALL,
    LARGE
};

static void print_row(const table *self, const row *each) {
    char sizes[2][16];
    FILE *graphs[2];
    figures best[2];
    for (int i = SMALL; i <= LARGE; i++) {
        snprintf(sizes[i], sizeof sizes[i], "%.0f", i == SMALL ? each->amount / 10 : each->amount);
        graphs[i] = output_of(&(launch){{"probe-scaling", each->name, sizes[i], "write"}});
        best[i] = no_figures();
    }
    for (int round = 0; round < self->rounds; round++)
        for (int i = SMALL; i <= LARGE; i++)
            measure(&(launch){{"probe-scaling", each->name, sizes[i], "run"}, .input = graphs[i]}, &best[i]);
    printf("  %-*s%10s", NAME_WIDTH, each->name, sizes[LARGE]);
    for (int i = 0; i < FIGURE_COUNT; i++)
        printf(" %9.2f %7.1fx", best[LARGE].items[i], best[LARGE].items[i] / best[SMALL].items[i]);
    puts("");
    fclose(graphs[SMALL]);
    fclose(graphs[LARGE]);
}

void print_scaling_rows(table *self) {
    row_list rows;
    list_rows("probe-scaling", &rows);
    for (const row *each = rows.items; each < rows.items + rows.count; each++) {
        if (!is_wanted(self, "scaling", each->name)) continue;
        if (begins_section(self, "scaling"))
            printf("%10s %9s %8s %9s %8s %9s %8s   (growth from a tenth of the size)\n", "size", "total ms",
                   "growth", "warm ms", "growth", "MB", "growth");
        print_row(self, each);
    }
}
