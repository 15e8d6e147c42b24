#include "cli/values/csv_layout.h"

#include <stdio.h>

enum {
    HEAD_ROWS = 32, /* among which a header is sought */
    SAMPLE_ROWS = 1000,
};

#define SAY_HEADER "add --table header or --table no-header"

int64_t tr_csv_width_of(const tr_csv_input *input) {
    const tr_shape *shape = &input->shape;
    return shape->rank < 0 ? TR_UNKNOWN_SIZE : shape->rank < 2 ? 1 : tr_shape_product(shape, 1, shape->rank);
}

tr_csv_input *tr_csv_input_named(const tr_csv_request *request, tr_bytes word) {
    tr_csv_input *alike = NULL;
    int count = 0;
    for (tr_csv_input *each = request->inputs; each < request->inputs + request->input_count; each++) {
        if (tr_bytes_equal(word, tr_bytes_of(each->name))) return each;
        if (tr_csv_spells(word, each->name) && !count++) alike = each;
    }
    return count == 1 ? alike : NULL;
}

static const tr_csv_row *row_at(const tr_csv_layout *self, int row) {
    return &self->grid.rows.items[row];
}

static bool wants_text(const tr_csv_request *request) {
    return !request->chosen || request->chosen->dtype == TR_STRING;
}

static int count_names(const tr_csv_request *request, const tr_csv_grid *grid, int row) {
    const int filled = grid->rows.items[row].filled;
    int count = 0;
    for (int column = 0; column < filled; column++) {
        const tr_csv_input *named = tr_csv_input_named(request, tr_csv_word(grid, row, column));
        /* A lone word that names some other input is more likely data. */
        count += named && (filled > 1 || !request->chosen || named == request->chosen);
    }
    return count;
}

/* ---- The separator ---- */

typedef struct {
    int names;        /* the most inputs that one of the first rows names, among several cells */
    int rows, parted; /* those that are not blank, and those of them that have the separator */
    int tight;        /* those in which no space follows it, as one would in a sentence */
} evidence;

static evidence weigh(tr_bytes text, const tr_csv_request *request, char separator) {
    evidence seen = {0};
    tr_csv_grid grid = {0};
    bool has_lone_header = false;
    tr_status *err = tr_csv_cut(text, separator, SAMPLE_ROWS, &grid);
    for (int row = 0; row < grid.rows.count; row++) {
        const tr_csv_row *each = &grid.rows.items[row];
        if (!each->filled) continue;
        if (!seen.rows++) has_lone_header = each->count == 1 && count_names(request, &grid, row);
        if (each->count == 1) continue;
        seen.parted++;
        seen.tight += *tr_csv_cell(&grid, row, 1) != ' ' || separator == '\t';
        if (row < HEAD_ROWS) seen.names = (int)tr_max(seen.names, count_names(request, &grid, row));
    }
    if ((err || has_lone_header) && !seen.names) seen = (evidence){0};
    tr_status_free(err);
    tr_csv_grid_free(&grid);
    return seen;
}

/* Numbers hold none of the separators but the comma, so the last line tells. */
static char separator_of_numbers(tr_bytes text) {
    text = tr_trim(text);
    bool seen[256] = {false}, quoted = false;
    for (size_t at = text.size; at-- > 0 && (quoted || !strchr("\r\n", text.data[at]));) {
        quoted ^= text.data[at] == '"';
        seen[(uint8_t)text.data[at]] |= !quoted;
    }
    for (const char *each = "\t;|, "; *each; each++)
        if (seen[(uint8_t)*each]) return *each;
    return ',';
}

/* Text may hold any, so it takes a header, or most of the rows. */
static tr_status *choose_separator(tr_bytes text, const tr_csv_request *request, char *out) {
    const bool takes_column = request->chosen && tr_csv_width_of(request->chosen) == 1;
    int best = 0, ties = 0;
    *out = wants_text(request) ? '\n' : separator_of_numbers(text);
    for (const char *each = "\t;,|"; *each; each++) {
        const evidence seen = weigh(text, request, *each);
        const int parted = seen.names > 1 || (request->chosen && tr_csv_width_of(request->chosen) > 1)
                               ? seen.parted
                               : seen.tight;
        if (wants_text(request) && takes_column && seen.rows == 1 &&
            (parted || (seen.parted && *each == ',')))
            return tr_invalid(
                "its one line may be one text or several: add --table lines, or name the separator, "
                "as in --table comma");
        if (2 * parted <= seen.rows || !(seen.names || (wants_text(request) && *each != '|'))) continue;
        const int score = seen.names * (2 * SAMPLE_ROWS + 1) + parted + seen.tight;
        if (score > best) *out = *each;
        ties = score > best ? 0 : ties + (score == best && *out != '\t');
        best = (int)tr_max(best, score);
    }
    return ties ? tr_invalid("its rows have several kinds of separator: name one, as in --table comma")
                : NULL;
}

/* Excel reads, and some programs write, a first line such as "sep=;". */
static char declared_separator(tr_bytes text) {
    const size_t size = strlen("sep=;");
    if (text.size <= size || memcmp(text.data, "sep=", size - 1) != 0 || !strchr("\r\n", text.data[size]))
        return 0;
    return (char)(strchr("\t;|, ", text.data[size - 1]) ? text.data[size - 1] : 0);
}

/* ---- The header ---- */

static int next_row(const tr_csv_layout *self, int row) {
    while (row < self->end && !row_at(self, row)->filled) row++;
    return row;
}

static int widest_from(const tr_csv_layout *self, int row) {
    int64_t width = 0;
    for (; row < self->end; row++) width = tr_max(width, row_at(self, row)->filled);
    return (int)width;
}

static void set_header(tr_csv_layout *self, int row) {
    self->header = row;
    self->first = row + 1;
}

static tr_status *doubt_header(const tr_csv_layout *self, int row, bool is_likely) {
    const tr_bytes word = tr_csv_word(&self->grid, row, 0);
    const int line = row_at(self, row)->line, size = tr_quoted_size(word);
    if (is_likely)
        return tr_invalid("line %d, which starts with '%.*s', may be a header or data: " SAY_HEADER, line,
                          size, word.data);
    tr_text_printf(&self->request->warnings,
                   "line %d, which starts with '%.*s', is read as data, but may be a header: " SAY_HEADER
                   "\n",
                   line, size, word.data);
    return NULL;
}

static bool has_number(const tr_csv_layout *self, int row) {
    for (int column = 0; column < row_at(self, row)->filled; column++)
        if (tr_csv_resembles_number(tr_csv_word(&self->grid, row, column))) return true;
    return false;
}

/* Whether a table of numbers has words here, which are not just marks of missing numbers. */
static bool is_title(const tr_csv_layout *self, int row) {
    for (int column = 0; column < row_at(self, row)->filled; column++)
        if (!tr_csv_marks_missing(tr_csv_word(&self->grid, row, column))) return !has_number(self, row);
    return false;
}

/* Titles may lie above it. They are narrower than the table, or set off by a blank line. */
static tr_status *find_named_header(tr_csv_layout *self) {
    const int top = next_row(self, self->first), width = widest_from(self, top);
    bool is_set_off = true;
    for (int row = top; row < tr_min(self->end, HEAD_ROWS); row++) {
        if (count_names(self->request, &self->grid, row) &&
            2 * row_at(self, row)->filled > widest_from(self, row)) {
            if (!is_set_off && !tr_csv_is_bare(row_at(self, row - 1)) &&
                self->request->style.has_header != TR_YES)
                return doubt_header(self, row, true);
            set_header(self, row);
            self->names_input = true;
            return NULL;
        }
        if (!row_at(self, row)->filled) continue;
        if (!wants_text(self->request) && !is_title(self, row)) break;
        is_set_off &= !wants_text(self->request) || row_at(self, row)->filled < width;
        if (!is_set_off && row > top + 2) break;
    }
    return NULL;
}

/* pandas calls unnamed columns 0, 1, 2... */
static bool counts_columns(const tr_csv_layout *self, int row, int from) {
    char number[16];
    for (int column = from; column < row_at(self, row)->filled; column++) {
        snprintf(number, sizeof number, "%d", column - from);
        if (!tr_csv_spells(tr_csv_word(&self->grid, row, column), number)) return false;
    }
    return row_at(self, row)->filled > from;
}

static int count_below(const tr_csv_layout *self, int row, bool (*looks)(tr_bytes word)) {
    int count = 0;
    while (++row < self->end) count += looks(tr_csv_word(&self->grid, row, 0));
    return count;
}

static bool recurs(const tr_csv_layout *self, int row) {
    for (int below = row + 1; below < self->end; below++)
        for (int column = 0; column < row_at(self, row)->filled; column++)
            if (tr_streq(tr_csv_cell(&self->grid, below, column), tr_csv_cell(&self->grid, row, column)))
                return true;
    return false;
}

static bool is_filled(tr_bytes word) {
    return word.size > 0;
}

/* The first row that could be data, when no row above it is a header. */
static tr_status *judge_first_row(tr_csv_layout *self, int row) {
    const int filled = row_at(self, row)->filled, below = count_below(self, row, is_filled);
    if (!below) return NULL;
    if (!tr_csv_word(&self->grid, row, 0).size) { /* over an index, perhaps */
        if (counts_columns(self, row, 1) ||
            (wants_text(self->request) && count_below(self, row, tr_csv_is_integer) == below))
            set_header(self, row);
        return NULL;
    }
    if (counts_columns(self, row, 0))
        return doubt_header(self, row, filled > 2 || !count_below(self, row, tr_csv_is_integer));
    if (!wants_text(self->request) || recurs(self, row)) return NULL;
    for (int column = 0; column < filled; column++)
        if (!tr_csv_resembles_name(tr_csv_word(&self->grid, row, column))) return NULL;
    return doubt_header(self, row,
                        tr_csv_is_usual_heading(tr_csv_word(&self->grid, row, 0)) ||
                            (below > 2 && !count_below(self, row, tr_csv_resembles_name)));
}

/* Of the rows of words above the numbers, the last is the header if it is as wide as they are. */
static tr_status *pass_titles(tr_csv_layout *self) {
    int last = -1, row = next_row(self, self->first);
    for (; row < self->end && is_title(self, row); row = next_row(self, row + 1)) last = row;
    if (last < 0) return NULL;
    self->first = row;
    if (row == self->end) return NULL;
    const int filled = row_at(self, last)->filled;
    if (filled < widest_from(self, row) || filled > row_at(self, row)->count) return NULL;
    set_header(self, last);
    /* Under a header, words are more likely to stand for missing numbers. */
    const bool is_second = last > 0 && row_at(self, last - 1)->filled == filled &&
                           *tr_csv_cell(&self->grid, last - 1, 0) != '#' &&
                           (filled > 1 || tr_csv_resembles_name(tr_csv_word(&self->grid, last - 1, 0)));
    const tr_bytes name = tr_csv_word(&self->grid, last, 0);
    const bool has_figure = filled == 1 && strpbrk(name.data, "0123456789") && !tr_csv_resembles_name(name);
    return (is_second || has_figure) && self->request->style.has_header != TR_YES
               ? doubt_header(self, last, true)
               : NULL;
}

static tr_status *find_header(tr_csv_layout *self) {
    const tr_answer said = self->request->style.has_header;
    if (said == TR_NO) return NULL;
    TR_TRY(find_named_header(self));
    if (self->header < 0 && !wants_text(self->request)) TR_TRY(pass_titles(self));
    int row = next_row(self, self->first);
    if (self->header >= 0 || row == self->end) return NULL;
    if (said == TR_UNSAID) return judge_first_row(self, row);
    for (const int width = widest_from(self, row); row_at(self, row)->filled < width;) row++;
    set_header(self, row);
    return NULL;
}

/* ---- The columns ---- */

/* How many columns at the left are empty, up to `most`. */
static int count_empty_columns(const tr_csv_layout *self, int most) {
    for (int row = self->header < 0 ? self->first : self->header; row < self->end; row++)
        for (int column = 0; column < tr_min(most, row_at(self, row)->filled); column++)
            if (tr_csv_word(&self->grid, row, column).size) most = column;
    return most;
}

/* pandas leaves it unnamed, and when it has read such a file, calls it "Unnamed: 0". */
static bool is_index(const tr_csv_layout *self, int column) {
    const char *name = tr_csv_cell(&self->grid, self->header, column);
    return !tr_trim(tr_bytes_of(name)).size || tr_starts_with(name, "Unnamed: ");
}

static void find_columns(tr_csv_layout *self) {
    const tr_csv_request *request = self->request;
    self->right = (int)tr_max(1, widest_from(self, self->header < 0 ? self->first : self->header));
    /* Spreadsheets pad a table with empty columns, but one of text may also be meant. */
    const int64_t needed =
        request->chosen && wants_text(request) && !self->names_input ? tr_csv_width_of(request->chosen) : 1;
    const int top = next_row(self, self->first);
    if (top < self->end) self->right = (int)tr_max(self->right, tr_min(needed, row_at(self, top)->count));
    self->left = count_empty_columns(self, (int)tr_max(self->right - tr_max(needed, 1), 0));
    if (request->style.has_index == TR_YES) self->left++;
    while (request->style.has_index == TR_UNSAID && self->header >= 0 && self->left + 1 < self->right &&
           is_index(self, self->left))
        self->left++;
}

/* ---- One column with decimal commas, or two columns ---- */

static bool is_digits(const char *cell) {
    return *cell >= '0' && *cell <= '9' && !cell[strspn(cell, "0123456789eE+- ")];
}

static tr_status *is_one_column(const tr_csv_layout *self, bool *out) {
    const tr_csv_request *request = self->request;
    int rows = 0, parted = 0, title = -1, line = 0;
    *out = false;
    for (int row = 0; row < self->end; row++) {
        const tr_csv_row *each = row_at(self, row);
        if (!rows && is_title(self, row)) title = row;
        if (title == row || tr_csv_is_bare(each)) continue;
        if (each->count > 2 || each->has_quotes) return NULL;
        if (each->count == 2 && !(tr_csv_is_integer(tr_csv_word(&self->grid, row, 0)) &&
                                  is_digits(tr_csv_cell(&self->grid, row, 1))))
            return NULL;
        if (each->count == 2 && !parted++) line = each->line;
        rows++;
    }
    if (!parted || request->style.has_decimal_comma == TR_NO ||
        (title >= 0 && row_at(self, title)->count > 1))
        return NULL;
    const tr_shape *shape = &request->chosen->shape;
    const int64_t width = tr_csv_width_of(request->chosen);
    *out = request->style.has_decimal_comma == TR_YES || (width <= 1 && (title >= 0 || parted < rows));
    if (*out || width > 1 || request->style.has_index == TR_YES ||
        (rows == 1 && shape->rank == 1 && shape->dims[0] == 2))
        return NULL;
    return tr_invalid(
        "line %d may be two numbers, or one with a decimal comma: add --table comma or --table decimal-comma",
        line);
}

/* ---- The whole ---- */

static tr_status *cut(tr_bytes text, char separator, tr_csv_layout *self) {
    tr_csv_grid_free(&self->grid);
    TR_TRY(tr_csv_cut(text, separator, INT32_MAX, &self->grid));
    /* Spreadsheets pad a table with empty rows too. */
    self->end = self->grid.rows.count;
    while (self->end && !row_at(self, self->end - 1)->filled && !row_at(self, self->end - 1)->has_quotes)
        self->end--;
    return NULL;
}

tr_status *tr_csv_lay_out(tr_bytes text, tr_csv_request *request, tr_csv_layout *out) {
    *out = (tr_csv_layout){request, .header = -1};
    const char declared = declared_separator(text);
    char separator = (char)(request->style.separator ? request->style.separator : declared);
    const bool is_guessed = !separator;
    if (is_guessed) TR_TRY(choose_separator(text, request, &separator));
    TR_TRY(cut(text, separator, out));
    if (is_guessed && separator == ',' && !wants_text(request)) {
        bool is_one = false;
        TR_TRY(is_one_column(out, &is_one));
        if (is_one) TR_TRY(cut(text, '\n', out));
    }
    out->first = declared != 0;
    TR_TRY(find_header(out));
    while (out->header < 0 && out->first < out->end && tr_csv_is_bare(row_at(out, out->first))) out->first++;
    find_columns(out);
    return NULL;
}
