/* Times one workload on whichever libtensorflow.so this process has loaded. */
#pragma once

#include "bench/workloads.h"

#include <stdbool.h>

double seconds_now(void);

/* Prints a line with the first result's checksum as soon as it has that, and later one with the microseconds
 * that a step takes. */
void time_workload(const workload *load, bool on_caller_thread);
