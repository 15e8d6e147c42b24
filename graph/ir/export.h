/* From a graph to a GraphDef. */
#pragma once

#include "graph/ir/graph.h"
#include "proto/schema/graph.pb-c.h"

/* Appends a serialized GraphDef of the nodes, and of all the functions of `library`, which may be NULL. Every
 * input must be among `graph->nodes`, at the place that its id gives.
 *
 * A node's device is `placed` where that is set. Passes may leave names that repeat: later ones get a suffix.
 * Import such a graph with `any_names`. */
tr_status *tr_graph_export(const tr_graph *graph, const tr_graph *library, tr_text *out);

/* The same for what a program's graph has gained since the snapshot `earlier`, which may be NULL. */
tr_status *tr_graph_export_additions(const tr_graph *graph, const tr_graph *earlier, tr_text *out);

/* The message lives in the arena, and points into the node. `names` is NULL, or has each node's by its id. */
tr_status *tr_node_encode(const tr_node *node, const char *const *names, tr_arena *arena,
                          Tensorflow__NodeDef **out);
/* Its attributes as a program sees them, without the "_callee" that tr_graph_add gave it. */
tr_attrs tr_node_own_attrs(const tr_node *node);
