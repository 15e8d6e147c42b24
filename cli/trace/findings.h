/* What the verbs find. */
#pragma once

#include "cli/trace/trace.h"

#include <jansson.h>

typedef struct {
    int64_t step;
    const char *cause; /* one word */
    int node, process; /* the origin's label, and where it is */
    const char *task;  /* if not that process's */
    TR_VEC(int) chain; /* events, earliest first */
    tr_text story;     /* lines for people; the last begins with "cause: " */
    bool is_harmless;
    json_t *more; /* further keys, or NULL */
} tr_finding;

typedef TR_VEC(tr_finding) tr_findings;

/* In each, a step of 0 is all of them; for the path, a typical one and then the slow ones. */
void tr_find_stuck(const tr_trace *trace, int64_t wanted, tr_findings *out);
void tr_find_nan(const tr_trace *trace, int64_t step, tr_findings *out);
void tr_find_path(const tr_trace *trace, int64_t wanted, tr_findings *out);
void tr_find_peaks(const tr_trace *trace, int64_t step, tr_findings *out);
/* The wait that holds up the step's others. False if it has none. */
bool tr_find_root_wait(const tr_trace *trace, int64_t wanted, tr_open_wait *out);
/* Returns how many outputs it compared. */
int tr_find_difference(const tr_trace *trace, const tr_trace *other, int64_t step, tr_findings *out);

/* The same in two stages. The second needs no events of the other trace, so they need not stay in memory. */
typedef struct {
    uint64_t key;
    int event, value;
} tr_keyed_output;

typedef TR_VEC(tr_keyed_output) tr_keyed_outputs;

tr_keyed_outputs tr_key_outputs(const tr_trace *trace, int64_t step);
int tr_compare_outputs(const tr_trace *trace, const tr_trace *other, tr_keyed_outputs theirs, int64_t step,
                       tr_findings *out);

void tr_findings_free(tr_findings *findings);
/* For a chain that was gathered from its end. */
void tr_reverse_chain(tr_finding *finding);

/* ---- Words ---- */

typedef struct {
    char text[32];
} tr_phrase;

tr_phrase tr_duration_phrase(int64_t nanoseconds);
tr_phrase tr_size_phrase(uint64_t bytes);
/* "step 3 (serving_default)". */
void tr_say_step(const tr_traced_step *step, tr_text *out);
/* "OK", "unfinished" or a code's name. */
const char *tr_step_outcome(const tr_traced_step *step);
/* A string, or null for "". */
json_t *tr_json_name(const char *name);
/* "head/Exp (Exp) on worker:1, in iteration 3". */
void tr_say_node(const tr_trace *trace, const tr_event *node, tr_text *out);
/* "has 1 Inf of 6 values, at [1,0]" or "is finite, -2 to 5". */
void tr_say_value(const tr_trace *trace, const tr_value_record *value, tr_text *out);
/* Its shown op, but "weights" without their long names. */
const char *tr_brief_op(const tr_label *node);
/* Whether a node only hands on a value that another made. */
bool tr_only_passes_on(const tr_label *node);
bool tr_reads_checkpoint(const tr_label *node);
