/* A graph: nodes, and the library of functions that they call. It knows no threads.
 *
 * A program's graph only grows, and its nodes never change once added, so snapshots share them. A plan is
 * compiled on a graph of its own, whose nodes passes rewrite. */
#pragma once

#include "base/table.h"
#include "base/vec.h"
#include "graph/ops/op.h"

typedef struct tr_function tr_function;
typedef TR_VEC(tr_node *) tr_nodes;
typedef TR_VEC(tr_port) tr_ports;

enum {
    TR_GRAPH_VERSION = 2129 /* the GraphDef version that TensorFlow 2.19 writes */
};

typedef struct tr_graph {
    tr_refcount refs;
    tr_arena arena; /* its nodes, and what they point to */
    tr_nodes nodes; /* nodes.items[i]->id == i */
    tr_table names; /* to nodes. Only tr_graph_publish fills it, so passes need not keep names unique */
    /* Graphs whose nodes, attributes or functions this one points to. It holds a reference to each. */
    TR_VEC(struct tr_graph *) sources;
    tr_table functions;         /* name to tr_function */
    tr_table gradients;         /* a function's name to the name of its gradient function */
    int producer, min_consumer; /* GraphDef versions */
    tr_table signatures;        /* of the functions that its nodes name, each decoded once */
    struct tr_namer *scopes;    /* for tr_namer_avoid, or NULL. It has the names of the first nodes: */
    int scoped_count;           /* so many */
    void *owner;                /* the TF_Graph that is building it, or NULL */
} tr_graph;

tr_graph *tr_graph_new(void);
tr_graph *tr_graph_retain(const tr_graph *graph);
/* Accepts NULL. */
void tr_graph_release(const tr_graph *graph);
/* Keeps `source` alive as long as `graph`. */
void tr_graph_depend_on(tr_graph *graph, const tr_graph *source);

/* The graph as it is now: the same nodes and functions, under arrays and tables of its own. Another thread
 * may read it while `graph` grows. */
tr_graph *tr_graph_snapshot(const tr_graph *graph);

/* What a node is made from. Arrays and strings are copied; what the attributes point to is not. */
typedef struct {
    const char *name, *op_name;
    const char *device; /* NULL for none */
    const tr_attr *attrs;
    int attr_count;
    const tr_port *inputs;
    int input_count;
    tr_node *const *controls;
    int control_count;
    /* Optional: how many inputs each argument of the signature takes. Needed only to infer the lengths of
     * several lists at once. */
    const int *list_sizes;
    int list_count;
    const tr_graph *library; /* where `op_name` is looked for as a function; NULL for the graph itself */
} tr_node_spec;

/* Appends a node. Finds its op, infers from the inputs the type and number attributes that are missing,
 * fills in defaults, and checks attributes and inputs against the signature. A failure names the node and
 * leaves the graph's nodes as they were. An input whose node is NULL is left for the caller to connect.
 *
 * If `op_name` is a function of the graph's library, the node keeps that name, `op` is
 * StatefulPartitionedCall's or PartitionedCall's, and the attribute "_callee" holds the function with the
 * node's attributes. If it is neither op nor function, `op` is NULL. */
tr_status *tr_graph_add(tr_graph *graph, const tr_node_spec *spec, tr_node **out);

/* Appends a copy of another graph's node, with arrays of its own that still hold the original's inputs and
 * controls. It shares all else with the original, whose graph must be among this one's sources. */
tr_node *tr_graph_add_copy(tr_graph *graph, const tr_node *node);

/* Connects an input that tr_graph_add left open, checking its type. A failure names the node. */
tr_status *tr_node_connect(tr_node *node, int input, tr_port source);
/* Forgets all but the first `count` nodes, to undo additions that nothing else has seen. */
void tr_graph_truncate(tr_graph *graph, int count);

/* Whether a program may give a node this name. */
bool tr_node_name_is_valid(const char *name);
/* Splits "node" or "node:N". Without a number after its last colon, all of it is the node's name. */
tr_bytes tr_split_port_name(const char *name, int *index);

/* Lets tr_graph_find find a node. INVALID_ARGUMENT if its name is taken. */
tr_status *tr_graph_publish(tr_graph *graph, tr_node *node);
/* NULL if there is none. */
tr_node *tr_graph_find(const tr_graph *graph, const char *name);
/* Resolves "node" or "node:N"; a failure is NOT_FOUND or INVALID_ARGUMENT, and names it. */
tr_status *tr_graph_find_port(const tr_graph *graph, const char *name, tr_port *out);

/* The function that a node of TR_FLOW_CALL calls. For SymbolicGradient, the one that it differentiates. */
const tr_func *tr_callee_of(const tr_node *call);

/* A large graph outgrows the caches, so a walk asks for nodes this far ahead of the one that it is at. */
enum {
    TR_NODES_AHEAD = 16
};

/* Starts to load a node and its inputs, which lie right behind it. The id may be out of range. */
static inline __attribute__((always_inline)) void tr_prefetch_node(const tr_nodes *nodes, int id) {
    if (id < 0 || id >= nodes->count) return;
    const char *node = (const char *)nodes->items[id];
    __builtin_prefetch(node);
    __builtin_prefetch(node + sizeof(tr_node) / 3);
    __builtin_prefetch(node + sizeof(tr_node) / 3 * 2);
    __builtin_prefetch(node + sizeof(tr_node));
}

/* nodes->items[id], for a walk in the order of ids, and for one against it. */
static inline tr_node *tr_walk_to(const tr_nodes *nodes, int id) {
    tr_prefetch_node(nodes, id + TR_NODES_AHEAD);
    return nodes->items[id];
}

static inline tr_node *tr_walk_back_to(const tr_nodes *nodes, int id) {
    tr_prefetch_node(nodes, id - TR_NODES_AHEAD);
    return nodes->items[id];
}

static inline tr_dtype tr_port_type(tr_port port) {
    return port.node->output_types[port.index];
}
