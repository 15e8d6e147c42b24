/* troupe-bench: runs each row in processes of its own, and prints one table. */
#include "bench/probe.h"
#include "bench/table/table.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char usage[] = "usage: troupe-bench [-k REGEX] [-r ROUNDS] [-s SECONDS] [-l LIBRARY_PATH]\n"
                            "  -k  only the rows whose SECTION/NAME matches\n"
                            "  -r  how often each row is measured; the best counts (3)\n"
                            "  -s  how long one measurement lasts (0.4)\n"
                            "  -l  the LD_LIBRARY_PATH of another libtensorflow.so.2, which is timed in turn";

static bool is_number(const char *text, double least, double most) {
    char *end;
    const double number = strtod(text, &end);
    return end != text && !*end && number >= least && number <= most;
}

static void read_flags(int argc, char **argv, table *self) {
    const char *pattern = "", *rounds = "3";
    for (int flag; (flag = getopt(argc, argv, "k:r:s:l:")) != -1;) {
        switch (flag) {
        case 'k': pattern = optarg; break;
        case 'r': rounds = optarg; break;
        case 's': self->seconds = optarg; break;
        case 'l': self->other_library = optarg; break;
        default: fail("%s", usage);
        }
    }
    if (optind < argc || !is_number(rounds, 1, 1000) || !is_number(self->seconds, 0, 3600)) fail("%s", usage);
    self->rounds = (int)strtod(rounds, NULL);
    if (regcomp(&self->filter, pattern, REG_EXTENDED | REG_ICASE | REG_NOSUB) != 0)
        fail("'%s' is not a regular expression", pattern);
}

int main(int argc, char **argv) {
    table self = {.seconds = "0.4"};
    read_flags(argc, argv, &self);
    print_actor_rows(&self);
    print_graph_rows(&self, "runtime");
    print_tcp_rows(&self);
    print_graph_rows(&self, "kernels");
    print_graph_rows(&self, "ops");
    print_graph_rows(&self, "models");
    print_scaling_rows(&self);
    regfree(&self.filter);
    if (!self.section) fail("no row matches");
    return self.results_differ;
}
