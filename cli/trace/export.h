/* A trace for other programs to show. A `step` of 0 is all of them. */
#pragma once

#include "cli/trace/findings.h"

/* The Trace Event format, which Perfetto reads. */
void tr_export_perfetto(const tr_trace *trace, int64_t step, FILE *out);
/* One HTML page that needs nothing else. */
void tr_export_page(const tr_trace *trace, int64_t step, const char *title, FILE *out);
/* The JSON in it: the Data of page/model.js. */
void tr_print_page_data(const tr_trace *trace, int64_t step, const char *title, FILE *out);
