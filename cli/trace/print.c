#include "cli/trace/print.h"

static void put(FILE *out, const char *text) {
    for (; *text; text++) putc_unlocked(*text, out);
}

void tr_print_text(FILE *out, const char *before, const char *text) {
    put(out, before);
    put(out, text);
}

static void print_decimal(FILE *out, const char *before, int64_t number, int decimals) {
    char digits[32] = "", *first = digits + sizeof digits - 1;
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    for (int place = -decimals; rest || place <= 0; place++, rest /= 10) {
        if (place == 0 && decimals) *--first = '.';
        *--first = (char)('0' + rest % 10);
    }
    if (number < 0) *--first = '-';
    tr_print_text(out, before, first);
}

void tr_print_number(FILE *out, const char *before, int64_t number) {
    print_decimal(out, before, number, 0);
}

void tr_print_micros(FILE *out, const char *before, int64_t nanoseconds) {
    print_decimal(out, before, nanoseconds, 3);
}
