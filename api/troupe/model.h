/* A troupe_model, and the names that its steps use. */
#pragma once

#include "actors/model/interface.h"
#include "api/tf/session.h"
#include "troupe.h"

/* The signatures as programs see them. */
typedef struct {
    tr_interface interface;
    troupe_signature *items;
} tr_listing;

struct troupe_model {
    TF_Graph *graph;
    TF_Session *session;
    bool has_graph; /* under the graph's lock */
    tr_arena arena;
    const tr_model_signature *signatures; /* as the files declare them */
    int signature_count;
    tr_listing listing; /* made on first use, under the graph's lock; and so is what it adds to the arena */
    const char *missing_checkpoint;
};

/* As tr_model_read, with the tags as in troupe_options. */
tr_status *tr_api_read_model(const char *path, const char *tag_list, tr_model_files *out);
tr_status *tr_api_keep_signatures(troupe_model *model, const tr_model_files *files);
/* Fails for NULL, and for a model that has no graph yet. */
tr_status *tr_api_check_model(const troupe_model *model);
/* A request for a step, with its feeds borrowed. */
tr_status *tr_api_request_of(const troupe_model *model, const troupe_step *step, tr_run **out);
