#include "graph/ops/strings/tensor_text.h"

#include "base/memory.h"
#include "base/number.h"

#include <float.h>
#include <inttypes.h>
#include <stdio.h>

static void add(tr_text *text, const char *words) {
    tr_text_add(text, words, strlen(words));
}

/* With few digits if those read back as the same number, else with all. */
static void add_real(tr_text *text, double value, bool single) {
    char digits[32];
    const locale_t callers = uselocale(tr_plain_locale());
    snprintf(digits, sizeof digits, "%.*g", single ? FLT_DIG : DBL_DIG, value);
    if ((single ? strtof(digits, NULL) : strtod(digits, NULL)) != value)
        snprintf(digits, sizeof digits, "%.*g", single ? FLT_DECIMAL_DIG : DBL_DECIMAL_DIG, value);
    uselocale(callers);
    add(text, value == value ? digits : "nan");
}

/* Bytes past ASCII stay as they are, so that UTF-8 stays readable. */
static void add_escaped(tr_text *text, tr_bytes string) {
    static const char specials[] = "\n\r\t\"'\\", letters[] = "nrt\"'\\";
    for (size_t i = 0; i < string.size; i++) {
        const unsigned char byte = (unsigned char)string.data[i];
        const char *special = byte ? strchr(specials, byte) : NULL;
        if (special)
            tr_text_printf(text, "\\%c", letters[special - specials]);
        else if (byte < ' ' || byte == 0x7f)
            tr_text_printf(text, "\\%03o", byte);
        else
            tr_text_add(text, &byte, 1);
    }
}

static tr_status *add_element(tr_text *text, const tr_tensor *tensor, int64_t index, const char *quote) {
    enum {
        BYTES_AN_ITEM = 512, /* a number, and the brackets and spaces around it */
        BYTES_AN_ESCAPE = 4
    };
    const size_t string_size = tensor->dtype == TR_STRING ? tr_string_at(tensor, index).size : 0;
    TR_TRY(tr_text_reserve(text, BYTES_AN_ITEM + BYTES_AN_ESCAPE * string_size));
    switch (tr_kind_of(tensor->dtype)) {
    case TR_KIND_FLOAT: add_real(text, tr_double_at(tensor, index), tensor->dtype != TR_DOUBLE); break;
    case TR_KIND_UNSIGNED: tr_text_printf(text, "%" PRIu64, (uint64_t)tr_int_at(tensor, index)); break;
    case TR_KIND_BOOL:
    case TR_KIND_SIGNED:
    case TR_KIND_QUANTIZED: tr_text_printf(text, "%" PRId64, tr_int_at(tensor, index)); break;
    case TR_KIND_STRING:
        add(text, quote);
        add_escaped(text, tr_string_at(tensor, index));
        add(text, quote);
        break;
    default: add(text, "?");
    }
    return NULL;
}

/* Entries of the last axis share a line; each axis before it adds a line break. */
static void add_separator(tr_text *text, int axis, int rank) {
    for (int i = axis + 1; i < rank; i++) add(text, "\n");
    tr_text_printf(text, "%*s", axis + 1 == rank ? 1 : axis + 1, "");
}

/* `index` numbers the slice among those at this depth. */
static tr_status *add_slice(tr_text *text, const tr_tensor *tensor, int axis, int64_t index, int64_t edge) {
    const int rank = tensor->shape.rank;
    if (axis == rank) return add_element(text, tensor, index, "\"");
    const int64_t size = tensor->shape.dims[axis];
    add(text, "[");
    for (int64_t i = 0; i < size; i++) {
        const bool skips = i == edge && i < size - edge;
        if (i > 0 || skips) add_separator(text, axis, rank);
        if (skips) {
            add(text, "...");
            i = size - edge - 1;
        } else {
            TR_TRY(add_slice(text, tensor, axis + 1, index * size + i, edge));
        }
    }
    add(text, "]");
    return NULL;
}

tr_status *tr_summarize_nested(tr_text *text, const tr_tensor *tensor, int64_t edge) {
    return add_slice(text, tensor, 0, 0, edge < 0 ? tensor->count : tr_min(edge, tensor->count));
}

tr_status *tr_summarize_flat(tr_text *text, const tr_tensor *tensor, int64_t most) {
    const int64_t shown = most < 0 ? tensor->count : tr_min(most, tensor->count);
    add(text, "[");
    for (int64_t i = 0; i < shown; i++) {
        if (i > 0) add(text, " ");
        TR_TRY(add_element(text, tensor, i, ""));
    }
    add(text, shown < tensor->count ? "...]" : "]");
    return NULL;
}
