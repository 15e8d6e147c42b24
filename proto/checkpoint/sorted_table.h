/* LevelDB's table file: sorted rows in checksummed blocks, then an index of the blocks, then a footer. */
#pragma once

#include "base/vec.h"
#include "proto/file.h"

typedef struct {
    tr_bytes key, value;
} tr_row;

typedef struct {
    tr_row *items;
    int count;
} tr_rows;

/* The rows live in `arena`. Damage is DATA_LOSS. */
tr_status *tr_sorted_table_read(const char *path, tr_arena *arena, tr_rows *out);
/* NULL if absent. */
const tr_row *tr_rows_find(tr_rows rows, tr_bytes key);

/* Sorts the rows, whose keys must differ, and writes them. */
void tr_sorted_table_write(tr_rows rows, tr_output_file *file);
