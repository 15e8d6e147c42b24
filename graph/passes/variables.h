/* Which variable a handle stands for, as far as the graph tells. */
#pragma once

#include "graph/passes/rewrite.h"

static inline bool tr_is_handle_type(tr_dtype dtype) {
    return dtype == TR_RESOURCE || tr_dtype_is_ref(dtype);
}

bool tr_is_variable(const tr_node *node);

/* For each node of a tidy graph that outputs a handle, the node that made it; NULL where that is known only
 * in a run. The caller frees the array. */
tr_node **tr_find_handle_makers(const tr_graph *graph);

/* Equal for nodes that make handles to the same variable on one device. */
const char *tr_variable_name(const tr_node *variable);
