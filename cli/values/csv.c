/* From a table's cells to tensors. */
#include "base/headroom.h"
#include "cli/values/csv_layout.h"
#include "cli/values/numbers.h"
#include "proto/file.h"

#include <math.h>
#include <unistr.h>

/* ---- --table ---- */

static const struct {
    const char *word;
    tr_csv_style style;
} style_words[] = {
    {"header", {.has_header = TR_YES}},
    {"no-header", {.has_header = TR_NO}},
    {"index", {.has_index = TR_YES}},
    {"no-index", {.has_index = TR_NO}},
    {"comma", {','}},
    {"semicolon", {';'}},
    {"tab", {'\t'}},
    {"bar", {'|'}},
    {"space", {' '}},
    {"lines", {'\n'}},
    {"decimal-comma", {.has_decimal_comma = TR_YES}},
    {"decimal-point", {.has_decimal_comma = TR_NO}},
    {"keep-missing", {.keeps_missing = TR_YES}},
    {"skip-missing", {.keeps_missing = TR_NO}},
};

/* False if the opposite was said before. */
static bool settle(tr_answer *answer, tr_answer said) {
    if (!*answer) *answer = said;
    return !said || *answer == said;
}

static tr_status *add_style(tr_bytes word, tr_csv_style *out) {
    for (size_t i = 0; i < TR_COUNT(style_words); i++) {
        const tr_csv_style *said = &style_words[i].style;
        if (!tr_csv_spells(word, style_words[i].word)) continue;
        if (!out->separator) out->separator = said->separator;
        if ((!said->separator || said->separator == out->separator) &&
            settle(&out->has_header, said->has_header) && settle(&out->has_index, said->has_index) &&
            settle(&out->has_decimal_comma, said->has_decimal_comma) &&
            settle(&out->keeps_missing, said->keeps_missing))
            return NULL;
        return tr_invalid("in --table, '%s' contradicts an earlier word", style_words[i].word);
    }
    tr_text known = {0};
    for (size_t i = 0; i < TR_COUNT(style_words); i++) tr_text_printf(&known, " %s", style_words[i].word);
    tr_status *err =
        tr_invalid("'%.*s' is none of the words of --table:%s", tr_quoted_size(word), word.data, known.data);
    tr_text_free(&known);
    return err;
}

tr_status *tr_csv_style_parse(const char *words, tr_csv_style *out) {
    for (;; words++) {
        const size_t size = strcspn(words, ",");
        TR_TRY(add_style(tr_trim((tr_bytes){words, size}), out));
        if (!*(words += size)) return NULL;
    }
}

/* ---- Rows ---- */

typedef struct {
    tr_csv_layout layout;
    tr_csv_input **takers; /* by column: the input that it feeds, or NULL */
    TR_VEC(int) rows;      /* those that are read */
    bool has_decimal_comma;
    tr_text number;
} table;

static bool repeats_header(const tr_csv_layout *layout, int row) {
    for (int column = 0; layout->header >= 0 && column < layout->right; column++)
        if (!tr_streq(tr_csv_cell(&layout->grid, row, column),
                      tr_csv_cell(&layout->grid, layout->header, column)))
            return false;
    return layout->names_input && layout->right > 1;
}

static tr_status *judge_row(const table *self, int row, bool *is_read) {
    const tr_csv_layout *layout = &self->layout;
    const tr_csv_row *each = &layout->grid.rows.items[row];
    const tr_answer keeps = layout->request->style.keeps_missing;
    const tr_csv_input *taker = self->takers[layout->left];
    if (each->filled) {
        *is_read = true;
        if (repeats_header(layout, row)) return tr_invalid("it repeats the header");
        if (each->count >= layout->right) return NULL;
        return tr_invalid("it has %d cells, but other rows have %d", each->count, layout->right);
    }
    /* Only in a lone column can a blank line stand for a row. There, "" is how to write an empty string. */
    *is_read = keeps != TR_NO && (layout->right == 1 || !tr_csv_is_bare(each));
    if (!*is_read || keeps || (each->has_quotes && taker && taker->dtype == TR_STRING)) return NULL;
    return tr_invalid("the row is empty: fill it in, or add --table keep-missing or --table skip-missing");
}

static tr_status *choose_rows(table *self) {
    const tr_csv_layout *layout = &self->layout;
    TR_TRY(tr_need_memory((size_t)layout->end * 2 * sizeof(int), "a table"));
    if (layout->names_input && layout->grid.rows.items[layout->header].count < layout->right)
        return tr_invalid("line %d: the header has %d cells, but some rows have %d",
                          layout->grid.rows.items[layout->header].line,
                          layout->grid.rows.items[layout->header].count, layout->right);
    for (int row = layout->first; row < layout->end; row++) {
        bool is_read = false;
        TR_TRY(tr_status_wrap(judge_row(self, row, &is_read), "line %d", layout->grid.rows.items[row].line));
        if (is_read) tr_vec_push(&self->rows, row);
    }
    if (self->rows.count) return NULL;
    const tr_csv_input *chosen = layout->request->chosen;
    return tr_invalid("it has no rows%s", chosen && chosen->dtype != TR_STRING ? " of numbers" : "");
}

/* ---- Columns ---- */

static tr_status *name_columns(table *self, int *count) {
    const tr_csv_layout *layout = &self->layout;
    *count = 0;
    for (int column = layout->left; layout->names_input && column < layout->right; column++) {
        tr_csv_input *input =
            tr_csv_input_named(layout->request, tr_csv_word(&layout->grid, layout->header, column));
        for (int before = layout->left; input && before < column; before++)
            if (self->takers[before] == input) return tr_invalid("two columns are called '%s'", input->name);
        *count += (self->takers[column] = input) != NULL;
    }
    return NULL;
}

static void warn_of_spare_columns(const table *self) {
    const tr_csv_layout *layout = &self->layout;
    for (int column = layout->left; column < layout->right; column++) {
        const tr_bytes name = tr_csv_word(&layout->grid, layout->header, column);
        if (!self->takers[column])
            tr_text_printf(&layout->request->warnings, "the column '%.*s' names no input, and is left out\n",
                           tr_quoted_size(name), name.data);
    }
}

/* One input takes the column of its name if it has no use for more, and otherwise all columns in order. */
static tr_status *choose_columns(table *self) {
    const tr_csv_layout *layout = &self->layout;
    tr_csv_input *chosen = layout->request->chosen;
    int named = 0;
    bool is_named = false;
    if (layout->left >= layout->right) return tr_invalid("it has no column but the index");
    TR_TRY(tr_need_memory((size_t)layout->right * sizeof *self->takers, "a table"));
    self->takers = tr_alloc_array((size_t)layout->right, sizeof *self->takers);
    TR_TRY(name_columns(self, &named));
    if (named > 1 && layout->request->header_overrules) chosen = layout->request->chosen = NULL;
    if (!chosen && !named)
        return tr_invalid(
            "it has no header that names inputs, so say which input it is for, with --feed NAME=FILE");
    if (!chosen && named < layout->request->input_count) warn_of_spare_columns(self);
    if (!chosen) return NULL;
    for (int column = layout->left; column < layout->right; column++)
        is_named |= self->takers[column] == chosen;
    const int64_t width = tr_csv_width_of(chosen);
    if (named > 1 && !is_named && width <= 1)
        return tr_invalid("its header names other inputs, but not this one");
    is_named &= width == 1 || (width == TR_UNKNOWN_SIZE && named > 1);
    for (int column = layout->left; column < layout->right; column++)
        self->takers[column] = !is_named || self->takers[column] == chosen ? chosen : NULL;
    return NULL;
}

/* ---- Numbers ---- */

/* As "1,234" and "12.500" could be, but not "0,125". */
static bool could_be_thousands(tr_bytes word, const char *mark) {
    const char *digits = word.data + (word.data[0] == '-' || word.data[0] == '+');
    return mark > digits && mark - digits <= 3 && *digits != '0' && mark + 4 == word.data + word.size;
}

typedef struct {
    int line; /* the first that has the mark, or 0 */
    tr_bytes word;
    bool is_decimal; /* some number shows that it is */
} mark_use;

static mark_use find_mark(const table *self, char mark) {
    const tr_csv_layout *layout = &self->layout;
    mark_use use = {0};
    for (int i = 0; i < self->rows.count && !use.is_decimal; i++) {
        for (int column = layout->left; column < layout->right; column++) {
            if (!self->takers[column] || self->takers[column]->dtype == TR_STRING) continue;
            const tr_bytes word = tr_csv_word(&layout->grid, self->rows.items[i], column);
            const char *found = memchr(word.data, mark, word.size);
            if (!found || tr_csv_marks_missing(word)) continue;
            if (!use.line) use = (mark_use){layout->grid.rows.items[self->rows.items[i]].line, word};
            use.is_decimal |= !could_be_thousands(word, found);
        }
    }
    return use;
}

static tr_status *choose_decimal_mark(table *self) {
    const tr_answer said = self->layout.request->style.has_decimal_comma;
    self->has_decimal_comma = said == TR_YES;
    if (said) return NULL;
    const bool has_semicolons = self->layout.grid.separator == ';';
    const mark_use comma = find_mark(self, ','), point = find_mark(self, '.');
    self->has_decimal_comma = comma.line && !point.is_decimal && (comma.is_decimal || has_semicolons);
    const mark_use *doubt = comma.line ? &comma : point.line && has_semicolons ? &point : NULL;
    if (!doubt || self->has_decimal_comma || point.is_decimal) return NULL;
    return tr_invalid("line %d: '%.*s' may have decimals or thousands: add --table %s if they are decimals",
                      doubt->line, tr_quoted_size(doubt->word), doubt->word.data,
                      doubt == &comma ? "decimal-comma" : "decimal-point");
}

static tr_status *store_number(table *self, tr_bytes word, tr_tensor *tensor, int64_t index) {
    self->number.size = 0;
    TR_TRY(tr_text_reserve(&self->number, word.size));
    tr_text_add(&self->number, word.data, word.size);
    for (char *at = self->number.data; self->has_decimal_comma && (at = strpbrk(at, ",.")); at++)
        *at = *at == ',' ? '.' : ',';
    long double value;
    if (tr_read_number(self->number.data, &value)) return tr_set_number(value, tensor, index);
    if (tr_csv_marks_missing(word)) {
        if (self->layout.request->style.keeps_missing == TR_YES) return tr_set_number(NAN, tensor, index);
        if (!word.size)
            return tr_invalid("the cell is empty; write a number or NaN, or add --table keep-missing");
    }
    return tr_invalid("'%.*s' is not a number%s", tr_quoted_size(word), word.data,
                      tr_csv_marks_missing(word) ? "; --table keep-missing reads it as NaN"
                      : tr_csv_resembles_number(word)
                          ? "; write digits, with one kind of decimal mark and nothing between thousands"
                          : "");
}

/* ---- Tensors ---- */

/* Spaces around a column's name show that those around its cells only align them. */
static tr_status *store_text(const tr_csv_layout *layout, int row, int column, tr_tensor *tensor,
                             int64_t index) {
    tr_bytes text = tr_bytes_of(tr_csv_cell(&layout->grid, row, column));
    if (layout->header >= 0 && tr_csv_word(&layout->grid, layout->header, column).size <
                                   strlen(tr_csv_cell(&layout->grid, layout->header, column)))
        text = tr_trim(text);
    TR_TRY(tr_need_memory(text.size, "a cell"));
    if (u8_check((const uint8_t *)text.data, text.size))
        return tr_invalid("it is not UTF-8 text; save the file as 'CSV UTF-8'");
    tr_string_set(tr_tensor_at(tensor, index), text);
    return NULL;
}

/* The table's own shape if nothing fits: the caller then says what was wanted. */
static tr_shape fit(int64_t rows, int64_t columns, const tr_shape *wanted) {
    if (wanted->rank == 0 && rows * columns == 1) return TR_SCALAR;
    if (wanted->rank == 1 && (rows == 1 || columns == 1)) return TR_SHAPE(rows * columns);
    if (wanted->rank <= 2) return TR_SHAPE(rows, columns);
    tr_shape shape = *wanted;
    shape.dims[0] = rows;
    if (tr_shape_product(wanted, 1, wanted->rank) == columns) return shape;
    /* One item, such as an image or a sequence, with a row for each step of its first axis. */
    shape.dims[0] = 1;
    shape.dims[1] = rows;
    return tr_shape_product(wanted, 2, wanted->rank) == columns && tr_shape_compatible(&shape, wanted)
               ? shape
               : TR_SHAPE(rows, columns);
}

/* The input takes columns [left, right). */
static tr_status *fill(table *self, tr_csv_input *input, int left, int right) {
    const tr_csv_layout *layout = &self->layout;
    const bool is_one_of_many = !layout->request->chosen || right - left < layout->right - layout->left;
    const tr_shape shape = is_one_of_many && input->shape.rank < 0
                               ? TR_SHAPE(self->rows.count)
                               : fit(self->rows.count, right - left, &input->shape);
    TR_TRY(tr_tensor_new(input->dtype, &shape, &input->value));
    for (int64_t i = 0, at = 0; i < self->rows.count; i++) {
        const int row = self->rows.items[i];
        for (int column = left; column < right; column++, at++) {
            tr_status *err =
                input->dtype == TR_STRING
                    ? store_text(layout, row, column, input->value, at)
                    : store_number(self, tr_csv_word(&layout->grid, row, column), input->value, at);
            if (err)
                return tr_status_wrap(err, "line %d: column %d", layout->grid.rows.items[row].line,
                                      column + 1);
        }
    }
    return NULL;
}

static tr_status *read_table(table *self, tr_bytes text, tr_csv_request *request) {
    TR_TRY(tr_csv_lay_out(text, request, &self->layout));
    TR_TRY(choose_columns(self));
    TR_TRY(choose_rows(self));
    TR_TRY(choose_decimal_mark(self));
    for (int left = self->layout.left, right = left; left < self->layout.right; left = right) {
        while (right < self->layout.right && self->takers[right] == self->takers[left]) right++;
        if (self->takers[left]) TR_TRY(fill(self, self->takers[left], left, right));
    }
    return NULL;
}

tr_status *tr_csv_read(tr_bytes text, tr_csv_request *request) {
    text = tr_without_bom(text);
    if (text.size == 0) return tr_invalid("it has no rows");
    if (memchr(text.data, '\0', text.size)) return tr_invalid("it is not UTF-8 text; save it as 'CSV UTF-8'");
    table self = {0};
    tr_strings_begin();
    tr_status *err = tr_strings_end(read_table(&self, text, request));
    tr_csv_grid_free(&self.layout.grid);
    free(self.takers);
    tr_vec_free(&self.rows);
    tr_text_free(&self.number);
    return err;
}
