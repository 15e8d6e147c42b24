#include "cli/values/csv.h"

#include "base/headroom.h"
#include "base/number.h"
#include "base/vec.h"
#include "cli/values/numbers.h"
#include "proto/file.h"

#include <ctype.h>
#include <inttypes.h>
#include <jansson.h>

/* ---- Rows and cells ---- */

typedef struct {
    const char *at, *end;
    char delimiter;
    bool wants_numbers;
    int64_t line, next_line; /* where the current row starts, and the one after it */
    tr_text cells;           /* of the current row, each ending with a NUL */
    TR_VEC(size_t) starts;
} reader;

static bool is_line_end(char letter) {
    return letter == '\n' || letter == '\r';
}

static char choose_delimiter(tr_bytes text, bool wants_numbers) {
    text = tr_trim(text);
    bool seen[256] = {false}, quoted = false;
    for (size_t at = text.size; at-- > 0 && (quoted || !is_line_end(text.data[at]));) {
        quoted ^= text.data[at] == '"';
        seen[(uint8_t)text.data[at]] |= !quoted;
    }
    for (const char *each = wants_numbers ? "\t;|, " : "\t;,"; *each; each++)
        if (seen[(uint8_t)*each]) return *each;
    return ',';
}

/* Excel reads, and some programs write, a first line such as "sep=;". Takes it off the text. */
static char take_delimiter(tr_bytes *text, bool wants_numbers) {
    const size_t size = strlen("sep=;");
    if (text->size <= size || memcmp(text->data, "sep=", size - 1) != 0 || !is_line_end(text->data[size]) ||
        !strchr("\t;|, ", text->data[size - 1]))
        return choose_delimiter(*text, wants_numbers);
    *text = (tr_bytes){text->data + size, text->size - size};
    return text->data[-1];
}

static tr_status *read_quoted(reader *self) {
    for (self->at++; self->at < self->end; self->at++) {
        if (*self->at == '"' && (++self->at == self->end || *self->at != '"')) return NULL;
        self->next_line += *self->at == '\n';
        TR_TRY(tr_text_reserve(&self->cells, 1));
        tr_text_add(&self->cells, self->at, 1);
    }
    return tr_invalid("a quote is never closed");
}

static tr_status *read_cell(reader *self) {
    TR_TRY(tr_need_memory((size_t)self->starts.count * 2 * sizeof(size_t), "a row"));
    tr_vec_push(&self->starts, self->cells.size);
    while (self->wants_numbers && self->at < self->end && *self->at == ' ') self->at++;
    if (self->at < self->end && *self->at == '"') TR_TRY(read_quoted(self));
    const char *start = self->at;
    while (self->at < self->end && *self->at != self->delimiter && !is_line_end(*self->at)) self->at++;
    TR_TRY(tr_text_reserve(&self->cells, (size_t)(self->at - start) + 1));
    tr_text_add(&self->cells, start, (size_t)(self->at - start));
    const size_t first = self->starts.items[self->starts.count - 1];
    while (self->wants_numbers && self->cells.size > first &&
           tr_is_space(self->cells.data[self->cells.size - 1]))
        self->cells.size--;
    tr_text_add(&self->cells, "", 1);
    return NULL;
}

static const char *cell_at(const reader *self, int column) {
    return self->cells.data + self->starts.items[column];
}

/* Spreadsheets save a blank row as its delimiters. */
static void skip_row_if_blank(reader *self) {
    const char *at = self->at;
    while (at < self->end && (*at == ' ' || *at == self->delimiter)) at++;
    if (at == self->end || is_line_end(*at)) self->at = at;
}

/* A blank row has no cells. Spreadsheets pad rows with empty ones. */
static tr_status *read_row(reader *self) {
    self->cells.size = 0;
    self->starts.count = 0;
    self->line = self->next_line++;
    skip_row_if_blank(self);
    if (self->at < self->end && !is_line_end(*self->at)) TR_TRY(read_cell(self));
    while (self->at < self->end && *self->at++ == self->delimiter) TR_TRY(read_cell(self));
    if (self->at < self->end && self->at[-1] == '\r' && *self->at == '\n') self->at++;
    while (self->wants_numbers && self->starts.count > 0 && !*cell_at(self, self->starts.count - 1))
        self->starts.count--;
    return NULL;
}

/* ---- The table ---- */

/* Also true of numbers that we refuse, such as "1,5" and "12%", lest their row be taken for a title. */
static bool resembles_number(const char *cell) {
    long double value;
    bool has_digit = false, has_letter = false;
    for (const char *at = cell; *at; at++) {
        has_digit |= isdigit((uint8_t)*at) != 0;
        has_letter |= isalpha((uint8_t)*at) && !(has_digit && tolower((uint8_t)*at) == 'e');
    }
    return (has_digit && !has_letter) || tr_read_number(cell, &value);
}

/* What spreadsheets and statistics programs put in a number's place, such as "#DIV/0!". */
static bool marks_missing_number(const char *cell) {
    static const char *const marks[] = {"NA", "N/A", "#N/A", "null", "None", "-", "?"};
    for (size_t i = 0; i < TR_COUNT(marks); i++)
        if (strcasecmp(cell, marks[i]) == 0) return true;
    return *cell == '#' && !strchr(cell, ' ') && (tr_ends_with(cell, "!") || tr_ends_with(cell, "?"));
}

static bool is_title(const reader *self) {
    bool has_name = false;
    for (int column = 0; column < self->starts.count; column++) {
        const char *cell = cell_at(self, column);
        if (resembles_number(cell)) return false;
        has_name |= *cell && !marks_missing_number(cell);
    }
    return self->wants_numbers && has_name;
}

/* Jansson makes a string of nothing else. */
static bool is_utf8(const char *cell) {
    json_t *string = json_string(cell);
    json_decref(string);
    return string != NULL;
}

static tr_status *store_cell(const char *cell, tr_tensor *tensor, int64_t index) {
    long double value;
    if (tensor->dtype == TR_STRING) {
        TR_TRY(tr_need_memory(strlen(cell), "a cell"));
        if (!is_utf8(cell)) return tr_invalid("it is not UTF-8 text; save the file as 'CSV UTF-8'");
        tr_string_set(tr_tensor_at(tensor, index), tr_bytes_of(cell));
        return NULL;
    }
    if (tr_read_number(cell, &value)) return tr_set_number(value, tensor, index);
    if (!*cell) return tr_invalid("the cell is empty; write a number, or NaN");
    return tr_invalid(
        "'%.40s' is not a number%s", cell,
        resembles_number(cell) ? "; write digits with a decimal point, and nothing between thousands" : "");
}

static tr_status *add_row(const reader *self, tr_shape *table, tr_tensor *tensor) {
    int64_t *rows = &table->dims[0], *columns = &table->dims[1];
    if (self->starts.count == 0 || (*rows == 0 && is_title(self))) return NULL;
    if (*rows == 0) *columns = self->starts.count;
    if (*columns != self->starts.count)
        return tr_invalid("it has %d cells, but the rows above have %" PRId64, self->starts.count, *columns);
    for (int column = 0; tensor && column < *columns; column++)
        TR_TRY(tr_status_wrap(store_cell(cell_at(self, column), tensor, *rows * *columns + column),
                              "column %d", column + 1));
    ++*rows;
    return NULL;
}

/* Measures the table, and fills `tensor` unless that is NULL. */
static tr_status *read_table(tr_bytes text, tr_dtype dtype, tr_shape *table, tr_tensor *tensor) {
    const bool wants_numbers = dtype != TR_STRING;
    const char delimiter = take_delimiter(&text, wants_numbers);
    reader self = {text.data, text.data + text.size, delimiter, wants_numbers, .next_line = 1};
    *table = TR_SHAPE(0, 0);
    tr_status *err = NULL;
    while (!err && self.at < self.end) {
        err = read_row(&self);
        if (!err) err = add_row(&self, table, tensor);
    }
    tr_text_free(&self.cells);
    tr_vec_free(&self.starts);
    return tr_status_wrap(err, "line %" PRId64, self.line);
}

/* The table's own shape if nothing fits: the caller then says what was wanted. */
static tr_shape fit(const tr_shape *table, const tr_shape *wanted) {
    const int64_t rows = table->dims[0], columns = table->dims[1];
    if (wanted->rank == 0 && rows * columns == 1) return TR_SCALAR;
    if (wanted->rank == 1 && (rows == 1 || columns == 1)) return TR_SHAPE(rows * columns);
    if (wanted->rank <= 2) return *table;
    tr_shape shape = *wanted;
    shape.dims[0] = rows;
    if (tr_shape_product(wanted, 1, wanted->rank) == columns) return shape;
    /* One item, such as an image or a sequence, with a row for each step of its first axis. */
    shape.dims[0] = 1;
    shape.dims[1] = rows;
    return tr_shape_product(wanted, 2, wanted->rank) == columns && tr_shape_compatible(&shape, wanted)
               ? shape
               : *table;
}

tr_status *tr_tensor_from_csv(tr_bytes text, tr_dtype dtype, const tr_shape *wanted, tr_tensor **out) {
    text = tr_without_bom(text);
    if (text.size > 0 && memchr(text.data, '\0', text.size))
        return tr_invalid("it is not UTF-8 text; save it as 'CSV UTF-8'");
    tr_shape table;
    TR_TRY(read_table(text, dtype, &table, NULL));
    if (table.dims[0] == 0) return tr_invalid("it has no rows%s", dtype == TR_STRING ? "" : " of numbers");
    const tr_shape shape = fit(&table, wanted);
    TR_TRY(tr_tensor_new(dtype, &shape, out));
    tr_strings_begin();
    tr_status *err = tr_strings_end(read_table(text, dtype, &table, *out));
    if (err) tr_tensors_release(out, 1);
    return err;
}
