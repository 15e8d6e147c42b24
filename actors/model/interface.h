/* What a model takes and gives, whether or not it has signatures. */
#pragma once

#include "graph/ir/graph.h"
#include "proto/signatures.h"

typedef struct {
    tr_model_signature *items;
    int count;
} tr_interface;

/* The declared signatures, with what they leave out filled in from the graph. Without any, one is made up:
 * its inputs are the placeholders, and its outputs the tensors that nothing consumes. The result lives in
 * `arena`. */
tr_interface tr_interface_of(const tr_graph *graph, const tr_model_signature *declared, int count,
                             tr_arena *arena);

/* With NULL for `key`, the only signature, else serving_default. A failure lists the keys. */
tr_status *tr_interface_choose(tr_interface interface, const char *key, const tr_model_signature **out);

/* NULL if absent. */
const tr_model_tensor *tr_model_tensor_named(tr_model_tensors tensors, const char *name);
/* Appends "x float32[?,4], y string[]", or "none". */
void tr_put_model_tensors(tr_text *text, tr_model_tensors tensors);

/* The node of the graph that makes a signature's tensor; NULL if a faulty signature names none. */
const tr_node *tr_model_tensor_node(const tr_graph *graph, const tr_model_tensor *tensor);
/* A signature may name an op to run, such as a training step, among its outputs. */
bool tr_model_tensor_is_target(const tr_graph *graph, const tr_model_tensor *output);
/* Whether a step that needs this node fails unless it is fed. */
bool tr_must_be_fed(const tr_node *node);
/* Marks, by id, the node and all that it needs. It does not look past nodes that are marked already. */
void tr_mark_needed(const tr_node *node, bool *marks);

/* The elements of a variable, and of a constant that looks like weights. Both are 0 for any other node. */
int64_t tr_variable_parameters(const tr_node *node);
int64_t tr_constant_parameters(const tr_node *node);
