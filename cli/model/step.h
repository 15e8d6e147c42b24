/* A loaded model, and the step that the flags ask of it. */
#pragma once

#include "actors/model/interface.h"
#include "actors/observation.h"
#include "cli/flags/command.h"
#include "cli/model/outline.h"
#include "cli/values/values.h"
#include "troupe.h"

typedef struct {
    const tr_options *options;
    tr_arena *arena;
    troupe_model *model;
    const tr_graph *graph;
    tr_model_signature signature;
    tr_outline outline; /* made when a name first needs it */
    bool has_outline;

    /* Names here are the graph's, but for `fetch_names`, which are as the user knows them. */
    TR_VEC(troupe_value) feeds;
    tr_words fetches, fetch_names, targets, inits;
    TR_VEC(const tr_node *) roots; /* of the fetches, targets and inits */
    tr_text made_up;               /* lists the feeds that the user did not give */
} tr_command_step;

/* Loads the model that is the first operand. The step lives in the invocation's arena. */
tr_status *tr_command_step_load(tr_invocation *invocation, tr_command_step **out);
/* Resolves the flags' names, and reads the feeds. A needed input that is not fed is an error unless it may be
 * made up. */
tr_status *tr_command_step_prepare(tr_command_step *self, bool make_up_feeds);
/* Runs each --init in turn. */
tr_status *tr_command_step_initialise(const tr_command_step *self);
/* Any thread. Appends the outputs, unless `outputs` is NULL. */
tr_status *tr_command_step_run(const tr_command_step *self, tr_named_tensors *outputs);
/* Any thread. Runs the step, and gives a record of each run of a node, for the caller to free. */
tr_status *tr_command_step_observe(const tr_command_step *self, tr_observation **out);
/* Any thread. Runs another request on the model, under --timeout. */
tr_status *tr_command_step_perform(const tr_command_step *self, const char *signature, troupe_step request);

/* ---- For feeds.c ---- */

/* Finds "node[:N]", which may be inside a function, and gives the full name. A failure lists `declared` as
 * `what`. */
tr_status *tr_command_step_find_node(tr_command_step *self, const char *name, tr_model_tensors declared,
                                     const char *what, tr_port *port, const tr_node **root,
                                     const char **full_name);
tr_status *tr_command_step_read_feeds(tr_command_step *step, bool make_up_missing);
