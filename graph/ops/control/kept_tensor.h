/* Tensors that a session keeps between steps, under handles. */
#pragma once

#include "graph/ops/resource.h"

/* The tensor that a resource handle stands for, borrowed. NULL if it is no such handle, or none is kept. */
tr_tensor *tr_kept_tensor(tr_resources *session_resources, const tr_tensor *handle);
