/* A TF_Graph is a graph under a mutex, and a TF_Operation is one of its nodes. */
#pragma once

#include "graph/ir/graph.h"
#include "tensorflow/c/c_api.h"

#include <pthread.h>

/* A node that takes another's output, or runs after it. */
typedef struct {
    tr_node *node;
    int input;  /* -1 for a control edge */
    int output; /* the same */
} tr_consumer;

typedef TR_VEC(tr_consumer) tr_consumers;

struct TF_Graph {
    tr_refcount refs;
    pthread_mutex_t mutex; /* guards the rest */
    tr_graph *graph;
    struct tr_inference *inference; /* made on first use */
    TR_VEC(tr_consumers) consumers; /* by id; covers the nodes that there were when it was last used */
    tr_table inner_names;           /* of the nodes inside functions that steps have fetched */
    tr_table handle_data;           /* what a program has said of outputs; it lives in the graph's arena */
    int shared_nodes;               /* sessions have seen this many */
    /* For a loop's condition: the graph that the loop is for, and the loop's inputs there. */
    TF_Graph *parent;
    tr_ports parent_inputs;
};

void tr_api_graph_retain(TF_Graph *graph);
/* Accepts NULL. */
void tr_api_graph_release(TF_Graph *graph);
/* The caller releases it. Takes the lock. */
tr_graph *tr_api_graph_snapshot(TF_Graph *graph);
tr_graph *tr_api_graph_lock(TF_Graph *graph);
void tr_api_graph_unlock(TF_Graph *graph);

/* With the lock held. */
struct tr_inference *tr_api_inference(TF_Graph *graph);
void tr_api_forget_consumers(TF_Graph *graph);
/* Undoes the additions past `count` nodes. */
void tr_api_graph_truncate(TF_Graph *graph, int count);

/* These fail for NULL, for another graph's node, and for an index out of range. They need no lock. */
tr_status *tr_api_check_node(const TF_Graph *graph, const TF_Operation *oper);
tr_status *tr_api_check_output(const TF_Graph *graph, TF_Output output);
/* The same for a program's array, which may be NULL if it is empty. */
tr_status *tr_api_check_outputs(const TF_Graph *graph, const TF_Output *outputs, int count);

/* It begins as TensorFlow's does, since bindings match those words. */
TR_FAILURE tr_status *tr_api_unknown_op(tr_code code, const char *name);

_Static_assert(sizeof(TF_Output) == sizeof(tr_port) && offsetof(TF_Output, index) == offsetof(tr_port, index),
               "an array of one is an array of the other");

static inline tr_node *tr_node_of(const TF_Operation *oper) {
    return (tr_node *)oper;
}

static inline TF_Operation *tr_api_operation(const tr_node *node) {
    return (TF_Operation *)node;
}

static inline tr_port tr_port_of(TF_Output output) {
    return (tr_port){tr_node_of(output.oper), output.index};
}

static inline TF_Output tr_api_output(tr_port port) {
    return (TF_Output){tr_api_operation(port.node), port.index};
}
