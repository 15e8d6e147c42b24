/* Functions. One is immutable, lives in its graph's arena, and is decoded only when instantiated. */
#pragma once

#include "graph/ir/graph.h"
#include "graph/ir/signature.h"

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

/* The serialized FunctionDef, and its name. */
tr_bytes tr_function_definition(const tr_function *function);
const char *tr_function_name(const tr_function *function);
/* What the function takes and returns, decoded into the arena. */
tr_status *tr_function_signature(const tr_function *function, tr_arena *arena, const tr_signature **out);

/* Copies a serialized FunctionDef into the arena, reading only its name and attributes. */
tr_status *tr_function_new(tr_arena *arena, tr_bytes definition, const tr_function **out);
/* The function must live as long as the graph. Adding an equal one again does nothing; it is
 * INVALID_ARGUMENT if the name is that of an op or of a different function. */
tr_status *tr_graph_add_function(tr_graph *graph, const tr_function *function);
/* Copies the names. INVALID_ARGUMENT if the function already has another gradient. */
tr_status *tr_graph_add_gradient(tr_graph *graph, const char *function, const char *gradient);

/* Appends a text that is equal for two of these exactly when name and attributes are, in any order. */
void tr_func_key(const tr_func *func, tr_text *key);
/* The same for attributes alone, leaving out those whose names start with '_'. */
void tr_attrs_key(tr_attrs attrs, tr_text *key);
