/* From what a person names as a model to the file that holds its graph. */
#pragma once

#include "base/arena.h"

#include <stdint.h>

typedef struct {
    int64_t number;
    const char *file;
} tr_model_version;

typedef struct {
    tr_model_version *items;
    int count;
} tr_model_versions;

/* The SavedModels in numbered folders under `path`, highest first. There are none if it cannot be listed, or
 * is a SavedModel itself. The result lives in `arena`. */
tr_model_versions tr_model_versions_in(const char *path, tr_arena *arena);

/* A failure says what would be accepted. The result lives in `arena`. */
tr_status *tr_model_locate(const char *path, tr_arena *arena, const char **out);
