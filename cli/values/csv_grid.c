#include "cli/values/csv_grid.h"

#include "base/headroom.h"

#include <ctype.h>

/* ---- Rows and cells ---- */

typedef struct {
    const char *at, *end;
    int line;
    tr_csv_grid *grid;
} reader;

static bool is_line_end(char letter) {
    return letter == '\n' || letter == '\r';
}

static bool ends_cell(const reader *self, const char *at) {
    return at == self->end || *at == self->grid->separator || is_line_end(*at);
}

static const char *after_spaces(const reader *self, const char *at) {
    while (at < self->end && *at == ' ') at++;
    return at;
}

/* Sets *close to NULL unless the cell is wholly in quotes, as `"So," she said` is not. */
static tr_status *find_closing_quote(const reader *self, const char *open, const char **close) {
    *close = NULL;
    if (open == self->end || *open != '"') return NULL;
    for (const char *at = open + 1; at < self->end; at++) {
        if (*at != '"' || (at + 1 < self->end && at[1] == '"' && ++at)) continue;
        if (ends_cell(self, at + 1) || ends_cell(self, after_spaces(self, at + 1))) *close = at;
        return NULL;
    }
    return tr_invalid("a quote is never closed");
}

static tr_status *read_cell(reader *self, tr_csv_row *row) {
    tr_csv_grid *grid = self->grid;
    const char *open = after_spaces(self, self->at), *close, *begin = self->at;
    TR_TRY(find_closing_quote(self, open, &close));
    if (close) self->at = close;
    while (!ends_cell(self, self->at)) self->at++;
    if (grid->starts.count == grid->starts.capacity)
        TR_TRY(tr_need_memory((size_t)grid->starts.count * 2 * sizeof(uint32_t), "a table"));
    TR_TRY(tr_text_reserve(&grid->text, (size_t)(self->at - begin) + 1));
    const size_t start = grid->text.size;
    if (!close) tr_text_add(&grid->text, begin, (size_t)(self->at - begin));
    for (const char *at = open + 1; close && at < close; at += 1 + (*at == '"')) {
        self->line += *at == '\n';
        if (*at != '\r' || at[1] != '\n') tr_text_add(&grid->text, at, 1);
    }
    row->count++;
    row->has_quotes |= close != NULL;
    if (tr_trim((tr_bytes){grid->text.data + start, grid->text.size - start}).size) row->filled = row->count;
    tr_text_add(&grid->text, "", 1);
    tr_vec_push(&grid->starts, (uint32_t)start);
    return NULL;
}

static tr_status *read_row(reader *self, tr_csv_row *row) {
    for (;; self->at++) {
        if (self->grid->separator == ' ') self->at = after_spaces(self, self->at);
        TR_TRY(read_cell(self, row));
        if (self->at == self->end || is_line_end(*self->at)) break;
    }
    /* Python's csv module on Windows may end a line with two carriage returns and a line feed. */
    const size_t left = (size_t)(self->end - self->at);
    self->at += left >= 3 && !memcmp(self->at, "\r\r\n", 3) ? 3
                : left >= 2 && !memcmp(self->at, "\r\n", 2) ? 2
                                                            : left > 0;
    self->line++;
    return NULL;
}

tr_status *tr_csv_cut(tr_bytes text, char separator, int most_rows, tr_csv_grid *out) {
    if (text.size >= INT32_MAX - 1) return tr_invalid("it has more than %d bytes", INT32_MAX - 2);
    reader self = {text.data, text.data + text.size, 1, out};
    out->separator = separator;
    while (self.at < self.end && out->rows.count < most_rows) {
        tr_csv_row row = {self.line, out->starts.count};
        TR_TRY(tr_status_wrap(read_row(&self, &row), "line %d", row.line));
        if (out->rows.count == out->rows.capacity)
            TR_TRY(tr_need_memory((size_t)out->rows.count * 2 * sizeof row, "a table"));
        tr_vec_push(&out->rows, row);
    }
    return NULL;
}

void tr_csv_grid_free(tr_csv_grid *grid) {
    tr_text_free(&grid->text);
    tr_vec_free(&grid->starts);
    tr_vec_free(&grid->rows);
}

/* ---- What a cell looks like ---- */

static bool is_among(tr_bytes word, const char *const *words, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (tr_csv_spells(word, words[i])) return true;
    return false;
}

/* Any but ASCII may be one. */
static bool is_letter(char letter) {
    return isalpha((uint8_t)letter) || (letter & 0x80);
}

bool tr_csv_resembles_number(tr_bytes word) {
    static const char *const words[] = {"true", "false", "nan", "inf", "infinity"};
    if (word.size && strchr("+-", word.data[0])) word = (tr_bytes){word.data + 1, word.size - 1};
    if (word.size && isdigit((uint8_t)word.data[0])) return true;
    bool has_digit = false, has_letter = false;
    for (size_t i = 0; i < word.size; i++) {
        has_digit |= isdigit((uint8_t)word.data[i]) != 0;
        has_letter |= isalpha((uint8_t)word.data[i]) && !(has_digit && tolower((uint8_t)word.data[i]) == 'e');
    }
    return (has_digit && !has_letter) || is_among(word, words, TR_COUNT(words));
}

bool tr_csv_marks_missing(tr_bytes word) {
    static const char *const marks[] = {"NA", "N/A",     "n.a.",    "NaT",       "null", "None", "nil",
                                        "N",  "missing", "unknown", "undefined", "–",    "—"};
    if (word.size > 1 && word.data[0] == '#' && !memchr(word.data, ' ', word.size) &&
        strchr("!?", word.data[word.size - 1]))
        return true;
    const bool is_lone_letter = word.size == 1 && is_letter(word.data[0]); /* "N" is a name, "\N" a mark */
    while (word.size && strchr("<([#\\", word.data[0])) word = (tr_bytes){word.data + 1, word.size - 1};
    while (word.size && strchr(">)]", word.data[word.size - 1])) word.size--;
    size_t signs = 0;
    while (signs < word.size && strchr("-?.*#", word.data[signs])) signs++;
    return signs == word.size || (!is_lone_letter && is_among(word, marks, TR_COUNT(marks)));
}

bool tr_csv_is_integer(tr_bytes word) {
    size_t at = word.size > 1 && strchr("+-", word.data[0]);
    while (at < word.size && isdigit((uint8_t)word.data[at])) at++;
    return at > 0 && at == word.size;
}

bool tr_csv_resembles_name(tr_bytes word) {
    enum {
        MOST_WORDS = 3,
        MOST_BYTES = 40
    };
    int words = 1;
    if (!word.size || word.size > MOST_BYTES || !is_letter(word.data[0])) return false;
    for (size_t i = 1; i < word.size; i++) {
        if (word.data[i] == ' ') {
            if (++words > MOST_WORDS || !isupper((uint8_t)word.data[0]) ||
                !isupper((uint8_t)word.data[i + 1]))
                return false;
        } else if (!is_letter(word.data[i]) && !isdigit((uint8_t)word.data[i]) &&
                   !strchr("_-", word.data[i])) {
            return false;
        }
    }
    return true;
}

bool tr_csv_is_usual_heading(tr_bytes word) {
    static const char *const headings[] = {
        "body",   "category", "comment", "content", "description", "document", "id",     "input",
        "label",  "message",  "name",    "prompt",  "query",       "question", "review", "sentence",
        "string", "text",     "title",   "token",   "tweet",       "value",    "word"};
    if (word.size > 1 && word.data[word.size - 1] == 's') word.size--;
    return is_among(word, headings, TR_COUNT(headings));
}

static int folded(char letter) {
    return letter == ' ' || letter == '-' ? '_' : tolower((uint8_t)letter);
}

bool tr_csv_spells(tr_bytes word, const char *name) {
    for (size_t i = 0; i < word.size; i++)
        if (!name[i] || folded(word.data[i]) != folded(name[i])) return false;
    return !name[word.size];
}
