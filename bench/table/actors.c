/* The actor rows: Troupe's mailboxes beside the same programs on other frameworks. */
#include "bench/probe.h"
#include "bench/table/launch.h"
#include "bench/table/table.h"

static const struct {
    const char *name, *probe, *package;
} peers[] = {{"CAF", "probe-caf", "libcaf-dev"}, {"CZMQ", "probe-czmq", "libczmq-dev"}};

static void print_heading(void) {
    printf("%10s", "ns a hop");
    for (int i = 0; i < COUNT(peers); i++) {
        if (has_probe(peers[i].probe))
            printf("   %8s: ns %8s", peers[i].name, "faster");
        else
            printf("   (no %s: %s is not installed)", peers[i].name, peers[i].package);
    }
    puts("");
}

static void print_row(const table *self, const char *name) {
    figures ours = no_figures(), theirs[COUNT(peers)];
    for (int i = 0; i < COUNT(peers); i++) theirs[i] = no_figures();
    for (int round = 0; round < self->rounds; round++) {
        measure(&(launch){{"probe-actors", name, self->seconds}}, &ours);
        for (int i = 0; i < COUNT(peers); i++)
            if (has_probe(peers[i].probe))
                measure(&(launch){{peers[i].probe, name, self->seconds}}, &theirs[i]);
    }
    printf("  %-*s%10.1f", NAME_WIDTH, name, ours.items[0]);
    for (int i = 0; i < COUNT(peers); i++) {
        if (has_probe(peers[i].probe))
            printf("   %12.1f %7.1fx", theirs[i].items[0], theirs[i].items[0] / ours.items[0]);
        else
            printf("   %12s %24s", "-", "");
    }
    puts("");
}

void print_actor_rows(table *self) {
    row_list rows;
    list_rows("probe-actors", &rows);
    for (const row *each = rows.items; each < rows.items + rows.count; each++) {
        if (!is_wanted(self, "actors", each->name)) continue;
        if (begins_section(self, "actors")) print_heading();
        print_row(self, each->name);
    }
}
