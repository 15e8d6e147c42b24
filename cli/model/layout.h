/* How a model would be split over workers. It starts none, and reaches none. */
#pragma once

#include "cli/model/outline.h"
#include "graph/passes/split/survey.h"
#include "proto/saved_model.h"
#include "troupe.h"

#include <jansson.h>

typedef struct {
    const char *name;
    tr_port port;
    int from, to; /* devices */
} tr_crossing;

typedef struct {
    tr_arena arena;
    const tr_outline *outline;
    tr_device_set *devices;
    const char **tasks;  /* by device: "JOB:N", and "session" for the last */
    int64_t *parameters; /* by device */
    tr_survey survey;
    const char **paths; /* by the survey's ids */
    tr_table nodes;     /* a path to the first node of the survey that has it */
    TR_VEC(tr_crossing) crossings;
} tr_layout;

/* `how` must ask for workers. Borrows the graph and its outline. Free the layout even if this fails. */
tr_status *tr_layout_of(const tr_graph *graph, const tr_outline *outline, const tr_model_files *files,
                        const troupe_options *how, tr_layout *out);
/* Accepts a zeroed one. */
void tr_layout_free(tr_layout *self);

/* NULL for a node that no step can run. */
const char *tr_layout_task(const tr_layout *self, const tr_outline_node *node);
void tr_layout_print(const tr_layout *self);
/* Sets "tasks" and "crossings". */
void tr_layout_add_json(const tr_layout *self, json_t *object);
