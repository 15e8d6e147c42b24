/* The VALUE of a --feed. */
#pragma once

#include "base/tensor.h"

/* `source` is F.npy, F.npz:KEY, F.csv, F.tsv, F.json, @FILE or JSON. The result has `dtype`. `shape` only
 * guides sources that do not tell their own, and is not checked. */
tr_status *tr_read_source(const char *source, tr_dtype dtype, const tr_shape *shape, tr_tensor **out);

/* Whether it names a whole .npz file. */
bool tr_names_archive(const char *source);
