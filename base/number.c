#include "base/number.h"

#include "base/convert.h"
#include "base/memory.h"

locale_t tr_plain_locale(void) {
    /* glibc allocates nothing for this one. */
    return tr_allocated(newlocale(LC_ALL_MASK, "C", NULL));
}

tr_bytes tr_trim(tr_bytes text) {
    while (text.size && tr_is_space(text.data[0])) text = (tr_bytes){text.data + 1, text.size - 1};
    while (text.size && tr_is_space(text.data[text.size - 1])) text.size--;
    return text;
}

static bool parse_float(tr_bytes text, tr_dtype dtype, void *out) {
    char few[64], *end = NULL;
    char *ended = text.size < sizeof few ? few : tr_alloc(text.size + 1);
    memcpy(ended, text.data, text.size);
    ended[text.size] = '\0';
    if (dtype == TR_FLOAT)
        *(float *)out = strtof_l(ended, &end, tr_plain_locale());
    else
        *(double *)out = strtod_l(ended, &end, tr_plain_locale());
    const bool whole = end == ended + text.size;
    if (ended != few) free(ended);
    return whole;
}

static bool parse_integer(tr_bytes text, tr_dtype dtype, void *out) {
    const bool negative = text.data[0] == '-', is_signed = tr_kind_of(dtype) == TR_KIND_SIGNED;
    const size_t first = negative || text.data[0] == '+';
    if (first == text.size || (negative && !is_signed)) return false;
    uint64_t size = 0;
    for (size_t i = first; i < text.size; i++) {
        const unsigned digit = (unsigned)(text.data[i] - '0');
        if (digit > 9 || __builtin_mul_overflow(size, 10, &size) ||
            __builtin_add_overflow(size, digit, &size))
            return false;
    }
    const uint64_t largest = UINT64_MAX >> (64 - 8 * tr_dtype_size(dtype) + is_signed);
    if (size > largest + negative) return false;
    const uint64_t bits = negative ? -size : size;
    tr_convert(dtype, out, TR_UINT64, &bits, 1);
    return true;
}

tr_status *tr_parse_number(tr_bytes text, tr_dtype dtype, void *out) {
    const tr_bytes bare = tr_trim(text);
    if (bare.size && tr_dtype_is_integer(dtype) && parse_integer(bare, dtype, out)) return NULL;
    if (bare.size && (dtype == TR_FLOAT || dtype == TR_DOUBLE) && parse_float(bare, dtype, out)) return NULL;
    return tr_invalid("'%.*s' is not a number of type %s", tr_quoted_size(text), text.size ? text.data : "",
                      tr_dtype_name(dtype));
}
