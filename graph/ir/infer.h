/* What is known of a graph's tensors before it runs. Nothing is worked out until it is asked for, and then
 * only once, so the graph may grow meanwhile; a node that changes keeps what was known of it. For one thread
 * at a time.
 *
 * It believes what Placeholder and Const nodes declare, though a feed may differ. A node that is ill formed,
 * or whose op we lack, just has outputs of which nothing is known. */
#pragma once

#include "graph/ir/graph.h"

typedef struct tr_inference tr_inference;

/* Nodes are told apart by their ids. `library` has the functions that they call, and is borrowed. */
tr_inference *tr_inference_new(const tr_graph *library);
/* Accepts NULL. */
void tr_inference_free(tr_inference *self);

/* These last as long as the inference. */
const tr_shape *tr_infer_shape(tr_inference *self, tr_port port);
/* NULL unless it is a constant, or is small and follows from constants and shapes. */
const tr_tensor *tr_infer_value(tr_inference *self, tr_port port);

/* What the node's shape rule objects to, naming the node. A node that fails is forgotten. */
tr_status *tr_infer_check(tr_inference *self, const tr_node *node);
/* Adds to what is known, for the nodes that are asked about later. Fails if it disagrees. */
tr_status *tr_infer_refine(tr_inference *self, tr_port port, const tr_shape *shape);
/* The same for the variable that a handle names. It replaces what was known, and borrows the shape. */
void tr_infer_set_variable(tr_inference *self, tr_port port, const tr_shape *shape);
/* Forgets the nodes from this id on, as after tr_graph_truncate. */
void tr_infer_forget(tr_inference *self, int first_id);

/* Computes a value of any size from constants and known shapes. NULL if it needs more; else the caller's. */
tr_tensor *tr_evaluate_constant(const tr_inference *known, tr_port port);
