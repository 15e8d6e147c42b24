#include "graph/ops/strings/utf8.h"

#include "proto/utf8.h"

tr_status *tr_append_utf8(tr_text *out, int32_t code) {
    if (out->size > TR_MAX_STRING_BYTES) return tr_string_too_long();
    if (out->size + 4 >= out->capacity) TR_TRY(tr_text_reserve(out, 4));
    out->size += tr_write_utf8(out->data + out->size, (uint32_t)code);
    out->data[out->size] = '\0';
    return NULL;
}

tr_status *tr_append_mended(tr_text *out, tr_bytes text) {
    size_t copied = 0;
    for (size_t at = 0; at < text.size;) {
        const size_t begin = at;
        if (tr_take_utf8(text, &at) != TR_MALFORMED) continue;
        TR_TRY(tr_text_append(out, tr_bytes_between(text, copied, begin)));
        TR_TRY(tr_append_utf8(out, TR_REPLACEMENT_CHARACTER));
        copied = at;
    }
    return tr_text_append(out, tr_bytes_from(text, copied));
}
