/* One loaded version of the served model. */
#pragma once

#include "cli/model/step.h"

typedef struct {
    int64_t number;
    tr_invocation invocation; /* the command's, with this version's path for its operand; owns the rest */
    const char *path;
    tr_command_step *step;
    tr_interface interface;
    int users; /* only the loop's thread touches this; all else is immutable */
} tr_version;

/* Loads the highest numbered folder that loads; any other model is version 1. It tells stderr of those that
 * it passes over. If it comes to the number `served` first, it succeeds with NULL in *out. Blocks. */
tr_status *tr_version_load_best(const tr_options *options, int64_t served, tr_version **out);
/* Loads the same files anew, on new workers. If they no longer load, the best that does. Blocks. */
tr_status *tr_version_load_again(const tr_options *options, const tr_version *self, tr_version **out);
/* Blocks. Accepts NULL. */
void tr_version_close(tr_version *self);

/* Any thread. UNAVAILABLE if a worker that it started has died, which is for good. */
tr_status *tr_version_check_workers(const tr_version *self);
/* With NULL for `key`, the default one. */
tr_status *tr_version_signature(const tr_version *self, const char *key, const tr_model_signature **out);
/* Any thread. `feeds` must name inputs of the signature. Appends all of its outputs. */
tr_status *tr_version_run(const tr_version *self, const tr_model_signature *signature,
                          const tr_named_tensors *feeds, tr_named_tensors *outputs);

/* For what goes wrong while the server goes on. Frees the status; accepts NULL. */
void tr_serve_warn(tr_status *failure);
