/* Functions. One is immutable, lives in its graph's arena, and is decoded only when instantiated. */
#pragma once

#include "graph/ir/graph.h"

/* NULL if the graph's library has none of that name. */
const tr_function *tr_function_find(const tr_graph *library, const char *name);
/* The FunctionDef's own attributes, such as `_noinline`. */
tr_attrs tr_function_attrs(const tr_function *function);

/* A function with its attributes bound. */
typedef struct {
    tr_graph *graph;    /* depends on the library, and has an empty library of its own */
    tr_nodes arguments; /* the _Arg nodes in order, lists flattened; named as in the signature */
    tr_nodes results;   /* the _Retval nodes, the same way */
    tr_nodes targets;   /* its control outputs */
} tr_instance;

/* Only reads `library`, which calls in the body are resolved against. NOT_FOUND for an unknown name. Nodes
 * keep the names that the definition gives them, and are published. */
tr_status *tr_function_instantiate(const tr_graph *library, const tr_func *func, tr_instance *out);
void tr_instance_free(tr_instance *instance);

/* Appends a text that is equal for two of these exactly when name and attributes are, in any order. */
void tr_func_key(const tr_func *func, tr_text *key);
/* The same for attributes alone, leaving out those whose names start with '_'. */
void tr_attrs_key(tr_attrs attrs, tr_text *key);
