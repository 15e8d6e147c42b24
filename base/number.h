/* Numbers in text, whatever the process's locale. */
#pragma once

#include "base/dtype.h"
#include "base/text.h"

#include <locale.h>

/* The "C" locale, for strtod_l and uselocale. It need not be freed. */
locale_t tr_plain_locale(void);

static inline bool tr_is_space(char letter) {
    return letter == ' ' || (letter >= '\t' && letter <= '\r');
}

/* Without the ASCII white space at either end. */
tr_bytes tr_trim(tr_bytes text);

/* Reads all of `text`, but for white space around it, into one element of type float32, float64, int32,
 * int64, uint32 or uint64. An integer must be decimal and in range; a float may overflow to infinity. */
tr_status *tr_parse_number(tr_bytes text, tr_dtype dtype, void *out);

/* For messages: at most the first few dozen bytes of outside text, as the precision of "%.*s". */
static inline int tr_quoted_size(tr_bytes text) {
    return text.size < 80 ? (int)text.size : 80;
}
