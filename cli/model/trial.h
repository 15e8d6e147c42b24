/* Tries a model with the real loader and compiler, to tell whether its signatures can run. It runs none. */
#pragma once

#include "actors/model/interface.h"
#include "cli/flags/options.h"
#include "cli/model/outline.h"
#include "proto/saved_model.h"

typedef struct {
    const tr_graph *graph;
    const tr_outline *outline;
    tr_interface interface;
} tr_trial_subject;

/* A node that loading would run, and that may do more than fill variables and tables, or may not end. NULL if
 * there is none. */
const tr_outline_node *tr_risk_of_loading(const tr_trial_subject *subject, const tr_model_files *files);
/* Loads the first operand, in this process. Sets, for each signature, why it cannot run, or NULL. */
void tr_try_model(const tr_trial_subject *subject, const tr_options *options, tr_status **faults);
