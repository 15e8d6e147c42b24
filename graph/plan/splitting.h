/* Deciding a session's split: where each node goes, and which weights are sharded. */
#pragma once

#include "graph/passes/split/survey.h"

/* Nodes and weights that `earlier` knows stay as they are; it may be NULL. */
tr_status *tr_plan_split(const tr_graph *graph, const tr_pass_options *options, const tr_split_wish *wish,
                         const tr_split *earlier, tr_split **out);
/* The same as a survey of what the workers would run, to be shown. Free it even if this fails. */
tr_status *tr_plan_survey(const tr_graph *graph, const tr_pass_options *options, const tr_split_wish *wish,
                          tr_survey *out);
