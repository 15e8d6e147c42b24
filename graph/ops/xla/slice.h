#pragma once

#include "graph/ops/xla/axes.h"

/* Fills `out` with `in`, spread and padded with `element` as a window for each axis says. NULL stands for
 * zero. `out` has the sizes that tr_padded_size gives. */
void tr_xla_pad(tr_team team, tr_tensor *out, const tr_tensor *in, const tr_xla_window *windows,
                const void *element);
