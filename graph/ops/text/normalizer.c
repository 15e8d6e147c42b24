#include "graph/ops/text/normalizer.h"

#include <unicase.h>
#include <unictype.h>
#include <uninorm.h>
#include <unistr.h>

enum {
    MOST_PARTS = 64, /* of one character; Unicode's longest has 18 */
    LEAST_REMEMBERED = 16,
    MOST_REMEMBERED = 4096,
};

/* What becomes of a character that stands alone. */
typedef struct {
    int32_t code;  /* 0 in an unused entry */
    ucs4_t lead;   /* the first of its parts, or 0 if it is dropped */
    ucs4_t last;   /* of its normal form */
    bool is_mark;  /* its lead is */
    bool is_plain; /* it is its only part */
    uint8_t size;  /* of its normal form, which `bytes` has if it fits */
    bool may_join; /* its lead may compose with what it follows */
    bool stays;    /* it is its own normal form */
    char bytes[15];
} character;

struct tr_normalizer {
    tr_normal_form form;
    tr_text out, parts, lowered;
    int32_t mask;
    character known[];
};

tr_normalizer *tr_normalizer_new(tr_normal_form form, int64_t bytes) {
    int32_t count = LEAST_REMEMBERED;
    while (count < MOST_REMEMBERED && count < bytes / 4) count *= 2;
    tr_normalizer *self = tr_alloc(sizeof *self + (size_t)count * sizeof(character));
    self->form = form;
    self->mask = count - 1;
    return self;
}

void tr_normalizer_free(tr_normalizer *self) {
    tr_text_free(&self->out);
    tr_text_free(&self->parts);
    tr_text_free(&self->lowered);
    free(self);
}

/* ---- One character ---- */

static bool is_plain(tr_normal_form form, ucs4_t code) {
    ucs4_t parts[UC_DECOMPOSITION_MAX_LENGTH];
    int tag = UC_DECOMP_CANONICAL;
    if (form.composes && code >= 0xAC00 && code <= 0xD7A3)
        return true; /* Hangul would only be put together again */
    if (uc_decomposition(code, &tag, parts) >= 0 && (form.is_compatible || tag == UC_DECOMP_CANONICAL))
        return false;
    return !form.folds || !(uc_is_property_changes_when_casefolded(code) ||
                            uc_is_property_default_ignorable_code_point(code));
}

/* Takes it wholly apart. No character has so many parts that the library would allocate. */
static size_t decompose(tr_normal_form form, ucs4_t code, ucs4_t parts[MOST_PARTS]) {
    size_t count = MOST_PARTS, kept = 0;
    if (form.folds)
        tr_allocated(u32_casefold(&code, 1, NULL, UNINORM_NFKD, parts, &count));
    else
        tr_allocated(u32_normalize(form.is_compatible ? UNINORM_NFKD : UNINORM_NFD, &code, 1, parts, &count));
    for (size_t i = 0; i < count; i++)
        if (!form.folds || !uc_is_property_default_ignorable_code_point(parts[i])) parts[kept++] = parts[i];
    return kept;
}

/* Of the first plane, only marks and Hangul's letters do. */
static bool may_join(ucs4_t code) {
    return (code >= 0x1100 && code <= 0x11FF) || code > 0xFFFF ||
           uc_is_general_category_withtable(code, UC_CATEGORY_MASK_M);
}

static void learn(tr_normal_form form, int32_t code, character *out) {
    ucs4_t parts[MOST_PARTS] = {(ucs4_t)code}, composed[MOST_PARTS], *normal = parts;
    *out = (character){code, .is_plain = is_plain(form, (ucs4_t)code)};
    size_t count = out->is_plain ? 1 : decompose(form, (ucs4_t)code, parts);
    if (!count) return;
    out->lead = parts[0];
    out->is_mark = uc_combining_class(parts[0]) != UC_CCC_NR;
    out->may_join = form.composes && may_join(parts[0]);
    if (form.composes && count > 1) {
        size_t room = MOST_PARTS;
        normal = tr_allocated(u32_normalize(UNINORM_NFC, parts, count, composed, &room));
        count = room;
    }
    out->last = normal[count - 1];
    out->stays = count == 1 && out->last == (ucs4_t)code;
    uint8_t bytes[4 * MOST_PARTS];
    size_t size = sizeof bytes;
    tr_allocated(u32_to_u8(normal, count, bytes, &size));
    out->size = (uint8_t)size;
    if (size <= sizeof out->bytes) memcpy(out->bytes, bytes, size);
}

/* Valid until the next call. `code` is above 0. */
static inline const character *look_up(tr_normalizer *self, int32_t code) {
    character *entry = &self->known[(code ^ code >> 12) & self->mask];
    if (entry->code != code) learn(self->form, code, entry);
    return entry;
}

/* ---- A segment: a character, and those that may change with it ---- */

/* Moves *at past the characters that go with `first`. Returns false if it is sure that none changes. */
static bool take_rest(tr_normalizer *self, const character *first, tr_bytes text, size_t *at) {
    ucs4_t last = first->last;
    bool is_settled = first->is_plain && !first->is_mark;
    for (size_t next = *at, count = 1; next < text.size && (text.data[next] & 0x80); *at = next, count++) {
        const int32_t code = tr_take_utf8(text, &next);
        if (code == TR_MALFORMED) break;
        const character *more = look_up(self, code);
        if (!more->lead) {
            is_settled = false;
            continue;
        }
        const ucs4_t joined = more->may_join ? uc_composition(last, more->lead) : 0;
        if (!more->is_mark && !joined) break;
        is_settled &= count == 1 && more->is_plain && !joined;
        last = joined && more->last == more->lead ? joined : more->last;
    }
    return !is_settled;
}

static tr_status *append_segment(tr_normalizer *self, tr_bytes segment) {
    self->parts.size = 0;
    for (size_t at = 0; at < segment.size;) {
        TR_TRY(tr_text_reserve(&self->parts, MOST_PARTS * sizeof(ucs4_t)));
        ucs4_t *parts = (ucs4_t *)(self->parts.data + self->parts.size);
        const ucs4_t code = *parts = (ucs4_t)tr_take_utf8(segment, &at);
        self->parts.size +=
            sizeof(ucs4_t) * (is_plain(self->form, code) ? 1 : decompose(self->form, code, parts));
    }
    ucs4_t room[MOST_PARTS];
    size_t count = TR_COUNT(room);
    ucs4_t *normal =
        u32_normalize(self->form.composes ? UNINORM_NFC : UNINORM_NFD, (const ucs4_t *)self->parts.data,
                      self->parts.size / sizeof(ucs4_t), room, &count);
    if (!normal) return tr_error(TR_RESOURCE_EXHAUSTED, "no memory to normalise a string");
    tr_status *status = NULL;
    for (size_t i = 0; i < count && !status; i++) status = tr_append_utf8(&self->out, (int32_t)normal[i]);
    if (normal != room) free(normal);
    return status;
}

/* ---- A text ---- */

/* Passes the characters that stay as they are, but for the last if what follows could change it. */
static size_t skip_settled(tr_normalizer *self, tr_bytes text, size_t at) {
    for (size_t last = at; at < text.size;) {
        const size_t begin = at;
        const int32_t code = tr_take_utf8(text, &at);
        if (code >= 0x80) {
            const character *next = look_up(self, code);
            if (next->is_mark || next->may_join || !next->lead) return last;
            if (!next->stays) return begin;
        }
        last = code > 0 ? begin : at;
    }
    return at;
}

static tr_status *lower_ascii(tr_bytes *text, tr_text *lowered) {
    TR_TRY(tr_text_reserve(lowered, text->size));
    char *to = lowered->data;
    for (size_t i = 0; i < text->size; i++)
        to[i] = (char)(text->data[i] + ((uint8_t)(text->data[i] - 'A') < 26 ? 'a' - 'A' : 0));
    text->data = to;
    return NULL;
}

tr_status *tr_normalize(tr_normalizer *self, tr_bytes text, tr_bytes *out, tr_text *edits) {
    size_t copied = 0;
    self->out.size = 0;
    if (self->form.folds) TR_TRY(lower_ascii(&text, &self->lowered));
    for (size_t at = 0; (at = skip_settled(self, text, at)) < text.size;) {
        const size_t begin = at;
        const int32_t code = tr_take_utf8(text, &at);
        const character first = *look_up(self, code);
        const size_t first_end = at;
        if (!take_rest(self, &first, text, &at) || (first.stays && at == first_end)) continue;

        const tr_bytes segment = tr_bytes_between(text, begin, at), alone = {first.bytes, first.size};
        const bool is_known = at == first_end && first.size <= sizeof first.bytes;

        TR_TRY(tr_text_append(&self->out, tr_bytes_between(text, copied, begin)));
        const size_t made = self->out.size;
        TR_TRY(is_known ? tr_text_append(&self->out, alone) : append_segment(self, segment));
        copied = at;
        if (!edits || tr_bytes_equal(segment, tr_bytes_from(tr_text_bytes(&self->out), made))) continue;
        const tr_edit edit = {(int64_t)begin, (int64_t)at, (int64_t)made, (int64_t)self->out.size};
        TR_TRY(tr_text_append(edits, (tr_bytes){(const char *)&edit, sizeof edit}));
    }
    if (copied) TR_TRY(tr_text_append(&self->out, tr_bytes_from(text, copied)));
    *out = copied ? tr_text_bytes(&self->out) : text;
    return NULL;
}
