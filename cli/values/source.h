/* The VALUE of a --feed. */
#pragma once

#include "cli/values/csv.h"

/* `source` is F.npy, F.npz:KEY, F.json, @FILE or JSON. The result has `dtype`. `shape` only
 * guides sources that do not tell their own, and is not checked. */
tr_status *tr_read_source(const char *source, tr_dtype dtype, const tr_shape *shape, tr_tensor **out);

/* Whether it names a whole .npz file. */
bool tr_names_archive(const char *source);
/* Whether it names a .csv or .tsv file. */
bool tr_names_table(const char *source);
/* Reads such a file, and prints any warnings. */
tr_status *tr_read_table(const char *path, tr_csv_request *asked);
