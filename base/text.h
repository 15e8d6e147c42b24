/* Borrowed bytes, formatted strings and a growing buffer. */
#pragma once

#include "base/status.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Borrowed. May hold NULs, and need not end with one. */
typedef struct {
    const char *data;
    size_t size;
} tr_bytes;

static inline tr_bytes tr_bytes_of(const char *text) {
    return (tr_bytes){text, strlen(text)};
}

static inline bool tr_bytes_equal(tr_bytes a, tr_bytes b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool tr_streq(const char *a, const char *b) {
    return strcmp(a, b) == 0;
}

static inline bool tr_starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool tr_ends_with(const char *text, const char *suffix);
/* Negative, zero or positive, as memcmp orders them. */
int tr_bytes_compare(tr_bytes a, tr_bytes b);
/* For tables; the same in every process, but not a stored format. */
uint64_t tr_hash(tr_bytes bytes);

/* The caller frees the result. */
char *tr_format(const char *format, ...) TR_PRINTF(1) __attribute__((returns_nonnull));
char *tr_vformat(const char *format, va_list arguments) __attribute__((returns_nonnull));

/* A zeroed one is empty. Once anything was added, `data` ends with a NUL that `size` does not count. */
typedef struct {
    char *data;
    size_t size, capacity;
} tr_text;

/* Makes room for so many more bytes, where an input dictates how many. */
tr_status *tr_text_reserve(tr_text *text, size_t more);
void tr_text_add(tr_text *text, const void *bytes, size_t size);
void tr_text_printf(tr_text *text, const char *format, ...) TR_PRINTF(2);
/* Never NULL; valid until the next change. */
const char *tr_text_string(const tr_text *text);
void tr_text_free(tr_text *text);

static inline tr_bytes tr_text_bytes(const tr_text *text) {
    return (tr_bytes){text->data, text->size};
}
