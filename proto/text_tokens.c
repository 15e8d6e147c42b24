#include "proto/text_tokens.h"

#include "base/number.h"
#include "proto/utf8.h"

/* Not ctype.h, which follows the locale. */
static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_word_part(char c) {
    return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '.';
}

static const char *skip_blanks(const char *at, const char *end) {
    bool in_comment = false;
    for (; at < end; at++) {
        in_comment = *at == '#' || (in_comment && *at != '\n' && *at != '\r');
        if (!in_comment && !tr_is_space(*at)) break;
    }
    return at;
}

static const char *end_of_word(const char *start, const char *end) {
    const bool is_number = is_digit(*start) || *start == '.';
    const char *at = start + 1;
    for (; at < end; at++) {
        const bool is_exponent_sign = is_number && (*at == '+' || *at == '-') && (at[-1] | 0x20) == 'e';
        if (!is_word_part(*at) && !is_exponent_sign) break;
    }
    return at;
}

/* NULL if it does not end on its line. */
static const char *end_of_string(const char *start, const char *end) {
    for (const char *at = start + 1; at < end && *at != '\n'; at++) {
        if (*at == *start) return at + 1;
        if (*at == '\\' && at + 1 < end) at++;
    }
    return NULL;
}

void tr_tokens_next(tr_tokens *tokens) {
    const char *end = tokens->all.data + tokens->all.size;
    const char *start = skip_blanks(tokens->token.data + tokens->token.size, end), *stop = end;
    if (start == end) {
        tokens->kind = TR_TOKEN_END;
    } else if (is_word_part(*start)) {
        tokens->kind = TR_TOKEN_WORD;
        stop = end_of_word(start, end);
    } else if ((*start == '"' || *start == '\'') && (stop = end_of_string(start, end))) {
        tokens->kind = TR_TOKEN_STRING;
    } else {
        tokens->kind = TR_TOKEN_SYMBOL;
        stop = start + 1;
    }
    tokens->token = (tr_bytes){start, (size_t)(stop - start)};
}

tr_tokens tr_tokens_of(tr_bytes text) {
    if (text.size == 0) text.data = "";
    tr_tokens tokens = {text, .token = {text.data, 0}};
    tr_tokens_next(&tokens);
    return tokens;
}

bool tr_tokens_accept(tr_tokens *tokens, char symbol) {
    if (tokens->kind != TR_TOKEN_SYMBOL || *tokens->token.data != symbol) return false;
    tr_tokens_next(tokens);
    return true;
}

/* ---- Strings ---- */

/* 16 for what is no hexadecimal digit. */
static int digit_value(char c) {
    if (is_digit(c)) return c - '0';
    const int letter = c | 0x20;
    return letter >= 'a' && letter <= 'f' ? letter - 'a' + 10 : 16;
}

/* Reads up to `most` digits, and returns how many there were. The closing quote ends them at the latest. */
static int take_digits(const char **at, int base, int most, uint32_t *value) {
    int count = 0;
    for (*value = 0; count < most; count++, ++*at) {
        const int digit = digit_value(**at);
        if (digit >= base) break;
        *value = *value * (uint32_t)base + (uint32_t)digit;
    }
    return count;
}

static bool take_code_point(const char **at, int digits, tr_text *out) {
    uint32_t code, low;
    if (take_digits(at, 16, digits, &code) != digits) return false;
    if (code >> 10 == 0xD800 >> 10 && (*at)[0] == '\\' && (*at)[1] == 'u') {
        *at += 2;
        if (take_digits(at, 16, 4, &low) != 4 || low >> 10 != 0xDC00 >> 10) return false;
        code = 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF));
    }
    return tr_put_utf8(out, code);
}

/* `at` is just past the backslash. */
static bool take_escape(const char **at, tr_text *out) {
    static const char letters[] = "abfnrtv\\'\"?", meanings[] = "\a\b\f\n\r\t\v\\'\"?";
    uint32_t value;
    if (!take_digits(at, 8, 3, &value)) {
        const char kind = *(*at)++;
        const char *letter = memchr(letters, kind, sizeof letters - 1);
        if (kind == 'u' || kind == 'U') return take_code_point(at, kind == 'u' ? 4 : 8, out);
        if (letter)
            value = (uint8_t)meanings[letter - letters];
        else if ((kind != 'x' && kind != 'X') || !take_digits(at, 16, 2, &value))
            return false;
    }
    tr_text_add(out, &(uint8_t){(uint8_t)value}, 1);
    return value <= UINT8_MAX;
}

tr_status *tr_tokens_string(tr_tokens *tokens, tr_text *out) {
    if (tokens->kind != TR_TOKEN_STRING)
        return tr_tokens_expected(tokens, "a quoted string that ends on its line");
    for (; tokens->kind == TR_TOKEN_STRING; tr_tokens_next(tokens)) {
        TR_TRY(tr_text_reserve(out, tokens->token.size));
        const char *at = tokens->token.data + 1, *end = tokens->token.data + tokens->token.size - 1;
        for (const char *escape; (escape = memchr(at, '\\', (size_t)(end - at)));) {
            tr_text_add(out, at, (size_t)(escape - at));
            at = escape + 1;
            if (!take_escape(&at, out))
                return tr_tokens_blame(tokens,
                                       tr_invalid("the string has a malformed escape '%.2s'", escape));
        }
        tr_text_add(out, at, (size_t)(end - at));
    }
    return NULL;
}

/* ---- Failures ---- */

tr_status *tr_tokens_blame(const tr_tokens *tokens, tr_status *status) {
    size_t line = 1, column = 1;
    for (const char *at = tokens->all.data; at < tokens->token.data; at++) {
        line += *at == '\n';
        column = *at == '\n' ? 1 : column + 1;
    }
    return tr_status_wrap(status, "line %zu, column %zu", line, column);
}

tr_status *tr_tokens_expected(const tr_tokens *tokens, const char *what) {
    const tr_bytes token = tokens->token;
    tr_status *err;
    if (tokens->kind == TR_TOKEN_END)
        err = tr_invalid("expected %s, but the text ends", what);
    else if ((uint8_t)*token.data < ' ' || (uint8_t)*token.data > '~')
        err = tr_invalid("expected %s, but found the byte 0x%02X; is this UTF-8 text?", what,
                         (uint8_t)*token.data);
    else
        err = tr_invalid("expected %s, but found '%.*s'", what, tr_quoted_size(token), token.data);
    return tr_tokens_blame(tokens, err);
}
