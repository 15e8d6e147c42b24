/* Tables in text, as people, spreadsheets and pandas write them. docs/command.md has the rules. */
#pragma once

#include "base/tensor.h"

typedef enum {
    TR_UNSAID,
    TR_YES,
    TR_NO
} tr_answer;

/* What --table settles. A zeroed one leaves all to the table. */
typedef struct {
    char separator; /* '\n' for none */
    tr_answer has_header, has_index, has_decimal_comma, keeps_missing;
} tr_csv_style;

/* `words` are separated by commas. */
tr_status *tr_csv_style_parse(const char *words, tr_csv_style *out);

typedef struct {
    const char *name;
    tr_dtype dtype;
    tr_shape shape;   /* it guides the reading, and is not checked */
    tr_tensor *value; /* set if the table feeds it, for the caller to release, even after a failure */
} tr_csv_input;

typedef struct {
    tr_csv_style style;
    tr_csv_input *inputs; /* all that a header may name */
    int input_count;
    tr_csv_input *chosen;  /* the one to feed, or NULL for all that the header names */
    bool header_overrules; /* one that names several inputs feeds those, whatever was chosen */
    tr_text warnings;      /* a line for each guess that could be wrong; the caller frees it */
} tr_csv_request;

/* A failure gives the line. */
tr_status *tr_csv_read(tr_bytes text, tr_csv_request *request);
