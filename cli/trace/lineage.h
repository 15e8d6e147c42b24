/* Which run of which node made each input, in a trace of level `values`. */
#pragma once

#include "base/table.h"
#include "cli/trace/trace.h"

/* One output of one run of a node. */
typedef struct {
    int event;
    const tr_value_record *value; /* NULL if the records do not tell */
} tr_output;

typedef struct {
    uint64_t key; /* of the node and the step */
    int event;
} tr_keyed_run;

typedef struct {
    const tr_trace *trace;
    TR_VEC(tr_keyed_run) runs; /* in order of both */
    tr_output *makers;         /* by value, once it has been asked for */
} tr_lineage;

tr_lineage tr_lineage_of(const tr_trace *trace);
void tr_lineage_free(tr_lineage *self);

/* NULL if it has none. tr_next_field gives the others. */
const char *tr_first_input(const tr_label *node);
/* Whether it is the result of a step, or of a function that has an executor of its own. */
bool tr_is_steps_result(const tr_label *node);

/* These look past the nodes that only hand a value on. An input's maker is earlier than `consumer`. */
tr_output tr_maker_of(const tr_lineage *self, tr_output seen);
tr_output tr_maker_of_input(const tr_lineage *self, int consumer, const char *input);
/* For a trace without values: the latest run of the node that an input names, or TR_NONE. */
int tr_run_of_input(const tr_lineage *self, int consumer, const char *input);
