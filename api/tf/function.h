/* A TF_Function is a program's own copy of a function. */
#pragma once

#include "graph/ir/function.h"
#include "tensorflow/c/c_api.h"

struct TF_Function {
    tr_arena arena;
    const tr_function *function;
};

/* As tr_graph_add_function, but the graph gets a copy of its own. */
tr_status *tr_api_copy_function(tr_graph *graph, const tr_function *function);
