/* Which run of which node made each input, in one step of a trace of level `values`. */
#pragma once

#include "base/table.h"
#include "cli/trace/trace.h"

/* One output of one run of a node. */
typedef struct {
    int event;
    const tr_value_record *value; /* NULL if the records do not tell */
} tr_output;

typedef struct {
    const tr_trace *trace;
    int64_t step;
    tr_table runs; /* by a node's key: its events, in order */
    tr_arena arena;
} tr_lineage;

/* Of the step of event `last`, up to that event. */
tr_lineage tr_lineage_of(const tr_trace *trace, int last);
void tr_lineage_free(tr_lineage *self);

/* NULL if it has none. tr_next_field gives the others. */
const char *tr_first_input(const tr_label *node);
/* It looks past the nodes that only hand a value on. The result is always earlier than `consumer`. */
tr_output tr_maker_of_input(const tr_lineage *self, int consumer, const char *input);
