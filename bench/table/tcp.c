/* The rows on the link between two worker processes. */
#include "bench/table/launch.h"
#include "bench/table/table.h"

void print_tcp_rows(table *self) {
    row_list rows;
    list_rows("probe-tcp", &rows);
    for (const row *each = rows.items; each < rows.items + rows.count; each++) {
        if (!is_wanted(self, "tcp", each->name)) continue;
        if (begins_section(self, "tcp")) printf("%10s %9s\n", "us a hop", "MB/s");
        figures best = no_figures();
        for (int round = 0; round < self->rounds; round++)
            measure(&(launch){{"probe-tcp", each->name, self->seconds}}, &best);
        const double hop_us = best.items[0];
        printf("  %-*s%10.2f %9.1f\n", NAME_WIDTH, each->name, hop_us, each->amount / hop_us);
    }
}
