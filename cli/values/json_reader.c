#include "cli/values/json_reader.h"

#include "base/limits.h"
#include "base/memory.h"
#include "proto/utf8.h"

tr_status *tr_json_expected(const tr_json_reader *self, const char *what) {
    size_t line = 1;
    const char *line_start = self->start;
    for (const char *at; (at = memchr(line_start, '\n', (size_t)(self->at - line_start))); line++)
        line_start = at + 1;
    return tr_invalid("not JSON: expected %s%s, at line %zu, column %td", what,
                      self->at == self->end ? " before the end" : "", line, self->at - line_start + 1);
}

tr_status *tr_json_finish(tr_json_reader *self) {
    tr_json_peek(self);
    return self->at == self->end ? NULL : tr_json_expected(self, "nothing more");
}

/* ---- Strings ---- */

/* The closing quote of the string whose first letter is at `first`, or NULL. */
static const char *find_closing_quote(const char *first, const char *end) {
    for (const char *quote = first; (quote = memchr(quote, '"', (size_t)(end - quote))); quote++) {
        const char *escapes = quote;
        while (escapes > first && escapes[-1] == '\\') escapes--;
        if ((quote - escapes) % 2 == 0) return quote;
    }
    return NULL;
}

/* Takes "\uXXXX". */
static bool take_code_unit(tr_json_reader *self, uint32_t *out) {
    char digits[5] = "";
    if (self->end - self->at < 6 || memcmp(self->at, "\\u", 2) != 0) return false;
    memcpy(digits, self->at + 2, 4);
    if (strspn(digits, "0123456789abcdefABCDEF") != 4) return false;
    *out = (uint32_t)strtoul(digits, NULL, 16);
    self->at += 6;
    return true;
}

static bool take_escape(tr_json_reader *self, tr_text *out) {
    static const char spelled[] = "\"\\/bfnrt", meant[] = "\"\\/\b\f\n\r\t";
    const char *simple = memchr(spelled, self->at[1], sizeof spelled - 1);
    if (simple) {
        tr_text_add(out, &meant[simple - spelled], 1);
        self->at += 2;
        return true;
    }
    uint32_t high, low;
    if (!take_code_unit(self, &high)) return false;
    if (high < 0xD800 || high > 0xDFFF) return tr_put_utf8(out, high);
    if (high > 0xDBFF || !take_code_unit(self, &low) || low < 0xDC00 || low > 0xDFFF) return false;
    return tr_put_utf8(out, 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00));
}

static tr_status *unescape(tr_json_reader inside, tr_text *out) {
    out->size = 0;
    TR_TRY(tr_text_reserve(out, (size_t)(inside.end - inside.at)));
    for (const char *escape; (escape = memchr(inside.at, '\\', (size_t)(inside.end - inside.at)));) {
        tr_text_add(out, inside.at, (size_t)(escape - inside.at));
        inside.at = escape;
        if (!take_escape(&inside, out)) return tr_json_expected(&inside, "a valid escape");
    }
    tr_text_add(out, inside.at, (size_t)(inside.end - inside.at));
    return NULL;
}

tr_status *tr_json_read_string(tr_json_reader *self, tr_text *scratch, tr_bytes *out) {
    if (!tr_json_take(self, '"')) return tr_json_expected(self, "a string");
    const tr_json_reader inside = {self->start, self->at, find_closing_quote(self->at, self->end)};
    if (!inside.end) return tr_json_expected(self, "this string to end");
    self->at = inside.end + 1;
    *out = (tr_bytes){inside.at, (size_t)(inside.end - inside.at)};
    if (!memchr(out->data, '\\', out->size)) return NULL;
    TR_TRY(unescape(inside, scratch));
    *out = tr_text_bytes(scratch);
    return NULL;
}

/* ---- Words ---- */

static bool take_prefix(tr_json_reader *self, const char *prefix) {
    const size_t size = strlen(prefix);
    const bool found = (size_t)(self->end - self->at) >= size && memcmp(self->at, prefix, size) == 0;
    if (found) self->at += size;
    return found;
}

static bool take_digits(tr_json_reader *self) {
    const char *first = self->at;
    while (self->at < self->end && *self->at >= '0' && *self->at <= '9') self->at++;
    return self->at > first;
}

static bool take_number(tr_json_reader *self) {
    take_prefix(self, "-");
    if (!take_prefix(self, "0") && !take_digits(self))
        return take_prefix(self, "NaN") || take_prefix(self, "Infinity") || take_prefix(self, "Inf");
    if (take_prefix(self, ".") && !take_digits(self)) return false;
    if (!take_prefix(self, "e") && !take_prefix(self, "E")) return true;
    if (!take_prefix(self, "+")) take_prefix(self, "-");
    return take_digits(self);
}

tr_status *tr_json_read_word(tr_json_reader *self, tr_bytes *out) {
    tr_json_peek(self);
    const char *first = self->at;
    if (!take_prefix(self, "true") && !take_prefix(self, "false") && !take_prefix(self, "null") &&
        !take_number(self))
        return tr_json_expected(self, "a value");
    *out = (tr_bytes){first, (size_t)(self->at - first)};
    return NULL;
}

/* ---- Lists and objects ---- */

tr_status *tr_json_each_item(tr_json_reader *self, tr_status *(*visit)(void *context, int64_t index),
                             void *context) {
    if (!tr_json_take(self, '[')) return tr_json_expected(self, "a list");
    if (tr_json_take(self, ']')) return NULL;
    for (int64_t index = 0; index == 0 || tr_json_take(self, ','); index++) TR_TRY(visit(context, index));
    return tr_json_take(self, ']') ? NULL : tr_json_expected(self, "',' or ']'");
}

tr_status *tr_json_each_member(tr_json_reader *self, tr_status *(*visit)(void *context, tr_bytes key),
                               void *context) {
    if (!tr_json_take(self, '{')) return tr_json_expected(self, "an object");
    if (tr_json_take(self, '}')) return NULL;
    tr_text scratch = {0};
    tr_status *err = NULL;
    do {
        tr_bytes key;
        err = tr_json_read_string(self, &scratch, &key);
        if (!err) err = tr_json_take(self, ':') ? visit(context, key) : tr_json_expected(self, "':'");
    } while (!err && tr_json_take(self, ','));
    tr_text_free(&scratch);
    return err || tr_json_take(self, '}') ? err : tr_json_expected(self, "',' or '}'");
}

typedef struct {
    tr_json_reader *reader;
    int depth;
} skipper;

static tr_status *skip_member(void *context, tr_bytes key);

static tr_status *skip_item(void *context, int64_t index) {
    (void)index;
    const skipper *self = context;
    skipper inner = {self->reader, self->depth + 1};
    if (inner.depth > TR_MAX_JSON_DEPTH)
        return tr_invalid("the JSON is nested more than %d deep", TR_MAX_JSON_DEPTH);
    const char next = tr_json_peek(self->reader);
    if (next == '[') return tr_json_each_item(self->reader, skip_item, &inner);
    if (next == '{') return tr_json_each_member(self->reader, skip_member, &inner);
    tr_text scratch = {0};
    tr_bytes value;
    tr_status *err = next == '"' ? tr_json_read_string(self->reader, &scratch, &value)
                                 : tr_json_read_word(self->reader, &value);
    tr_text_free(&scratch);
    return err;
}

static tr_status *skip_member(void *context, tr_bytes key) {
    (void)key;
    return skip_item(context, 0);
}

tr_status *tr_json_skip(tr_json_reader *self) {
    return skip_item(&(skipper){self}, 0);
}

/* ---- Measuring ---- */

enum {
    BLOCK = 64
};

/* Passes a block in which no string begins and the value cannot end. The loop becomes vector code. */
static bool pass_block(const char *block, int64_t *depth, int64_t *commas) {
    uint8_t opened = 0, closed = 0, separated = 0, quotes = 0;
    for (int i = 0; i < BLOCK; i++) {
        const char folded = (char)(block[i] | ('{' ^ '['));
        opened += folded == '{';
        closed += folded == '}';
        separated += block[i] == ',';
        quotes += block[i] == '"';
    }
    if (quotes || closed >= *depth) return false;
    *depth += opened - closed;
    *commas += separated;
    return true;
}

int64_t tr_json_measure(tr_json_reader *self) {
    int64_t depth = 0, commas = 0;
    tr_json_peek(self);
    const char *at = self->at, *end = self->end;
    for (const char *next_block = at + 1; at < end; at++) {
        if (at >= next_block) {
            while (end - at > BLOCK && pass_block(at, &depth, &commas)) at += BLOCK;
            next_block = at + tr_min(BLOCK, end - at);
        }
        const char mark = *at;
        if (mark == '[' || mark == '{') {
            depth++;
        } else if (mark == ']' || mark == '}' || mark == ',') {
            if (depth == 0) break;
            commas += mark == ',';
            depth -= mark != ',';
        } else if (mark == '"') {
            at = find_closing_quote(at + 1, end);
            if (!at) at = end - 1;
        }
    }
    self->at = at;
    return commas + 1;
}

int64_t tr_json_count_items(tr_json_reader reader) {
    if (!tr_json_take(&reader, '[') || tr_json_peek(&reader) == ']') return 0;
    int64_t count = 0;
    for (; count == 0 || tr_json_take(&reader, ','); count++) tr_json_measure(&reader);
    return count;
}

bool tr_json_is_base64(tr_json_reader reader) {
    if (!tr_json_take(&reader, '{') || !tr_json_peek(&reader) || !take_prefix(&reader, "\"b64\"") ||
        !tr_json_take(&reader, ':') || tr_json_peek(&reader) != '"')
        return false;
    tr_json_measure(&reader);
    return tr_json_take(&reader, '}');
}
