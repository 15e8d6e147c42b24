/* Where in a table its header and its data are. */
#pragma once

#include "cli/values/csv.h"
#include "cli/values/csv_grid.h"

typedef struct {
    tr_csv_request *request;
    tr_csv_grid grid;
    int header;       /* its row, or -1 */
    bool names_input; /* the header does */
    int first, end;   /* the rows of data */
    int left, right;  /* the columns, without an index */
} tr_csv_layout;

/* The caller frees out->grid, even after a failure. */
tr_status *tr_csv_lay_out(tr_bytes text, tr_csv_request *request, tr_csv_layout *out);

/* How many cells one item of the input's batch takes, or TR_UNKNOWN_SIZE. */
int64_t tr_csv_width_of(const tr_csv_input *input);
/* The input that a header's cell names, or NULL. */
tr_csv_input *tr_csv_input_named(const tr_csv_request *request, tr_bytes word);
