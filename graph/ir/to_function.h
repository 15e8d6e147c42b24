/* From a part of a graph to a FunctionDef. */
#pragma once

#include "graph/ir/graph.h"

/* Its nodes and ports are all of one graph. */
typedef struct {
    const char *name;
    bool append_hash;        /* of the definition, to the name */
    const char *description; /* may be NULL */
    tr_node *const *body;
    const tr_port *inputs, *outputs;
    tr_node *const *targets;
    int body_count, input_count, output_count, target_count;
    const char *const *output_names, *const *target_names; /* NULL to name them after their nodes */
} tr_function_outline;

/* Appends the serialized FunctionDef. Whatever the body reads must be in the body or among the inputs. */
tr_status *tr_graph_to_function(const tr_graph *graph, const tr_function_outline *outline, tr_text *out);
