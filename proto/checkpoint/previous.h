/* A checkpoint is several files, so no one rename replaces it. Meanwhile the old files have second names,
 * under PREFIX.previous, and those count for as long as the old index is in place. */
#pragma once

#include "base/arena.h"
#include "base/status.h"

/* The prefix to read: this one, or its previous one if a save was cut short. */
const char *tr_prefix_in_force(const char *prefix, tr_arena *arena);

/* Before the first rename. It does nothing on a file system without hard links. */
tr_status *tr_keep_previous(const char *prefix, tr_arena *arena);
/* Once the new index is in place. */
tr_status *tr_drop_previous(const char *prefix, tr_arena *arena);
