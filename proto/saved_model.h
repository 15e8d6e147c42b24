/* Finds and reads a model's files. It runs nothing: it tells what to run to make the model ready. */
#pragma once

#include "proto/signatures.h"

typedef struct {
    const char *tensor; /* to be fed the path, as a string scalar, when restoring and initialising */
    const char *path;
} tr_model_asset;

/* Everything lives in `arena`. */
typedef struct {
    tr_arena arena;
    const char *path; /* the file that was read */
    tr_bytes graph;   /* a GraphDef in binary form, which has passed tr_message_check */
    /* Without its graph_def. NULL for a bare graph, and then so is all that follows. */
    const Tensorflow__MetaGraphDef *meta;
    tr_bytes meta_bytes; /* in binary form */

    tr_model_signature *signatures;
    int signature_count;
    tr_model_asset *assets;
    int asset_count;

    /* First run `restore_op`, feeding `checkpoint` to `checkpoint_tensor`. All NULL if there is no
     * checkpoint. */
    const char *restore_op, *checkpoint_tensor, *checkpoint;
    const char *missing_checkpoint; /* where it would be, if the model has a restore op and no checkpoint */
    /* Then this node, unless it is NULL. */
    const char *init_op;
} tr_model_files;

/* `path` is a SavedModel's folder or its saved_model.pb, a folder of numbered versions (the highest is read),
 * or a GraphDef, which has no tags to match. A `tag_count` of -1 picks the only set of tags, else {serve}.
 *
 * A missing model or set of tags is NOT_FOUND, and a damaged file DATA_LOSS. A failure leaves nothing to
 * free. */
tr_status *tr_model_read(const char *path, const char *const *tags, int tag_count, tr_model_files *out);
/* Accepts a zeroed one. */
void tr_model_files_free(tr_model_files *files);
