/* Normalises a text by the rules that a model holds. */
#include "graph/ops/strings/utf8.h"
#include "graph/ops/text/sentencepiece/model.h"

/* What the bytes at *at become. */
static inline tr_bytes take_part(const tr_piece_normalizer *self, tr_bytes text, size_t *at) {
    const size_t begin = *at;
    if (self->exempt.count && tr_trie_take_longest(self->exempt, text, at) != TR_NO_VALUE)
        return tr_bytes_between(text, begin, *at);
    const int32_t place = tr_trie_take_longest(self->rules, text, at);
    if (place != TR_NO_VALUE) return tr_replacement_at(self->replacements, place);
    if (tr_take_utf8(text, at) != TR_MALFORMED) return tr_bytes_between(text, begin, *at);
    *at = begin + 1;
    return tr_bytes_of("�");
}

static tr_status *trace(tr_text *offsets, size_t count, size_t from) {
    const size_t more = count * sizeof(uint32_t) - offsets->size;
    TR_TRY(tr_text_reserve(offsets, more));
    for (const size_t end = offsets->size + more; offsets->size < end; offsets->size += sizeof(uint32_t))
        *(uint32_t *)(offsets->data + offsets->size) = (uint32_t)from;
    return NULL;
}

static inline tr_status *add_part(const tr_piece_normalizer *self, tr_bytes part, size_t from, tr_text *out,
                                  tr_text *offsets) {
    if (out->capacity - out->size <= part.size * TR_SPACE_MARK.size) {
        if (out->size + part.size * TR_SPACE_MARK.size >= TR_MAX_STRING_BYTES) return tr_string_too_long();
        TR_TRY(tr_text_reserve(out, part.size * TR_SPACE_MARK.size));
    }
    char *to = out->data + out->size;
    for (size_t i = 0; i < part.size; i++) {
        if (part.data[i] == ' ' && self->marks_spaces)
            to = mempcpy(to, TR_SPACE_MARK.data, TR_SPACE_MARK.size);
        else
            *to++ = part.data[i];
    }
    out->size = (size_t)(to - out->data);
    return offsets ? trace(offsets, out->size, from) : NULL;
}

/* Returns where in the text the end now is. */
static size_t trim_end(const tr_piece_normalizer *self, size_t end, tr_text *out, tr_text *offsets) {
    const tr_bytes space = self->marks_spaces ? TR_SPACE_MARK : tr_bytes_of(" ");
    while (out->size >= space.size && !memcmp(out->data + out->size - space.size, space.data, space.size)) {
        out->size -= space.size;
        if (!offsets) continue;
        end = ((const uint32_t *)offsets->data)[out->size];
        offsets->size = out->size * sizeof(uint32_t);
    }
    return end;
}

tr_status *tr_normalize_for_pieces(const tr_piece_normalizer *self, tr_bytes text, tr_text *out,
                                   tr_text *offsets) {
    const tr_bytes space = tr_bytes_of(" ");
    size_t at = 0;
    out->size = 0;
    if (offsets) offsets->size = 0;
    if (text.size > TR_MAX_STRING_BYTES) return tr_string_too_long();
    for (size_t next = 0;
         self->trims_spaces && at < text.size && tr_bytes_equal(take_part(self, text, &next), space);)
        at = next;
    if (at == text.size) return NULL;
    if (self->adds_space && !self->space_comes_last) TR_TRY(add_part(self, space, at, out, offsets));
    for (bool skips_spaces = self->trims_spaces; at < text.size;) {
        const size_t from = at;
        tr_bytes part = take_part(self, text, &at);
        while (skips_spaces && part.size && part.data[0] == ' ') part = tr_bytes_from(part, 1);
        if (!part.size) continue;
        skips_spaces = self->trims_spaces && part.data[part.size - 1] == ' ';
        TR_TRY(add_part(self, part, from, out, offsets));
    }
    if (self->trims_spaces) at = trim_end(self, at, out, offsets);
    if (self->adds_space && self->space_comes_last) TR_TRY(add_part(self, space, at, out, offsets));
    if (out->size >= TR_MAX_STRING_BYTES) return tr_string_too_long();
    return offsets ? trace(offsets, out->size + 1, at) : NULL;
}
