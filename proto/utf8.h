#pragma once

#include "base/text.h"

/* False, adding nothing, if there is no such code point. */
static inline bool tr_put_utf8(tr_text *text, uint32_t code) {
    static const uint8_t lead[] = {0x00, 0xC0, 0xE0, 0xF0};
    if (code > 0x10FFFF) return false;
    const int trailing = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    uint8_t bytes[4] = {(uint8_t)(lead[trailing] | code >> 6 * trailing)};
    for (int i = 1; i <= trailing; i++) bytes[i] = 0x80 | (code >> 6 * (trailing - i) & 0x3F);
    tr_text_add(text, bytes, (size_t)trailing + 1);
    return true;
}
