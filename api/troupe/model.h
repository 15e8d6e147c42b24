/* A troupe_model, and the names that its steps use. */
#pragma once

#include "api/tf/session.h"
#include "troupe.h"

struct troupe_model {
    TF_Graph *graph;
    TF_Session *session;
    bool has_graph; /* under the graph's lock */
    tr_arena arena;
    const tr_model_signature *signatures; /* without their default values */
    int signature_count;
};

/* As tr_model_read, with the tags as in troupe_options. */
tr_status *tr_api_read_model(const char *path, const char *tag_list, tr_model_files *out);
/* Fails for NULL, and for a model that has no graph yet. */
tr_status *tr_api_check_model(const troupe_model *model);
/* Resolves "node", "node:N" or "call/node:N". Takes the graph's lock. */
tr_status *tr_api_find_endpoint(TF_Graph *graph, const char *name, tr_endpoint *out);
/* A request for a step, with its feeds borrowed. */
tr_status *tr_api_request_of(const troupe_model *model, const troupe_step *step, tr_run **out);
