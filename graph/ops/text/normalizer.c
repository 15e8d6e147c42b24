#include "graph/ops/text/normalizer.h"

#include <unicase.h>
#include <unictype.h>
#include <uninorm.h>
#include <unistr.h>

enum {
    MOST_PARTS = 64,               /* of one character; Unicode's longest has 18 */
    FIRST_JOINING_STARTER = 0x9BE, /* none before it composes with what it follows */
    REMEMBERED = 512,
};

/* What becomes of a character that stands alone. */
typedef struct {
    int32_t code;  /* 0 in an unused entry */
    ucs4_t lead;   /* the first of its parts, or 0 if it is dropped */
    ucs4_t last;   /* of its normal form */
    bool is_mark;  /* its lead is */
    bool is_plain; /* it is its only part */
    uint8_t size;  /* of its normal form, which `bytes` has if it fits */
    char bytes[17];
} character;

struct tr_normalizer {
    tr_normal_form form;
    tr_text out, parts;
    character known[REMEMBERED];
};

tr_normalizer *tr_normalizer_new(tr_normal_form form) {
    tr_normalizer *self = tr_alloc(sizeof *self);
    self->form = form;
    return self;
}

void tr_normalizer_free(tr_normalizer *self) {
    tr_text_free(&self->out);
    tr_text_free(&self->parts);
    free(self);
}

/* ---- One character ---- */

static bool is_plain(tr_normal_form form, ucs4_t code) {
    ucs4_t parts[UC_DECOMPOSITION_MAX_LENGTH];
    int tag = UC_DECOMP_CANONICAL;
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

static void learn(tr_normal_form form, int32_t code, character *out) {
    ucs4_t parts[MOST_PARTS] = {(ucs4_t)code}, composed[MOST_PARTS], *normal = parts;
    *out = (character){code, .is_plain = is_plain(form, (ucs4_t)code)};
    size_t count = out->is_plain ? 1 : decompose(form, (ucs4_t)code, parts);
    if (!count) return;
    out->lead = parts[0];
    out->is_mark = uc_combining_class(parts[0]) != UC_CCC_NR;
    if (form.composes && count > 1) {
        size_t room = MOST_PARTS;
        normal = tr_allocated(u32_normalize(UNINORM_NFC, parts, count, composed, &room));
        count = room;
    }
    out->last = normal[count - 1];
    uint8_t bytes[4 * MOST_PARTS];
    size_t size = sizeof bytes;
    tr_allocated(u32_to_u8(normal, count, bytes, &size));
    out->size = (uint8_t)size;
    if (size <= sizeof out->bytes) memcpy(out->bytes, bytes, size);
}

/* Valid until the next call. `code` is above 0. */
static const character *look_up(tr_normalizer *self, int32_t code) {
    character *entry = &self->known[(code ^ code >> 7) % REMEMBERED];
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
        const bool may_join = self->form.composes && (more->is_mark || more->lead >= FIRST_JOINING_STARTER);
        const ucs4_t joined = may_join ? uc_composition(last, more->lead) : 0;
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

/* Whether the byte is a segment that stays as it is. */
static bool stays(const tr_normalizer *self, tr_bytes text, size_t at) {
    const char byte = text.data[at];
    if ((byte & 0x80) || (self->form.folds && byte >= 'A' && byte <= 'Z')) return false;
    return !byte || at + 1 == text.size || !(text.data[at + 1] & 0x80);
}

tr_status *tr_normalize(tr_normalizer *self, tr_bytes text, tr_bytes *out, tr_text *edits) {
    size_t copied = 0;
    self->out.size = 0;
    for (size_t at = 0; at < text.size;) {
        if (stays(self, text, at)) {
            at++;
            continue;
        }
        const size_t begin = at;
        const int32_t code = tr_take_utf8(text, &at);
        if (code == TR_MALFORMED) continue;
        const character first = *look_up(self, code);
        const size_t first_end = at;
        if (!take_rest(self, &first, text, &at) || (first.is_plain && at == first_end)) continue;

        const tr_bytes segment = tr_bytes_between(text, begin, at), alone = {first.bytes, first.size};
        const bool is_known = at == first_end && first.size <= sizeof first.bytes;
        if (is_known && tr_bytes_equal(segment, alone)) continue;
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
