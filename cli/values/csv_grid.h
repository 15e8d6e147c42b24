/* A table's text, cut into rows and cells. */
#pragma once

#include "base/number.h"
#include "base/vec.h"

typedef struct {
    int line;         /* where it starts */
    int first, count; /* of its cells */
    int filled;       /* the count, without the blank cells at the end */
    bool has_quotes;
} tr_csv_row;

typedef struct {
    char separator; /* a space stands for any number of them, and '\n' for none */
    tr_text text;   /* of the cells, each ending with a NUL */
    TR_VEC(uint32_t) starts;
    TR_VEC(tr_csv_row) rows;
} tr_csv_grid;

/* Reads up to `most_rows` into a zeroed grid, which the caller frees even after a failure. */
tr_status *tr_csv_cut(tr_bytes text, char separator, int most_rows, tr_csv_grid *out);
void tr_csv_grid_free(tr_csv_grid *grid);

/* As it stands in the file, but for its quotes. Empty past the row's end. */
static inline const char *tr_csv_cell(const tr_csv_grid *grid, int row, int column) {
    const tr_csv_row *at = &grid->rows.items[row];
    return column < at->count ? grid->text.data + grid->starts.items[at->first + column] : "";
}

static inline tr_bytes tr_csv_word(const tr_csv_grid *grid, int row, int column) {
    return tr_trim(tr_bytes_of(tr_csv_cell(grid, row, column)));
}

/* Whether the line has nothing but spaces, where "" and ,, have empty cells. */
static inline bool tr_csv_is_bare(const tr_csv_row *row) {
    return !row->filled && row->count <= 1 && !row->has_quotes;
}

/* ---- What a cell, without the spaces around it, looks like ---- */

/* Also true of numbers that we refuse, such as "12%", lest their row be taken for a title. */
bool tr_csv_resembles_number(tr_bytes word);
/* Empty, or what programs put in a missing number's place, such as "<NA>" and "#DIV/0!". */
bool tr_csv_marks_missing(tr_bytes word);
/* Digits, with or without a sign. */
bool tr_csv_is_integer(tr_bytes word);
/* A word, or a few that each start with a capital. */
bool tr_csv_resembles_name(tr_bytes word);
/* One that columns of text are often given. */
bool tr_csv_is_usual_heading(tr_bytes word);
/* Whether it is the name, but for case and for spaces or hyphens in place of underscores. */
bool tr_csv_spells(tr_bytes word, const char *name);
