/* A trace's names, records and findings as JSON. */
#pragma once

#include "cli/trace/findings.h"

/* Each label and task as a JSON string, or null, which is also safe inside an HTML script. */
typedef struct {
    const char **labels, **tasks;
    tr_arena arena;
} tr_quoted;

tr_quoted tr_quote_names(const tr_trace *trace);
const char *tr_quote(const char *text, tr_arena *arena);
void tr_print_record(const tr_trace *trace, const tr_quoted *quoted, int at, FILE *stream);
void tr_print_findings(const tr_trace *trace, const tr_findings *findings, FILE *out);
/* Ends an array, and the object around it after the key "missing". */
void tr_print_gaps(const tr_trace *trace, FILE *out);
