/* For printing millions of records, where fprintf would take most of the time. The stream is this thread's.
 */
#pragma once

#include <stdint.h>
#include <stdio.h>

/* Each prints `before`, then its value. */
void tr_print_text(FILE *out, const char *before, const char *text);
void tr_print_number(FILE *out, const char *before, int64_t number);
/* With three decimals. */
void tr_print_micros(FILE *out, const char *before, int64_t nanoseconds);
