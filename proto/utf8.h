#pragma once

#include "base/text.h"

/* Returns how many bytes it wrote, which is at most four. */
static inline size_t tr_write_utf8(char *to, uint32_t code) {
    static const uint8_t lead[] = {0x00, 0xC0, 0xE0, 0xF0};
    const int trailing = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    to[0] = (char)(lead[trailing] | code >> 6 * trailing);
    for (int i = 1; i <= trailing; i++) to[i] = (char)(0x80 | (code >> 6 * (trailing - i) & 0x3F));
    return (size_t)trailing + 1;
}

/* False, adding nothing, if there is no such code point. */
static inline bool tr_put_utf8(tr_text *text, uint32_t code) {
    char bytes[4];
    if (code > 0x10FFFF) return false;
    tr_text_add(text, bytes, tr_write_utf8(bytes, code));
    return true;
}
