/* From what a person names as a model to the file that holds its graph. */
#pragma once

#include "base/arena.h"

/* A failure says what would be accepted. The result lives in `arena`. */
tr_status *tr_model_locate(const char *path, tr_arena *arena, const char **out);
