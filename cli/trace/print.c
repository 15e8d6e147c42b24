#include "cli/trace/print.h"

enum {
    LONGEST_NUMBER = 24
};

void tr_printer_flush(tr_printer *self) {
    fwrite(self->buffer, 1, self->used, self->stream);
    self->used = 0;
}

void tr_print_decimal(tr_printer *self, int64_t number, int decimals) {
    if (sizeof self->buffer - self->used < LONGEST_NUMBER) tr_printer_flush(self);
    char digits[LONGEST_NUMBER], *next = self->buffer + self->used;
    int count = 0;
    for (uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number; rest || count <= decimals;
         rest /= 10)
        digits[count++] = (char)('0' + rest % 10);
    if (number < 0) *next++ = '-';
    while (count) {
        if (count == decimals) *next++ = '.';
        *next++ = digits[--count];
    }
    self->used = (size_t)(next - self->buffer);
}
