/* Padding with a constant. */
#pragma once

#include "graph/ops/call.h"

/* Copies `from` into the larger `to`, before[i] places along each axis, and assigns `element` (NULL for
 * zero) to the rest. */
void tr_pad(tr_team team, tr_tensor *to, const tr_tensor *from, const int64_t *before, const void *element);

/* Reads one row of a matrix of paddings or crops; fails for a negative one. */
tr_status *tr_read_padding(const tr_tensor *paddings, int row, int64_t *before, int64_t *after);
