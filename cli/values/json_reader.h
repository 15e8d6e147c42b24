/* Reads JSON from front to back, without building a tree. It also takes NaN and Infinity without quotes. */
#pragma once

#include "base/text.h"

/* A copy reads the same text again, from the same place. */
typedef struct {
    const char *start, *at, *end;
} tr_json_reader;

static inline tr_json_reader tr_json_reader_of(tr_bytes text) {
    const char *start = text.size ? text.data : "";
    return (tr_json_reader){start, start, start + text.size};
}

/* Passes white space, and gives the next byte; NUL at the end. */
static inline char tr_json_peek(tr_json_reader *self) {
    for (; self->at < self->end; self->at++) {
        const char next = *self->at;
        if (next > ' ' || (next != ' ' && next != '\n' && next != '\t' && next != '\r')) return next;
    }
    return '\0';
}

/* Takes the mark, if it comes next. */
static inline bool tr_json_take(tr_json_reader *self, char mark) {
    const bool found = tr_json_peek(self) == mark;
    self->at += found;
    return found;
}

/* "not JSON: expected <what>", with the line and column. */
TR_FAILURE tr_status *tr_json_expected(const tr_json_reader *self, const char *what);
/* Fails unless only white space is left. */
tr_status *tr_json_finish(tr_json_reader *self);

/* *out points into the JSON, or if the string has escapes into `scratch`. */
tr_status *tr_json_read_string(tr_json_reader *self, tr_text *scratch, tr_bytes *out);
/* Takes a number, true, false, null, NaN or Infinity, and gives its spelling. */
tr_status *tr_json_read_word(tr_json_reader *self, tr_bytes *out);

/* Both take a whole list or object. `visit` must take one value each time. `key` lasts until it returns. */
tr_status *tr_json_each_item(tr_json_reader *self, tr_status *(*visit)(void *context, int64_t index),
                             void *context);
tr_status *tr_json_each_member(tr_json_reader *self, tr_status *(*visit)(void *context, tr_bytes key),
                               void *context);

/* Takes any value, and checks it. */
tr_status *tr_json_skip(tr_json_reader *self);
/* Takes any value, quickly and without checks. It holds at most so many numbers, strings and other words. */
int64_t tr_json_measure(tr_json_reader *self);
/* The items of the list that comes next, as quickly. */
int64_t tr_json_count_items(tr_json_reader reader);
/* Whether {"b64": "..."} comes next, which stands for a string. */
bool tr_json_is_base64(tr_json_reader reader);
