/* From a recorded request to one for a session. */
#pragma once

#include "actors/run.h"
#include "proto/schema/journal.pb-c.h"

/* The names of nodes inside calls, once each, as a session knows its plans by their addresses. */
typedef struct {
    tr_table texts;
    tr_arena arena;
} tr_inner_names;

/* Trusts nothing. The caller frees *out with tr_revived_free, even after a failure. */
tr_status *tr_request_revive(const Troupe__Input *input, const tr_graph *graph, tr_inner_names *names,
                             tr_run **out);
/* Accepts NULL. */
void tr_revived_free(tr_run *run);
