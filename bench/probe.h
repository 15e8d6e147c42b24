/* What the probes share. A probe is a program that measures one row, and prints its figures a line each. */
#pragma once

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

double seconds_now(void);
/* Of all this process's threads. */
double cpu_seconds_now(void);
/* Those that this process may run on. */
int core_count(void);
/* A line of /proc/self/status, such as "VmHWM". */
double memory_mb(const char *field);

/* Whether the arguments are just --list, which a probe answers with tell_row for each of its rows. */
bool asks_for_rows(int argc, char **argv);
void tell_row(const char *section, const char *name, double amount);
/* Prints at once, as the reader may be timing us. */
void tell(double figure);
/* Prints a line to stderr, and exits. */
void fail(const char *format, ...) __attribute__((noreturn, format(printf, 1, 2)));

#ifdef __cplusplus
}
#endif
