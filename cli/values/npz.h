/* NumPy's files: one array in a .npy, or several under their names in a .npz. Failures name the file. */
#pragma once

#include "base/arena.h"
#include "cli/values/values.h"

tr_status *tr_npy_read(const char *path, tr_tensor **out);
tr_status *tr_npy_write(const char *path, const tr_tensor *tensor);

/* Appends every array, or with a `key` that one alone. The names live in `arena`. */
tr_status *tr_npz_read(const char *path, const char *key, tr_arena *arena, tr_named_tensors *out);
/* There must be at least one, and no name twice. */
tr_status *tr_npz_write(const char *path, const tr_named_tensors *arrays);
