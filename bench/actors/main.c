/* probe-actors, probe-caf and probe-czmq: ROW SECONDS. Each tells the nanoseconds that a message takes. */
#include "bench/actors/programs.h"
#include "bench/probe.h"

#include <stdlib.h>
#include <string.h>

enum {
    MESSAGES = 100000
};

static double ping_pong(void) {
    return time_ring(2, MESSAGES);
}

static double ring(void) {
    return time_ring(100, MESSAGES);
}

static double fan_in(void) {
    return time_fan_in(100, MESSAGES / 100);
}

static const struct {
    const char *name;
    double (*time)(void);
} programs[] = {{"ping-pong", ping_pong}, {"ring of 100", ring}, {"fan-in from 100", fan_in}};

static double mean_ns(double (*time)(void), double seconds) {
    double spent = 0, messages = 0;
    const double deadline = seconds_now() + seconds;
    do {
        spent += time();
        messages += MESSAGES;
    } while (seconds_now() < deadline);
    return 1e9 * spent / messages;
}

int main(int argc, char **argv) {
    if (asks_for_rows(argc, argv)) {
        for (int i = 0; i < COUNT(programs); i++) tell_row("actors", programs[i].name, 0);
        return 0;
    }
    for (int i = 0; argc == 3 && i < COUNT(programs); i++) {
        if (strcmp(argv[1], programs[i].name) != 0) continue;
        tell(mean_ns(programs[i].time, strtod(argv[2], NULL)));
        return 0;
    }
    fail("takes --list, or ROW SECONDS");
}
