/* Reading and writing code points in the encoding that a node names. */
#pragma once

#include "graph/ops/strings/utf8.h"

typedef struct {
    int unit; /* bytes: 1, 2 or 4 for UTF-8, UTF-16 and UTF-32; 0 for any other, which iconv reads */
    bool little_endian;
    bool may_have_mark; /* a byte order mark may come first */
    char name[64];      /* as iconv spells it */
} tr_encoding;

/* Case and punctuation in a name do not count. */
tr_status *tr_encoding_named(const char *name, tr_encoding *out);

/* `code` is TR_MALFORMED for bytes that stand for no character. `at` is where they start. */
typedef tr_status *tr_character_fn(void *context, int32_t code, size_t at);

/* Calls `take` for each character. */
tr_status *tr_decode_text(const tr_encoding *encoding, tr_bytes text, tr_character_fn *take, void *context);
/* In UTF-8, or big-endian UTF-16 or UTF-32. */
tr_status *tr_append_encoded(const tr_encoding *encoding, int32_t code, tr_text *out);
/* TR_MALFORMED unless the two are a pair of UTF-16. */
int32_t tr_join_surrogates(int64_t lead, int64_t trail);
