/* For printing millions of records, where a call of stdio for each piece would take most of the time. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* Begin it as `{stream}`. Flush it at the end, and before any other use of the stream. */
typedef struct {
    FILE *stream;
    size_t used;
    char buffer[512];
} tr_printer;

void tr_printer_flush(tr_printer *self);
void tr_print_decimal(tr_printer *self, int64_t number, int decimals);

/* Inline, so that a literal is copied without a call. */
static inline void tr_print(tr_printer *self, const char *text) {
    const size_t size = strlen(text);
    if (size > sizeof self->buffer - self->used) {
        tr_printer_flush(self);
        fputs(text, self->stream);
        return;
    }
    memcpy(self->buffer + self->used, text, size); // NOLINT(bugprone-not-null-terminated-result)
    self->used += size;
}

static inline void tr_print_text(tr_printer *self, const char *before, const char *text) {
    tr_print(self, before);
    tr_print(self, text);
}

static inline void tr_print_number(tr_printer *self, const char *before, int64_t number) {
    tr_print(self, before);
    tr_print_decimal(self, number, 0);
}

static inline void tr_print_micros(tr_printer *self, const char *before, int64_t nanoseconds) {
    tr_print(self, before);
    tr_print_decimal(self, nanoseconds, 3);
}
