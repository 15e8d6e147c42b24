/* Reading and writing UTF-8 as ICU does, which TensorFlow uses. */
#pragma once

#include "graph/ops/strings/elements.h"

enum {
    TR_MALFORMED = -1,
    TR_REPLACEMENT_CHARACTER = 0xFFFD,
    TR_LAST_CODE_POINT = 0x10FFFF,
};

static inline bool tr_is_surrogate(int64_t code) {
    return code >= 0xD800 && code <= 0xDFFF;
}

/* Takes the character at *at, which is inside the text. Of a malformed one it takes the bytes that could have
 * begun a sound one, and at least one, and gives TR_MALFORMED. */
static inline int32_t tr_take_utf8(tr_bytes text, size_t *at) {
    const uint8_t lead = (uint8_t)text.data[(*at)++];
    if (lead < 0x80) return lead;
    if (lead < 0xC2 || lead > 0xF4) return TR_MALFORMED;
    int trailing = 1 + (lead >= 0xE0) + (lead >= 0xF0);
    int32_t code = lead & 0x3F >> trailing;
    /* The second byte rules out overlong forms, surrogates and what lies past the last code point. */
    uint8_t least = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    uint8_t most = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    for (; trailing; trailing--, least = 0x80, most = 0xBF) {
        const uint8_t next = *at < text.size ? (uint8_t)text.data[*at] : 0;
        if (next < least || next > most) return TR_MALFORMED;
        code = code << 6 | (next & 0x3F);
        ++*at;
    }
    return code;
}

static inline bool tr_is_ascii(tr_bytes text) {
    char all = 0;
    for (size_t i = 0; i < text.size; i++) all |= text.data[i];
    return !(all & 0x80);
}

/* Some of TensorFlow's kernels read a string as C does. */
static inline tr_bytes tr_before_nul(tr_bytes text) {
    return (tr_bytes){text.data, strnlen(text.data, text.size)};
}

/* Appends the text with a replacement character for each malformed one. */
tr_status *tr_append_mended(tr_text *out, tr_bytes text);
/* Appends a code point. */
tr_status *tr_append_utf8(tr_text *out, int32_t code);
