/* Records of comma-separated values, quoted as in RFC 4180. */
#pragma once

#include "base/tensor.h"

typedef struct {
    char delimiter;
    bool uses_quotes;
    tr_bytes missing;        /* a field that counts as empty */
    const int64_t *selected; /* the field for each column; NULL if they are all read */
    bool blank_is_a_field;   /* else a record without text has no field */
} tr_csv_dialect;

typedef struct {
    int count;
    tr_tensor *const *defaults; /* empty for a column that has none */
    tr_tensor *const *values;
} tr_csv_columns;

/* Passes for an empty selection. */
tr_status *tr_csv_check_selection(const int64_t *fields, int64_t count, int64_t columns);
tr_status *tr_csv_check_default(const tr_shape *shape);

/* Sets element `row` of each column. */
tr_status *tr_csv_decode(const tr_csv_dialect *dialect, tr_bytes record, const tr_csv_columns *columns,
                         int64_t row);
