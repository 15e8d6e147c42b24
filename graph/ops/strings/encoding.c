#include "graph/ops/strings/encoding.h"

#include <errno.h>
#include <iconv.h>

enum {
    BYTE_ORDER_MARK = 0xFEFF,
    FIRST_SUPPLEMENTARY = 0x10000,
    LEAD_SURROGATE = 0xD800,
    TRAIL_SURROGATE = 0xDC00,
};

static const tr_encoding unicode_forms[] = {
    {1, false, false, "UTF8"},   {2, false, true, "UTF16"}, {2, false, false, "UTF16BE"},
    {2, true, false, "UTF16LE"}, {4, false, true, "UTF32"}, {4, false, false, "UTF32BE"},
    {4, true, false, "UTF32LE"},
};

/* False if the system lacks it. */
static bool open_decoder(const char *name, iconv_t *out) {
    *out = iconv_open("UTF-32LE", name);
    return (intptr_t)*out != -1;
}

tr_status *tr_encoding_named(const char *name, tr_encoding *out) {
    char bare[sizeof out->name] = "", spelt[sizeof out->name] = "";
    for (size_t i = 0, count = 0; name[i] && i + 1 < sizeof bare; i++) {
        const char letter = (char)(name[i] >= 'a' && name[i] <= 'z' ? name[i] - 'a' + 'A' : name[i]);
        const bool counts = (letter >= 'A' && letter <= 'Z') || (letter >= '0' && letter <= '9');
        if (counts) bare[count++] = letter;
        spelt[i] = (char)(counts || letter == '_' ? letter : '-');
    }
    for (size_t i = 0; i < TR_COUNT(unicode_forms); i++) {
        *out = unicode_forms[i];
        if (tr_streq(bare, out->name)) return NULL;
    }
    /* ICU's Shift JIS is that of Windows, which has a backslash where the standard has a yen sign. */
    const char *const spellings[] = {tr_streq(bare, "SHIFTJIS") || tr_streq(bare, "SJIS") ? "CP932" : spelt,
                                     bare};
    for (size_t i = 0; i < TR_COUNT(spellings) && *bare; i++) {
        iconv_t decoder;
        if (!open_decoder(spellings[i], &decoder)) continue;
        iconv_close(decoder);
        *out = (tr_encoding){0};
        memcpy(out->name, spellings[i], strlen(spellings[i]) + 1);
        return NULL;
    }
    return tr_invalid("there is no encoding called '%.80s'", name);
}

/* ---- UTF-16 and UTF-32 ---- */

int32_t tr_join_surrogates(int64_t lead, int64_t trail) {
    if (!tr_is_surrogate(lead) || !tr_is_surrogate(trail) || lead >= TRAIL_SURROGATE ||
        trail < TRAIL_SURROGATE)
        return TR_MALFORMED;
    return (int32_t)(FIRST_SUPPLEMENTARY + ((lead - LEAD_SURROGATE) << 10) + trail - TRAIL_SURROGATE);
}

/* TR_MALFORMED if the text ends inside it. */
static int64_t take_unit(const tr_encoding *encoding, tr_bytes text, size_t *at) {
    int64_t unit = 0;
    for (int i = 0; i < encoding->unit; i++) {
        if (*at == text.size) return TR_MALFORMED;
        unit |= (int64_t)(uint8_t)text.data[(*at)++]
                << 8 * (encoding->little_endian ? i : encoding->unit - 1 - i);
    }
    return unit;
}

static int32_t take_wide(const tr_encoding *encoding, tr_bytes text, size_t *at) {
    const int64_t unit = take_unit(encoding, text, at);
    if (!tr_is_surrogate(unit)) return unit <= TR_LAST_CODE_POINT ? (int32_t)unit : TR_MALFORMED;
    if (encoding->unit == 4 || unit >= TRAIL_SURROGATE) return TR_MALFORMED;
    size_t next = *at;
    const int64_t trail = take_unit(encoding, text, &next);
    const int32_t code = tr_join_surrogates(unit, trail);
    if (code != TR_MALFORMED || trail == TR_MALFORMED) *at = next;
    return code;
}

static tr_status *decode_wide(tr_encoding encoding, tr_bytes text, tr_character_fn *take, void *context) {
    size_t at = 0, begin = 0;
    for (int little = 0; little < 2 && encoding.may_have_mark && at == 0; little++) {
        encoding.little_endian = little;
        if (take_unit(&encoding, text, &at) == BYTE_ORDER_MARK) break;
        encoding.little_endian = false;
        at = 0;
    }
    for (; at < text.size; begin = at) TR_TRY(take(context, take_wide(&encoding, text, &at), begin));
    return NULL;
}

/* ---- Any other ---- */

/* One character at a time, so as to know where each starts. */
static tr_status *convert(iconv_t decoder, tr_bytes text, tr_character_fn *take, void *context) {
    char *from = (char *)text.data;
    for (size_t left = text.size; left;) {
        const size_t begin = text.size - left;
        int32_t codes[2]; /* a few characters stand for two code points */
        char *to = (char *)codes;
        int fault = E2BIG;
        for (size_t most = 1; most <= TR_COUNT(codes) && fault == E2BIG && to == (char *)codes; most++) {
            size_t room = most * sizeof *codes;
            fault = iconv(decoder, &from, &left, &to, &room) == (size_t)-1 ? errno : 0;
        }
        for (const int32_t *code = codes; (const char *)code < to; code++)
            TR_TRY(take(context, *code, begin));
        if (to > (char *)codes || !fault) continue;
        const size_t skipped = fault == EINVAL ? left : left > 0;
        from += skipped;
        left -= skipped;
        TR_TRY(take(context, TR_MALFORMED, begin));
    }
    /* A decoder may hold a letter back, in case a mark follows. */
    int32_t held;
    char *to = (char *)&held;
    iconv(decoder, NULL, NULL, &to, &(size_t){sizeof held});
    return to > (char *)&held ? take(context, held, text.size - 1) : NULL;
}

tr_status *tr_decode_text(const tr_encoding *encoding, tr_bytes text, tr_character_fn *take, void *context) {
    if (encoding->unit > 1) return decode_wide(*encoding, text, take, context);
    if (encoding->unit == 1) {
        for (size_t at = 0, begin = 0; at < text.size; begin = at)
            TR_TRY(take(context, tr_take_utf8(text, &at), begin));
        return NULL;
    }
    iconv_t decoder;
    if (!open_decoder(encoding->name, &decoder))
        return tr_errno_error(errno, "cannot read %s", encoding->name);
    tr_status *status = convert(decoder, text, take, context);
    iconv_close(decoder);
    return status;
}

/* ---- Writing ---- */

static tr_status *append_unit(int size, int32_t unit, tr_text *out) {
    const uint32_t big = __builtin_bswap32((uint32_t)unit);
    return tr_text_append(out, (tr_bytes){(const char *)&big + sizeof big - size, (size_t)size});
}

tr_status *tr_append_encoded(const tr_encoding *encoding, int32_t code, tr_text *out) {
    if (tr_is_surrogate(code) && encoding->unit != 2) code = TR_REPLACEMENT_CHARACTER;
    if (encoding->unit == 1) return tr_append_utf8(out, code);
    if (encoding->unit == 4 || code < FIRST_SUPPLEMENTARY) return append_unit(encoding->unit, code, out);
    TR_TRY(append_unit(2, LEAD_SURROGATE + ((code - FIRST_SUPPLEMENTARY) >> 10), out));
    return append_unit(2, TRAIL_SURROGATE + (code & 0x3FF), out);
}
