/* A process's memory and descriptors over time. */
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <sys/types.h>

typedef TR_VEC(long) readings;

typedef struct {
    const char *name;
    readings kibibytes, descriptors;
} gauge;

void read_gauge(gauge *self, pid_t process);
/* Prints each quarter's medians, and frees the readings. The first quarter is for warming up, and the last is
 * held against the second. */
bool report_if_flat(gauge *self);
