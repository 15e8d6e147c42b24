/* Decimal numbers, for bodies that hold millions of them. The C library takes ten times as long. */
#pragma once

#include "base/text.h"

/* digits * 10^exponent. Digits past the 19th are dropped. */
typedef struct {
    uint64_t digits;
    int exponent;
    bool is_negative;
} tr_decimal;

/* Reads a number as JSON spells it, and returns its end. NULL if there is none, or if it has more than 19
 * digits before its point. */
const char *tr_scan_decimal(const char *at, const char *end, tr_decimal *out);

/* Both give the nearest value, or false if only strtod can tell which that is. */
bool tr_decimal_to_float(const tr_decimal *decimal, float *out);
bool tr_decimal_to_double(const tr_decimal *decimal, double *out);

void tr_put_integer(tr_text *text, uint64_t magnitude, bool is_negative);
/* The fewest digits that read back as the same finite value, laid out as by %g, with ".0" on a whole one. */
void tr_put_float(tr_text *text, float value);
