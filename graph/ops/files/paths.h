/* File names that come in as tensors. */
#pragma once

#include "graph/ops/op.h"

/* Memory that lasts as long as the call. It takes up the call's `carry`. */
tr_arena *tr_call_arena(tr_call *call);
/* One element of a string input, checked as tr_path_from does. */
tr_status *tr_input_path(tr_call *call, int input, int64_t index, const char **out);
