/* The steps that make a fresh session ready: restoring its variables, and filling its tables. */
#pragma once

#include "actors/run.h"
#include "proto/saved_model.h"

typedef struct {
    const char *what; /* "restoring its variables" */
    tr_run_key *key;
    tr_tensor **feeds;
} tr_setup_step;

/* Released as any object, and immutable once it is shared. It points into the graph. */
typedef struct {
    tr_object object;
    tr_arena arena;
    TR_VEC(tr_setup_step) steps;
    TR_VEC(const char *) files; /* that the steps read: the checkpoint's index, and the assets */
    uint64_t fingerprint;       /* of those files */
} tr_setup;

tr_setup *tr_setup_new(void);
/* Adds what the files ask for. Their graph has been imported. */
tr_status *tr_setup_add_files(tr_setup *self, const tr_graph *graph, const tr_model_files *files);
/* Adds a step that runs one node, or with NULL nothing. `what` is copied. */
void tr_setup_add_target(tr_setup *self, const char *what, const tr_endpoint *target);

/* Adds a step that packs the weights behind some outputs, as their first step would. If it fails, that step
 * will say why. */
void tr_setup_add_packing(tr_setup *self, const tr_endpoint *outputs, int count);

/* It borrows the setup's feeds. */
tr_run *tr_setup_request(const tr_setup_step *step);

/* These two read the files. Checking fails if they are no longer as they were when noted, as a session that
 * is set up from them would then give other answers. */
void tr_setup_note_files(tr_setup *self);
tr_status *tr_setup_check_files(const tr_setup *self);
